"""Least squares in one step."""

from gradlab.models.blas import serial_blas
from gradlab.models.contract import TrainingData
from gradlab.models.linear.base import LinearModel
from gradlab.models.linear.exact import minimise
from gradlab.models.linear.moments import Moments, measure


class NormalEquationRegressor(LinearModel):
    """The exact minimiser of ‖Xw + b − y‖² / (2m) + l2_penalty · ‖w‖² / 2.

    This is scikit-learn's Ridge with alpha = m · l2_penalty. Where many weights fit equally well
    (collinear columns, or more columns than rows), it gives the shortest.
    """

    free_params = frozenset({"l2_penalty"})

    def __init__(self, l2_penalty: float = 0.0) -> None:
        self.l2_penalty = l2_penalty

    def _prepare(self, data: TrainingData) -> Moments:
        return measure(data.X, data.y, data.sample_weight)

    @serial_blas
    def _solve(self, data: TrainingData, prepared: Moments) -> None:
        self.coef_, self.intercept_, _ = minimise(prepared, data.X, data.y, self.l2_penalty)
        self.x_mean_ = prepared.x_mean
