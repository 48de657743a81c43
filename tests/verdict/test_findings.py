import numpy as np
import pytest

from gradlab.verdict.judging import judge
from tests.verdict.made_up import diverged, rate_sweep, trial


def findings(trials):
    return " ".join(judge(trials, "val_rmse").findings)


def series(key, noises):
    return [trial({f"model.{key}": value}, noise) for value, noise in noises.items()]


def test_an_unremarkable_sweep_has_no_findings():
    assert findings(series("max_depth", {2: 1.2, 4: 1, 6: 1.1})) == ""


@pytest.mark.parametrize(
    ("key", "noises", "advice"),
    [
        ("max_depth", {2: 1.4, 4: 1.2, 10: 1}, "The best max_depth, 10, is at the edge"),
        ("l2_penalty", {0.1: 1, 1: 1.2, 10: 1.4}, "try smaller values"),
    ],
)
def test_the_best_value_at_the_edge_of_the_grid(key, noises, advice):
    assert advice in findings(series(key, noises))


@pytest.mark.parametrize(
    ("key", "noises"),
    [
        ("l2_penalty", {0: 1, 1: 1.2, 10: 1.4}),
        ("subsample", {0.5: 1.4, 0.8: 1.2, 1.0: 1}),
        ("patience", {1: 1.4, 5: 1.2, 20: 1, "null": 1.1}),
        ("n_trees", {50: 1, 100: 1, 200: 1.1}),
    ],
)
def test_no_edge_where_there_is_nothing_further_to_gain(key, noises):
    assert "edge" not in findings(series(key, noises))


def test_a_setting_that_changed_nothing():
    trials = [
        trial({"model.tol": tol, "model.max_depth": depth}, 1 + 1 / depth)
        for tol in (0.1, 0.01, 0.001)
        for depth in (2, 4)
    ]
    assert findings(trials) == "tol changed nothing: every value gave the same score."


def test_a_setting_that_caused_divergence_did_change_something():
    trials = [*series("learning_rate", {0.1: 1, 0.3: 1}), diverged({"model.learning_rate": 9})]
    assert "changed nothing" not in findings(trials)


def test_diverged_rates_come_with_the_stable_limit():
    expected = "sgd diverged at learning_rate 2, 10. The largest stable rate is 0.7."
    assert findings(rate_sweep()) == expected


def test_only_capped_trials_that_were_still_improving_are_named():
    steps = np.array([0, 1, 10, 50, 80, 95, 100])
    losses = {"falling": 2 - steps / 100, "flat": 1 + 0.5**steps, "overfit": 1 + (steps - 50) ** 2}
    trials = [
        trial({"model": name}, 1 + n, outcome="capped", curves={"val_loss": (steps, loss)})
        for n, (name, loss) in enumerate(losses.items())
    ]
    assert findings(trials) == "1 trial hit the cap on steps while still improving: falling."


def test_nothing_beats_the_baseline():
    assert "Nothing beats the mean baseline" in findings(series("max_depth", {2: 2.5, 4: 3}))


def test_a_lead_over_the_baseline_that_may_be_luck():
    assert "Nothing clearly beats the mean baseline" in findings([trial({}, 1.95)])


def test_a_cap_is_not_mentioned_when_a_higher_one_was_tried():
    trials = [
        trial({"model.n_trees": n}, outcome="capped", curves={"val_loss": (steps, 200 - steps)})
        for n in (100, 20)
        for steps in [np.arange(n + 1)]
    ]
    assert findings(trials).endswith(
        "1 trial hit the cap on steps while still improving: n_trees=100."
    )


def test_a_safe_bound_is_not_called_the_largest_stable_rate():
    unstable = diverged({"model.learning_rate": 1})
    unstable.metrics["safe_rate"] = 0.7
    assert "Rates below 0.7 are always safe" in findings(
        [*series("learning_rate", {0.9: 1}), unstable]
    )
