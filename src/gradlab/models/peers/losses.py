"""A library's loss curves, judged by gradlab's stopping rule."""

from typing import Protocol

import numpy as np

from gradlab.models.contract import History, Outcome, TrainingData
from gradlab.models.stopping import stopping_point

_BLOWN_UP = 100  # times the mean predictor's loss


class Limits(Protocol):
    n_trees: int
    patience: int | None
    tol: float


class Losses:
    """Half the mean squared error after each tree, starting with the mean predictor's."""

    def __init__(self, data: TrainingData) -> None:
        self.mean = float(data.y[0] + (data.y - data.y[0]).mean())  # exact for a constant target
        targets = {"train_loss": data.y, "val_loss": data.y_val}
        self._curves = {
            name: np.array([np.mean((y - self.mean) ** 2) / 2])
            for name, y in targets.items()
            if y is not None
        }
        self.baseline = float(self._curves["train_loss"][0])
        self._blew_up = False

    @property
    def n_trees(self) -> int:
        return len(self._curves["train_loss"]) - 1

    def append(self, train_loss: float, val_loss: float) -> None:
        self._blew_up |= not train_loss <= _BLOWN_UP * self.baseline
        if not self._blew_up:
            for name, loss in zip(self._curves, (train_loss, val_loss), strict=False):
                self._curves[name] = np.append(self._curves[name], loss)

    def has_ended(self, limits: Limits) -> bool:
        return self.history(limits).outcome != "converged"

    def history(self, limits: Limits) -> History:
        """So far. A fit that ends with the outcome `converged` had nothing left to learn."""
        last = best = min(self.n_trees, limits.n_trees)
        outcome: Outcome = "diverged" if self._blew_up else "converged"
        if last == limits.n_trees:
            outcome = "capped"
        if "val_loss" in self._curves:
            val_loss = self._curves["val_loss"][: last + 1]
            best, stop = stopping_point(val_loss, limits.tol * self.baseline, limits.patience)
            if stop is not None:
                last, outcome = stop, "stopped_early"
        return History(outcome, {name: c[: last + 1] for name, c in self._curves.items()}, best)
