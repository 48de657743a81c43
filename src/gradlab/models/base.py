"""The base class of all gradlab's estimators."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import (
    _check_sample_weight,
    _num_samples,
    check_array,
    check_is_fitted,
    column_or_1d,
)

from gradlab.models.contract import DivergenceError, History, OnProgress, TrainingData
from gradlab.models.losses import Link, Weights


class Estimator(RegressorMixin, BaseEstimator):
    """A regressor that can fit several settings for the price of one, and is stored as arrays.

    A subclass supplies `_checked_X`, `_fit` or `_solve`, `_predict`, `_to_arrays` and `_restore`.
    """

    # The parameters that `prepare` reads.
    prepare_params: ClassVar[frozenset[str]] = frozenset()
    # The parameters that may differ among the estimators given to `fit_together`.
    free_params: ClassVar[frozenset[str]] = frozenset()
    step_name: ClassVar[str] = "step"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}

    history_: History
    n_features_in_: int

    def fit(
        self,
        X: Any,
        y: Any,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit to X and y. Validation rows give a loss curve and decide early stopping.

        Weights weigh training, both loss curves and stopping. A row of weight 0 is left out.
        """
        data = TrainingData(X, y, X_val, y_val, sample_weight, sample_weight_val)
        [result] = self.fit_together([self], data)
        if isinstance(result, DivergenceError):
            raise result
        return self

    def prepare(self, data: TrainingData) -> Any:
        """One pass over the data (bins, or XᵀX), picklable and never changed by a fit."""
        self._validate_params()
        probe = copy(self)  # takes note of the columns, so that `self` is not changed
        return probe._prepare(probe._checked(data))

    @classmethod
    def fit_together(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: Any = None,
        on_progress: OnProgress | None = None,
    ) -> list[Self | DivergenceError]:
        """Fit each estimator exactly as its own `fit` would."""
        first, *others = estimators
        with _starting_afresh(estimators):
            for estimator in estimators:
                estimator._validate_params()
            data = first._checked(data)
            for estimator in others:
                estimator.__dict__.update(first._fitted_attributes())
            prepared = first._prepare(data) if prepared is None else prepared
            results = cls._fit(estimators, data, prepared, on_progress or _ignore_progress)
        for estimator, result in zip(estimators, results, strict=True):
            if result is not estimator:
                estimator._forget()
        return results

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(self._input(X))

    @classmethod
    def predict_together(cls, estimators: Sequence[Self], X: Any) -> list[np.ndarray]:
        """Exactly each `predict(X)`, for estimators out of one `fit_together`."""
        if not estimators:
            return []
        X = estimators[0]._input(X)
        return [estimator._predict(X) for estimator in estimators]

    @property
    def link(self) -> Link:
        """With "log", contributions add up to the logarithm of the prediction."""
        return "identity"

    def contributions(self, X: Any) -> tuple[float, Any]:
        """A start, and a matrix shaped as X whose rows add up to the rest of each prediction."""
        raise NotImplementedError(f"{type(self).__name__} cannot split a prediction by column.")

    @property
    def stops_early(self) -> bool:
        """Whether validation rows would decide how long it trains."""
        return getattr(self, "patience", None) is not None

    def fixed_steps(self, steps: float, more_rows: float) -> dict[str, Any]:
        """The parameters that train as long as validation found best, with no validation rows.

        `steps` is the mean best step of earlier fits, and the new one has `more_rows` times their
        rows.
        """
        return {}

    def cost(self, X: Any) -> float:
        """Roughly the operations that this fit on X would take alone. Unlike a time, it repeats."""
        n_rows, n_columns = X.shape
        n_cells = X.nnz if sparse.issparse(X) else n_rows * n_columns
        n_steps = len(self.history_.curves.get("train_loss", [0])) - 1
        return n_cells * math.sqrt(n_columns) + n_steps * self._step_cost(n_cells, n_columns)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that predicting and explaining need. No array has the object dtype."""
        check_is_fitted(self)
        arrays = self._to_arrays()
        if hasattr(self, "feature_names_in_"):
            arrays["feature_names"] = self.feature_names_in_.astype(str)
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Self:
        """Take on that state; ValueError if the arrays do not form a sound model."""
        with _starting_afresh([self]):
            self._restore(arrays)
            if (names := arrays.get("feature_names")) is not None:
                if names.dtype.kind != "U" or names.shape != (self.n_features_in_,):
                    raise ValueError("The stored 'feature_names' do not match the model.")
                self.feature_names_in_ = names.astype(object)
        return self

    def _checked_X(self, X: Any, reset: bool) -> Any:
        """X as the model reads it. `reset` notes its columns; otherwise they are compared."""
        raise NotImplementedError

    def _prepare(self, data: TrainingData) -> Any:
        """`prepare`, on checked data."""
        return None

    @classmethod
    def _fit(
        cls, estimators: Sequence[Self], data: TrainingData, prepared: Any, on_progress: OnProgress
    ) -> list[Self | DivergenceError]:
        """`fit_together`, on checked data. It sets each estimator's model and `history_`."""
        for done, estimator in enumerate(estimators, start=1):
            estimator._solve(data, prepared)
            estimator.history_ = History("converged")
            on_progress(done, len(estimators))
        return list(estimators)

    def _solve(self, data: TrainingData, prepared: Any) -> None:
        """Set the model, for an estimator that takes no steps."""
        raise NotImplementedError

    def _predict(self, X: Any) -> np.ndarray:
        """`predict`, on checked rows."""
        raise NotImplementedError

    def _step_cost(self, n_cells: int, n_columns: int) -> float:
        return n_cells

    def _to_arrays(self) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Set the model and `n_features_in_`."""
        raise NotImplementedError

    def _input(self, X: Any) -> Any:
        """Checked rows for a fitted model."""
        if not hasattr(self, "n_features_in_"):  # the full check takes as long as a prediction
            check_is_fitted(self)
        return self._checked_X(X, reset=False)

    def _checked(self, data: TrainingData) -> TrainingData:
        if (data.X_val is None) != (data.y_val is None):
            raise ValueError("Pass both X_val and y_val, or neither.")
        if data.X_val is None and data.sample_weight_val is not None:
            raise ValueError("sample_weight_val needs X_val and y_val.")
        X = self._checked_X(data.X, reset=True)
        X, y, weights = _checked_rows(X, data.y, data.sample_weight, "y")
        if data.X_val is None:
            return TrainingData(X, y, sample_weight=weights)
        X_val = self._checked_X(data.X_val, reset=False)
        X_val, y_val, weights_val = _checked_rows(
            X_val, data.y_val, data.sample_weight_val, "y_val"
        )
        return TrainingData(X, y, X_val, y_val, weights, weights_val)

    def _fitted_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _forget(self) -> None:
        for name in self._fitted_attributes():
            delattr(self, name)


@contextmanager
def _starting_afresh(estimators: Sequence[Estimator]) -> Iterator[None]:
    """Forget any earlier fit, and also a new one that is cut short."""
    for estimator in estimators:
        estimator._forget()
    try:
        yield
    except BaseException:
        for estimator in estimators:
            estimator._forget()
        raise


def _checked_rows(X: Any, y: Any, weights: Any, name: str) -> tuple[Any, np.ndarray, Weights]:
    """With a float target, and with weights that are all above zero, if there are any."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = check_array(y, dtype=np.float64, ensure_2d=False, input_name=name)
    y = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if len(y) != _num_samples(X):
        raise ValueError(f"{name} has {len(y):,} values for {_num_samples(X):,} rows.")
    if weights is None:
        return X, y, None
    weights = _check_sample_weight(weights, y, dtype=np.float64, ensure_non_negative=True)
    if weights.all():
        return X, y, weights
    kept = np.flatnonzero(weights)
    return _safe_indexing(X, kept), y[kept], weights[kept]


def _ignore_progress(done: int, total: int) -> None:
    pass
