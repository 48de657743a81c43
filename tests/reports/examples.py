"""Verdicts that between them fill every part of the report."""

from itertools import product

import numpy as np

from gradlab.reports.drivers import Drivers, Effect
from gradlab.verdict.judging import judge
from tests.verdict.made_up import diverged, failed, trial

AWKWARD = r'"><img src=x></title></svg> größe & {{ 1 }} $x_1^2$ 5% #~ a|b `c` *d* _e_ [f](g) --\par'
DRIVERS = Drivers(
    "log(1 + price)",
    {"median_income": 0.4, "ocean_proximity": 0.2, "rooms_in_the_whole_block": 0.1},
    [
        Effect("median_income", "price", [1.0, 2.0, 4.0, 8.0], [1e5, 1.3e5, 2.2e5, 4e5]),
        Effect("ocean_proximity", "price", ["NEAR BAY", "INLAND", "1"], [2.4e5, 1.5e5, 2e5]),
    ],
)


def wide_grid():
    """Four settings with two seeds each."""
    keys = "model.learning_rate", "model.max_depth", "model.min_samples_leaf", "model.l2_penalty"
    grid = product([0.01, 0.1, 0.3], [2, 8], [1, 20], [0, 10], [0, 1])
    trials = [
        trial(dict(zip([*keys, "seed"], values, strict=True)), 1.6 - n / 60, draw=n)
        for n, values in enumerate(grid)
    ]
    return judge(trials, "val_rmse")


def search():
    points = np.random.default_rng(0).random((12, 2))
    trials = [
        trial({"model.learning_rate": rate / 10, "model.subsample": share}, 1 + rate, draw=n)
        for n, (rate, share) in enumerate(points.tolist())
    ]
    return judge([*trials, diverged({"model.learning_rate": 3, "model.subsample": 1})], "val_rmse")


def blended_backtest():
    models = "blend", "boosting", "network", "normal_equation", "batch_gd", "sgd"
    trials = [trial({"model": model}, 1 + n / 8, draw=n) for n, model in enumerate(models)]
    verdict = judge(trials, "val_rmse")
    verdict.final = "The final model is this blend, trained again on all 2,000 rows."
    verdict.blend = {"boosting": 0.62, "network": 0.38}
    verdict.drivers = DRIVERS
    for entry in verdict.entries:
        score = entry.scores["val_rmse"].mean
        entry.by_period = {f"{2020 + n}-01-01 to {2020 + n}-12-31": score + n % 3 for n in range(4)}
    verdict.entries[1].loss = "poisson"
    return verdict


def awkward():
    names = AWKWARD, "b"
    trials = [trial({AWKWARD: value, "model": model}, 1.2) for value in names for model in names]
    verdict = judge([*trials, failed({AWKWARD: "c"}, AWKWARD)], "val_rmse")
    verdict.final, verdict.blend = AWKWARD, {AWKWARD: 1.0}
    verdict.drivers = Drivers(AWKWARD, {AWKWARD: 1.0}, [Effect(AWKWARD, AWKWARD, [AWKWARD], [1.0])])
    verdict.entries[0].by_period = {AWKWARD: 1.0}
    return verdict
