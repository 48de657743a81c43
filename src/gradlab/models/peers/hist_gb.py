"""scikit-learn's HistGradientBoostingRegressor."""

from copy import copy
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from gradlab.models.contract import TrainingData
from gradlab.models.foreign import dump_estimator, load_estimator
from gradlab.models.losses import Loss
from gradlab.models.peers.booster import AfterTree, BoosterPeer


class HistGBRegressor(BoosterPeer):
    # It has no callback, so it has to be told the patience before it starts.
    free_params = frozenset({"n_trees"})
    _module = "sklearn"
    _objectives: ClassVar = {"squared": "squared_error", "absolute": "absolute_error"} | {
        name: name for name in ("quantile", "poisson", "gamma")
    }
    _monotone_option = "monotonic_cst"

    def contributions(self, X: Any) -> tuple[float, np.ndarray]:
        raise NotImplementedError("scikit-learn's boosting cannot split a prediction by column.")

    def _validate_params(self) -> None:
        super()._validate_params()
        HistGradientBoostingRegressor().set_params(**self._options())._validate_params()

    def _grow(self, data: TrainingData, loss: Loss, after_tree: AfterTree) -> Any:
        watching = data.y_val is not None
        model = HistGradientBoostingRegressor(
            loss=self._objectives[loss.name],
            quantile=loss.parameter if loss.name == "quantile" else None,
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
        ).set_params(**self._settings())
        X_val, y_val = (data.X_val, data.y_val) if watching else (data.X[:1], data.y[:1])
        X = self._pooled(data.X, model).copy()
        X[:, np.isnan(X).all(axis=0)] = 0  # it cannot bin a column of blanks
        val = {
            "X_val": self._pooled(X_val, model),
            "y_val": y_val,
            "sample_weight_val": data.sample_weight_val,
        }
        model.fit(X, data.y, data.sample_weight, **val)
        scores = [model.train_score_, model.validation_score_] if watching else [model.train_score_]
        for losses in -np.column_stack(scores)[1:]:
            if after_tree(list(losses)):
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
