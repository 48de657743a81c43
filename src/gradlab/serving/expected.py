"""The mean of a target that is modelled in logs.

exp(x) − 1 is a typical value, and lies below the mean. One factor on 1 + prediction makes the
total right (a ratio form of Duan's smearing).
"""

from collections.abc import Mapping

import numpy as np

from gradlab.data.rows import Rows


def expected_values(predicted: np.ndarray, smearing: float) -> np.ndarray:
    return np.maximum((1 + predicted) * smearing - 1, 0)


def find_smearing(rows: Mapping[str, Rows], predicted: Mapping[str, np.ndarray]) -> float:
    """From the training and validation rows, by split.

    Validation rows alone give an unbiased factor, but a few large targets sway it. With the
    training rows it is steadier, but too low for a model that overfits. So the steadier one moves
    towards the other by as much of their difference as is not noise.
    """
    actual, fitted = {}, {}
    for name, some in rows.items():
        weights = 1 if some.weight is None else some.weight
        actual[name] = weights * (1 + np.asarray(some.target))
        fitted[name] = weights * (1 + predicted[name])
    pooled = sum(map(np.sum, actual.values())) / sum(map(np.sum, fitted.values()))
    if "val" not in rows:
        return float(pooled)
    if len(actual["val"]) >= len(actual["train"]) / 2:  # out of fold: most rows are among them
        return float(actual["val"].sum() / fitted["val"].sum())
    misses = {name: (actual[name] - pooled * fitted[name]) / fitted["val"].mean() for name in rows}
    difference = misses["val"].mean()
    noise = np.concatenate([*misses.values()]).var() / len(misses["val"])
    return float(pooled + (difference - noise / difference if difference**2 > noise else 0))
