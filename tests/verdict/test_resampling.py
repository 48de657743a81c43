import io

import numpy as np
import pytest
from sklearn import metrics

from gradlab.metrics import METRICS, Errors, metrics_named
from gradlab.verdict.resampling import (
    SLOTS,
    ErrorSums,
    error_sums,
    resampling_units,
    reweighted_scores,
)

RNG = np.random.default_rng(0)
IDS = RNG.permutation(20_000)[:5000]
ACTUAL = RNG.gamma(2, 20, len(IDS))
PREDICTED = ACTUAL * RNG.lognormal(0, 0.2, len(IDS))
UNITS = resampling_units(IDS, ACTUAL)
WEIGHTS = RNG.exponential(size=(SLOTS, 1))


def errors(actual, predicted):
    return Errors(actual, predicted, 0.15, actual.mean())


def sums_of(plain, logs=None):
    errors = {False: plain} | ({True: logs} if logs else {})
    return error_sums(
        UNITS, errors, {in_logs: metrics_named(METRICS, in_logs) for in_logs in errors}
    )


def accuracy(actual, predicted, sample_weight):
    return np.average(np.abs(predicted - actual) < 0.15 * np.abs(actual), weights=sample_weight)


def slot_of_row(units):
    return units.slots[units.unit_of_row]


@pytest.mark.parametrize(
    ("scale", "measure", "reference"),
    [
        ("", "mse", metrics.mean_squared_error),
        ("", "mae", metrics.mean_absolute_error),
        ("", "r2", metrics.r2_score),
        ("", "accuracy", accuracy),
        ("", "mape", metrics.mean_absolute_percentage_error),
        ("log_", "rmse", metrics.root_mean_squared_error),
        ("log_", "r2", metrics.r2_score),
    ],
)
def test_sums_give_the_score_of_the_weighted_rows(scale, measure, reference):
    logs = np.log1p(ACTUAL), np.log1p(PREDICTED)
    sums = sums_of(errors(ACTUAL, PREDICTED), errors(*logs))
    pair = logs if scale else (ACTUAL, PREDICTED)
    expected = reference(*pair, sample_weight=WEIGHTS[slot_of_row(UNITS), 0])
    score = reweighted_scores([sums], f"val_{scale}{measure}", WEIGHTS).item()
    assert score == pytest.approx(expected)


def test_the_median_error_scatters_as_the_weighted_median_does():
    weights = RNG.exponential(size=(SLOTS, 200))
    misses = np.abs(PREDICTED - ACTUAL)
    exact = [
        np.quantile(misses, 0.5, weights=each[slot_of_row(UNITS)], method="inverted_cdf")
        for each in weights.T
    ]
    sums = sums_of(errors(ACTUAL, PREDICTED))
    (scores,) = reweighted_scores([sums], "val_median_error", weights)
    assert scores.std() == pytest.approx(np.std(exact), rel=0.2)
    assert np.corrcoef(scores, exact)[0, 1] > 0.95


def test_r2_survives_a_large_offset():
    near, far = (sums_of(errors(ACTUAL + c, PREDICTED + c)) for c in (0, 1e9))
    scores = reweighted_scores([near, far], "val_r2", WEIGHTS)
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("logs", [None, errors(np.log(ACTUAL), np.log(PREDICTED))])
def test_stored_sums_are_small_and_load_without_pickle(logs):
    sums = sums_of(errors(ACTUAL, PREDICTED), logs)
    file = io.BytesIO()
    np.savez(file, **sums.to_arrays())
    assert file.tell() < 130_000
    file.seek(0)
    np.testing.assert_equal(vars(ErrorSums.from_arrays(np.load(file))), vars(sums))


def test_a_row_keeps_its_slot_in_any_split():
    fewer = resampling_units(IDS[::-7], ACTUAL[::-7])
    np.testing.assert_array_equal(slot_of_row(fewer), slot_of_row(UNITS)[::-7])


def test_slots_are_those_of_runs_already_stored():
    # SplitMix64's first output from the seed 0.
    assert resampling_units(np.array([0]), np.ones(1)).slots == [0xE220A8397B1DCDAF % 1024]


def test_ids_in_a_regular_pattern_spread_evenly():
    units = resampling_units(np.arange(50_000) * SLOTS, np.ones(50_000))
    assert np.bincount(units.unit_of_row).max() < 2 * 50_000 / SLOTS


def test_a_group_stays_in_one_unit():
    groups = IDS % 40 - 20
    units = resampling_units(IDS, ACTUAL, groups)
    assert len(set(zip(groups, units.unit_of_row, strict=True))) == 40
    assert len(units.slots) > 35


def test_time_is_cut_into_equal_contiguous_blocks():
    units = resampling_units(IDS, ACTUAL, in_time_order=True)
    assert set(np.diff(units.unit_of_row)) == {0, 1}
    assert np.ptp(np.bincount(units.unit_of_row)) <= 1


def test_the_fingerprint_sees_rows_targets_and_units_but_not_order():
    assert resampling_units(IDS[::-1], ACTUAL[::-1]).fingerprint == UNITS.fingerprint
    others = [
        resampling_units(IDS + 1, ACTUAL),
        resampling_units(IDS, ACTUAL + (IDS[0] == IDS)),
        resampling_units(IDS, ACTUAL, groups=IDS % 50),
    ]
    assert UNITS.fingerprint not in [units.fingerprint for units in others]
