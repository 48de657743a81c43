"""Between the target and what a model is fitted to: its logarithm, or its rate per exposure."""

import numpy as np

from gradlab.data.rows import Rows
from gradlab.models.losses import Weights


def modelled_target(rows: Rows, log_target: bool) -> tuple[np.ndarray, Weights]:
    """What to fit, and with which weights.

    For Poisson's loss, the rate weighted by exposure is the same as an offset of log(exposure).
    """
    assert rows.target is not None
    if rows.exposure is None:
        return np.log1p(rows.target) if log_target else rows.target, rows.weight
    weights = rows.exposure if rows.weight is None else rows.exposure * rows.weight
    return rows.target / rows.exposure, weights


def to_target_units(modelled: np.ndarray, rows: Rows, log_target: bool) -> np.ndarray:
    if rows.exposure is not None:
        return modelled * rows.exposure
    return np.expm1(modelled) if log_target else modelled
