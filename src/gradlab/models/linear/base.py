"""What the linear estimators share: checking input, predicting, and their stored form."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from gradlab.models.base import Estimator
from gradlab.models.constraints import NOT_NEGATIVE
from gradlab.models.contract import TrainingData
from gradlab.models.stored import read_finite, require


class LinearModel(Estimator):
    """Predicts X · coef_ + intercept_."""

    _parameter_constraints: ClassVar[dict[str, list]] = {"l2_penalty": [NOT_NEGATIVE]}

    l2_penalty: float
    coef_: np.ndarray
    intercept_: float
    x_mean_: np.ndarray  # of the training rows

    def contributions(self, X: Any) -> tuple[float, Any]:
        """Weight · (value − training mean), starting from the mean prediction."""
        X = self._input(X)
        # A sparse column has no room for its mean, so it is measured from zero.
        if sparse.issparse(X):
            return self.intercept_, sparse.csr_array(X) @ sparse.diags_array(self.coef_)
        return self.intercept_ + float(self.x_mean_ @ self.coef_), (X - self.x_mean_) * self.coef_

    def _checked_X(self, X: Any, reset: bool) -> Any:
        floats = [np.float64, np.float32]
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=floats)

    def _checked(self, data: TrainingData) -> TrainingData:
        data = super()._checked(data)
        return data._replace(X=_canonical(data.X), X_val=_canonical(data.X_val))

    def _predict(self, X: Any) -> np.ndarray:
        if sparse.issparse(X):
            return X @ self.coef_ + self.intercept_
        # Unlike BLAS, einsum rounds a row alike whatever rows come with it, on any thread count.
        return np.einsum("ij,j->i", np.ascontiguousarray(X, float), self.coef_) + self.intercept_

    def _to_arrays(self) -> dict[str, np.ndarray]:
        return {"coef": self.coef_, "intercept": np.array(self.intercept_), "x_mean": self.x_mean_}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.coef_ = read_finite(arrays, "coef", None)
        self.intercept_ = float(read_finite(arrays, "intercept"))
        self.n_features_in_ = len(self.coef_)
        require(self.n_features_in_ > 0, "coef")
        arrays = {"x_mean": np.zeros_like(self.coef_), **arrays}  # format 1 has none
        self.x_mean_ = read_finite(arrays, "x_mean", self.n_features_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _canonical(X: Any) -> Any:
    """With sorted, unique entries if sparse; scipy would sort the caller's matrix in place."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.float64, copy=not X.has_canonical_format)
        X.sum_duplicates()
    return X
