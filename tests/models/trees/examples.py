"""Small tables and plain settings that the tests of the trees share."""

import numpy as np
import pandas as pd

from gradlab import BoostingRegressor


def plain(**settings):
    """Textbook boosting: no randomness, no penalty, leaves of one row."""
    textbook = {"min_samples_leaf": 1, "l2_penalty": 0, "subsample": 1.0, "max_features": 1.0}
    return BoostingRegressor(**textbook | settings)


def numbers(n_rows, n_columns=5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] * X[:, n_columns // 2] + random.normal(0, 0.3, n_rows)


def mixed(n_rows, seed=0):
    """Numbers with blanks, a few words, and ids with more levels than there are bins."""
    X, y = numbers(n_rows, 3, seed)
    random = np.random.default_rng(seed + 1)
    colour, shop = random.integers(4, size=n_rows), random.integers(400, size=n_rows)
    X[random.random(X.shape) < 0.1] = np.nan
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    frame.insert(1, "colour", np.array(["red", "grün", "blue", None])[colour])
    frame["shop"] = pd.Categorical(shop)
    return frame, y + np.array([1, -1, 1, 0])[colour] + np.sin(shop)
