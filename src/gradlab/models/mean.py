"""The baseline that every other model has to beat."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from gradlab.models.contract import History


class MeanRegressor(RegressorMixin, BaseEstimator):
    """Predicts the mean of the training targets. Of `X` it reads only the number of rows."""

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None) -> Self:
        target = validate_data(self, y=y, y_numeric=True)
        check_consistent_length(X, target)
        self.intercept_ = float(target.mean(dtype=np.float64))
        self.history_ = History("converged")
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.full(X.shape[0] if hasattr(X, "shape") else len(np.asarray(X)), self.intercept_)

    def to_arrays(self) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        return {"intercept": np.array(self.intercept_)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Self:
        intercept = np.asarray(arrays.get("intercept", ()), dtype=np.float64)
        if intercept.shape != () or not np.isfinite(intercept):
            raise ValueError("A stored mean model needs one finite 'intercept'.")
        self.intercept_ = float(intercept)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = tags.regressor_tags.poor_score = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
