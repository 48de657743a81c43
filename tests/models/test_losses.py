import subprocess
import sys

import numpy as np
import pytest
from numba import njit
from scipy.special import huber
from sklearn import metrics

from gradlab.models.compiled_losses import code_of, evaluate, loss_derivatives, loss_value
from gradlab.models.losses import LOSS_NAMES, exp, make_loss

rng = np.random.default_rng(0)
Y, PREDICTION = rng.gamma(2.0, 1.5, (2, 201))
WEIGHTS = rng.integers(0, 4, len(Y))


@pytest.fixture(params=LOSS_NAMES)
def loss(request):
    return make_loss(request.param, quantile=0.8, power=1.3).for_target(Y)


def test_values_match_independent_references(loss):
    y = Y if loss.name == "gamma" else np.where(Y < 1, 0, Y)
    expected = {
        "squared": lambda: metrics.mean_squared_error(y, PREDICTION) / 2,
        "absolute": lambda: metrics.mean_absolute_error(y, PREDICTION),
        "huber": lambda: huber(loss.parameter, y - PREDICTION).mean(),
        "quantile": lambda: metrics.mean_pinball_loss(y, PREDICTION, alpha=0.8),
        "poisson": lambda: metrics.mean_poisson_deviance(y, PREDICTION) / 2,
        "gamma": lambda: metrics.mean_gamma_deviance(y, PREDICTION) / 2,
        "tweedie": lambda: metrics.mean_tweedie_deviance(y, PREDICTION, power=1.3) / 2,
    }[loss.name]()
    assert loss.of_predictions(y, PREDICTION).mean() == pytest.approx(expected)


def test_derivatives_match_finite_differences(loss):
    raw, step = loss.to_raw(PREDICTION), 1e-4
    below, at, above = (loss.value(Y, raw + shift, loss.parameter) for shift in (-step, 0, step))
    gradient, hessian = loss.derivatives(Y, raw, loss.parameter)
    np.testing.assert_allclose(gradient, (above - below) / (2 * step), atol=1e-6)
    expected = 1 if loss.constant_hessian else (above - 2 * at + below) / step**2
    if loss.name == "huber":  # the parabola through the gradient that is lowest at the target
        expected = gradient / (raw - Y)
    np.testing.assert_allclose(hessian, expected, atol=1e-4)


def test_no_constant_beats_the_best_one(loss):
    best = loss.best_constant(Y, WEIGHTS)
    others = [loss.mean(Y, best + shift, WEIGHTS) for shift in (-1, -1e-3, 1e-3, 1)]
    assert loss.mean(Y, best, WEIGHTS) <= min(others) + 1e-12


def test_a_weight_counts_as_repeated_rows(loss):
    repeated = np.repeat(Y, WEIGHTS)
    assert loss.for_target(Y, WEIGHTS) == loss.for_target(repeated)
    assert loss.best_constant(Y, WEIGHTS) == pytest.approx(loss.best_constant(repeated))


@njit
def _in_a_kernel(code, y, raw, parameter, out):
    evaluate(code, y, raw, parameter, out)
    first = y[0], raw[0], parameter
    return loss_value(code, *first), *loss_derivatives(code, *first)


def test_kernels_get_the_same_formulas(loss):
    rows, found = (Y, loss.to_raw(PREDICTION), loss.parameter), np.empty((3, len(Y)))
    first = _in_a_kernel(code_of(loss), *rows, found)
    expected = np.broadcast_arrays(loss.objective(*rows), *loss.derivatives(*rows))
    np.testing.assert_allclose(found, expected, atol=1e-13)
    assert first == pytest.approx((loss.value(*rows)[0], *found[1:, 0]))


def test_the_kernels_exponential_is_as_exact_as_numpys():
    x = np.linspace(-700, 700, 100_001)
    compiled = njit(lambda x: np.array([exp(one) for one in x]))
    np.testing.assert_allclose(compiled(x), np.exp(x), rtol=5e-16)


def test_hubers_threshold_follows_the_scale_and_ignores_outliers():
    def threshold(y):
        return make_loss("huber").for_target(y).parameter

    assert threshold(1000 * Y) == pytest.approx(1000 * threshold(Y))
    assert threshold(np.append(Y, 1e9)) == pytest.approx(threshold(Y), rel=0.05)
    assert threshold(np.array([0, 0, 0, 8.0])) > 0
    assert threshold(np.ones(3)) > 0


@pytest.mark.parametrize(
    ("name", "y", "message"),
    [
        ("poisson", [0, 1, -2], "0 or more, but the one at position 2 is -2"),
        ("tweedie", [0, -1, 2], "position 1"),
        ("gamma", [0, 1, 2], "above 0, but the one at position 0 is 0"),
        ("poisson", [0, 0], "above 0 among the training rows"),
    ],
)
def test_a_target_outside_the_range_is_refused(name, y, message):
    with pytest.raises(ValueError, match=message):
        make_loss(name).for_target(np.array(y, float))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("l2",), "one of squared"),
        (("quantile", 1), "quantile must"),
        (("tweedie", 0.5, 2), "power"),
    ],
)
def test_bad_settings_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_loss(*arguments)


def test_importing_needs_only_numpy():
    heavy = "{'numba', 'sklearn', 'scipy', 'pandas'}"
    code = f"import sys, gradlab.models.losses; sys.exit(len({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
