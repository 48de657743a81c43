"""The values that pass between the pipeline and an estimator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

Outcome = Literal["converged", "stopped_early", "capped", "diverged"]
OnProgress = Callable[[int, int], None]  # steps done, and the most there can be


@dataclass(frozen=True)
class History:
    """How a fit went; a fitted estimator keeps it as `history_`. Every value is finite."""

    outcome: Outcome
    # `train_loss`, `val_loss`, `grad_norm`, `bias`: entry i is the value after i steps, so entry 0
    # is the untrained model. Losses are (weighted) means over rows. Empty for a one-shot solver.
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
    sample_weight: np.ndarray | None = None
    sample_weight_val: np.ndarray | None = None
