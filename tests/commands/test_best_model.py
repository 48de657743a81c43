"""Cross-validation, the blend and the final model, against scikit-learn and on fresh rows."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import gradlab
from tests.project import HOUSES, TABLE, artifact, houses, scores

UNLIKE = "model=mean,normal_equation,boosting", "model.max_depth=1,3", "model.learning_rate=0.1"


def friedman(n_rows, seed):
    X, y = make_friedman1(n_rows, 6, noise=1, random_state=seed)
    return pd.DataFrame(X).add_prefix("x").assign(price=y + 20 * X[:, 5])


@pytest.fixture(scope="module")
def blended(new_project):
    project = new_project()
    friedman(500, 0).to_csv(project.folder / "houses.csv", index=False)
    return project, project.command("train", "-m", *TABLE, *UNLIKE, "workers=2").out


def named(project, name):
    (run,) = (run for run in project.trials() if run.info.run_name == name)
    return run


def test_a_cross_validated_setting_is_one_run_with_scikit_learns_predictions(project):
    rows = friedman(300, 0)
    rows.to_csv(project.folder / "houses.csv", index=False)
    run = project.train(*TABLE, "model=normal_equation", "preprocessing=standard")

    stored = pd.read_parquet(artifact(run, "predictions.parquet"))
    val, test = (stored[stored.split == name] for name in ("val", "test"))
    X, y = rows.iloc[val.row - 1, :-1], val.actual
    out_of_fold = cross_val_predict(LinearRegression(), X, y, cv=PredefinedSplit(val.fold))
    np.testing.assert_allclose(val.prediction, out_of_fold)
    assert run.data.metrics["val_rmse"] == pytest.approx(root_mean_squared_error(y, out_of_fold))
    whole = LinearRegression().fit(X, y).predict(rows.iloc[test.row - 1, :-1])
    np.testing.assert_allclose(test.prediction, whole)

    first = val[val.fold == 0]
    folds = json.loads(artifact(run, "folds.json").read_text())
    expected = root_mean_squared_error(first.actual, first.prediction)
    assert (len(folds), folds["fold 0"]["val_rmse"]) == (5, pytest.approx(expected))
    on_all = LinearRegression().fit(rows.iloc[:, :-1], rows.price).predict(rows.iloc[:, :-1])
    np.testing.assert_allclose(gradlab.load_model(root=project.folder).predict(rows), on_all)


@pytest.mark.parametrize("model", ["boosting", "sgd"])
def test_a_folds_own_targets_do_not_move_its_predictions(project, model):
    def first_fold():
        run = project.train(*TABLE, f"model={model}", "model.learning_rate=0.02", "refit=false")
        stored = pd.read_parquet(artifact(run, "predictions.parquet"))
        return stored[(stored.split == "val") & (stored.fold == 0)]

    before, changed = first_fold(), houses()
    changed.loc[before.row - 1, "price"] = 0
    changed.to_csv(project.folder / "houses.csv", index=False)
    assert first_fold().prediction.tolist() == before.prediction.tolist()


def test_folds_on_several_workers_give_what_one_gives(blended, project):
    (project.folder / "houses.csv").write_bytes((blended[0].folder / "houses.csv").read_bytes())
    alone = project.train(*TABLE, "model.max_depth=3", "model.learning_rate=0.1")
    assert scores(alone) == scores(named(blended[0], "boosting max_depth=3"))
    history = np.load(artifact(alone, "history.npz"))
    assert {f"folds/{number}/val_loss" for number in range(5)} <= set(history)


def test_the_blend_has_the_best_of_each_model_and_beats_them_on_fresh_rows(blended):
    project, out = blended
    fresh = friedman(5000, 1)
    models = {
        run.info.run_name: gradlab.load_model(run.info.run_id, root=project.folder)
        for run in project.trials()
    }
    errors = {
        name: root_mean_squared_error(fresh.price, m.predict(fresh)) for name, m in models.items()
    }
    assert min(errors, key=errors.get) == "blend"

    weights = {member.name: member.weight for member in models["blend"].members}
    boosters = [run for run in project.trials() if "boosting" in run.info.run_name]
    best = min(boosters, key=lambda run: run.data.metrics["val_rmse"]).info.run_name
    summed = weights["boosting"] * models[best].predict(fresh)
    summed += weights["normal_equation"] * models["normal_equation"].predict(fresh)
    np.testing.assert_allclose(models["blend"].predict(fresh), summed)
    assert sum(weights.values()) == pytest.approx(1)
    assert f"{weights['boosting']:.0%} boosting" in out

    parts = models["blend"].predict(fresh[:50], contributions=True)
    np.testing.assert_allclose(parts.filter(like="contribution.").sum(axis=1), parts.prediction)


def test_the_final_model_has_seen_every_row_and_quotes_its_trial(blended):
    project, out = blended
    (sweep,), (final,) = project.runs("sweep"), project.runs("final")
    trial = project.store.client.get_run(sweep.data.tags["gradlab.recommended"])
    assert final.data.metrics["train_rows"] == 500
    assert not [name for name in final.data.metrics if name.startswith(("val_", "test_"))]
    assert final.data.metrics["trial/test_rmse"] == trial.data.metrics["test_rmse"]
    assert final.info.run_id[:8] in out
    for name in "contributions", "effects":
        assert artifact(final, f"plots/{name}.png").exists()
    importance = json.loads(artifact(final, "drivers.json").read_text())["importance"]
    assert max(importance, key=importance.get) == "x5"

    assert final.info.run_id[:8] in project.run("reproduce").out
    assert (
        "Reproduced" in project.run("reproduce", f"run={named(project, 'blend').info.run_id}").out
    )
    between = (trial.data.metrics["val_rmse"] + final.data.metrics["train_rmse"]) / 2
    assert "above" in project.refusal("register", "name=m", f"at_most.val_rmse={between}")
    assert project.run("compare").out == out


def test_a_rerun_reuses_the_blend_and_the_final_model(blended):
    project, _ = blended
    assert "Kept 5 of 5" in project.run("train", "-m", *TABLE, *UNLIKE).out
    assert (len(project.trials()), len(project.runs("final"))) == (5, 1)


def test_the_final_model_keeps_out_of_a_test_file_and_can_be_skipped(project):
    houses(50, seed=1).to_csv(project.folder / "test.csv", index=False)
    trial = project.train(*HOUSES, "dataset.test_path=test.csv", "model.n_trees=30")
    (final,) = project.runs("final")
    assert (final.data.metrics["train_rows"], final.data.metrics["test_rows"]) == (400, 50)
    assert final.data.metrics["steps"] == 30 == trial.data.metrics["best_step"]

    trial = project.train(*HOUSES, "model=mean", "refit=false")
    assert len(project.runs("final")) == 1
    assert trial.info.run_id[:8] in project.run("predict", "input=test.csv", "output=out.csv").out


def test_the_blends_of_several_seeds_are_one_candidate(project):
    grid = {"model": ["normal_equation", "boosting"], "seed": [0, 1]}
    settings = {"split": "random", "model.n_trees": 30}
    result = gradlab.train(houses(), "price", settings=settings, grid=grid, root=project.folder)
    (blend,) = (entry for entry in result.verdict.entries if entry.model == "blend")
    assert (len(blend.run_ids), blend.row_set) == (2, 1)


def test_a_backtest_reports_each_period(project):
    split = {"split": "time", "split.column": "sold", "split.folds": 3}
    grid = {"model": ["mean", "normal_equation"]}
    result = gradlab.train(houses(), "price", settings=split, grid=grid, root=project.folder)
    assert len(result.recommendation.by_period) == 3
    assert "blocks of time" in result.verdict.method
    assert next(iter(result.recommendation.by_period)) in result._repr_html_()
    mean, baseline = result.leaderboard.val_rmse[1:]
    assert mean == pytest.approx(baseline)
