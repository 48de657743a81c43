import numpy as np
import pytest
from scipy.optimize import minimize

from gradlab.verdict.blend import blend_weights, honest_predictions

RANDOM = np.random.default_rng(0)


def scorer_for(actual):
    return lambda rows: lambda predicted: np.mean((predicted - actual[rows]) ** 2)


def test_the_weights_are_near_the_best_and_a_wild_member_gets_none():
    actual = RANDOM.normal(size=3000)
    members = actual + RANDOM.normal(size=(4, 3000)) * [[1], [1.5], [2], [1e6]]
    badness = scorer_for(actual)(np.arange(3000))
    best = minimize(lambda w: badness(np.append(w, 1 - w.sum()) @ members[:3]), [0.3, 0.3]).fun

    weights = blend_weights(members, np.arange(3000), scorer_for(actual))
    assert badness(weights @ members) < 1.01 * best
    assert (weights.sum(), weights[3]) == (pytest.approx(1), 0)


def test_a_rows_own_target_has_no_say_in_its_blended_prediction():
    actual, members, units = RANDOM.normal(size=40), RANDOM.normal(size=(6, 40)), np.arange(40) // 2
    before = honest_predictions(members, units, scorer_for(actual))
    actual[:2] = 100 * members[0, :2]
    after = honest_predictions(members, units, scorer_for(actual))
    assert after[:2].tolist() == before[:2].tolist()
    assert after.tolist() != before.tolist()
