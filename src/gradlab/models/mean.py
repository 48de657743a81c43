"""The baseline that every other model has to beat."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import _num_samples, check_is_fitted

from gradlab.models.base import Estimator
from gradlab.models.contract import TrainingData
from gradlab.models.stored import read_finite


class MeanRegressor(Estimator):
    """Predicts the mean of the training targets. Of `X` it reads only the number of rows."""

    def contributions(self, X: Any) -> tuple[float, Any]:
        check_is_fitted(self)
        shape = np.shape(X)
        return self.intercept_, sparse.csr_array(shape) if sparse.issparse(X) else np.zeros(shape)

    def cost(self, X: Any) -> float:
        return _num_samples(X)

    def _checked_X(self, X: Any, reset: bool) -> Any:
        return np.empty((_num_samples(X), 0))

    def _solve(self, data: TrainingData, prepared: None) -> None:
        self.intercept_ = float(np.average(data.y, weights=data.sample_weight))

    def _predict(self, X: Any) -> np.ndarray:
        return np.full(len(X), self.intercept_)

    def _to_arrays(self) -> dict[str, np.ndarray]:
        return {"intercept": np.array(self.intercept_)}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.intercept_ = float(read_finite(arrays, "intercept"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = tags.regressor_tags.poor_score = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
