"""scikit-learn's Ridge."""

from collections.abc import Mapping
from typing import Any, ClassVar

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
        self._solver(n_rows=1)._validate_params()

    def _solver(self, n_rows: int) -> Any:
        if not self.l2_penalty and not self.options:
            return LinearRegression()  # unpenalised, Ridge fails on collinear columns
        ridge = Ridge(alpha=n_rows * self.l2_penalty, random_state=self.random_state)
        return ridge.set_params(**(self.options or {}))

    def _solve(self, data: TrainingData, prepared: None) -> None:
        fitted = self._solver(len(data.y)).fit(data.X.astype(float, copy=False), data.y)
        self.coef_, self.intercept_ = fitted.coef_, float(fitted.intercept_)
