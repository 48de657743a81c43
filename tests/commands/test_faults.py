"""Sweeps whose trials, processes or store let them down."""

import errno
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.project import BIN, HOUSES, Project, artifact, free_port, houses, scores, wait_until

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


@pytest.mark.parametrize("workers", [1, 2])
def test_failed_trials_do_not_stop_the_others(project, workers):
    project.own_model("faulty", "faulty.Faulty", FAULTY)
    grid = "model=faulty,mean,normal_equation", "model.fault=crash,this,that", f"workers={workers}"
    outcome = project.command("train", "-m", *HOUSES, *grid, check=False)

    assert (outcome.code, outcome.err.splitlines()[-1]) == (1, "error: 3 of 5 trials failed.")
    assert "Traceback" not in outcome.err
    for line in ("no luck with this", "no luck with that", "process died", "Recommended"):
        assert line in outcome.out
    assert sorted(run.info.status for run in project.trials()) == ["FAILED"] * 3 + ["FINISHED"] * 2
    assert artifact(project.runs("sweep")[0], "report.html").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_sweep_resumes(project, stop):
    sweep = "train", "-m", *HOUSES, "model=normal_equation", "seed=range(24)"

    def finished():
        return {run.info.run_id for run in project.trials() if run.info.status == "FINISHED"}

    process = project.start(*sweep, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(finished)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C reaches all
    _, err = process.communicate()  # returns once the workers are gone too
    kept = finished()
    assert process.returncode != 0
    assert "Traceback" not in err
    assert len(kept) < 24
    if stop != signal.SIGKILL:
        assert project.store.search("attributes.status = 'RUNNING'") == []

    project.run(*sweep)
    assert kept < finished()
    assert sorted(int(run.data.params["seed"]) for run in project.trials()) == list(range(24))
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
    original.train(*HOUSES, "model=mean", "mlflow_experiment=Default")
    original.run("train", "-m", *HOUSES, "model=mean,normal_equation")
    original.run("register", "name=prices", "alias=live")
    before = {file: file.stat().st_mtime_ns for file in original.folder.rglob("*")}

    copy = Project(shutil.copytree(original.folder, original.folder.with_name("moved (2)?")))
    copy.train(*HOUSES, "model=mean", "mlflow_experiment=Default")
    new = copy.train(*HOUSES, "model=normal_equation")
    assert {file: file.stat().st_mtime_ns for file in original.folder.rglob("*")} == before

    shutil.rmtree(original.folder)
    assert scores(new) in [scores(run) for run in copy.trials()[:3]]
    assert "Recommended" in copy.run("compare").out
    assert "match" in copy.run("reproduce").out
    copy.run("predict", "run=models:/prices@live", "input=houses.csv", "output=out.csv")
    assert "moved" in copy.store.client.get_model_version_download_uri("prices", "1")


SWAPPING = """
import shutil
from sklearn.dummy import DummyRegressor

class Swapping(DummyRegressor):
    def fit(self, X, y):
        shutil.copy("other.csv", "houses.csv")
        return super().fit(X, y)
"""


def test_data_that_is_replaced_midway_stops_the_sweep(project):
    grid = "train", "-m", *HOUSES, "seed=1,2"
    houses(seed=1).to_csv(project.folder / "other.csv", index=False)
    project.own_model("swapping", "swapping.Swapping", SWAPPING)
    assert "data changed" in project.refusal(*grid, "model=swapping")
    assert len(project.trials()) == 1


def test_a_damaged_artifact_is_named_and_its_trial_is_trained_again(project):
    sweep = "train", "-m", *HOUSES, "model=mean,normal_equation"
    project.run(*sweep)
    for name, command in [
        ("validation_errors.npz", "compare"),
        ("notes.json", "compare"),
        ("config.yaml", "reproduce"),
        ("model/model.gradlab", "register"),
    ]:
        (run,) = (run for run in project.trials() if run.info.run_name == "normal_equation")
        file = artifact(run, name)
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        naming = [] if command == "compare" else [f"run={run.info.run_id}"]
        naming += ["name=prices"] if command == "register" else []
        assert name in project.refusal(command, *naming)
        assert "Kept 1 of 2" in project.run(*sweep).out
    assert [run.info.status for run in project.runs("sweep")] == ["FINISHED"]


def test_a_read_only_store_is_compared_and_predicted_from(project):
    project.run("train", "-m", *HOUSES, "model=mean,normal_equation")
    moved = Project(shutil.copytree(project.folder, project.folder.with_name("archive")))
    shutil.rmtree(project.folder)
    subprocess.run(["chmod", "-R", "a-w", moved.folder / "mlruns"], check=True)
    # Root may write anywhere, unless it gives that right up.
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else ["env"]

    def command(*arguments):
        words = *as_a_user[1:], BIN / "gradlab", *arguments
        return moved.command(*words, program=as_a_user[0], check=False)

    assert "Recommended" in command("compare").out
    assert "400 rows" in command("predict", "input=houses.csv", "output=out.csv").out
    assert "read-only" in command("train", *HOUSES).err


def test_a_store_whose_creation_was_cut_short_opens(tmp_path):
    (tmp_path / "mlruns/0").mkdir(parents=True)
    (tmp_path / "mlruns/0/meta.yaml").touch()
    with closing(sqlite3.connect(tmp_path / "mlruns/mlflow.db")) as database:
        database.execute("CREATE TABLE experiments (experiment_id INTEGER)")
    assert "old file format" in Project(tmp_path).run("train", *HOUSES, "model=mean").err


def test_an_odd_environment(project):
    (temporary := project.folder / ("t" * 120)).mkdir()
    table = houses().rename(columns={"area": "größe\x1b[2J"})
    table.to_csv(project.folder / "houses.csv", index=False)
    odd = {"TMPDIR": str(temporary), "PATH": str(BIN), "LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    project.command("train", "-m", *HOUSES, "model=mean,normal_equation", env=odd)
    out = project.command("predict", "input=houses.csv", "explain=1", env=odd).out
    assert "e\\x1b[2J" in out
    assert "\x1b" not in out


def test_a_sweep_that_is_running_elsewhere_is_left_alone(project, new_project, monkeypatch):
    sweep = "train", "-m", *HOUSES, "model=mean", "seed=1,2"
    project.run(*sweep)
    client, run = project.store.client, project.runs("sweep")[0]
    client.update_run(run.info.run_id, "RUNNING")
    half_logged = {f"gradlab.sweep.{run.info.run_id}": ""}
    client.create_run(run.info.experiment_id, tags=half_logged)

    assert "Recommended" in project.run("compare").out
    monkeypatch.setenv("MLFLOW_TRACKING_URI", project.store.uri)
    assert "running from another folder" in new_project().refusal(*sweep)


def test_a_regressor_that_cannot_be_stored_is_still_scored(project):
    own = "from sklearn.linear_model import Ridge\nclass Own(Ridge): pass"
    (project.folder / "own_ridge.py").write_text(own)
    (project.folder / "conf/model").mkdir(parents=True)
    (project.folder / "conf/model/mean.yaml").write_text("name: own\n_target_: own_ridge.Own")

    run = project.train(*HOUSES, "model=mean")  # the user's file replaces the shipped one
    assert run.data.metrics["val_r2"] > 0.8
    assert "has no model" in project.refusal("register", f"run={run.info.run_id}", "name=own")
