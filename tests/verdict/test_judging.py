from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from gradlab.errors import UserError
from gradlab.reports.leaderboard import verdict_csv, verdict_text
from gradlab.reports.page import verdict_html
from gradlab.verdict.candidates import TrialResult
from gradlab.verdict.judging import judge
from gradlab.verdict.resampling import resampling_units
from tests.verdict.made_up import ACTUAL, diverged, failed, grid_sweep, rate_sweep, sums_of, trial


def standings(verdict):
    return {entry.label: entry.standing for entry in verdict.entries}


def without(prefix, trials):
    return [
        replace(t, metrics={k: v for k, v in t.metrics.items() if prefix not in k}) for t in trials
    ]


@pytest.mark.parametrize("objective", ["val_rmse", "val_mae", "val_r2"])
def test_a_cheaper_tie_is_recommended_only_if_shown_to_be_close(objective):
    trials = [
        trial({"model": "best"}, 1.0, metrics={"cost": 100}),
        trial({"model": "unsure"}, 1.03, draw=1, metrics={"cost": 10}),
        trial({"model": "poor"}, 1.5, draw=2, metrics={"cost": 1}),
    ]
    strict, lenient = (judge(trials, objective, margin=margin) for margin in (0.01, 0.2))
    assert standings(strict) == {"best": "leader", "unsure": "tied", "poor": "worse"}
    assert strict.recommended_run_id == "model=best"
    assert (lenient.leader_run_id, lenient.recommended_run_id) == ("model=best", "model=unsure")
    assert "10% of its cost" in lenient.reasons[0]
    assert "The leader is run model=best" in verdict_text(lenient)


def test_an_unknown_cost_is_never_taken_for_a_higher_one():
    foreign, ours = trial({"model": "foreign"}), trial({"model": "ours"}, 1.03, draw=1)
    del foreign.metrics["cost"]
    assert judge([foreign, ours], "val_rmse", margin=0.2).recommended_run_id == "model=foreign"


def test_the_interval_for_two_trials_is_the_paired_t_interval():
    misses = np.abs(np.random.default_rng(3).normal(size=(2, 400))) * [[1], [1.3]]
    actual = np.zeros(400)
    units = resampling_units(np.arange(400), actual)
    trials = [
        TrialResult(
            "", "", {"n": str(n)}, "sgd", "converged", "", {"val_mae": miss.mean()}, {}, sums
        )
        for n, miss in enumerate(misses)
        for sums in [sums_of(units, actual, miss)]
    ]
    expected = stats.ttest_rel(misses[1], misses[0]).confidence_interval()
    gap = judge(trials, "val_mae").entries[1].gap
    assert (gap.low, gap.high) == pytest.approx(expected, abs=0.01)


def test_more_comparisons_widen_each_interval():
    trials = [trial({"n": 0}, 0.5), *(trial({"n": n}, draw=n) for n in range(1, 12))]
    few, many = (judge(trials[:n], "val_rmse").entries[1].gap for n in (2, 12))
    assert many.size == few.size
    assert many.high - many.low > 1.4 * (few.high - few.low)


def test_the_verdict_is_repeatable_and_ignores_the_order_of_trials():
    trials = grid_sweep()
    assert verdict_csv(judge(trials, "val_r2")) == verdict_csv(judge(trials[::-1], "val_r2"))


def test_test_scores_sway_nothing_and_only_the_recommendations_is_shown():
    trials = rate_sweep()
    blind = judge(without("test_", trials), "val_rmse")
    for each in trials[2:]:
        each.metrics["test_rmse"] = 777 if each.run_id == blind.recommended_run_id else 0.4242
    verdict = judge(trials, "val_rmse")
    assert verdict.recommended_run_id == blind.recommended_run_id
    assert (standings(verdict), verdict.findings) == (standings(blind), blind.findings)
    for shown in verdict_text(verdict), verdict_csv(verdict), verdict_html(verdict, "", []):
        assert "777" in shown
        assert "0.4242" not in shown


