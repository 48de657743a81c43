"""Any scikit-learn regressor as bytes that load without running code from them."""

from typing import Any

# skops trusts scikit-learn's estimators and plain data. These are the other parts that fitted
# regressors hold. The list is ours: one read from the file would trust whatever the file says.
_TRUSTED_BY_MODULE = {
    "functools": ["partial"],  # the function inside must be trusted too
    "sklearn._loss.loss": ["HalfTweedieLossIdentity"],
    "sklearn.ensemble._hist_gradient_boosting.predictor": ["TreePredictor"],
    "sklearn.gaussian_process.kernels": [
        *("ConstantKernel", "DotProduct", "ExpSineSquared", "Exponentiation", "Matern"),
        *("Product", "RBF", "RationalQuadratic", "Sum", "WhiteKernel"),
    ],
    "sklearn.metrics._dist_metrics": [
        f"{name}Distance64" for name in ("Chebyshev", "Euclidean", "Manhattan", "Minkowski")
    ],
    "sklearn.neighbors._ball_tree": ["BallTree"],
    "sklearn.neighbors._kd_tree": ["KDTree"],
    "sklearn.neural_network._stochastic_optimizers": ["AdamOptimizer", "SGDOptimizer"],
    "sklearn.tree._tree": ["Tree"],
    "sklearn.utils.validation": ["check_array"],
}
_TRUSTED = [f"{module}.{name}" for module, names in _TRUSTED_BY_MODULE.items() for name in names]


def dump_estimator(estimator: Any) -> bytes:
    """ValueError for one that `load_estimator` would refuse: better now than when it is needed."""
    import skops.io  # it imports all of scikit-learn

    try:
        blob = skops.io.dumps(estimator)
    except TypeError as error:
        raise ValueError(f"{type(estimator).__name__} cannot be stored: {error}") from error
    _refuse_untrusted(skops.io.get_untrusted_types(data=blob))
    return blob


def load_estimator(blob: bytes) -> Any:
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    try:
        return skops.io.loads(blob, trusted=_TRUSTED)
    except Exception as error:  # damage can surface as nearly anything
        if isinstance(error, UntrustedTypesFoundException):
            _refuse_untrusted(skops.io.get_untrusted_types(data=blob))
        raise ValueError("The stored estimator is damaged.") from error


def _refuse_untrusted(type_names: list[str]) -> None:
    if unknown := sorted(set(type_names).difference(_TRUSTED)):
        raise ValueError(
            f"The estimator holds {', '.join(unknown)}, which gradlab does not load: "
            "only scikit-learn's own regressors can be stored without pickle."
        )
