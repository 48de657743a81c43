"""XGBoost."""

from typing import Any

import numpy as np

from gradlab.models.contract import TrainingData
from gradlab.models.peers.booster import AfterTree, BoosterPeer


class XGBoostRegressor(BoosterPeer):
    _module = "xgboost"
    _reserved = frozenset(
        {"n_estimators", "learning_rate", "eta", "max_depth", "seed", "random_state", "eval_metric"}
    )

    def _grow(self, data: TrainingData, after_tree: AfterTree) -> Any:
        xgboost = self._library
        settings = {
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "seed": self.random_state or 0,
            "eval_metric": "rmse",
            **(self.options or {}),
        }
        layout = {
            "feature_types": ["c" if i in self.levels_ else "q" for i in range(data.X.shape[1])],
            "enable_categorical": True,
            "max_bin": settings.get("max_bin"),
        }
        train = xgboost.QuantileDMatrix(data.X, data.y, **layout)
        watched = [(train, "train")]
        if data.y_val is not None:
            # A plain matrix, as predicting from a quantised one is slower.
            del layout["max_bin"]
            watched.append((xgboost.DMatrix(data.X_val, data.y_val, **layout), "val"))
        model = xgboost.Booster(settings, [matrix for matrix, _ in watched])
        for tree in range(self.n_trees):
            model.update(train, tree)
            _, *scores = model.eval_set(watched, tree).split()
            losses = [float(score.rpartition(":")[2]) ** 2 / 2 for score in scores]
            if after_tree(losses[0], losses[-1]):
                break
        return model

    def _cut(self, model: Any, n_trees: int) -> Any:
        return model[:n_trees]

    def _gains(self, model: Any) -> np.ndarray:
        gains = model.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{i}", 0.0) for i in range(self.n_features_in_)])

    def _output(self, matrix: np.ndarray) -> np.ndarray:
        return self.model_.inplace_predict(matrix)

    def _dump(self) -> bytes:
        return bytes(self.model_.save_raw("ubj"))

    def _load(self, blob: bytes) -> Any:
        return self._library.Booster(model_file=bytearray(blob))