def test_a_test_score_is_refused_as_the_objective():
    with pytest.raises(UserError, match="ranked on a validation score"):
        judge(rate_sweep(), "test_rmse")


def test_one_setting_is_listed_in_numeric_order_and_diverged_trials_have_no_rank():
    verdict = judge([trial({"model.learning_rate": "auto"}, 1.1), *rate_sweep()], "val_rmse")
    rates = [entry.settings["model.learning_rate"] for entry in verdict.entries]
    assert rates == ["0.0001", "0.001", "0.003", "0.01", "0.1", "0.3", "2", "10", "auto"]
    assert [entry.rank for entry in verdict.entries[-3:-1]] == [None, None]


def test_only_settings_that_varied_are_shown():
    trials = [
        trial({"model": "sgd", "model.tol": 0.1, "split.val": 0.2}),
        trial({"model": "mean", "split.val": 0.2}, 2),
    ]
    assert judge(trials, "val_rmse").varied == ["model"]


def test_runs_that_differ_only_in_model_or_data_are_not_taken_for_repeats():
    assert judge([trial({}), trial({}, model="tree")], "val_rmse").varied == ["model"]
    assert judge([trial({}), trial({}, data="edited")], "val_rmse").varied == ["data"]


@pytest.mark.parametrize("key", ["seed", "split.fold"])
def test_replicates_become_a_mean_and_a_spread(key):
    trials = [
        trial({"model": model, key: n}, noise, rows=slice(n, None, 3))
        for model, noise in [("a", 1), ("b", 1.4)]
        for n in range(3)
    ]
    verdict = judge(trials, "val_rmse")
    scores = [each.metrics["val_rmse"] for each in trials[:3]]
    assert standings(verdict) == {"a": "leader", "b": "worse"}
    assert verdict.entries[0].scores["val_rmse"] == pytest.approx(
        (np.mean(scores), stats.tstd(scores))
    )
    assert (verdict.varied, verdict.compared) == (["model", key], ["model"])
    assert verdict.recommended_run_id == f"model=a {key}=0"


def test_a_gap_that_changes_sign_from_seed_to_seed_is_a_tie():
    noises = {"steady": [1, 1, 1], "erratic": [0.8, 1.0, 1.5]}
    trials = [trial({"model": m, "seed": s}, noises[m][s]) for m in noises for s in range(3)]
    assert standings(judge(trials, "val_rmse"))["erratic"] == "tied"


def test_a_setting_that_diverged_on_one_seed_is_not_ranked_on_the_others():
    trials = [trial({"model.learning_rate": 0.1, "seed": seed}, 1.2) for seed in (0, 1)]
    trials += [trial({"model.learning_rate": 1, "seed": 0}, 0.5)]
    trials += [diverged({"model.learning_rate": 1, "seed": 1})]
    verdict = judge(trials, "val_rmse")
    assert standings(verdict) == {"learning_rate=0.1": "leader", "learning_rate=1": "diverged"}
    assert "1 of 2 with learning_rate=1" in verdict.findings[0]


def test_exact_ties_share_a_rank_and_the_cheaper_leads():
    trials = [trial({"model.n_trees": n}, metrics={"cost": n}) for n in (400, 100, 200)]
    verdict = judge(trials, "val_rmse")
    assert [entry.rank for entry in verdict.entries] == [1, 1, 1]
    assert verdict.leader_run_id == verdict.recommended_run_id == "model.n_trees=100"


def test_a_gap_of_mere_rounding_is_a_tie():
    verdict = judge([trial({"model": "a"}, 1), trial({"model": "b"}, 1 + 1e-10)], "val_rmse")
    assert standings(verdict)["b"] == "tied"


