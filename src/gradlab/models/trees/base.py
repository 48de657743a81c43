"""What one tree and a boosted forest share: input checks, prediction, inspection and storage."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from gradlab.models.contract import DivergenceError, History, OnProgress, TrainingData
from gradlab.models.trees.binning import BinnedData, bin_data
from gradlab.models.trees.edges import MAX_BINS
from gradlab.models.trees.forest import Forest
from gradlab.models.trees.inspection import TreeNode, describe_tree, tree_as_text
from gradlab.models.trees.storage import forest_from_arrays, forest_to_arrays, read_array
from gradlab.models.trees.table import Table, find_levels
from gradlab.models.trees.training import Stopping, train
from gradlab.models.trees.workspace import Growth

MAX_DEPTH = 32
_MAX_ROWS = 2**27  # past it, a tally has too few bits left for the residuals


class BaseTrees(RegressorMixin, BaseEstimator):
    prepare_params: ClassVar[frozenset[str]] = frozenset({"max_bins"})
    free_params: ClassVar[frozenset[str]] = frozenset()
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "max_depth": [Interval(Integral, 1, MAX_DEPTH, closed="both")],
        "min_samples_split": [Interval(Integral, 2, _MAX_ROWS, closed="both")],
        "min_samples_leaf": [Interval(Integral, 1, _MAX_ROWS, closed="both")],
        "max_bins": [Interval(Integral, 2, MAX_BINS, closed="both")],
    }

    max_bins: int
    forest_: Forest
    history_: History

    def _growth(self) -> Growth:
        raise NotImplementedError

    def _stopping(self) -> Stopping:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None) -> Self:
        """Fit to X and y. Validation rows give a loss curve and decide early stopping."""
        self._forget()
        data = TrainingData(X, y, X_val, y_val)
        [fitted] = self.fit_together([self], data, self.prepare(data))
        if isinstance(fitted, DivergenceError):
            raise fitted
        return self

    def prepare(self, data: TrainingData) -> BinnedData:
        """Bin the training and validation rows."""
        self._validate_params()
        probe = copy(self)  # takes note of the columns, so that `self` is not changed
        X = probe._checked(data.X, reset=True)
        if len(X) > _MAX_ROWS:
            raise ValueError(f"Trees take at most {_MAX_ROWS:,} rows, not {len(X):,}.")
        if (data.X_val is None) != (data.y_val is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        table, validation = Table(X, find_levels(X)), None
        if data.X_val is not None:
            validation = Table(probe._checked(data.X_val, reset=False), table.levels)
        return bin_data(table, _target(data.y, len(X), "y"), validation, self.max_bins)

    @classmethod
    def fit_together(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: BinnedData,
        on_progress: OnProgress | None = None,
    ) -> list[Self | DivergenceError]:
        """Cut every estimator's trees from one run. They may differ only in `free_params`."""
        for estimator in estimators:
            estimator._validate_params()
            estimator._forget()
        y = _target(np.asarray(data.y).ravel(), prepared.by_column.shape[1], "y")
        n_held_out = prepared.validation.shape[1]
        y_val = _target(data.y_val, n_held_out, "y_val") if n_held_out else np.empty(0)
        stoppings = [estimator._stopping() for estimator in estimators]
        results = train(prepared, y, y_val, estimators[0]._growth(), stoppings, on_progress)
        for estimator, result in zip(estimators, results, strict=True):
            if not isinstance(result, DivergenceError):
                validate_data(estimator, data.X, skip_check_array=True)
                estimator._adopt(result[0])
                estimator.history_ = result[1]
        return [
            result if isinstance(result, DivergenceError) else estimator
            for estimator, result in zip(estimators, results, strict=True)
        ]

    def predict(self, X: Any) -> np.ndarray:
        table = self._table(X)
        return self.forest_.predict(table, [self.n_trees_])[0]

    @classmethod
    def predict_together(cls, estimators: Sequence[Self], X: Any) -> list[np.ndarray]:
        """Each estimator's predictions, from one walk through the longest one's trees."""
        ranked = sorted(range(len(estimators)), key=lambda index: estimators[index].n_trees_)
        longest = estimators[ranked[-1]]
        counts = [estimators[index].n_trees_ for index in ranked]
        predictions = longest.forest_.predict(longest._table(X), counts)
        return [predictions[rank] for rank in np.argsort(ranked)]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after one tree, after two, and so on."""
        table = self._table(X)
        prediction = np.full(len(table), self.forest_.start)
        for output in self.forest_.outputs(table):
            prediction = prediction + self.forest_.learning_rate * output
            yield prediction

    def trace(self, X: Any) -> pd.DataFrame:
        """How one row's prediction arises. The first line is the start, the training mean.

        `output` estimates target minus prediction, and `step` is `learning_rate` times it.
        """
        table = self._table(X)
        if len(table) != 1:
            raise ValueError(f"trace takes one row, not {len(table):,}.")
        outputs = np.concatenate([[0.0], *self.forest_.outputs(table)])
        steps = self.forest_.learning_rate * outputs
        running = np.cumsum(np.concatenate([[self.forest_.start], steps[1:]]))
        return pd.DataFrame(
            {
                "tree": ["start", *range(self.n_trees_)],
                "output": outputs,
                "step": steps,
                "prediction": running,
            }
        )

    def tree_nodes(self, index: int = 0) -> list[TreeNode]:
        """A tree's nodes as plain values, breadth first."""
        check_is_fitted(self)
        unnamed = [f"x{feature}" for feature in range(self.n_features_in_)]
        return describe_tree(self.forest_, index, getattr(self, "feature_names_in_", unnamed))

    def tree_text(self, index: int = 0, node: int | None = None) -> str:
        """A tree as indented text, or just one of its nodes."""
        return tree_as_text(self.tree_nodes(index), node)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of all splits; all zero if there is no split."""
        check_is_fitted(self)
        nodes = self.forest_.nodes
        features = self.forest_.binner.features[nodes["column"]]
        gains = np.bincount(features, nodes["gain"], self.n_features_in_)
        return gains / (gains.sum() or 1.0)

    def to_arrays(self) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        arrays = forest_to_arrays(self.forest_)
        if hasattr(self, "feature_names_in_"):
            arrays["feature_names"] = self.feature_names_in_.astype(str)
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Self:
        forest = forest_from_arrays(arrays)
        self._forget()
        if "feature_names" in arrays:
            names = read_array(arrays, "feature_names", "U", forest.binner.features.max() + 1)
            self.feature_names_in_ = names.astype(object)
        self._adopt(forest)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "forest_")

    def _adopt(self, forest: Forest) -> None:
        self.forest_, self.n_trees_ = forest, len(forest)
        self.n_features_in_ = int(forest.binner.features.max()) + 1

    def _forget(self) -> None:
        for name in ("forest_", "history_", "n_trees_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)

    def _table(self, X: Any) -> Table:
        if not hasattr(self, "forest_"):  # the full check takes as long as predicting a row
            check_is_fitted(self)
        return Table(self._checked(X, reset=False), self.forest_.binner.levels)

    def _checked(self, X: Any, reset: bool) -> np.ndarray | pd.DataFrame:
        """X, unconverted if it can be read as it is, with its columns noted or compared."""
        if not reset and self._plainly_fits(X):
            return X
        as_is = isinstance(X, pd.DataFrame) and X.size > 0
        return validate_data(self, X, reset=reset, skip_check_array=as_is, ensure_all_finite=False)

    def _plainly_fits(self, X: Any) -> bool:
        names = getattr(self, "feature_names_in_", None)
        if names is not None:
            return isinstance(X, pd.DataFrame) and len(X) > 0 and X.columns.tolist() == list(names)
        is_array = type(X) is np.ndarray and X.dtype.kind == "f"
        return is_array and X.shape[1:] == (self.n_features_in_,) and len(X) > 0


def _target(y: Any, n_rows: int, name: str) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = check_array(y, dtype=np.float64, ensure_2d=False, input_name=name)
    y = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"{name} has {len(y):,} values for {n_rows:,} rows.")
    return y
