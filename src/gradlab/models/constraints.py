"""What the parameters that several estimators have may be, as scikit-learn checks them."""

from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import Interval, StrOptions

from gradlab.models.losses import LOSS_NAMES

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")

STOPPING: dict[str, list[Any]] = {"patience": [COUNT, None], "tol": [NOT_NEGATIVE]}
LOSS: dict[str, list[Any]] = {
    "loss": [StrOptions(set(LOSS_NAMES))],
    "quantile": [Interval(Real, 0, 1, closed="neither")],
    "power": [Interval(Real, 1, 2, closed="neither")],
}
