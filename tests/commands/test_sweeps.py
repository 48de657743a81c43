"""Sharing work, resuming, and the verdict."""

import json
import math
import os
import pty
import re
import subprocess
import termios

import numpy as np
import pandas as pd
import pytest

from gradlab.tracking.lookup import best_run_id
from tests.project import HOUSES, artifact, houses, scores

RATES = "train", "-m", *HOUSES, "model=batch_gd", "model.learning_rate=0.001,0.1,50"


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        ("boosting", ["model.n_trees=5,60", "model.patience=1,null"]),
        ("batch_gd", ["model.learning_rate=0.01,0.1", "model.n_iterations=20,300"]),
        ("sgd", ["model.l2_penalty=0,0.5", "model.patience=1,5"]),
    ],
)
def test_a_shared_trial_equals_its_standalone_run(project, model, grid):
    project.run("train", "-m", *HOUSES, f"model={model}", *grid)

    (sweep,), trials = project.runs("sweep"), project.trials()
    assert len(trials) == 4
    for shared in trials:
        assert shared.data.tags["mlflow.parentRunId"] == sweep.info.run_id
        assert shared.data.tags["gradlab.shared_by"] == "4"
        swept = json.loads(shared.data.tags["gradlab.swept"])
        alone = project.train(
            *HOUSES, f"model={model}", *map("=".join, swept.items()), "cache_gb=0"
        )
        assert alone.data.params == shared.data.params
        assert scores(alone) == scores(shared)
        assert alone.data.tags["gradlab.outcome"] == shared.data.tags["gradlab.outcome"]


def test_a_key_applies_to_the_models_that_have_it(project):
    project.run(
        "train", "-m", *HOUSES, "model=mean,sgd,boosting", "model.n_trees=3,6", "model.patience=2"
    )
    names = sorted(run.info.run_name for run in project.trials())
    assert names == ["blend", "boosting n_trees=3", "boosting n_trees=6", "mean", "sgd"]
    assert [run.data.params.get("model.patience") for run in project.trials()].count("2") == 3


def test_a_diverged_trial_is_a_result(project):
    assert "largest stable rate" in " ".join(project.run(*RATES).out.split())

    (run,) = (run for run in project.trials() if run.data.tags["gradlab.outcome"] == "diverged")
    assert run.info.status == "FINISHED"
    assert "val_rmse" not in run.data.metrics
    assert artifact(run, "plots/loss.png").exists()
    for key in run.data.metrics:
        history = project.store.client.get_metric_history(run.info.run_id, key)
        assert all(math.isfinite(point.value) and abs(point.value) < 1e300 for point in history)
    assert "no model" in project.refusal(
        "predict", f"run={run.info.run_id}", "input=x", "explain=1"
    )


def test_only_the_same_sweep_is_resumed(project):
    project.run(*RATES)
    first = {run.info.run_id for run in project.trials()}
    assert "Kept 3 of 3" in project.run(*RATES).out
    assert {run.info.run_id for run in project.trials()} == first

    project.run(*RATES, "force=true")
    project.run(*RATES, "seed=1")
    houses(seed=1).to_csv(project.folder / "houses.csv", index=False)
    project.run(*RATES)
    assert (len(project.runs("sweep")), len(project.trials())) == (4, 12)


def test_a_widened_sweep_trains_only_what_is_new(project):
    project.train(*HOUSES, "model.n_trees=3")
    project.run("train", "-m", *HOUSES, "model.n_trees=10,30")
    out = project.run("train", "-m", *HOUSES, "model.n_trees=3,10,30,100").out
    assert "Kept 3 of 4" in out
    assert "4 trials, ranked" in out
    assert len(project.trials()) == 4

    project.run("train", "-m", *HOUSES, "model.n_trees=30", "model.max_depth=1,2")
    first, _, last = (run.info.run_id for run in project.runs("sweep"))
    assert "2 trials, ranked" in project.run("compare", f"sweep={first}").out
    both = project.run("compare", f"sweep={first},{last[:8]}").out
    both = both[both.index("4 trials, ranked") :].splitlines()
    assert {"n_trees", "max_depth"} == set(both[2].split()[1:3])


