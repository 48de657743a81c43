"""Simulations: equal models are seldom called different, and unequal ones usually are."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binom
from threadpoolctl import threadpool_limits

from gradlab.verdict.candidates import TrialResult
from gradlab.verdict.judging import judge
from gradlab.verdict.resampling import resampling_units
from tests.verdict.made_up import sums_of

N_ROWS = 200
ALL_ROWS = np.arange(N_ROWS)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On a busy machine, threads slow thousands of small matrix products down."""
    with threadpool_limits(1):
        yield


def sweep(errors, splits=(ALL_ROWS,), **units):
    """A trial for each model (a row of `errors`) on each split."""
    actual = np.linspace(5, 15, N_ROWS)
    trials = []
    for seed, rows in enumerate(splits):
        resampled = resampling_units(rows, actual[rows], **units)
        for model, miss in enumerate(errors[:, rows]):
            metrics = {
                "val_rmse": np.sqrt(np.mean(miss**2)),
                "val_accuracy": np.mean(np.abs(miss) < 0.15 * actual[rows]),
            }
            sums = sums_of(resampled, actual[rows], actual[rows] + miss)
            settings = {"model": str(model), "seed": str(seed)}
            trials.append(
                TrialResult("", "", settings, str(model), "converged", "", metrics, {}, sums)
            )
    return trials


def independent_rows(rng):
    return sweep(rng.normal(size=N_ROWS) + rng.normal(size=(8, N_ROWS)))


def heavy_tails(rng):
    return sweep(rng.standard_t(2.5, N_ROWS) + rng.standard_t(2.5, (5, N_ROWS)))


def few_groups(rng, declared=True):
    groups = ALL_ROWS // 25
    errors = rng.normal(size=(4, 8))[:, groups] + rng.normal(size=(4, N_ROWS)) / 2
    return sweep(errors, groups=groups if declared else None)


def drifting_errors(rng, declared=True):
    errors = lfilter([1], [1, -0.85], rng.normal(size=(4, N_ROWS + 50)))[:, 50:]
    return sweep(errors, in_time_order=declared)


def overlapping_seeds(rng):
    return sweep(rng.normal(size=(3, N_ROWS)), [rng.permutation(N_ROWS)[:150] for _ in range(4)])


def count_with_a_difference(scenario, repeats, objective="val_rmse", level=0.95, **options):
    rng = np.random.default_rng(0)
    verdicts = (judge(scenario(rng, **options), objective, level) for _ in range(repeats))
    return sum(any(entry.standing == "worse" for entry in v.entries) for v in verdicts)


@pytest.mark.parametrize(
    ("scenario", "objective"),
    [
        (independent_rows, "val_rmse"),
        (independent_rows, "val_accuracy"),
        (heavy_tails, "val_rmse"),
        (few_groups, "val_rmse"),
        (drifting_errors, "val_rmse"),
        (overlapping_seeds, "val_rmse"),
    ],
)
def test_equal_models_are_called_different_no_more_often_than_stated(scenario, objective):
    # A rate of exactly 5% stays within this bound 99 times in 100.
    assert count_with_a_difference(scenario, 150, objective) <= binom.ppf(0.99, 150, 0.05)


def test_the_level_is_spent_rather_than_hoarded():
    low, high = binom.interval(0.99, 100, 0.5)
    assert low <= count_with_a_difference(independent_rows, 100, level=0.5) <= high


@pytest.mark.parametrize("scenario", [few_groups, drifting_errors])
def test_resampling_single_rows_would_fail_these_simulations(scenario):
    assert count_with_a_difference(scenario, 30, declared=False) > 10


def test_pairing_finds_a_gap_far_smaller_than_the_noise_in_either_score():
    def one_slightly_worse(rng):
        shared = rng.normal(size=N_ROWS)
        return sweep(np.array([shared, 1.03 * shared]) + rng.normal(size=(2, N_ROWS)) / 20)

    assert count_with_a_difference(one_slightly_worse, 30) >= 28
