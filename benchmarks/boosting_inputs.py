"""Tables for the boosting benchmarks, and the rival boosters set up like ours."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor

from gradlab import BoostingRegressor
from gradlab.models.compiling import thread_count

Predict = Callable[[Any], np.ndarray]

RATE, MIN_LEAF, BINS = 0.1, 20, 255


class Rows(NamedTuple):
    X: Any
    y: np.ndarray

    def split(self, n_test: int, seed: int | None = None) -> tuple["Rows", "Rows"]:
        """Training and test rows, shuffled first if there is a seed."""
        X, y = self
        if seed is not None:
            order = np.random.default_rng(seed).permutation(len(y))
            X, y = X.take(order, axis=0), y[order]
        return Rows(X[n_test:], y[n_test:]), Rows(X[:n_test], y[:n_test])


def generated(n_rows: int, n_columns: int, blanks: float = 0, levels: tuple[int, ...] = ()) -> Rows:
    """Friedman's function, a weak effect of every column, and noise.

    The last columns are categories, one for each count in `levels`.
    """
    random = np.random.default_rng(0)
    X = random.random((n_rows, n_columns - len(levels)))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
    y += X @ random.normal(0, 8 / np.sqrt(n_columns), X.shape[1]) + random.normal(size=n_rows)
    categories = {}
    for count in levels:
        codes = (count * random.random(n_rows) ** 2).astype(int)  # some levels are much commoner
        y += random.normal(size=count)[codes] * (1 + X[:, 0])
        categories[f"of_{count}"] = pd.Categorical(codes)
    if blanks:
        X[random.random(X.shape, np.float32) < blanks] = np.nan
    return Rows(pd.DataFrame(X).add_prefix("x").assign(**categories) if levels else X, y)


def public_tables(folder: Path) -> dict[str, Rows]:
    tables = folder / "tables"
    leaks_and_ids = ["instant", "dteday", "casual", "registered"]
    frames = {
        "housing": pd.read_csv(tables / "housing.csv"),
        "hour": pd.read_csv(tables / "hour.csv").drop(columns=leaks_and_ids),
        "abalone": pd.read_csv(tables / "abalone.data", header=None),
        # Repeated rows would reward whichever model memorises most.
        "wine": pd.read_csv(tables / "winequality-red.csv", sep=";").drop_duplicates(),
        "student": pd.read_csv(tables / "student-por.csv", sep=";"),
        "concrete": pd.read_excel(tables / "Concrete_Data.xls", engine="calamine"),
    }
    found = {}
    for name, frame in frames.items():
        y = frame.pop("median_house_value" if name == "housing" else frame.columns[-1])
        frame.columns = [f"x{position}" for position in range(frame.shape[1])]
        text = frame.select_dtypes(exclude="number").columns
        found[name] = Rows(frame.astype(dict.fromkeys(text, "category")), y.to_numpy(float))
    return found


def rmse(predict: Predict, test: Rows) -> float:
    return float(np.sqrt(np.mean((predict(test.X) - test.y) ** 2)))


def fit_gradlab(train: Rows, n_trees: int, depth: int, weights=None, **options) -> Predict:
    model = BoostingRegressor(
        n_trees,
        learning_rate=RATE,
        max_depth=depth,
        min_samples_leaf=MIN_LEAF,
        max_bins=BINS,
        l2_penalty=0,
        subsample=1.0,
        max_features=1.0,
        **options,
    )
    return model.fit(*train, sample_weight=weights).predict


def fit_lightgbm(train: Rows, n_trees: int, depth: int, weights=None, **options) -> Predict:
    settings = {
        "learning_rate": RATE,
        "max_depth": depth,
        "num_leaves": 2**depth,
        "min_data_in_leaf": MIN_LEAF,
        "max_bin": BINS,
        "num_threads": thread_count(),
        "verbosity": -1,
    }
    return lightgbm.train(
        settings | options, lightgbm.Dataset(*train, weight=weights), n_trees
    ).predict


def fit_xgboost(train: Rows, n_trees: int, depth: int, weights=None, **options) -> Predict:
    threads = thread_count()
    settings = {
        "learning_rate": RATE,
        "max_depth": depth,
        "min_child_weight": MIN_LEAF,
        "max_bin": BINS,
        "reg_lambda": 0,
        "nthread": threads,
    }
    matrix = xgboost.QuantileDMatrix(
        *train, weight=weights, max_bin=BINS, enable_categorical=True, nthread=threads
    )
    return xgboost.train(settings | options, matrix, n_trees).inplace_predict


def fit_hist_gb(train: Rows, n_trees: int, depth: int, weights=None, **options) -> Predict:
    model = HistGradientBoostingRegressor(
        learning_rate=RATE,
        max_iter=n_trees,
        max_depth=depth,
        max_leaf_nodes=None,
        min_samples_leaf=MIN_LEAF,
        max_bins=BINS,
        early_stopping=False,
        **options,
    )
    return model.fit(*train, sample_weight=weights).predict


def boosters(train: Rows) -> dict[str, Callable[..., Predict]]:
    """Those that can take this table: scikit-learn refuses more levels than bins."""
    fits = {"gradlab": fit_gradlab, "LightGBM": fit_lightgbm, "XGBoost": fit_xgboost}
    is_frame = isinstance(train.X, pd.DataFrame)
    if is_frame and (train.X.select_dtypes("category").nunique() > BINS).any():
        return fits
    return fits | {"HistGradientBoosting": fit_hist_gb}