def test_a_trial_is_not_reused_once_the_users_code_has_changed(project):
    code = """
from sklearn.linear_model import Ridge
from shift import SHIFT

class Shifted(Ridge):
    def predict(self, X):
        return super().predict(X) + SHIFT
"""
    project.own_model("own", "own.Shifted", code)
    sweep = "train", "-m", *HOUSES, "model=own,mean"
    for shift in 1, 1, 9:
        (project.folder / "shift.py").write_text(f"SHIFT = {shift}")
        project.run(*sweep)
    own = [scores(run) for run in project.trials() if run.info.run_name == "own"]
    assert (len(project.trials()), len(own)) == (3, 2)
    assert own[0] != own[1]


def test_best_is_what_the_latest_train_produced(project):
    def model():
        return project.run("predict", "input=houses.csv", "output=out.csv").out.splitlines()[0]

    project.run(*RATES)
    project.train(*HOUSES, "model=mean")
    assert re.match(r"Model: .*mean.*\(run \w{8}\).* price in houses.csv, 20\d\d-", model())
    project.run(*RATES)
    assert "learning_rate=0.1" in model()

    project.store.client.delete_run(best_run_id(project.store))
    assert "was deleted" in project.refusal("predict", "input=houses.csv", "explain=1")


def test_the_baseline_is_the_best_constant_for_the_objective(project):
    skewed = houses().assign(price=np.random.default_rng(0).lognormal(3, 2, 400))
    skewed.to_csv(project.folder / "houses.csv", index=False)
    out = project.run("train", "-m", *HOUSES, "model=mean,sgd", "objective=val_mae").out
    assert "Nothing beats the median baseline" in out


def test_compare_repeats_the_verdict(project):
    printed = project.run(*RATES).out
    (sweep,) = project.runs("sweep")
    assert project.run("compare").out == printed
    assert project.run("compare", f"sweep={sweep.info.run_id[:8]}").out == printed
    assert "ranked on val_mae" in project.run("compare", "objective=val_mae").out
    assert len(pd.read_csv(artifact(sweep, "leaderboard.csv"))) >= 3
    best = project.store.client.get_run(sweep.data.tags["gradlab.recommended"])
    assert best.data.params["model.learning_rate"] == "0.1"


def test_compare_pairs_any_runs_on_the_same_rows(project):
    variants = ["model=mean"], ["model.max_depth=2"], ["model.max_depth=3"], ["split.val=0.3"]
    ids = [project.train(*HOUSES, *settings).info.run_id for settings in variants]

    out = project.run("compare", f"runs={','.join(ids[:3])}", "output=report").out
    assert next(line for line in out.splitlines() if "#" in line).split()[1:3] == [
        "model",
        "max_depth",
    ]
    assert "worse" in out
    assert (project.folder / "report/report.html").exists()
    assert "paired" in project.run("compare", f"runs={ids[1]},{ids[3]}").out


def test_test_rows_never_choose(project):
    project.run("train", "-m", *HOUSES, "model=mean,normal_equation", "split.val=0")
    assert "recommends no trial" in project.refusal("predict", "input=houses.csv", "explain=1")


def test_a_terminal_shows_progress(project):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    grid = "-m", *HOUSES, "model=normal_equation", "seed=range(240)", "workers=1"
    process = project.start("train", *grid, stderr=theirs, stdout=subprocess.DEVNULL)
    os.close(theirs)
    shown = b""
    while b"/240" not in shown:  # reading fails if the command ends first
        shown += os.read(ours, 1000)
    process.terminate()
    process.wait()
    assert b"trials" in shown


def test_the_latest_sweep_is_the_one_last_run(project):
    project.run(*RATES)
    project.run(*RATES, "seed=1")
    assert project.run(*RATES).out.endswith(project.run("compare").out)


def test_trials_with_and_without_a_log_target_are_ranked_together(project):
    out = project.run("train", "-m", *HOUSES, "model=sgd", "dataset.log_target=true,false").out
    assert "ranked on val_rmse" in out
