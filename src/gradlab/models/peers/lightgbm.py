"""LightGBM."""

from typing import Any, ClassVar

import numpy as np

from gradlab.models.contract import TrainingData
from gradlab.models.losses import Loss
from gradlab.models.peers.booster import AfterTree, BoosterPeer

_TRIES_FOR_A_SPLIT = 20


class LightGBMRegressor(BoosterPeer):
    _module = "lightgbm"
    # Each name is also that of its metric.
    _objectives: ClassVar = {"squared": "l2", "absolute": "l1"} | {
        name: name for name in ("huber", "quantile", "poisson", "gamma", "tweedie")
    }

    def _validate_params(self) -> None:
        super()._validate_params()
        if (boosting := self._options().get("boosting", "gbdt")) not in ("gbdt", "gbrt", "goss"):
            raise ValueError(
                f"boosting={boosting} cannot be set through options: it changes earlier trees as "
                "it goes, so the model could not be cut back to its best step. Use gbdt or goss."
            )

    def _options(self) -> dict[str, Any]:
        """Under their main names."""
        if not self.options:
            return {}
        aliases = self._library.basic._ConfigAliases._get_all_param_aliases()
        main = {alias: name for name in aliases for alias in aliases[name]}
        options = {main.get(key, key): value for key, value in self.options.items()}
        if len(options) < len(self.options):
            raise ValueError(f"The options {', '.join(self.options)} name one setting twice.")
        return options

    def _grow(self, data: TrainingData, loss: Loss, after_tree: AfterTree) -> Any:
        options = self._settings()
        settings = {
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "num_leaves": 2**self.max_depth,
            "seed": self.random_state,
            "objective": self._objectives[loss.name],
            "metric": self._objectives[loss.name],
            "alpha": loss.parameter if loss.name in ("huber", "quantile") else None,
            "tweedie_variance_power": loss.parameter if loss.name == "tweedie" else None,
            "boost_from_average": loss.name == "squared",
            "verbosity": -1,
            "deterministic": True,
            # Left to itself, it picks a layout by timing both.
            "force_col_wise": not options.get("force_row_wise"),
            "bagging_freq": 1 if "bagging_fraction" in options else 0,  # or that is ignored
        } | options
        train = self._library.Dataset(
            data.X,
            data.y,
            weight=data.sample_weight,
            categorical_feature=list(self.levels_),
            params=settings,
        )
        model = self._library.Booster(settings, train)
        if data.y_val is not None:
            val = train.create_valid(
                data.X_val, data.y_val, data.sample_weight_val, params=settings
            )
            model.add_valid(val, "val")
        # Other draws of rows or columns may offer a split where one offered none.
        while any(not model.update() for _ in range(_TRIES_FOR_A_SPLIT)):
            scores = [result[2] for result in model.eval_train() + model.eval_valid()]
            if after_tree([score / 2 if loss.name == "squared" else score for score in scores]):
                break
        return model

    def _cut(self, model: Any, n_trees: int) -> Any:
        return self._load(model.model_to_string(num_iteration=n_trees).encode())

    def _gains(self, model: Any) -> np.ndarray:
        return model.feature_importance("gain")

    def _shap_values(self, matrix: np.ndarray) -> np.ndarray:
        if self._options().get("linear_tree"):
            raise NotImplementedError("LightGBM cannot split a linear tree's prediction by column.")
        return self.model_.predict(matrix, pred_contrib=True)

    def _dump(self) -> bytes:
        return self.model_.model_to_string().encode()

    def _load(self, blob: bytes) -> Any:
        return self._library.Booster(model_str=blob.decode())
