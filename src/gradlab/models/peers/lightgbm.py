"""LightGBM."""

from typing import Any

import numpy as np

from gradlab.errors import suggestion
from gradlab.models.contract import TrainingData
from gradlab.models.peers.booster import AfterTree, BoosterPeer


class LightGBMRegressor(BoosterPeer):
    _module = "lightgbm"
    _reserved = frozenset(
        {"num_iterations", "learning_rate", "max_depth", "early_stopping_round", "seed", "metric"}
    )

    def _validate_params(self) -> None:
        super()._validate_params()
        self._refuse_reserved(self._named_options())

    def _named_options(self) -> dict[str, Any]:
        """Under their main names. LightGBM itself would ignore a misspelt one without a word."""
        if not self.options:
            return {}
        aliases = self._library.basic._ConfigAliases._get_all_param_aliases()
        main = {alias: name for name in aliases for alias in aliases[name]}
        for key in self.options:
            if key not in main:
                raise ValueError(f"LightGBM has no option '{key}'. {suggestion(key, main)}")
        return {main[key]: value for key, value in self.options.items()}

    def _grow(self, data: TrainingData, after_tree: AfterTree) -> Any:
        settings = {
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "num_leaves": 2**self.max_depth,
            "seed": self.random_state,
            "metric": "l2",
            "verbosity": -1,
            "deterministic": True,
            "force_col_wise": True,  # left to itself, it picks a layout by timing both
        } | self._named_options()
        if settings.get("force_row_wise"):
            settings["force_col_wise"] = False
        train = self._library.Dataset(
            data.X, data.y, categorical_feature=list(self.levels_), params=settings
        )
        model = self._library.Booster(settings, train)
        if data.y_val is not None:
            model.add_valid(train.create_valid(data.X_val, data.y_val), "val")
        for _ in range(self.n_trees):
            if model.update():  # no split was left to make
                break
            scores = model.eval_train() + model.eval_valid()
            if after_tree(scores[0][2] / 2, scores[-1][2] / 2):
                break
        return model

    def _cut(self, model: Any, n_trees: int) -> Any:
        return self._load(model.model_to_string(num_iteration=n_trees).encode())

    def _gains(self, model: Any) -> np.ndarray:
        return model.feature_importance("gain")

    def _dump(self) -> bytes:
        return self.model_.model_to_string().encode()

    def _load(self, blob: bytes) -> Any:
        return self._library.Booster(model_str=blob.decode())
