"""One estimator's share of a descent: where it ends, and what it keeps of the way there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gradlab.models.contract import History, Outcome
from gradlab.models.curves import BLOWN_UP
from gradlab.models.linear.surface import SurfaceValues
from gradlab.models.stopping import stopping_point

_PAST_PLOTTING = 1e12  # times the objective at the start
_FAR_WORSE = 1.25  # times the mean predictor's objective
_TRACED_WEIGHTS = 1 << 18


class Segment(NamedTuple):
    """Consecutive steps of a descent."""

    points: np.ndarray
    train: SurfaceValues
    val_loss: np.ndarray | None


@dataclass
class Monitor:
    """Follows a path segment by segment. How the path is cut into segments changes nothing."""

    n_iterations: int
    patience: int | None
    min_gain: float
    slope_tolerance: float  # a slope this gentle is convergence
    past_limit: bool  # whether the rate is one at which the descent can diverge
    watches_objective: bool  # whether a training objective that stops falling is convergence too

    outcome: Outcome | None = None
    last_step: int = -1
    best_step: int = 0
    best_point: np.ndarray = field(init=False)
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    # Every `_stride`-th step's weights; the stride doubles whenever they outgrow their room.
    _weights: list[np.ndarray] = field(default_factory=list)
    _stride: int = 1

    @property
    def steps_sure_to_come(self) -> int:
        end = self.n_iterations
        if self.patience is not None and self._watched is not None:
            end = min(end, self.best_step + self.patience)
        return end - self.last_step

    @property
    def _watched(self) -> np.ndarray | None:
        objective = self.curves["objective"] if self.watches_objective else None
        return self.curves.get("val_loss", objective)

    def follow(self, segment: Segment) -> None:
        first = self.last_step + 1
        train = segment.train
        new = {
            "train_loss": train.loss,
            "val_loss": segment.val_loss,
            "grad_norm": train.grad_norm,
            "bias": segment.points[:, -1],
            "objective": train.objective,
        }
        for name, values in new.items():
            if values is not None:
                self.curves[name] = np.append(self.curves.get(name, ()), values)
        self.last_step, self.outcome = self._ending(first, train)
        self.curves = {name: curve[: self.last_step + 1] for name, curve in self.curves.items()}

        self.best_step = self.last_step
        if self._watched is not None:
            self.best_step, _ = stopping_point(self._watched, self.min_gain, self.patience)
        if self.best_step >= first:
            self.best_point = segment.points[self.best_step - first].copy()
        self._trace(first, segment.points[: self.last_step + 1 - first, :-1])

    def oscillates(self, mean_objective: float) -> bool:
        """Whether the objective goes up and down, and is far worse than the mean predictor's."""
        objective = self.curves["objective"]
        has_risen = bool((np.diff(objective) > 0).any())
        # One spike, as after an outlying row, does not spoil a good fit.
        kept, typical = objective[self.best_step], np.median(objective[self.best_step :])
        return has_risen and max(kept, typical) > _FAR_WORSE * mean_objective

    def history(self, diagnostics: dict[str, float], traces: Mapping[str, np.ndarray]) -> History:
        assert self.outcome is not None
        curves = {name: curve for name, curve in self.curves.items() if name != "objective"}
        weights = np.concatenate(self._weights)
        own = {"weights": weights, "weight_steps": np.arange(len(weights)) * self._stride}
        return History(self.outcome, curves, self.best_step, diagnostics, {**own, **traces})

    def _ending(self, first: int, train: SurfaceValues) -> tuple[int, Outcome | None]:
        """The first step at which something ends the fit, or else the last one so far."""
        start = self.curves["objective"][0]
        flat = train.slope <= self.slope_tolerance
        endings: list[tuple[int, Outcome]] = []  # on a tie, the first listed wins

        finite = np.logical_and.reduce([np.isfinite(c[first:]) for c in self.curves.values()])
        ceiling = start * (BLOWN_UP if self.past_limit else _PAST_PLOTTING)
        if (blown := ~finite | (train.objective > ceiling)).any():
            endings.append((first + int(blown.argmax()), "diverged"))
        if self.patience is not None and flat.any():
            endings.append((first + int(flat.argmax()), "converged"))
        if self._watched is not None:
            _, stop = stopping_point(self._watched, self.min_gain, self.patience)
            if stop is not None:
                is_validated = "val_loss" in self.curves
                endings.append((stop, "stopped_early" if is_validated else "converged"))
        if (cap := self.n_iterations - first) < len(flat):
            endings.append((self.n_iterations, "converged" if flat[cap] else "capped"))

        if not endings:
            return first + len(flat) - 1, None
        step, outcome = min(endings, key=lambda ending: ending[0])
        if not finite[step - first] or train.objective[step - first] > start * _PAST_PLOTTING:
            step -= 1
        return step, outcome

    def _trace(self, first: int, weights: np.ndarray) -> None:
        while self.last_step // self._stride > max(_TRACED_WEIGHTS // weights.shape[1], 16):
            self._weights = [np.concatenate([*self._weights, weights[:0]])[::2]]
            self._stride *= 2
        self._weights.append(weights[-first % self._stride :: self._stride].copy())
