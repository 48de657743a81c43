"""What one tree and a boosted forest share: input checks, prediction, inspection and storage."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from gradlab.models.contract import DivergenceError, OnProgress, TrainingData
from gradlab.models.curves import Stopping
from gradlab.models.levels import learn_levels
from gradlab.models.losses import Link, Loss, Squared
from gradlab.models.table import InputTable, TableEstimator
from gradlab.models.trees.binning import BinnedData, Binner, bin_data
from gradlab.models.trees.edges import MAX_BINS
from gradlab.models.trees.forest import Forest
from gradlab.models.trees.inspection import TreeNode, describe_tree, tree_as_text
from gradlab.models.trees.objective import MAX_ROWS, scaled_weights
from gradlab.models.trees.rules import Growth
from gradlab.models.trees.shapley import expected_value, shapley_values
from gradlab.models.trees.storage import forest_from_arrays, forest_to_arrays
from gradlab.models.trees.training import train

MAX_DEPTH = 32
_MAX_STABLE_RATE = 2.0  # above it, a step leaves a leaf further off than it found it


class BaseTrees(TableEstimator):
    prepare_params: ClassVar[frozenset[str]] = frozenset({"max_bins"})
    step_name = "tree"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "max_depth": [Interval(Integral, 1, MAX_DEPTH, closed="both")],
        "min_samples_split": [Interval(Integral, 2, MAX_ROWS, closed="both")],
        "min_samples_leaf": [Interval(Integral, 1, MAX_ROWS, closed="both")],
        "max_bins": [Interval(Integral, 2, MAX_BINS, closed="both")],
    }

    max_depth: int
    max_bins: int
    forest_: Forest

    @property
    def n_trees_(self) -> int:
        return len(self.forest_)

    @property
    def link(self) -> Link:
        return self.forest_.link if hasattr(self, "forest_") else self._loss().link

    def _loss(self) -> Loss:
        return Squared()

    def _growth(self, binner: Binner) -> Growth:
        raise NotImplementedError

    def _stopping(self, data: TrainingData) -> Stopping:
        raise NotImplementedError

    def _prepare(self, data: TrainingData) -> BinnedData:
        if len(data.y) > MAX_ROWS:
            raise ValueError(f"Trees take at most {MAX_ROWS:,} rows, not {len(data.y):,}.")
        table = InputTable(data.X, learn_levels(data.X))
        validation = None if data.X_val is None else InputTable(data.X_val, table.levels)
        weights, _ = scaled_weights(data.sample_weight)
        return bin_data(table, data.y, weights, validation, self.max_bins)

    @classmethod
    def _fit(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: BinnedData,
        on_progress: OnProgress,
    ) -> list[Self | DivergenceError]:
        """Cut every estimator's trees from one run."""
        stoppings = [estimator._stopping(data) for estimator in estimators]
        loss, growth = estimators[0]._loss(), estimators[0]._growth(prepared.binner)
        forest, curves = train(prepared, data, loss, growth, stoppings, on_progress)
        results: list[Self | DivergenceError] = []
        for estimator, stopping in zip(estimators, stoppings, strict=True):
            history = curves.result(stopping, forest.learning_rate, _MAX_STABLE_RATE)
            if isinstance(history, DivergenceError):
                results.append(history)
            else:
                estimator.forest_, estimator.history_ = forest.first(history.best_step), history
                results.append(estimator)
        return results

    def _predict(self, X: Any) -> np.ndarray:
        return self.forest_.predict(InputTable(X, self.forest_.binner.levels), [self.n_trees_])[0]

    @classmethod
    def predict_together(cls, estimators: Sequence[Self], X: Any) -> list[np.ndarray]:
        """Each estimator's predictions, from one walk through the longest one's trees."""
        ranked = sorted(range(len(estimators)), key=lambda index: estimators[index].n_trees_)
        longest = estimators[ranked[-1]]
        counts = [estimators[index].n_trees_ for index in ranked]
        predictions = longest.forest_.predict(longest._table(X), counts)
        return [predictions[rank] for rank in np.argsort(ranked)]

    def contributions(self, X: Any) -> tuple[float, np.ndarray]:
        """The mean prediction in training, and each column's exact Shapley value in each row."""
        table = self._table(X)
        return expected_value(self.forest_), shapley_values(self.forest_, table)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after one tree, after two, and so on."""
        table = self._table(X)
        raw = np.full(len(table), self.forest_.start)
        for output in self.forest_.outputs(table):
            raw = raw + self.forest_.learning_rate * output
            yield self.forest_.to_prediction(raw)

    def trace(self, X: Any) -> pd.DataFrame:
        """How one row's prediction arises. The first line is the start, the best constant.

        `output` estimates target minus prediction, and `step` is `learning_rate` times it. Under
        a log link both are changes in the prediction's logarithm.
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
                "prediction": self.forest_.to_prediction(running),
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

    def _step_cost(self, n_cells: int, n_columns: int) -> float:
        return n_cells * self.max_depth

    def _to_arrays(self) -> dict[str, np.ndarray]:
        return forest_to_arrays(self.forest_)

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.forest_ = forest_from_arrays(arrays)
        self.n_features_in_ = int(self.forest_.binner.features.max()) + 1

    def _table(self, X: Any) -> InputTable:
        return InputTable(self._input(X), self.forest_.binner.levels)