@pytest.mark.parametrize("size", [1e3, 1e150])
@pytest.mark.filterwarnings("error")
def test_a_cheap_model_with_one_wild_prediction_is_not_recommended(size):
    wild, actual = trial({"model": "wild"}, metrics={"cost": 0.1}), ACTUAL[:1000]
    predicted = actual + np.r_[size, np.ones(999)]
    units = resampling_units(np.arange(1000), actual)
    wild.errors = sums_of(units, actual, predicted)
    wild.metrics["val_rmse"] = np.sqrt(np.mean((predicted - actual) ** 2))
    verdict = judge([wild, trial({"model": "sound"})], "val_rmse")
    assert verdict.recommended_run_id == "model=sound"


def test_runs_on_other_rows_are_ranked_apart_and_it_says_why():
    trials = [trial({"model": m, "split.val": 0.5}, n) for m, n in [("a", 1), ("b", 1.5)]]
    trials += [trial({"model": "a", "split.val": 0.1}, 0.5, rows=slice(200))]
    verdict = judge(trials, "val_rmse")
    assert [entry.standing for entry in verdict.entries] == ["leader", "worse", "unpaired"]
    assert verdict.entries[2].gap is None
    assert "because the split or the cleaning differs" in verdict.findings[0]


def test_feature_sets_on_the_same_rows_are_paired():
    trials = [trial({"dataset": "few"}, 1.5, data="few"), trial({"dataset": "rich"}, data="rich")]
    assert standings(judge(trials, "val_rmse"))["dataset=few"] == "worse"


@pytest.mark.parametrize("groups", [np.arange(1000) % 3, np.maximum(np.arange(1000), 900) * -1])
def test_three_groups_or_one_dominant_group_give_no_intervals(groups):
    trials = [
        trial({"model": "a"}, 1, groups=groups),
        trial({"model": "b"}, 1.5, groups=groups, metrics={"cost": 0.1}),
    ]
    verdict = judge(trials, "val_rmse")
    assert standings(verdict) == {"a": "leader", "b": "untested"}
    assert verdict.recommended_run_id == "model=a"
    assert verdict.findings[0].startswith("No intervals")


@pytest.mark.parametrize(
    ("trials", "reason"),
    [
        ([], "no trials"),
        ([diverged({"model.learning_rate": rate}) for rate in (5, 50)], "Every trial diverged."),
        ([diverged({"n": 1}), failed({"n": 2})], "Every trial diverged or failed."),
        (without("val_", [trial({"n": 1}), trial({"n": 2})]), "no validation rows"),
        (without("val_rmse", [trial({})]), "No trial has a val_rmse"),
    ],
)
def test_with_nothing_to_rank_it_says_why(trials, reason):
    verdict = judge(trials, "val_rmse")
    assert verdict.recommended_run_id is verdict.leader_run_id is None
    assert reason in verdict_text(verdict)
    assert reason in verdict_html(verdict, "", [])
    assert len(verdict_csv(verdict).splitlines()) > len(trials)


def test_without_validation_rows_every_trials_train_and_test_scores_are_listed():
    trials = without("val_", [trial({"model": "a"}), trial({"model": "b"}, 1.5)])
    text = verdict_text(judge(trials, "val_rmse"))
    for each in trials:
        assert f"{each.metrics['train_r2']:.4f}" in text
        assert f"{each.metrics['test_r2']:.4f}" in text


def test_one_trial_is_its_own_recommendation():
    verdict = judge([trial({})], "val_rmse")
    assert verdict.headline == "Recommended: sgd"
    assert "nothing to compare" in verdict.reasons[0]


def test_a_thousand_trials_give_short_text_and_a_bounded_page():
    kinds = [trial({}, 1 + draw / 20, draw=draw) for draw in range(7)]
    trials = [
        replace(kinds[n % 7], run_id=str(n), settings={"a": str(n // 10), "b": str(n % 10)})
        for n in range(1000)
    ]
    verdict = judge(trials, "val_rmse")
    assert {entry.standing for entry in verdict.entries} == {"leader", "tied", "worse"}
    assert len(verdict_text(verdict).splitlines()) < 30
    assert len(verdict_html(verdict, "", [])) < 1_500_000
