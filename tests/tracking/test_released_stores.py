"""stored/ holds a store of each run format, as its release wrote it. They are never made again."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import gradlab
from tests.project import HOUSES, Project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "stored/1-store.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    store = folder / "mlruns"
    dump = (store / "mlflow.sql").read_text(encoding="utf-8")
    dump = dump.replace("{{store_uri}}", store.as_uri()).replace("{{store}}", str(store))
    with closing(sqlite3.connect(store / "mlflow.db")) as database:
        database.executescript(dump)
    return Project(folder)


@pytest.mark.parametrize(("name", "position"), [("kfold", 0), ("sweep", 1)])
def test_its_sweeps_compare_as_they_did(project, name, position):
    sweep = project.runs("sweep")[position].info.run_id
    now = gradlab.compare(sweep, root=project.folder).leaderboard
    then = pd.read_csv(project.folder / name / "leaderboard.csv")
    same = [
        column
        for column in then
        if not column.startswith(("recommended", "test_", "gap_low", "standing"))
    ]
    pd.testing.assert_frame_equal(now[same], then[same])
    assert "ranked on val_mae" in project.run("compare", f"sweep={sweep}", "objective=val_mae").out


@pytest.mark.parametrize("run", ["best", "models:/prices@champion"])
def test_its_model_predicts_as_it_did(project, run):
    project.run("predict", f"run={run}", "input=houses.csv", "output=now.csv")
    now, then = (pd.read_csv(project.folder / f"{name}.csv") for name in ("now", "predictions"))
    pd.testing.assert_frame_equal(now, then)


def test_mlflow_loads_its_model(project):
    folder = project.store.client.get_model_version_download_uri("prices", "1")
    predicted = mlflow.pyfunc.load_model(folder).predict(pd.read_csv(project.folder / "houses.csv"))
    assert predicted == pytest.approx(pd.read_csv(project.folder / "predictions.csv").prediction)


def test_its_trials_can_be_rerun_and_set_beside_new_ones(project):
    old = next(run for run in project.trials() if run.info.run_name == "mean").info.run_id
    assert "Reproduced" in project.run("reproduce", f"run={old}").out
    settings = "split=random", "dataset.log_target=true", "model=normal_equation"
    new = project.train(*HOUSES, *settings, "mlflow_experiment=new")
    assert "worse" in project.run("compare", f"runs={old},{new.info.run_id}").out
    project.store.client.delete_experiment(new.info.experiment_id)


def test_its_model_says_that_it_has_no_intervals_but_explains_itself(project):
    asked = "predict", "run=models:/prices@champion", "input=houses.csv", "explain=1"
    assert "has no intervals" in project.refusal(*asked, "interval=0.9")
    assert "contributions add up" in project.run(*asked).out


def test_its_best_model_can_be_registered(project):
    project.run("register", "name=again")
    assert "val_" in project.store.client.get_model_version("again", "1").description
    folder = project.store.client.get_model_version_download_uri("again", "1")
    assert mlflow.pyfunc.load_model(folder).predict(pd.read_csv(project.folder / "houses.csv")).size
