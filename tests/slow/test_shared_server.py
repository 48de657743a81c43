"""Several people on one MLflow server."""

import json
import os
import signal

import pytest

import gradlab
from gradlab.errors import UserError
from gradlab.record import Record
from gradlab.tracking.runs import start_run, write_record
from tests.project import HOUSES, houses
from tests.slow.servers import PASSWORD, logged, proxy, statuses

TABLE = *HOUSES, "refit=false"
SWEEP = "train", "-m", *TABLE, "model=mean,normal_equation"


def test_a_colleague_leaves_a_killed_sweep_alone(server, log_in, project, gates, monkeypatch):
    owner = log_in()
    command = gates.start("train", "-m", *TABLE, "model=gated", "model.gate=a,b", "workers=1")
    gates.reached("a")
    os.killpg(command.pid, signal.SIGKILL)
    command.wait()
    (killed,) = logged(project, "sweep")

    colleague = log_in()
    project.run("train", *TABLE, "model=mean")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", owner)
    assert "may not log" in project.refusal("train", *TABLE, "model=gated", "model.gate=c")
    assert gates.fits("c") == []
    server.let_edit(colleague, killed.info.experiment_id)
    project.run("train", *TABLE, "model=mean")
    assert statuses(project, "sweep") == ["RUNNING"]

    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", owner)
    project.run("train", *TABLE, "model=mean")
    assert statuses(project, "sweep") == ["KILLED"]


def test_a_guest_who_may_not_delete_runs_a_failed_trial_again(server, log_in, project, monkeypatch):
    owner = log_in()
    experiment_id = project.store.experiment_id(None)
    server.let_edit(log_in(), experiment_id)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", owner)
    code = "from sklearn.dummy import DummyRegressor\nclass Broken(DummyRegressor): predict = None"
    project.own_model("broken", "broken.Broken", code)
    for _ in range(2):
        assert "1 of 2 trials failed" in project.refusal("train", "-m", *TABLE, "model=mean,broken")
    assert statuses(project) == ["FAILED", "FAILED", "FINISHED"]
    (sweep,) = logged(project, "sweep")
    members = [
        run for run in logged(project) if f"gradlab.sweep.{sweep.info.run_id}" in run.data.tags
    ]
    assert len(members) == 2


def test_the_latest_sweep_is_ones_own_and_is_found_among_many_experiments(
    server, log_in, project, monkeypatch
):
    user = log_in()
    project.store.experiment_id(None)  # the oldest, and so on the last page of a listing
    server.postgres.execute(
        "INSERT INTO experiments (name, artifact_location, lifecycle_stage, creation_time)"
        " SELECT 'other ' || n, '', 'active', 9e12 FROM generate_series(1, 1100) AS n"
    )
    assert "Recommended" in project.run(*SWEEP).out
    (own,) = logged(project, "sweep")
    log_in()
    project.run("train", "-m", *TABLE, "model=mean", "seed=1,2")
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
    searched = []

    def note(_, path, body):
        if path.endswith("runs/search"):
            searched.append(len(json.loads(body)["experiment_ids"]))

    with proxy(server, note) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        assert own.info.run_id in project.run("compare").out
        assert "normal_equation" in project.run("predict", "input=houses.csv", "output=o.csv").out
        assert max(searched) < 50
        # As the first release left it.
        project.store.client.delete_experiment_tag(own.info.experiment_id, "gradlab.used")
        assert own.info.run_id in project.run("compare").out
        assert max(searched) > 1100


def test_long_values_that_differ_only_at_their_end(log_in, project, gates):
    log_in()
    gates.open("a")
    values = ["ö" * 9000 + end for end in "xy"]
    settings = {"model": "gated", "split": "random"}
    result = gradlab.train(
        houses(), "price", settings=settings, grid={"model.copy": values}, root=project.folder
    )
    assert result.failures == []
    assert len({run.data.params["model.copy"] for run in logged(project)}) == 2
    assert len({run.info.run_name for run in logged(project)}) == 2


def test_the_cause_of_a_refusal_by_the_database_is_named(server, log_in, project):
    log_in()
    run = start_run(project.store, project.store.experiment_id(None), "run", {})
    server.postgres.execute("ALTER TABLE params ADD CONSTRAINT small CHECK (key <> 'big')")
    with pytest.raises(UserError, match='violates check constraint "small"') as refusal:
        write_record(project.store, run, Record(params={"big": ""}))
    assert "INSERT" not in str(refusal.value)


def test_a_wrong_password_is_refused_at_once(log_in, project, monkeypatch):
    log_in()
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD + "?")
    assert "not authenticated" in project.refusal("train", *TABLE, "model=mean")


def test_a_registry_apart_from_the_server(log_in, project, new_project, monkeypatch):
    registry = new_project().store
    user = log_in()
    project.run("train", *TABLE, "model=normal_equation")
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_REGISTRY_URI", registry.uri)
        project.run("register", f"name={user}", "alias=live")
        project.run("predict", f"run=models:/{user}@live", "input=houses.csv", "output=out.csv")
    assert [model.name for model in registry.client.search_registered_models()] == [user]
    assert project.store.client.search_registered_models(f"name = '{user}'") == []
