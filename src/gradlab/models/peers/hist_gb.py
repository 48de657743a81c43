"""scikit-learn's HistGradientBoostingRegressor."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from gradlab.models.contract import TrainingData
from gradlab.models.foreign import dump_estimator, load_estimator
from gradlab.models.peers.booster import AfterTree, BoosterPeer


class HistGBRegressor(BoosterPeer):
    # It has no callback, so it has to be told the patience before it starts.
    free_params = frozenset({"n_trees"})
    _module = "sklearn"

    def _validate_params(self) -> None:
        super()._validate_params()
        HistGradientBoostingRegressor().set_params(**self._options())._validate_params()

    def _grow(self, data: TrainingData, after_tree: AfterTree) -> Any:
        watching = data.y_val is not None
        model = HistGradientBoostingRegressor(
            max_iter=self.n_trees,
            learning_rate=self.learning_rate,
            max_depth=self.max_depth,
            max_leaf_nodes=None,
            random_state=self.random_state,
            categorical_features=[i for i, known in self.levels_.items() if len(known)] or None,
            # It records losses only when stopping early. With no tolerance its rule never stops
            # before ours, which then cuts the model back.
            early_stopping=True,
            n_iter_no_change=(watching and self.patience) or self.n_trees + 1,
            tol=0,
        ).set_params(**self._options())
        X_val, y_val = (data.X_val, data.y_val) if watching else (data.X[:1], data.y[:1])
        X = self._pooled(data.X, model).copy()
        X[:, np.isnan(X).all(axis=0)] = 0  # it cannot bin a column of blanks
        model.fit(X, data.y, X_val=self._pooled(X_val, model), y_val=y_val)
        for scores in zip(model.train_score_[1:], model.validation_score_[1:], strict=True):
            if after_tree(-scores[0], -scores[1]):
                break
        return model

    def _pooled(self, matrix: np.ndarray, model: Any) -> np.ndarray:
        """It takes no more levels than bins, so the rarest share the last."""
        if not self.levels_:
            return matrix
        last = [model.max_bins - 1 if i in self.levels_ else np.inf for i in range(matrix.shape[1])]
        return np.minimum(matrix, last)

    def _cut(self, model: Any, n_trees: int) -> Any:
        model = copy(model)
        model._predictors = model._predictors[:n_trees]
        return model

    def _output(self, matrix: np.ndarray) -> np.ndarray:
        return self.model_.predict(self._pooled(matrix, self.model_))

    def _dump(self) -> bytes:
        return dump_estimator(self.model_)

    def _load(self, blob: bytes) -> Any:
        return load_estimator(blob)
