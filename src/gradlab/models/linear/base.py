"""What the linear estimators share: checking input, predicting, and their stored form."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from gradlab.models.contract import DivergenceError, History, OnProgress, TrainingData
from gradlab.models.linear.moments import Moments, measure
from gradlab.models.linear.threads import serial_blas

Prepared = tuple[Moments, Moments | None]  # of the training rows and of the validation rows

_MATRIX: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class LinearModel(RegressorMixin, BaseEstimator):
    """Predicts X · coef_ + intercept_."""

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "l2_penalty": [Interval(Real, 0, None, closed="left")]
    }

    l2_penalty: float
    coef_: np.ndarray
    intercept_: float
    history_: History

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_together([self], X)[0]

    @classmethod
    def predict_together(cls, estimators: Sequence[Self], X: Any) -> list[np.ndarray]:
        for estimator in estimators:
            check_is_fitted(estimator, "coef_")
        if not estimators:
            return []
        X = validate_data(
            estimators[0], X, reset=False, accept_sparse="csr", dtype=float, order="C"
        )
        # Unlike BLAS, einsum rounds a row alike whatever rows come with it, on any thread count.
        return [
            (X @ each.coef_ if sparse.issparse(X) else np.einsum("ij,j->i", X, each.coef_))
            + each.intercept_
            for each in estimators
        ]

    def to_arrays(self) -> dict[str, np.ndarray]:
        check_is_fitted(self, "coef_")
        arrays = {"coef": self.coef_, "intercept": np.array(self.intercept_)}
        if hasattr(self, "feature_names_in_"):
            arrays["feature_names"] = self.feature_names_in_.astype(str)
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Self:
        coef, intercept = (np.array(arrays.get(key, ()), float) for key in ("coef", "intercept"))
        names = arrays.get("feature_names")
        if not (
            (coef.ndim, intercept.ndim) == (1, 0)
            and coef.size
            and np.isfinite(np.append(coef, intercept)).all()
            and (names is None or names.shape == coef.shape)
        ):
            raise ValueError(
                "A stored linear model needs a finite weight per feature and intercept."
            )
        self._forget()
        self.coef_, self.intercept_, self.n_features_in_ = coef, float(intercept), len(coef)
        if names is not None:
            self.feature_names_in_ = names.astype(object)
        return self

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearSolver(LinearModel):
    """A linear model that is fitted from moments, which any number of settings can share."""

    prepare_params: ClassVar[frozenset[str]] = frozenset()
    free_params: ClassVar[frozenset[str]]
    _reads_validation_rows: ClassVar[bool] = True
    _widest_gram: ClassVar[float] = np.inf

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None) -> Self:
        """Fit to (X, y). A descent also records its loss on (X_val, y_val), and may stop on it."""
        (result,) = self.fit_together([self], TrainingData(X, y, X_val, y_val), None)
        if isinstance(result, DivergenceError):
            raise result
        return self

    def prepare(self, data: TrainingData) -> Prepared:
        with serial_blas() as n_threads:
            return self._measure(type(self)()._checked(data), n_threads)

    @classmethod
    def fit_together(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: Prepared | None,
        on_progress: OnProgress | None = None,
    ) -> list[Self | DivergenceError]:
        for estimator in estimators:
            estimator._validate_params()
            estimator._forget()
        first, *others = estimators
        data = first._checked(data)
        for estimator in others:
            for name in vars(first).keys() & {"n_features_in_", "feature_names_in_"}:
                setattr(estimator, name, getattr(first, name))
        with serial_blas() as n_threads:
            prepared = prepared or cls._measure(data, n_threads)
            return cls._solve(estimators, data, prepared, on_progress or _ignore)

    @classmethod
    def _solve(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: Prepared,
        on_progress: OnProgress,
    ) -> list[Self | DivergenceError]:
        raise NotImplementedError

    @classmethod
    def _measure(cls, data: TrainingData, n_threads: int) -> Prepared:
        train = measure(data.X, data.y, cls._widest_gram, n_threads)
        if data.y_val is None:
            return train, None
        return train, measure(data.X_val, data.y_val, cls._widest_gram, n_threads)

    def _checked(self, data: TrainingData) -> TrainingData:
        if (data.X_val is None) != (data.y_val is None):
            raise ValueError("Pass both X_val and y_val, or neither.")
        train = self._checked_rows(data.X, data.y, reset=True)
        if data.y_val is None or not self._reads_validation_rows:
            return TrainingData(*train)
        return TrainingData(*train, *self._checked_rows(data.X_val, data.y_val, reset=False))

    def _checked_rows(self, X: Any, y: Any, reset: bool) -> tuple[Any, np.ndarray]:
        X, y = validate_data(self, X, y, reset=reset, y_numeric=True, **_MATRIX)
        if sparse.issparse(X):
            # scipy would otherwise sort the caller's matrix in place.
            X = sparse.csr_array(X, dtype=np.float64, copy=not X.has_canonical_format)
            X.sum_duplicates()
        return X, y.astype(np.float64, copy=False)


def _ignore(done: int, total: int) -> None:
    """Progress that nobody watches."""
