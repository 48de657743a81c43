"""CatBoost."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

from gradlab.models.contract import TrainingData
from gradlab.models.peers.booster import AfterTree, BoosterPeer


class CatBoostRegressor(BoosterPeer):
    # CatBoost picks some defaults by the tree count, so a short fit is no part of a long one.
    free_params = frozenset({"patience", "tol"})
    _module = "catboost"

    def _grow(self, data: TrainingData, after_tree: AfterTree) -> Any:
        settings = {
            "iterations": self.n_trees,
            "learning_rate": self.learning_rate,
            "depth": self.max_depth,
            "random_seed": self.random_state,
            "eval_metric": "RMSE",
            "use_best_model": False,
            "model_shrink_rate": 0,  # or, with monotone constraints, it rewrites earlier trees
            "logging_level": "Silent",
            "allow_writing_files": False,
            "thread_count": _openmp_effective_n_threads(),  # it does not read OMP_NUM_THREADS
            **self._options(),
        }

        def go_on(info: Any) -> bool:
            train = info.metrics["learn"]
            val = info.metrics.get("validation", train)
            return not after_tree(train["RMSE"][-1] ** 2 / 2, val["RMSE"][-1] ** 2 / 2)

        return self._library.CatBoostRegressor(**settings).fit(
            self._pool(data.X, data.y),
            eval_set=None if data.y_val is None else self._pool(data.X_val, data.y_val),
            callbacks=[SimpleNamespace(after_iteration=go_on)],
        )

    def _pool(self, matrix: np.ndarray, y: np.ndarray | None = None) -> Any:
        frame = pd.DataFrame(matrix)
        for position in self.levels_:
            frame[position] = frame[position].fillna(-1).astype(int).astype("category")
        return self._library.Pool(
            frame, y, cat_features=list(self.levels_), thread_count=_openmp_effective_n_threads()
        )

    def _cut(self, model: Any, n_trees: int) -> Any:
        model = model.copy()
        model.shrink(n_trees)
        return model

    def _gains(self, model: Any) -> np.ndarray:
        return np.nan_to_num(model.get_feature_importance(thread_count=1))

    def _output(self, matrix: np.ndarray) -> np.ndarray:
        return self.model_.predict(self._pool(matrix), thread_count=_openmp_effective_n_threads())

    def _dump(self) -> bytes:
        return bytes(self.model_._serialize_model())  # the .cbm format, without a file

    def _load(self, blob: bytes) -> Any:
        return self._library.CatBoostRegressor().load_model(blob=blob)
