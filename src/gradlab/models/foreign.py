"""Any scikit-learn regressor as bytes that load without running code from them."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

from gradlab.models.kinds import class_of, kind_of

# Marks the plain data that stands for one of gradlab's estimators inside another.
_OWN_PART = "gradlab_kind"

# skops trusts scikit-learn's estimators and plain data. These are the other parts that fitted
# regressors hold. The list is ours: one read from the file would trust whatever the file says.
_TRUSTED_BY_MODULE = {
    "functools": ["partial"],  # the function inside must be trusted too
    "numpy": ["dtype"],
    "scipy._lib.array_api_compat.numpy._aliases": ["asarray"],
    "scipy.interpolate._bsplines": ["BSpline", "_BSpline"],
    "sklearn._loss.loss": ["HalfTweedieLossIdentity"],
    "sklearn.ensemble._hist_gradient_boosting.predictor": ["TreePredictor"],
    "sklearn.feature_selection._mutual_info": ["mutual_info_regression"],
    "sklearn.feature_selection._univariate_selection": ["f_regression", "r_regression"],
    "sklearn.gaussian_process.kernels": [
        *("ConstantKernel", "DotProduct", "ExpSineSquared", "Exponentiation", "Matern"),
        *("Product", "RBF", "RationalQuadratic", "Sum", "WhiteKernel"),
    ],
    "sklearn.metrics._dist_metrics": [
        f"{name}Distance64" for name in ("Chebyshev", "Euclidean", "Manhattan", "Minkowski")
    ],
    "sklearn.metrics._scorer": ["_PassthroughScorer", "_Scorer"],
    "sklearn.metrics._regression": [
        "mean_absolute_error",
        "mean_squared_error",
        "r2_score",
        "root_mean_squared_error",
    ],
    "sklearn.model_selection._split": ["KFold", "RepeatedKFold", "ShuffleSplit", "TimeSeriesSplit"],
    "sklearn.neighbors._ball_tree": ["BallTree"],
    "sklearn.neighbors._kd_tree": ["KDTree"],
    "sklearn.neural_network._stochastic_optimizers": ["AdamOptimizer", "SGDOptimizer"],
    "sklearn.tree._tree": ["Tree"],
    "sklearn.utils._bunch": ["Bunch"],
    "sklearn.utils.validation": ["check_array"],
}
_TRUSTED = [f"{module}.{name}" for module, names in _TRUSTED_BY_MODULE.items() for name in names]


def dump_estimator(estimator: Any) -> bytes:
    """ValueError for one that `load_estimator` would refuse: better now than when it is needed."""
    import skops.io  # it imports all of scikit-learn

    try:
        blob = skops.io.dumps(_with_parts_replaced(estimator, _as_plain_data))
    except TypeError as error:
        raise ValueError(f"{type(estimator).__name__} cannot be stored: {error}") from error
    _refuse_untrusted(skops.io.get_untrusted_types(data=blob))
    return blob


def load_estimator(blob: bytes) -> Any:
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    try:
        return _with_parts_replaced(skops.io.loads(blob, trusted=_TRUSTED), _from_plain_data)
    except ImportError:  # a part needs a library that is not installed
        raise
    except Exception as error:  # damage can surface as nearly anything
        if isinstance(error, UntrustedTypesFoundException):
            _refuse_untrusted(skops.io.get_untrusted_types(data=blob))
        raise ValueError("The stored estimator is damaged.") from error


def kinds_within(estimator: Any) -> tuple[str, ...]:
    """The kinds of the estimator and of all its parts."""
    kinds = set()

    def note(part: Any) -> Any:
        kinds.add(kind_of(part))
        return None if kind_of(part) == "foreign" else part

    _with_parts_replaced(estimator, note)
    return tuple(sorted(kinds))


def _as_plain_data(part: Any) -> dict[str, Any] | None:
    """Arrays rather than attributes, so that `restore` checks them when they are loaded."""
    if kind_of(part) == "foreign":
        return None
    arrays = part.to_arrays() if part._fitted_attributes() else None
    return {_OWN_PART: kind_of(part), "params": part.get_params(deep=False), "arrays": arrays}


def _from_plain_data(part: Any) -> Any:
    if not (isinstance(part, dict) and _OWN_PART in part):
        return None
    estimator = class_of(part[_OWN_PART])(**part["params"])
    return estimator if part["arrays"] is None else estimator.restore(part["arrays"])


def _with_parts_replaced(whole: Any, replacement: Callable[[Any], Any]) -> Any:
    """A copy with `replacement(part)`, unless that is None, for each part at any depth."""
    if (new := replacement(whole)) is not None:
        return new
    from sklearn.base import BaseEstimator
    from sklearn.metrics._scorer import _PassthroughScorer  # a search's, which holds its estimator

    visit = partial(_with_parts_replaced, replacement=replacement)
    if type(whole) in (list, tuple):
        return type(whole)(map(visit, whole))
    if isinstance(whole, dict | BaseEstimator | _PassthroughScorer):
        whole = copy(whole)
        entries = whole if isinstance(whole, dict) else vars(whole)
        entries.update({name: visit(value) for name, value in entries.items()})
    return whole


def _refuse_untrusted(type_names: list[str]) -> None:
    if unknown := sorted(set(type_names).difference(_TRUSTED)):
        raise ValueError(
            f"The estimator holds {', '.join(unknown)}, which gradlab does not load: "
            "only scikit-learn's and gradlab's own parts can be stored without pickle."
        )
