"""Least squares in one step."""

from collections.abc import Sequence
from typing import Self

from gradlab.models.contract import DivergenceError, History, OnProgress, TrainingData
from gradlab.models.linear.base import LinearModel
from gradlab.models.linear.exact import minimise
from gradlab.models.linear.moments import Moments, measure
from gradlab.models.linear.threads import serial_blas


class NormalEquationRegressor(LinearModel):
    """The exact minimiser of ‖Xw + b − y‖² / (2m) + l2_penalty · ‖w‖² / 2.

    This is scikit-learn's Ridge with alpha = m · l2_penalty. Where many weights fit equally well
    (collinear columns, or more columns than rows), it gives the shortest.
    """

    free_params = frozenset({"l2_penalty"})

    def __init__(self, l2_penalty: float = 0.0) -> None:
        self.l2_penalty = l2_penalty

    def _prepare(self, data: TrainingData) -> Moments:
        return measure(data.X, data.y)

    @classmethod
    @serial_blas
    def _fit(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: Moments,
        on_progress: OnProgress,
    ) -> list[Self | DivergenceError]:
        for done, estimator in enumerate(estimators, start=1):
            optimum = minimise(prepared, data.X, data.y, estimator.l2_penalty)
            estimator.coef_, estimator.intercept_ = optimum.weights, optimum.intercept
            estimator.history_ = History("converged")
            on_progress(done, len(estimators))
        return list(estimators)
