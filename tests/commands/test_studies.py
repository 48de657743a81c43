"""The published figures, through the commands that a user would type."""

import numpy as np
import pandas as pd
import pytest

import gradlab
from gradlab.paths import CONF
from tests.project import HOUSES, artifact

EXPERIMENTS = sorted(file.stem for file in (CONF / "experiment").glob("*.yaml"))
NAMED_SWEEPS = ["learning_rate", "l2", "patience", "tree_count", "models"]


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_runs_on_the_default_data(project, name):
    smaller = ["dataset.generated_rows=5000", "seed=0"] if name == "rich_features" else []
    outcome = project.command("train", f"experiment={name}", *smaller)

    assert [line for line in outcome.err.splitlines() if not line.startswith("Compiling")] == []
    assert "generated" in outcome.out
    trials = project.trials()
    assert {(run.info.status, run.data.tags["gradlab.generated"]) for run in trials} == {
        ("FINISHED", "true")
    }
    assert len(project.runs("sweep")) == (name != "paper_boosting")
    if name in NAMED_SWEEPS:
        assert "worse" in outcome.out  # the setting visibly matters


@pytest.mark.parametrize("name", NAMED_SWEEPS)
def test_named_sweeps_run_on_a_table(project, name):
    assert "Recommended" in project.run("train", f"experiment={name}", *HOUSES).out


def test_boosting_demo(project, public_data):
    demo = public_data / "boosting-demo"
    run = project.train(
        "experiment=paper_boosting",
        f"dataset.path={demo / 'synthetic_train_200.txt'}",
        f"dataset.test_path={demo / 'synthetic_test_40.txt'}",
    )
    assert (run.data.metrics["train_accuracy"], run.data.metrics["test_accuracy"]) == (0.95, 0.825)
    assert round(pd.read_parquet(artifact(run, "predictions.parquet")).prediction[0], 4) == 0.4746

    rows = demo / "synthetic_train_200.txt"
    trace = project.run("predict", f"run={run.info.run_id}", f"input={rows}", "explain=1").out
    table = [line.split() for line in trace.split("running\n")[2].splitlines()]
    assert [row[-1] for row in table[:6]] == [
        "0.3493",
        "0.3470",
        "0.3449",
        "0.3448",
        "0.3428",
        "0.3434",
    ]
    assert [row[1] for row in table[1:6]] == ["-0.0462", "-0.0427", "-0.0021", "-0.0390", "0.0124"]
    assert "Prediction: 0.4746" in trace


def test_transaction_study(project, public_data):
    project.run("train", "experiment=paper_descent", f"dataset.path={public_data / 'transactions'}")

    trials = project.trials()
    assert len(trials) == 3
    for run in trials:
        metrics = run.data.metrics
        assert metrics["train_rows"] + metrics["test_rows"] == 33_021
        assert metrics["test_log_mse"] == pytest.approx(1.553, abs=3 * 0.022)
        assert metrics["test_log_mae"] == pytest.approx(1.036, abs=3 * 0.009)
        assert metrics["test_log_r2"] == pytest.approx(0.021, abs=3 * 0.003)
        (model,) = gradlab.load_model(run.info.run_id, root=project.folder).members
        largest = np.abs(model.estimator.coef_).argmax()
        assert model.encoder.output_names[largest] == "per_capita_income"


def test_rich_features_beside_the_study_on_the_same_rows(project, public_data):
    data = f"dataset.path={public_data / 'transactions'}"
    models = "model=boosting,network"
    outcome = project.run("train", "experiment=rich_features", models, "seed=0", data)

    (final,) = project.runs("final")
    assert final.data.params["dataset.name"] == "transactions_rich"
    assert final.data.metrics["trial/test_log_r2"] >= 0.68
    assert outcome.out.count("worse") >= 2  # so the study's features were paired with the leader


def test_parabola_study(project):
    project.run("descent")

    (run,) = project.runs("study")
    paths = pd.read_csv(artifact(run, "paths.csv")).groupby("learning_rate").last()
    assert paths.step.to_dict() == {0.1: 64, 0.3: 17, 0.8: 32, 0.9: 74}
    assert paths.x.to_numpy() == pytest.approx(2, abs=1e-4)
    assert artifact(run, "descent.png").read_bytes().startswith(b"\x89PNG")
    assert project.run("descent", "learning_rates=[1,50]").out.count("not settled") == 2


@pytest.mark.parametrize("name", ["learning_rate", "l2", "patience"])
def test_the_sweeps_of_a_setting_work_with_the_network(project, name):
    smaller = "model.n_members=1", "model.width=16"
    out = project.run("train", f"experiment={name}", "model=network", *HOUSES, *smaller).out
    assert "Recommended" in out
    assert len({run.data.metrics.get("val_rmse") for run in project.trials()}) > 1
