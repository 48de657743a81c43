"""gradlab: a research pipeline for tabular regression, and the estimators behind it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gradlab.api import compare, load_model, train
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
    "compare",
    "load_model",
    "train",
]

_HOMES = {
    "BatchGDRegressor": "models.linear",
    "BoostingRegressor": "models.trees",
    "DivergenceError": "models.contract",
    "NetworkRegressor": "models.network",
    "NormalEquationRegressor": "models.linear",
    "StochasticGDRegressor": "models.linear",
    "TreeRegressor": "models.trees",
    "compare": "api",
    "load_model": "api",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `gradlab --help` does not wait for scikit-learn and numba.
    if name not in _HOMES:
        raise AttributeError(f"module 'gradlab' has no attribute {name!r}")
    return getattr(import_module(f"gradlab.{_HOMES[name]}"), name)
