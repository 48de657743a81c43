import numpy as np
import pytest

from gradlab.metrics import METRICS, Errors, scores

TARGET = np.random.default_rng(0).lognormal(2, 1, 501).round(1)


@pytest.mark.parametrize("name", METRICS)
def test_no_constant_beats_a_metrics_baseline(name):
    metric = METRICS[name]

    def badness(constant):
        errors = Errors(TARGET, np.full(len(TARGET), constant), 0.15, TARGET.mean())
        score = scores(errors, {name: metric})[name]
        return -score if metric.higher_is_better else score

    searched = min(map(badness, np.linspace(0, 30, 600)))
    assert badness(metric.baseline.of(TARGET, 0.15)) <= searched + 1e-9


def test_mape_leaves_out_rows_whose_target_is_zero():
    errors = Errors(np.array([0.0, 10, 20]), np.array([5.0, 11, 14]), 0.15, 10)
    assert scores(errors, METRICS)["mape"] == pytest.approx(0.2)
