"""Sweeps whose trials, processes or store let them down."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pytest

from gradlab.sweeps.job import log
from tests.project import HOUSES, Project, artifact, free_port, houses, scores, wait_until

FAULTY = """
import os
from sklearn.dummy import DummyRegressor

class Faulty(DummyRegressor):
    def __init__(self, fault="none"):
        super().__init__()
        self.fault = fault

    def fit(self, X, y):
        if self.fault == "crash":
            os._exit(1)
        raise RuntimeError(f"no luck with {self.fault}")
"""


def test_failed_trials_do_not_stop_the_others(project):
    (project.folder / "faulty.py").write_text(FAULTY)
    (project.folder / "conf/model").mkdir(parents=True)
    (project.folder / "conf/model/faulty.yaml").write_text("name: faulty\n_target_: faulty.Faulty")
    grid = "model=faulty,mean,normal_equation", "model.fault=crash,this,that", "workers=2"
    outcome = project.command("train", "-m", *HOUSES, *grid, env={"PYTHONPATH": "."}, check=False)

    assert (outcome.code, outcome.err.splitlines()[-1]) == (1, "error: 3 of 5 trials failed.")
    assert "Traceback" not in outcome.err
    for line in ("no luck with this", "no luck with that", "process died", "Recommended"):
        assert line in outcome.out
    assert sorted(run.info.status for run in project.trials()) == ["FAILED"] * 3 + ["FINISHED"] * 2
    assert artifact(project.runs("sweep")[0], "report.html").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_sweep_resumes(project, stop):
    sweep = "train", "-m", *HOUSES, "model=normal_equation", "seed=range(16)"

    def finished():
        return {run.info.run_id for run in project.trials() if run.info.status == "FINISHED"}

    process = project.start(*sweep, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(finished)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C reaches all
    _, err = process.communicate()  # returns once the workers are gone too
    kept = finished()
    assert process.returncode != 0
    assert "Traceback" not in err
    assert len(kept) < 16
    if stop != signal.SIGKILL:
        assert project.store.search("attributes.status = 'RUNNING'") == []

    project.run(*sweep)
    assert kept < finished()
    assert sorted(int(run.data.params["seed"]) for run in project.trials()) == list(range(16))
    assert [run.info.status for run in project.runs("sweep")] == ["FINISHED"]
    assert project.store.search("attributes.status = 'RUNNING'") == []


def test_a_deleted_experiment(project):
    run = project.train(*HOUSES, "model=mean")
    project.store.client.delete_experiment(run.info.experiment_id)
    assert "mlflow_experiment=NAME" in project.refusal("train", *HOUSES)
    assert project.train(*HOUSES, "model=mean", "mlflow_experiment=new").info.status == "FINISHED"


def test_an_inherited_run_id_and_a_changed_directory(project, monkeypatch):
    first = project.train(*HOUSES, "model=mean")
    monkeypatch.setenv("MLFLOW_RUN_ID", first.info.run_id)
    project.run("train", *HOUSES, "model=mean", "hydra.job.chdir=true", "hydra.run.dir=elsewhere")
    project.run("train", "-m", *HOUSES, "model=mean", "seed=1,2", "hydra.job.chdir=true")
    assert len(project.trials()) == 4
    assert list((project.folder / "elsewhere").iterdir()) == []


def test_an_unreachable_server_is_named_without_its_password(project, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{port}")
    assert f"server http://127.0.0.1:{port} does not answer" in project.refusal("train", *HOUSES)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_leaves_earlier_runs_whole(project, monkeypatch):
    earlier = project.train(*HOUSES, "model=normal_equation")
    write = Path.write_bytes
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", lambda _, content: write(Path("/dev/full"), content))
        assert os.strerror(errno.ENOSPC) in project.refusal("train", "-m", *HOUSES, "seed=1,2")
    assert project.store.search("attributes.status = 'RUNNING'") == []
    assert "all" in project.run("reproduce", f"run={earlier.info.run_id}").out


def test_a_copied_folder_stands_on_its_own(new_project):
    original = new_project("größe #1 100%")
    original.run("train", "-m", *HOUSES, "model=mean,normal_equation")
    original.train(*HOUSES, "model=mean", "mlflow_experiment=Default")
    original.run("register", "name=prices", "alias=live")
    before = {file: file.stat().st_mtime_ns for file in original.folder.rglob("*")}

    copy = Project(shutil.copytree(original.folder, original.folder.with_name("moved (2)?")))
    copy.train(*HOUSES, "model=mean", "mlflow_experiment=Default")
    new = copy.train(*HOUSES, "model=normal_equation")
    assert {file: file.stat().st_mtime_ns for file in original.folder.rglob("*")} == before

    shutil.rmtree(original.folder)
    assert scores(new) in [scores(run) for run in copy.trials()[:2]]
    assert "Recommended" in copy.run("compare").out
    assert "match" in copy.run("reproduce").out
    copy.run("predict", "run=models:/prices@live", "input=houses.csv", "output=out.csv")
    assert "moved" in copy.store.client.get_model_version_download_uri("prices", "1")


def test_data_that_changes_midway_stops_the_sweep(project, monkeypatch):
    def log_and_edit(*arguments):
        log(*arguments)
        houses(seed=1).to_csv(project.folder / "houses.csv", index=False)

    monkeypatch.setattr("gradlab.sweeps.job.log", log_and_edit)
    assert "data changed" in project.refusal("train", "-m", *HOUSES, "model=mean", "seed=1,2")
    assert len(project.trials()) == 1


def test_a_sweep_that_is_running_elsewhere_is_left_alone(project, new_project, monkeypatch):
    sweep = "train", "-m", *HOUSES, "model=mean", "seed=1,2"
    project.run(*sweep)
    client, run = project.store.client, project.runs("sweep")[0]
    client.update_run(run.info.run_id, "RUNNING")
    half_logged = {"mlflow.parentRunId": run.info.run_id, "gradlab.number": "2"}
    client.create_run(run.info.experiment_id, tags=half_logged)

    assert "Recommended" in project.run("compare").out
    monkeypatch.setenv("MLFLOW_TRACKING_URI", project.store.uri)
    assert "running from another folder" in new_project().refusal(*sweep)


def test_a_regressor_that_cannot_be_stored_is_still_scored(project, monkeypatch):
    own = "from sklearn.linear_model import Ridge\nclass Own(Ridge): pass"
    (project.folder / "own_ridge.py").write_text(own)
    monkeypatch.syspath_prepend(project.folder)
    (project.folder / "conf/model").mkdir(parents=True)
    (project.folder / "conf/model/mean.yaml").write_text("name: own\n_target_: own_ridge.Own")

    run = project.train(*HOUSES, "model=mean")  # the user's file replaces the shipped one
    assert run.data.metrics["val_r2"] > 0.8
    assert "has no model" in project.refusal("register", f"run={run.info.run_id}", "name=own")
