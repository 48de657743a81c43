"""The loss curves of one training run, and how each fit that is cut from the run ends."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gradlab.models.contract import DivergenceError, History, Outcome
from gradlab.models.stopping import stopping_point

BLOWN_UP = 100  # times the loss at the start


class Stopping(NamedTuple):
    max_steps: int
    patience: int | None = None
    tol: float = 0.0  # as a share of the training loss at the start


class LossCurves:
    """The losses of the best constant, and then those after each step."""

    def __init__(self, train_loss: float, val_loss: float | None = None) -> None:
        self.curves = {"train_loss": np.array([train_loss])}
        if val_loss is not None:
            self.curves["val_loss"] = np.array([val_loss])
        if not np.isfinite(list(self.curves.values())).all():
            raise ValueError("The target is too large to square; rescale it.")
        self.start = train_loss
        self.limit = BLOWN_UP * train_loss  # a training loss above it ends the run

    @property
    def n_steps(self) -> int:
        return len(self.curves["train_loss"]) - 1

    def extend(self, train_loss: ArrayLike, val_loss: ArrayLike = ()) -> None:
        """By one step or several. Without validation rows, `val_loss` is ignored."""
        for name, losses in zip(self.curves, (train_loss, val_loss), strict=False):
            self.curves[name] = np.append(self.curves[name], losses)

    def steps_to_go(self, stopping: Stopping) -> int:
        """How many more steps this fit is sure to need; zero once it has ended."""
        outcome, best, _ = self._ending(stopping)
        if outcome != "converged":
            return 0
        if stopping.patience is None or "val_loss" not in self.curves:
            return stopping.max_steps - self.n_steps
        return min(best + stopping.patience, stopping.max_steps) - self.n_steps

    def result(
        self, stopping: Stopping, learning_rate: float, max_stable_rate: float = math.inf
    ) -> History | DivergenceError:
        """Of a finished run. If that ended with steps to go, it had nothing left to learn."""
        outcome, best, last = self._ending(stopping)
        curves = {name: curve[: last + 1].copy() for name, curve in self.curves.items()}
        # At such a rate, stopping before the loss has blown up is no success.
        overshoots = learning_rate > max_stable_rate
        if outcome != "diverged" and not (overshoots and curves["train_loss"][-1] > self.start):
            return History(outcome, curves, best)
        finite = np.isfinite(list(curves.values())).all(axis=0)
        curves = {name: curve[finite] for name, curve in curves.items()}
        diagnostics = {"max_stable_rate": max_stable_rate} if overshoots else {}
        advice = f"Rates above {max_stable_rate:g} overshoot" if overshoots else "Try a lower rate"
        return DivergenceError(
            f"Training diverged at step {last} with learning_rate={learning_rate:g}. {advice}.",
            History("diverged", curves, diagnostics=diagnostics),
        )

    def _ending(self, stopping: Stopping) -> tuple[Outcome, int, int]:
        """The outcome if the run ended now, the step to keep, and the last step."""
        last = min(self.n_steps, stopping.max_steps)
        outcome: Outcome = "capped" if last == stopping.max_steps else "converged"
        sound = self.curves["train_loss"][: last + 1] <= self.limit  # false for NaN too
        if not sound.all():
            outcome, last = "diverged", int(sound.argmin())
        if "val_loss" not in self.curves:
            return outcome, last, last
        val_loss = self.curves["val_loss"][: last + 1]
        best, stop = stopping_point(val_loss, stopping.tol * self.start, stopping.patience)
        if stop is not None and sound[stop]:
            return "stopped_early", best, stop
        return outcome, best, last


def fixed_trees(steps: float, more_rows: float) -> dict[str, int | None]:
    """`fixed_steps` of a booster. Its best number of trees grows more slowly than the rows."""
    return {"n_trees": max(1, round(steps * more_rows**0.6)), "patience": None}
