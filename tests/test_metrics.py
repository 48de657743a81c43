import numpy as np
import pytest
from sklearn import metrics as reference

from gradlab.metrics import METRICS, Errors, metrics_named, scores

RANDOM = np.random.default_rng(0)
TARGET = RANDOM.lognormal(2, 1, 501).round(1) + 0.1
PREDICTED = TARGET * RANDOM.lognormal(0, 0.3, 501)
WEIGHTS = RANDOM.integers(0, 4, 501).astype(float)
OF_LOSSES = {
    "pinball_0.9": (reference.mean_pinball_loss, {"alpha": 0.9}),
    "poisson_deviance": (reference.mean_poisson_deviance, {}),
    "gamma_deviance": (reference.mean_gamma_deviance, {}),
    "tweedie_deviance_1.3": (reference.mean_tweedie_deviance, {"power": 1.3}),
}
REFERENCES = OF_LOSSES | {
    "rmse": (reference.root_mean_squared_error, {}),
    "mae": (reference.mean_absolute_error, {}),
    "r2": (reference.r2_score, {}),
    "mape": (reference.mean_absolute_percentage_error, {}),
    "median_error": (reference.median_absolute_error, {}),
}


def score(name, predicted, weights):
    errors = Errors(TARGET, predicted, 0.15, TARGET.mean(), weights)
    return scores(errors, metrics_named([name]))[name]


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("name", REFERENCES)
def test_scores_are_scikit_learns(name, weights):
    function, options = REFERENCES[name]
    expected = function(TARGET, PREDICTED, sample_weight=weights, **options)
    assert score(name, PREDICTED, weights) == pytest.approx(expected)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("name", [*METRICS, *OF_LOSSES])
def test_no_constant_beats_a_metrics_baseline(name, weights):
    metric = metrics_named([name])[name]

    def badness(constant):
        return score(name, np.full(501, constant), weights) * (-1 if metric.higher_is_better else 1)

    searched = min(map(badness, np.linspace(0.1, 40, 400)))
    assert badness(metric.baseline.of(TARGET, weights, 0.15)) <= searched + 1e-9


def test_mape_leaves_out_rows_whose_target_is_zero():
    errors = Errors(np.array([0.0, 10, 20]), np.array([5.0, 11, 14]), 0.15, 10)
    assert scores(errors, METRICS)["mape"] == pytest.approx(0.2)
