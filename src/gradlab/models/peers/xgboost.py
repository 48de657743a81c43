"""XGBoost."""

from typing import Any

import numpy as np

from gradlab.models.contract import TrainingData
from gradlab.models.peers.booster import AfterTree, BoosterPeer


class XGBoostRegressor(BoosterPeer):
    _module = "xgboost"

    def _options(self) -> dict[str, Any]:
        """XGBoost takes lists of constraints only as text."""
        options = super()._options()
        if isinstance(signs := options.get("monotone_constraints"), list):
            options["monotone_constraints"] = f"({','.join(map(str, signs))})"
        if isinstance(groups := options.get("interaction_constraints"), list):
            options["interaction_constraints"] = str(groups)
        return options

    def _grow(self, data: TrainingData, after_tree: AfterTree) -> Any:
        xgboost = self._library
        settings = {
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "seed": self.random_state or 0,
            "eval_metric": "rmse",
            **self._options(),
        }
        layout = {
            "feature_types": ["c" if i in self.levels_ else "q" for i in range(data.X.shape[1])],
            "enable_categorical": True,
        }
        if settings.get("tree_method", "hist") == "hist":
            train = xgboost.QuantileDMatrix(
                data.X, data.y, max_bin=settings.get("max_bin"), **layout
            )
        else:
            train = xgboost.DMatrix(data.X, data.y, **layout)
        watched = [(train, "train")]
        if data.y_val is not None:  # a plain matrix, as predicting from a quantised one is slower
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
