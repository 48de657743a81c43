"""What the pipeline may ask of an estimator beyond scikit-learn's `fit` and `predict`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

Outcome = Literal["converged", "stopped_early", "capped", "diverged"]
OnProgress = Callable[[int, int], None]  # steps done, and the most there can be


@dataclass(frozen=True)
class History:
    """How a fit went; a fitted estimator keeps it as `history_`. Every value is finite."""

    outcome: Outcome
    # `train_loss`, `val_loss`, `grad_norm`, `bias`: entry i is the value after i steps, so entry 0
    # is the untrained model. Losses are half the mean squared error. Empty for a one-shot solver.
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    # The step whose model was kept.
    best_step: int = 0
    # Single numbers, such as `max_stable_rate` and `distance_to_optimum`.
    diagnostics: dict[str, float] = field(default_factory=dict)
    # Whatever else is recorded, such as the weights at each step; of bounded size.
    traces: dict[str, np.ndarray] = field(default_factory=dict)


class DivergenceError(ValueError):
    """The loss grew instead of falling. `history` holds the steps up to that point."""

    def __init__(self, message: str, history: History) -> None:
        super().__init__(message)
        self.history = history

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.history)


class TrainingData(NamedTuple):
    """The arguments of `fit`."""

    X: Any
    y: np.ndarray
    X_val: Any = None
    y_val: np.ndarray | None = None


@runtime_checkable
class SharesWork(Protocol):
    """An estimator that fits several settings for the price of one; `fit` is the case of one."""

    # The parameters that `prepare` reads.
    prepare_params: ClassVar[frozenset[str]]
    # The parameters that may differ among the estimators given to `fit_together`.
    free_params: ClassVar[frozenset[str]]

    def prepare(self, data: TrainingData) -> Any:
        """One pass over the data (bins, or XᵀX), picklable and never changed by a fit."""

    @classmethod
    def fit_together(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: Any,
        on_progress: OnProgress | None = None,
    ) -> list[Self | DivergenceError]:
        """Fit each estimator exactly as its own `fit` would."""

    @classmethod
    def predict_together(cls, estimators: Sequence[Self], X: Any) -> list[np.ndarray]:
        """Exactly each `predict(X)`, for estimators out of one `fit_together`."""


@runtime_checkable
class StoresAsArrays(Protocol):
    """An estimator whose fitted state is plain arrays, which load without running any code."""

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that predicting and explaining need. No array has the object dtype."""

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Self:
        """Take on that state; ValueError if the arrays do not form a sound model."""
