"""What the boosting libraries' adapters share. Each adds only the calls into its library."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from gradlab.models.contract import DivergenceError, OnProgress, TrainingData
from gradlab.models.peers.columns import encode, learn_levels
from gradlab.models.peers.losses import Losses

# Told the training and validation loss after each tree; answers whether to stop.
AfterTree = Callable[[float, float], bool]


class BoosterPeer(RegressorMixin, BaseEstimator):
    """Another library's gradient boosting, on frames with blanks and categories.

    Parameters
    ----------
    n_trees, learning_rate, max_depth : depth alone limits a tree, not a count of leaves.
    patience : stop after this many trees without improving, and keep the best. None keeps all.
    tol : a tree improves if validation loss falls by `tol` times the mean predictor's loss.
    options : further settings, under the library's own names.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_trees": [Interval(Integral, 1, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "max_depth": [Interval(Integral, 1, 16, closed="both")],
        "patience": [Interval(Integral, 1, None, closed="left"), None],
        "tol": [Interval(Real, 0, None, closed="left")],
        "options": [Mapping, None],
        "random_state": [Interval(Integral, 0, 2**31, closed="left"), None],
    }
    prepare_params: ClassVar[frozenset[str]] = frozenset()
    free_params: ClassVar[frozenset[str]] = frozenset({"n_trees", "patience", "tol"})

    _module: ClassVar[str]
    # The library's names for what the shared settings and the history control.
    _reserved: ClassVar[frozenset[str]]

    model_: Any  # the library's own; None if the mean did best

    def __init__(
        self,
        n_trees: int = 1000,
        learning_rate: float = 0.1,
        max_depth: int = 6,
        patience: int | None = 50,
        tol: float = 1e-6,
        options: Mapping[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.patience = patience
        self.tol = tol
        self.options = options
        self.random_state = random_state

    def _grow(self, data: TrainingData, after_tree: AfterTree) -> Any:
        """The library's model of up to `n_trees` trees, on encoded rows."""
        raise NotImplementedError

    def _cut(self, model: Any, n_trees: int) -> Any:
        """A copy with only its first trees."""
        raise NotImplementedError

    def _gains(self, model: Any) -> np.ndarray | None:
        return None

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        return self.model_.predict(matrix)

    def _dump(self) -> bytes:
        raise NotImplementedError

    def _load(self, blob: bytes) -> Any:
        raise NotImplementedError

    @property
    def _library(self) -> Any:
        self._require_library()
        return import_module(self._module)

    def _require_library(self) -> None:
        if find_spec(self._module) is None:
            raise ImportError(
                f"{self._module} is not installed. Run `make setup` or `pip install '.[boosters]'` "
                "in the gradlab checkout."
            )

    def _validate_params(self) -> None:
        super()._validate_params()
        self._require_library()
        self._refuse_reserved(self.options or {})

    def _refuse_reserved(self, options: Mapping[str, Any]) -> None:
        if taken := sorted(self._reserved.intersection(options)):
            raise ValueError(
                f"'{taken[0]}' cannot be set through options: it follows n_trees, learning_rate, "
                "max_depth, patience or random_state, or is needed for the loss history."
            )

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None) -> Self:
        (result,) = self.fit_together([self], TrainingData(X, y, X_val, y_val), None)
        if isinstance(result, DivergenceError):
            raise result
        return self

    def prepare(self, data: TrainingData) -> None:
        """Nothing: the libraries' binned datasets cannot be pickled."""

    @classmethod
    def fit_together(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: None,
        on_progress: OnProgress | None = None,
    ) -> list[Self | DivergenceError]:
        for estimator in estimators:
            estimator._validate_params()
            estimator._reset(data.X)
        longest = max(estimators, key=lambda estimator: estimator.n_trees)
        data = longest._encoded(data)
        losses = Losses(data)
        shift, unit = _workable_units(losses)

        def after_tree(train_loss: float, val_loss: float) -> bool:
            losses.append(train_loss * unit**2, val_loss * unit**2)
            if on_progress:
                on_progress(losses.n_trees, longest.n_trees)
            return all(losses.has_ended(estimator) for estimator in estimators)

        y_val = None if data.y_val is None else (data.y_val - shift) / unit
        data = data._replace(y=(data.y - shift) / unit, y_val=y_val)
        model = longest._grow(data, after_tree) if losses.baseline else None
        return [estimator._keep(model, losses) for estimator in estimators]

    def _reset(self, X: Any) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        validate_data(self, X, skip_check_array=True)
        self.levels_ = learn_levels(X)

    def _encoded(self, data: TrainingData) -> TrainingData:
        def rows(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
            matrix, target = check_X_y(self._matrix(X), y, ensure_all_finite=False, y_numeric=True)
            return matrix, target.astype(np.float64)

        if (data.X_val is None) != (data.y_val is None):
            raise ValueError("Pass both X_val and y_val, or neither.")
        if data.y_val is None:
            return TrainingData(*rows(data.X, data.y))
        return TrainingData(*rows(data.X, data.y), *rows(data.X_val, data.y_val))

    def _matrix(self, X: Any) -> np.ndarray:
        if not self.levels_:
            return validate_data(self, X, reset=False, dtype=float, ensure_all_finite="allow-nan")
        return encode(validate_data(self, X, reset=False, skip_check_array=True), self.levels_)

    def _keep(self, model: Any, losses: Losses) -> Self | DivergenceError:
        history = losses.history(self)
        if history.outcome == "diverged":
            message = f"Boosting diverged at learning_rate={self.learning_rate:g}; use less than 2."
            return DivergenceError(message, history)
        self.history_, self.intercept_ = history, losses.mean
        self.target_shift_, self.target_unit_ = _workable_units(losses)
        self.model_ = self._cut(model, history.best_step) if history.best_step else None
        if self.model_ is not None and (gains := self._gains(self.model_)) is not None:
            self.feature_importances_ = gains / (gains.sum() or 1)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_together([self], X)[0]

    @classmethod
    def predict_together(cls, estimators: Sequence[Self], X: Any) -> list[np.ndarray]:
        if not estimators:
            return []
        check_is_fitted(estimators[0])
        matrix = estimators[0]._matrix(X)
        return [
            np.full(len(matrix), each.intercept_)
            if each.model_ is None
            else each._predict(matrix).astype(np.float64) * each.target_unit_ + each.target_shift_
            for each in estimators
        ]

    def to_arrays(self) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        blob = b"" if self.model_ is None else self._dump()
        arrays = {
            "model": np.frombuffer(blob, dtype=np.uint8),
            "intercept": np.array(self.intercept_),
            "target_units": np.array([self.target_shift_, self.target_unit_]),
            "n_features": np.array(self.n_features_in_),
        }
        if hasattr(self, "feature_names_in_"):
            arrays["feature_names"] = self.feature_names_in_.astype(str)
        return arrays | {f"levels_{position}": known for position, known in self.levels_.items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Self:
        self._require_library()
        try:
            self.intercept_ = float(arrays["intercept"])
            self.target_shift_, self.target_unit_ = map(float, arrays["target_units"])
            self.n_features_in_ = int(arrays["n_features"])
            self.levels_ = {
                int(key.removeprefix("levels_")): arrays[key]
                for key in arrays
                if key.startswith("levels_")
            }
            self.model_ = self._load(arrays["model"].tobytes()) if arrays["model"].size else None
        except Exception as error:  # each library has its own
            raise ValueError(f"The stored {self._module} model is damaged.") from error
        if "feature_names" in arrays:
            self.feature_names_in_ = arrays["feature_names"].astype(object)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _workable_units(losses: Losses) -> tuple[float, float]:
    """A shift and a unit for the target, as libraries round it to float32 and ignore tiny gains.

    An ordinary target stays as it is, so that options keep their meaning.
    """
    spread = float(np.sqrt(2 * losses.baseline))
    shift = losses.mean if abs(losses.mean) > 1000 * spread else 0.0
    return shift, spread if 0 < spread < 1e-2 or spread > 1e9 else 1.0
