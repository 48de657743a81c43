"""The losses that boosting and the network minimise.

A model's output is `raw`: the prediction itself, or its logarithm under a log link. The formulas
`objective` and `derivatives` take arrays or single numbers and call nothing but NumPy, so that
`compiled_losses` can hand the very same functions to kernels.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

Link = Literal["identity", "log"]
Weights = np.ndarray | None

_TINY = 1e-300  # stands in for 0 under a logarithm
_HUBER_THRESHOLD = 1.345  # in standard deviations: 95% as efficient as the mean on normal noise
_MAD_TO_DEVIATION = 1.4826


def exp(x: Any) -> Any:
    """NumPy's, under a name of ours for which kernels have a version that vectorises."""
    return np.exp(x)


@dataclass(frozen=True)
class Loss:
    """`parameter` is Huber's threshold, the quantile or Tweedie's power, and else unused."""

    parameter: float = 0.0

    name: ClassVar[str]
    link: ClassVar[Link] = "identity"
    # With a hessian of 1, a histogram need only count rows.
    constant_hessian: ClassVar[bool] = True
    # The gradient says little of how far to go, so a leaf takes `best_constant` of its residuals.
    refits_leaves: ClassVar[bool] = False
    resists_outliers: ClassVar[bool] = False
    # What the target must be, for messages.
    target_range: ClassVar[str] = "any number"

    def value(self, y: Any, raw: Any, parameter: float) -> Any:
        """Each row's loss, which is 0 for a perfect prediction."""
        return self.objective(y, raw, parameter) + self.constant_term(y, parameter)

    @staticmethod
    def objective(y: Any, raw: Any, parameter: float) -> Any:
        """The terms of the loss that depend on `raw`."""
        raise NotImplementedError

    @staticmethod
    def constant_term(y: Any, parameter: float) -> Any:
        """The rest, which training need not compute again at every step."""
        return 0.0

    @staticmethod
    def derivatives(y: Any, raw: Any, parameter: float) -> tuple[Any, Any]:
        """Each row's gradient and hessian with respect to `raw`."""
        raise NotImplementedError

    def best_constant(self, y: np.ndarray, weights: Weights = None) -> float:
        """The one `raw` for all rows that has the least loss."""
        return float(self.to_raw(np.average(y, weights=weights)))

    def outside_range(self, y: np.ndarray) -> np.ndarray:
        """Which targets this loss is not defined for."""
        return np.zeros(len(y), bool)

    def check_target(self, y: np.ndarray) -> None:
        outside = np.flatnonzero(self.outside_range(y))
        if len(outside):
            raise ValueError(
                f"The {self.name} loss needs a target that is {self.target_range}, "
                f"but the one at position {outside[0]:,} is {y[outside[0]]:g}."
            )

    def for_target(self, y: np.ndarray, weights: Weights = None) -> "Loss":
        """The loss to train with on these rows; ValueError if it cannot take them."""
        self.check_target(y)
        if self.link == "log" and np.average(y, weights=weights) == 0:
            raise ValueError(
                f"The {self.name} loss needs a target above 0 among the training rows."
            )
        return self

    def to_raw(self, prediction: Any) -> Any:
        return np.log(np.maximum(prediction, _TINY)) if self.link == "log" else prediction

    def to_prediction(self, raw: Any) -> Any:
        return np.exp(raw) if self.link == "log" else raw

    def of_predictions(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Each row's loss, for predictions in the target's units."""
        return self.value(y, self.to_raw(prediction), self.parameter)

    def mean(self, y: np.ndarray, raw: Any, weights: Weights = None) -> float:
        return float(np.average(self.value(y, raw, self.parameter), weights=weights))


class Squared(Loss):
    """Half the squared error, which predicts the mean."""

    name = "squared"

    @staticmethod
    def objective(y: Any, raw: Any, parameter: float) -> Any:
        return 0.5 * (raw - y) ** 2

    @staticmethod
    def derivatives(y: Any, raw: Any, parameter: float) -> tuple[Any, Any]:
        return raw - y, 1.0


class Absolute(Loss):
    """The absolute error, which predicts the median."""

    name = "absolute"
    refits_leaves = resists_outliers = True

    @staticmethod
    def objective(y: Any, raw: Any, parameter: float) -> Any:
        return np.abs(raw - y)

    @staticmethod
    def derivatives(y: Any, raw: Any, parameter: float) -> tuple[Any, Any]:
        return np.sign(raw - y), 1.0

    def best_constant(self, y: np.ndarray, weights: Weights = None) -> float:
        return weighted_quantile(y, 0.5, weights)


class Huber(Loss):
    """Squared for errors up to a threshold, and linear beyond it."""

    name = "huber"
    constant_hessian = False
    resists_outliers = True

    @staticmethod
    def objective(y: Any, raw: Any, parameter: float) -> Any:
        error = np.abs(raw - y)
        within = np.minimum(error, parameter)
        return within * (error - 0.5 * within)

    @staticmethod
    def derivatives(y: Any, raw: Any, parameter: float) -> tuple[Any, Any]:
        """The true hessian is 0 beyond the threshold; this is reweighted least squares' weight."""
        trust = parameter / np.maximum(np.abs(raw - y), parameter)
        return trust * (raw - y), trust

    def best_constant(self, y: np.ndarray, weights: Weights = None) -> float:
        """By reweighted means, from the median."""
        constant = weighted_quantile(y, 0.5, weights)
        for _ in range(100):
            _, trust = self.derivatives(y, constant, self.parameter)
            step = np.average(y - constant, weights=trust if weights is None else trust * weights)
            constant += float(step)
            if abs(step) <= 1e-9 * self.parameter:
                break
        return constant

    def for_target(self, y: np.ndarray, weights: Weights = None) -> Loss:
        """Set the threshold from the target's spread, measured so that outliers have no say."""
        distances = np.abs(y - weighted_quantile(y, 0.5, weights))
        # The median distance is 0 when most targets are equal.
        spread = weighted_quantile(distances, 0.5, weights) or np.average(distances, None, weights)
        return Huber(_HUBER_THRESHOLD * _MAD_TO_DEVIATION * float(spread) or 1.0)


class Quantile(Loss):
    """The pinball loss, which predicts a quantile."""

    name = "quantile"
    refits_leaves = resists_outliers = True

    @staticmethod
    def objective(y: Any, raw: Any, parameter: float) -> Any:
        return np.maximum(parameter * (y - raw), (1.0 - parameter) * (raw - y))

    @staticmethod
    def derivatives(y: Any, raw: Any, parameter: float) -> tuple[Any, Any]:
        return (raw > y) * (1.0 - parameter) - (raw < y) * parameter, 1.0

    def best_constant(self, y: np.ndarray, weights: Weights = None) -> float:
        return weighted_quantile(y, self.parameter, weights)


class Deviance(Loss):
    """Half a unit deviance, which predicts the mean through its logarithm."""

    link = "log"
    constant_hessian = False
    target_range = "0 or more"

    def outside_range(self, y: np.ndarray) -> np.ndarray:
        return y < 0


class Poisson(Deviance):
    """For counts and rates."""

    name = "poisson"

    @staticmethod
    def objective(y: Any, raw: Any, parameter: float) -> Any:
        return exp(raw) - y * raw

    @staticmethod
    def constant_term(y: Any, parameter: float) -> Any:
        return y * (np.log(np.maximum(y, _TINY)) - 1.0)

    @staticmethod
    def derivatives(y: Any, raw: Any, parameter: float) -> tuple[Any, Any]:
        mean = exp(raw)
        return mean - y, mean


class Gamma(Deviance):
    """For amounts whose spread grows in step with their size."""

    name = "gamma"
    target_range = "above 0"

    @staticmethod
    def objective(y: Any, raw: Any, parameter: float) -> Any:
        return y * exp(-raw) + raw

    @staticmethod
    def constant_term(y: Any, parameter: float) -> Any:
        return -np.log(y) - 1.0

    @staticmethod
    def derivatives(y: Any, raw: Any, parameter: float) -> tuple[Any, Any]:
        ratio = y * exp(-raw)
        return 1.0 - ratio, ratio

    def outside_range(self, y: np.ndarray) -> np.ndarray:
        return y <= 0


class Tweedie(Deviance):
    """For amounts that are often exactly 0: between Poisson (power 1) and gamma (power 2)."""

    name = "tweedie"

    @staticmethod
    def objective(y: Any, raw: Any, parameter: float) -> Any:
        low, high = 1.0 - parameter, 2.0 - parameter
        return exp(high * raw) / high - y * exp(low * raw) / low

    @staticmethod
    def constant_term(y: Any, parameter: float) -> Any:
        low, high = 1.0 - parameter, 2.0 - parameter
        return y**high / (low * high)

    @staticmethod
    def derivatives(y: Any, raw: Any, parameter: float) -> tuple[Any, Any]:
        low, high = 1.0 - parameter, 2.0 - parameter
        observed, expected = y * exp(low * raw), exp(high * raw)
        return expected - observed, high * expected - low * observed


LOSSES = (Squared, Absolute, Huber, Quantile, Poisson, Gamma, Tweedie)
LOSS_NAMES = tuple(loss.name for loss in LOSSES)


def make_loss(name: str, quantile: float = 0.5, power: float = 1.5) -> Loss:
    """The loss that an estimator's `loss`, `quantile` and `power` stand for."""
    if name == "quantile":
        if not 0 < quantile < 1:
            raise ValueError(f"quantile must lie between 0 and 1, not {quantile}.")
        return Quantile(float(quantile))
    if name == "tweedie":
        if not 1 < power < 2:
            raise ValueError(f"power must lie between 1 (poisson) and 2 (gamma), not {power}.")
        return Tweedie(float(power))
    for loss in (Squared(), Absolute(), Huber(1.0), Poisson(), Gamma()):
        if loss.name == name:
            return loss
    raise ValueError(f"loss must be one of {', '.join(LOSS_NAMES)}, not {name!r}.")


def weighted_quantile(values: np.ndarray, level: float, weights: Weights = None) -> float:
    """The least value with that share of the weight at or below it; a weight of 2 is two rows."""
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
