"""The verdict's promises, by simulation. docs/benchmarks.md has larger runs of the same."""

import numpy as np
import pytest
from scipy.stats import binom
from threadpoolctl import threadpool_limits

from tests.verdict.simulated import friedman, is_false, linear, regret, sweep

# A constant rate leaves noise from epoch to epoch, so that one of them is lucky.
NOISY_DESCENT = {"normal_equation": {}, "sgd": {"learning_rate": 0.003, "patience": 30}}
UNLIKE = {"normal_equation": {}, "tree": {}, "boosting": {"learning_rate": 0.2, "patience": 10}}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On a busy machine, threads slow thousands of small matrix products down."""
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize("split", ["kfold", "backtest", "random", "group", "time"])
def test_a_model_that_is_no_worse_on_fresh_rows_is_seldom_called_worse(split):
    sizes = [100, 440, 3000] * 12
    outcomes = [sweep(linear, size, seed, split, NOISY_DESCENT) for seed, size in enumerate(sizes)]
    assert sum(is_false(*outcome) for outcome in outcomes) <= binom.ppf(0.95, len(sizes), 0.05)


def test_the_recommendation_is_close_to_the_leader_and_a_poor_model_is_found_out():
    sizes = [100, 200, 1000, 5000] * 3
    outcomes = [sweep(friedman, size, seed, "auto", UNLIKE) for seed, size in enumerate(sizes)]
    assert np.mean([regret(*outcome) for outcome in outcomes]) < 0.01
    for size, (verdict, _) in zip(sizes, outcomes, strict=True):
        standings = {entry.model: entry.standing for entry in verdict.entries}
        assert size < 1000 or standings["tree"] == "worse"
