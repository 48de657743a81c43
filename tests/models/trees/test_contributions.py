import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gradlab import BoostingRegressor, TreeRegressor
from gradlab.models import workers
from gradlab.models.table import InputTable
from tests.models.trees import naive
from tests.models.trees.examples import mixed, numbers


@pytest.mark.parametrize(
    "model",
    [
        BoostingRegressor(6, max_depth=1),
        BoostingRegressor(4, max_depth=4, learning_rate=0.3, loss="quantile"),
        BoostingRegressor(2, max_depth=7, learning_rate=0.3, loss="poisson"),
        TreeRegressor(20),
    ],
)
def test_equals_brute_force_with_blanks_and_categories(model):
    (X, y), (rows, _) = mixed(2000), mixed(300, seed=4)
    forest = model.fit(X, np.exp(np.tanh(y))).forest_
    assert list(forest.binner.features).count(4) == 2  # the column of many levels
    start, values = model.contributions(rows)
    predictions = np.log(model.predict(rows)) if model.link == "log" else model.predict(rows)
    np.testing.assert_allclose(start + values.sum(axis=1), predictions, atol=1e-12)
    bins = forest.binner.bin_table(InputTable(rows, forest.binner.levels))
    for row in (0, 200, *np.flatnonzero(rows["a"].isna() & rows["colour"].isna())[:2]):
        expected_start, expected = naive.shapley_values(forest, bins[:, row])
        assert start == pytest.approx(expected_start)
        np.testing.assert_allclose(values[row], expected, atol=1e-12)


def test_the_deepest_tree_adds_up():
    X, y = numbers(3000, 40)
    model = TreeRegressor(32, min_samples_leaf=1).fit(X, y)
    start, values = model.contributions(X[:50])
    np.testing.assert_allclose(start + values.sum(axis=1), model.predict(X[:50]), atol=1e-11)


def test_neither_threads_nor_other_rows_nor_storing_matter(monkeypatch):
    X, y = mixed(1000)
    model = BoostingRegressor(20).fit(X, y)
    start, values = model.contributions(X)
    np.testing.assert_array_equal(model.contributions(X[700:701])[1], values[700:701])
    monkeypatch.setattr(workers, "thread_count", lambda: 5)
    restored = BoostingRegressor().restore(model.to_arrays())
    np.testing.assert_equal(restored.contributions(X), (start, values))


def test_a_model_with_no_split_or_no_tree_has_only_a_start():
    X, y = numbers(200)
    for model in TreeRegressor().fit(0 * X, y), BoostingRegressor(5).fit(X, y, X, -y):
        start, values = model.contributions(X)
        assert start == pytest.approx(y.mean())
        assert not values.any()


def test_memory_is_little_more_than_the_result():
    X, y = numbers(200_000)
    model = BoostingRegressor(3).fit(X, y)
    model.contributions(X[:1])  # loading the kernel is no part of it
    tracemalloc.start()
    model.contributions(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * X.nbytes


@pytest.mark.parametrize("name", ["boosting", "tree"])
def test_a_model_of_format_1_adds_up(name):
    with np.load(Path(__file__).parents[2] / f"serving/stored/1-{name}.gradlab") as stored:
        keys = [key for key in stored if key.startswith("estimator/")]
        model = BoostingRegressor().restore({key.split("/")[1]: stored[key] for key in keys})
    levels, random = model.forest_.binner.levels, np.random.default_rng(0)
    X = pd.DataFrame(
        {
            name: random.choice(levels.get(position, [0.0, 2.5, 100.0, np.nan]), 50)
            for position, name in enumerate(model.feature_names_in_)
        }
    )
    start, values = model.contributions(X)
    assert values.any()
    np.testing.assert_allclose(start + values.sum(axis=1), model.predict(X))
