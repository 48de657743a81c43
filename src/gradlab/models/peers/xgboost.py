"""XGBoost."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln

from gradlab.models.contract import TrainingData
from gradlab.models.losses import Loss
from gradlab.models.peers.booster import AfterTree, BoosterPeer


class XGBoostRegressor(BoosterPeer):
    _module = "xgboost"
    # An objective and its metric. Its pseudo-Huber loss is not Huber's.
    _objectives: ClassVar = {
        "squared": ("reg:squarederror", "rmse"),
        "absolute": ("reg:absoluteerror", "mae"),
        "quantile": ("reg:quantileerror", "quantile"),
        "poisson": ("count:poisson", "poisson-nloglik"),
        "gamma": ("reg:gamma", "gamma-nloglik"),
        "tweedie": ("reg:tweedie", "tweedie-nloglik@{}"),
    }

    def _settings(self) -> dict[str, Any]:
        """XGBoost takes lists of constraints only as text."""
        options = super()._settings()
        if isinstance(signs := options.get("monotone_constraints"), list):
            options["monotone_constraints"] = f"({','.join(map(str, signs))})"
        if isinstance(groups := options.get("interaction_constraints"), list):
            options["interaction_constraints"] = str(groups)
        return options

    @property
    def _layout(self) -> dict[str, Any]:
        kinds = ["c" if i in self.levels_ else "q" for i in range(self.n_features_in_)]
        return {"feature_types": kinds, "enable_categorical": True}

    def _grow(self, data: TrainingData, loss: Loss, after_tree: AfterTree) -> Any:
        objective, metric = self._objectives[loss.name]
        settings = {
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "seed": self.random_state or 0,
            "objective": objective,
            "eval_metric": metric.format(loss.parameter),
            "quantile_alpha": loss.parameter if loss.name == "quantile" else None,
            "tweedie_variance_power": loss.parameter if loss.name == "tweedie" else None,
            "base_score": None if loss.name == "squared" else loss.to_prediction(0.0),
        } | self._settings()
        watched = self._matrices(data, settings)
        model = self._library.Booster(settings, list(watched.values()))
        extras = [
            _log_factorial(rows) if loss.name == "poisson" else 0 for rows in watched.values()
        ]
        for tree in range(self.n_trees):
            model.update(watched["train"], tree)
            _, *lines = model.eval_set([(rows, name) for name, rows in watched.items()]).split()
            scores = np.array([float(line.rpartition(":")[2]) for line in lines])
            if after_tree(list(scores**2 / 2 if loss.name == "squared" else scores - extras)):
                break
        return model

    def _matrices(self, data: TrainingData, settings: dict[str, Any]) -> dict[str, Any]:
        plain = partial(self._library.DMatrix, **self._layout)
        binned = partial(
            self._library.QuantileDMatrix, max_bin=settings.get("max_bin"), **self._layout
        )
        for_training = binned if settings.get("tree_method", "hist") == "hist" else plain
        matrices = {"train": for_training(data.X, data.y, weight=data.sample_weight)}
        if data.y_val is not None:  # predicting from a binned matrix is slower
            matrices["val"] = plain(data.X_val, data.y_val, weight=data.sample_weight_val)
        return matrices

    def _cut(self, model: Any, n_trees: int) -> Any:
        return model[:n_trees]

    def _shap_values(self, matrix: np.ndarray) -> np.ndarray:
        rows = self._library.DMatrix(matrix, **self._layout)
        return self.model_.predict(rows, pred_contribs=True)

    def _gains(self, model: Any) -> np.ndarray:
        gains = model.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{i}", 0.0) for i in range(self.n_features_in_)])

    def _output(self, matrix: np.ndarray) -> np.ndarray:
        return self.model_.inplace_predict(matrix)

    def _dump(self) -> bytes:
        return bytes(self.model_.save_raw("ubj"))

    def _load(self, blob: bytes) -> Any:
        return self._library.Booster(model_file=bytearray(blob))


def _log_factorial(rows: Any) -> float:
    """The mean of log(y!), which its Poisson metric includes and the other libraries' do not."""
    weights = rows.get_weight()
    terms = gammaln(rows.get_label().astype(float) + 1)
    return float(np.average(terms, weights=weights if len(weights) else None))
