"""The mean of a target that is modelled in logs.

exp(x) − 1 is a typical value, and lies below the mean. One factor on 1 + prediction makes the
total right (a ratio form of Duan's smearing).
"""

from collections.abc import Mapping

import numpy as np


def expected(predicted: np.ndarray, smearing: float) -> np.ndarray:
    return np.maximum((1 + predicted) * smearing - 1, 0)


def find_smearing(actual: Mapping[str, np.ndarray], predicted: Mapping[str, np.ndarray]) -> float:
    """From the training and validation rows, by split.

    Validation rows alone give an unbiased factor, but a few large targets sway it. With the
    training rows it is steadier, but too low for a model that overfits. So the steadier one moves
    towards the other by as much of their difference as is not noise.
    """
    splits = [name for name in ("train", "val") if name in actual]
    totals = [sum((1 + side[name]).sum() for name in splits) for side in (actual, predicted)]
    pooled = totals[0] / totals[1]
    if "val" not in actual:
        return float(pooled)
    misses = {name: 1 + actual[name] - pooled * (1 + predicted[name]) for name in splits}
    scale = (1 + predicted["val"]).mean()
    difference = misses["val"].mean() / scale
    noise = np.concatenate([*misses.values()]).var() / len(misses["val"]) / scale**2
    return float(
        pooled + difference * (1 - noise / difference**2) if difference**2 > noise else pooled
    )
