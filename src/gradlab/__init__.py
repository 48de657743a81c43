"""gradlab: a research pipeline for tabular regression, and the estimators behind it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gradlab.models.contract import DivergenceError
    from gradlab.models.linear import (
        BatchGDRegressor,
        NormalEquationRegressor,
        StochasticGDRegressor,
    )
    from gradlab.models.network import NetworkRegressor
    from gradlab.models.trees import BoostingRegressor, TreeRegressor

__all__ = [
    "BatchGDRegressor",
    "BoostingRegressor",
    "DivergenceError",
    "NetworkRegressor",
    "NormalEquationRegressor",
    "StochasticGDRegressor",
    "TreeRegressor",
]

_HOMES = {
    "BatchGDRegressor": "linear",
    "BoostingRegressor": "trees",
    "DivergenceError": "contract",
    "NetworkRegressor": "network",
    "NormalEquationRegressor": "linear",
    "StochasticGDRegressor": "linear",
    "TreeRegressor": "trees",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `gradlab --help` does not wait for scikit-learn and numba.
    if name not in _HOMES:
        raise AttributeError(f"module 'gradlab' has no attribute {name!r}")
    return getattr(import_module(f"gradlab.models.{_HOMES[name]}"), name)
