"""Intervals around a real model's predictions, scored on fresh rows."""

import numpy as np
import pandas as pd
import pytest

from gradlab import NormalEquationRegressor
from gradlab.data.rows import Rows
from gradlab.serving.intervals import Intervals


def prices(random, n_rows, largest=10):
    """Their noise grows in step with them."""
    X = pd.DataFrame({"size": random.uniform(1, largest, n_rows), "other": random.random(n_rows)})
    return Rows(X, X["size"].to_numpy() * random.normal(100, 10, n_rows))


def calibrated(rows, predicted, limits=(None, None)):
    units, spread = np.arange(len(predicted)), np.zeros(len(predicted))
    return Intervals.fit(rows, predicted, spread, units, limits, log_target=False)


def coverage(seed, n_val, largest):
    random = np.random.default_rng(seed)
    train, val, fresh = prices(random, 200), prices(random, n_val), prices(random, 500, largest)
    model = NormalEquationRegressor().fit(train.features, train.target)
    intervals = calibrated(val, model.predict(val.features))
    lower, upper = intervals.around(fresh, model.predict(fresh.features), np.zeros(500), 0.9)
    return np.mean((lower <= fresh.target) & (fresh.target <= upper))


@pytest.mark.parametrize("n_val", [19, 59, 399])
def test_they_hold_their_level_on_average_however_few_the_rows(n_val):
    assert 0.88 < np.mean([coverage(seed, n_val, 10) for seed in range(40)]) < 0.94


def test_they_go_on_widening_beyond_the_largest_prediction_that_was_seen():
    assert np.mean([coverage(seed, 400, largest=40) for seed in range(10)]) > 0.8


@pytest.mark.parametrize("scale", [1e-30, 1, 1e100])
@pytest.mark.parametrize("kind", ["perfect", "constant", "zero"])
def test_a_degenerate_model_gets_finite_ones_that_hold(kind, scale):
    rows = prices(np.random.default_rng(0), 200)
    rows = Rows(rows.features, scale * rows.target)
    constant = np.full(200, rows.target.mean() if kind == "constant" else 0.0)
    predicted = rows.target if kind == "perfect" else constant
    lower, upper = calibrated(rows, predicted).around(rows, predicted, np.zeros(200), 0.9)
    assert np.isfinite([lower, upper]).all()
    assert np.mean((lower <= rows.target) & (rows.target <= upper)) >= 0.85


def test_a_prediction_below_the_targets_range_still_gets_one_that_holds():
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (3, 2000, 1))
    train, val, fresh = (
        Rows(pd.DataFrame(each, columns=["x"]), random.gamma(4, 1 + 100 * each[:, 0] ** 4))
        for each in x
    )
    model = NormalEquationRegressor().fit(train.features, train.target)
    intervals = calibrated(val, model.predict(val.features), limits=(0, None))
    predicted = model.predict(fresh.features)
    lower, upper = intervals.around(fresh, predicted, np.zeros(2000), 0.9)
    assert (predicted < 0).mean() > 0.1
    assert ((lower >= 0) & (upper > lower)).all()
    assert np.mean(((lower <= fresh.target) & (fresh.target <= upper))[predicted < 0]) > 0.8
