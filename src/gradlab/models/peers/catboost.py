"""CatBoost."""

from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

from gradlab.models.contract import TrainingData
from gradlab.models.losses import Loss, Weights
from gradlab.models.peers.booster import AfterTree, BoosterPeer


class CatBoostRegressor(BoosterPeer):
    # CatBoost picks some defaults by the tree count, so a short fit is no part of a long one.
    free_params = frozenset({"patience", "tol"})
    _module = "catboost"
    _objectives: ClassVar = {
        "squared": "RMSE",
        "absolute": "MAE",
        "huber": "Huber:delta={}",
        "quantile": "Quantile:alpha={}",
        "poisson": "Poisson",
        "tweedie": "Tweedie:variance_power={}",
    }

    def _grow(self, data: TrainingData, loss: Loss, after_tree: AfterTree) -> Any:
        settings = {
            "iterations": self.n_trees,
            "learning_rate": self.learning_rate,
            "depth": self.max_depth,
            "random_seed": self.random_state,
            "loss_function": self._objectives[loss.name].format(loss.parameter),
            "use_best_model": False,
            "model_shrink_rate": 0,  # or, with monotone constraints, it rewrites earlier trees
            "logging_level": "Silent",
            "allow_writing_files": False,
            "thread_count": _openmp_effective_n_threads(),  # it does not read OMP_NUM_THREADS
            **self._settings(),
        }

        def go_on(info: Any) -> bool:
            watched = ["learn"] if data.y_val is None else ["learn", "validation"]
            scores = np.array(
                [curve[-1] for rows in watched for curve in info.metrics[rows].values()]
            )
            return not after_tree(list(scores**2 / 2 if loss.name == "squared" else scores))

        train, val = self._pool(data.X, data.y, data.sample_weight), None
        if data.y_val is not None:
            val = self._pool(data.X_val, data.y_val, data.sample_weight_val)
        model = self._library.CatBoostRegressor(**settings)
        return model.fit(train, eval_set=val, callbacks=[SimpleNamespace(after_iteration=go_on)])

    def _pool(
        self, matrix: np.ndarray, y: np.ndarray | None = None, weights: Weights = None
    ) -> Any:
        frame = pd.DataFrame(matrix)
        for position in self.levels_:
            frame[position] = frame[position].fillna(-1).astype(int).astype("category")
        return self._library.Pool(
            frame,
            y,
            weight=weights,
            cat_features=list(self.levels_),
            thread_count=_openmp_effective_n_threads(),
        )

    def _cut(self, model: Any, n_trees: int) -> Any:
        model = model.copy()
        model.shrink(n_trees)
        return model

    def _gains(self, model: Any) -> np.ndarray:
        return np.nan_to_num(model.get_feature_importance(thread_count=1))

    def _output(self, matrix: np.ndarray) -> np.ndarray:
        threads = _openmp_effective_n_threads()
        raw = self.model_.predict(self._pool(matrix), "RawFormulaVal", thread_count=threads)
        return self._loss.to_prediction(raw)

    def _shap_values(self, matrix: np.ndarray) -> np.ndarray:
        threads = _openmp_effective_n_threads()
        return self.model_.get_feature_importance(
            self._pool(matrix), "ShapValues", thread_count=threads
        )

    def _dump(self) -> bytes:
        return bytes(self.model_._serialize_model())  # the .cbm format, without a file

    def _load(self, blob: bytes) -> Any:
        return self._library.CatBoostRegressor().load_model(blob=blob)
