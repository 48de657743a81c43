"""Gradient descent on all rows at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gradlab.models.compiling import kernel
from gradlab.models.linear.descent import GradientDescent, Path, Solver
from gradlab.models.linear.simd import padded
from gradlab.models.linear.surface import (
    Surface,
    covariance_times,
    largest_curvature,
    mean_error,
    standardising,
)


@dataclass(eq=False)
class _BatchPath(Path):
    centred: bool
    column_rates: np.ndarray
    product: np.ndarray  # C · w at the latest point


class _BatchSolver(Solver):
    slope_tolerance = 1e-11

    @property
    def step_work(self) -> int:
        return self.train.cost + 20 * len(self.train.x_mean)

    def start(self, estimator: "BatchGDRegressor") -> _BatchPath:
        l2_penalty, zeros = float(estimator.l2_penalty), np.zeros(len(self.train.x_mean))
        stable_rate = 2 / largest_curvature(self.train, l2_penalty, 0.0, 1.0)
        if auto := estimator.learning_rate == "auto":
            _, scale = standardising(self.train, l2_penalty)
            rate = 1 / largest_curvature(self.train, l2_penalty, self.train.x_mean, scale)
        else:
            rate, scale = float(estimator.learning_rate), zeros + 1
        point = self.origin(auto)
        return _BatchPath(l2_penalty, rate, stable_rate, point, auto, rate * scale**2, zeros)

    def advance(
        self, paths: Sequence[_BatchPath], done: int, n_steps: int, report: Callable[[int], None]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        segments = []
        for path in paths:
            points = np.empty((n_steps + 1, len(path.point)))
            products = padded(np.broadcast_to(path.product, (n_steps + 1, len(path.product))))
            points[0] = path.point
            settings = (path.rate, path.column_rates, path.l2_penalty, path.centred)
            _descend(self.train, *settings, points, products)
            path.point, path.product = points[-1], products[-1]
            segments.append((points[1:], products[1:]))
        return segments


@kernel()
def _descend(
    surface: Surface,
    rate: float,
    column_rates: np.ndarray,
    l2_penalty: float,
    centred: bool,
    points: np.ndarray,
    products: np.ndarray,
) -> None:
    """Fill in each point, and C · w there, from the one before it."""
    for step in range(1, len(points)):
        # On centred data the mean error starts at zero and stays there.
        error = 0.0 if centred else mean_error(surface, points, step - 1)
        along_mean = 0.0
        for column in range(len(column_rates)):
            weight, mean = points[step - 1, column], surface.x_mean[column]
            gradient = products[step - 1, column] - surface.xy_covariance[column] + mean * error
            points[step, column] = weight - column_rates[column] * (gradient + l2_penalty * weight)
            along_mean += mean * points[step, column]
        if centred:
            points[step, -1] = surface.y_mean - along_mean
        else:
            points[step, -1] = points[step - 1, -1] - rate * error
        covariance_times(surface, points, products, step, step + 1)


class BatchGDRegressor(GradientDescent):
    """Full-gradient descent on ‖Xw + b − y‖² / (2m) + l2_penalty · ‖w‖² / 2.

    Parameters
    ----------
    learning_rate : a number gives the textbook descent from zero. "auto" descends on centred
        data, with columns of unusual spread standardised, at half the largest stable rate.
    l2_penalty : the intercept is not penalised.
    n_iterations : the most steps to take.
    tol : a step improves if validation loss falls by `tol` times the mean predictor's loss.
    patience : stop after this many steps without improving and keep the best step, or stop once
        the gradient has vanished. None takes every step and keeps the last.
    """

    _solver = _BatchSolver
    _limit_is_sharp = True

    def __init__(
        self,
        learning_rate: float | Literal["auto"] = "auto",
        l2_penalty: float = 0.0,
        n_iterations: int = 10_000,
        tol: float = 1e-6,
        patience: int | None = 100,
    ) -> None:
        self.learning_rate = learning_rate
        self.l2_penalty = l2_penalty
        self.n_iterations = n_iterations
        self.tol = tol
        self.patience = patience

    def fixed_steps(self, steps: float, more_rows: float) -> dict[str, Any]:
        # Stopping early acts as a penalty of 1 / steps, and the best penalty falls as 1 / rows.
        return {"n_iterations": max(1, round(steps * more_rows)), "patience": None}

    def _step_cost(self, n_cells: int, n_columns: int) -> float:
        return min(n_columns**2, 2 * n_cells)  # through XᵀX where that is smaller than X
