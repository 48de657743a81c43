"""The names under which gradlab's own estimators are stored."""

from pkgutil import resolve_name
from typing import Any

# A file names its estimator's kind, and only these classes are ever made from that name.
_CLASSES = {
    "batch_gd": "gradlab.models.linear.batch:BatchGDRegressor",
    "sgd": "gradlab.models.linear.stochastic:StochasticGDRegressor",
    "normal_equation": "gradlab.models.linear.normal_equation:NormalEquationRegressor",
    "boosting": "gradlab.models.trees.estimators:BoostingRegressor",
    "network": "gradlab.models.network.estimator:NetworkRegressor",
    "tree": "gradlab.models.trees.estimators:TreeRegressor",
    "mean": "gradlab.models.mean:MeanRegressor",
    "sklearn_ridge": "gradlab.models.peers.ridge:RidgeRegressor",
    "sklearn_hist_gb": "gradlab.models.peers.hist_gb:HistGBRegressor",
    "lightgbm": "gradlab.models.peers.lightgbm:LightGBMRegressor",
    "xgboost": "gradlab.models.peers.xgboost:XGBoostRegressor",
    "catboost": "gradlab.models.peers.catboost:CatBoostRegressor",
}
_KINDS = {path: kind for kind, path in _CLASSES.items()}


def kind_of(estimator: Any) -> str:
    """Anything that is not one of ours is of the kind `foreign`."""
    return _KINDS.get(f"{type(estimator).__module__}:{type(estimator).__name__}", "foreign")


def class_of(kind: str) -> Any:
    return resolve_name(_CLASSES[kind])
