"""scikit-learn's Ridge."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge

from gradlab.models.contract import TrainingData
from gradlab.models.linear.base import LinearModel
from gradlab.models.peers.options import check_options


class RidgeRegressor(LinearModel):
    """Ridge with alpha = m · l2_penalty, which gives the penalty gradlab's meaning.

    `options` holds further settings of Ridge, such as `solver`.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        **LinearModel._parameter_constraints,
        "options": [Mapping, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        l2_penalty: float = 1e-4,
        options: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.l2_penalty = l2_penalty
        self.options = options
        self.random_state = random_state

    def _validate_params(self) -> None:
        super()._validate_params()
        check_options("Ridge", self.options or {})
        self._solver(total_weight=1)._validate_params()

    def _solver(self, total_weight: float) -> Any:
        if not self.l2_penalty and not self.options:
            return LinearRegression()  # unpenalised, Ridge fails on collinear columns
        ridge = Ridge(alpha=total_weight * self.l2_penalty, random_state=self.random_state)
        return ridge.set_params(**(self.options or {}))

    def _solve(self, data: TrainingData, prepared: None) -> None:
        X = data.X.astype(float, copy=False)
        weights = np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight
        fitted = self._solver(weights.sum()).fit(X, data.y, sample_weight=data.sample_weight)
        self.x_mean_ = weights @ X / weights.sum()
        self.coef_, self.intercept_ = fitted.coef_, float(fitted.intercept_)
