"""Boosting's fit with each loss, and with weights, against the fastest rival that has the loss."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import numpy as np

from benchmarks.boosting_inputs import Rows, boosters, generated
from benchmarks.harness import Result, best_times_and_results, speed_up
from gradlab.models.losses import LOSS_NAMES, Loss, make_loss

TEST_ROWS, QUANTILE, POWER = 50_000, 0.9, 1.5
# Rows, columns, trees and depth.
SHAPES = [(20_000, 20, 100, 6), (200_000, 10, 100, 8), (2_000_000, 20, 50, 6)]
# The loss, and whether rows have weights.
CASES = [
    *((name, False) for name in LOSS_NAMES if name != "squared"),
    *((name, True) for name in ("squared", "absolute", "poisson")),
]


def measure(quick: bool) -> Iterator[Result]:
    warm_up = generated(500, 5)
    for fit in boosters(warm_up).values():
        fit(warm_up, 2, 2)(warm_up.X)
    ratios, excesses = [], {}
    for n_rows, n_columns, n_trees, depth in SHAPES[:1] if quick else SHAPES:
        X, signal = generated(n_rows + TEST_ROWS, n_columns)
        for name, weighted in CASES:
            train, test = Rows(X, target_for(name, signal)).split(TEST_ROWS)
            weights = np.random.default_rng(2).uniform(0.2, 1.8, n_rows) if weighted else None
            loss = make_loss(name, QUANTILE, POWER).for_target(train.y, weights)
            contenders = {
                key: partial(boosters(train)[key], train, n_trees, depth, weights, **options)
                for key, options in settings(loss).items()
            }
            times, fitted = best_times_and_results(contenders, 1 if n_rows > 20_000 else 3)
            work = f"{name}{', weighted' * weighted}, {n_rows:,} × {n_columns}"
            ours, theirs = (
                loss.of_predictions(test.y, fitted[key](test.X)).mean()
                for key in ("gradlab", "LightGBM")
            )
            excesses[work] = 100 * (ours / theirs - 1)
            result = speed_up(f"fit {work}", times, 2)
            ratios.append(result.value)
            yield result
    yield Result("fit with other losses or weights, geometric mean", geometric_mean(ratios), 2.5)
    worst = max(excesses, key=excesses.__getitem__)
    yield Result("test loss above LightGBM's, worst", excesses[worst], 2, "%", True, worst)


def target_for(name: str, signal: np.ndarray) -> np.ndarray:
    """With noise of the kind that the loss is meant for."""
    random, mean = np.random.default_rng(1), np.exp((signal - signal.mean()) / signal.std() / 1.5)
    if name == "poisson":
        return random.poisson(2 * mean).astype(float)
    if name == "gamma":
        return random.gamma(3, mean)
    if name == "tweedie":
        return random.gamma(random.poisson(np.sqrt(mean)), np.sqrt(mean))
    return signal if name == "squared" else signal + random.standard_t(3, len(signal))


def settings(loss: Loss) -> dict[str, dict]:
    """For each booster that has the loss. XGBoost's Huber loss is a smooth one close to it."""
    lightgbm, xgboost, hist_gb = {
        "squared": ({}, {}, {}),
        "absolute": (
            {"objective": "l1"},
            {"objective": "reg:absoluteerror"},
            {"loss": "absolute_error"},
        ),
        "huber": (
            {"objective": "huber", "alpha": loss.parameter},
            {"objective": "reg:pseudohubererror", "huber_slope": loss.parameter},
            None,
        ),
        "quantile": (
            {"objective": "quantile", "alpha": QUANTILE},
            {"objective": "reg:quantileerror", "quantile_alpha": QUANTILE},
            {"loss": "quantile", "quantile": QUANTILE},
        ),
        "poisson": ({"objective": "poisson"}, {"objective": "count:poisson"}, {"loss": "poisson"}),
        "gamma": ({"objective": "gamma"}, {"objective": "reg:gamma"}, {"loss": "gamma"}),
        "tweedie": (
            {"objective": "tweedie", "tweedie_variance_power": POWER},
            {"objective": "reg:tweedie", "tweedie_variance_power": POWER},
            None,
        ),
    }[loss.name]
    ours = {"loss": loss.name, "quantile": QUANTILE, "power": POWER}
    found = {"gradlab": ours, "LightGBM": lightgbm, "XGBoost": xgboost}
    return found if hist_gb is None else found | {"HistGradientBoosting": hist_gb}
