"""Hydra's own launchers and sweepers."""

import subprocess

import pytest

from tests.project import BIN, HOUSES, free_port, scores, serving

GRID = "train", "-m", *HOUSES, "model=mean,batch_gd", "model.learning_rate=0.01,0.1"


def results(project):
    return {run.info.run_name: scores(run) for run in project.trials()}


@pytest.fixture(scope="module")
def expected(new_project):
    project = new_project()
    project.run(*GRID)
    return results(project)


def test_joblib(project, expected):
    outcome = project.command(*GRID, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    assert "Recommended" in outcome.out
    assert results(project) == expected


def test_a_launcher_that_gradlab_does_not_know(project, expected):
    plugin = project.folder / "plugins/hydra_plugins/own_launcher.py"
    plugin.parent.mkdir(parents=True)
    plugin.write_text(
        "from hydra_plugins.hydra_joblib_launcher import joblib_launcher\n"
        "class Own(joblib_launcher.JoblibLauncher): pass"
    )
    own = "hydra/launcher=joblib", "hydra.launcher._target_=hydra_plugins.own_launcher.Own"
    project.command(*GRID, *own, env={"PYTHONPATH": str(plugin.parents[1])})
    assert results(project) == expected


COUNTING = """
import os
from sklearn.dummy import DummyRegressor
from gradlab.models.compiling import thread_count

class Counting(DummyRegressor):
    def fit(self, X, y):
        with open("threads.txt", "a") as counts:
            print(thread_count(), os.environ["OMP_NUM_THREADS"], file=counts)
        return super().fit(X, y)
"""


def test_the_points_of_a_search_under_joblib_share_the_cores(project):
    project.own_model("counting", "counting.Counting", COUNTING)
    search = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "seed=range(9)", "refit=false"
    project.command("train", "-m", *HOUSES, "model=counting", *search, "hydra/launcher=joblib")
    assert set((project.folder / "threads.txt").read_text().split()) == {"1"}


@pytest.mark.parametrize("sweeper", ["gradlab", "optuna"])
def test_slurm_without_a_tracking_server_is_refused(project, sweeper):
    line = project.refusal(*GRID, "hydra/launcher=slurm", f"hydra/sweeper={sweeper}")
    assert "MLFLOW_TRACKING_URI" in line
    assert not (project.folder / ".gradlab").exists()


def test_submitit_with_a_tracking_server(project, new_project, expected, monkeypatch):
    remote, port = new_project(), free_port()
    server = remote.start(
        *("server", "--backend-store-uri", remote.store.uri, "--port", port, "--workers", 1),
        program=BIN / "mlflow",
        env={"PATH": str(BIN), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    with serving(server, port) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address.replace("//", "//me:hunter2@"))
        outcome = project.command(*GRID, "hydra/launcher=submitit_local")
        assert f"{address}/#/experiments/" in outcome.out
        assert results(project) == expected
        assert "400 rows" in project.run("predict", "input=houses.csv", "output=out.csv").out

    assert "hunter2" not in outcome.out + outcome.err
    for file in (*project.folder.rglob("*"), *remote.folder.rglob("*")):
        assert file.is_dir() or b"hunter2" not in file.read_bytes()


def test_the_slurm_config_composes(project):
    out = project.run(
        "train", "--cfg=hydra", "--package=hydra.launcher", "hydra/launcher=slurm"
    ).out
    assert "SlurmLauncher" in out
    assert "cpus_per_task: 4" in out


def test_a_search_sweeper_gets_the_objective(project):
    outcome = project.command(
        *("train", "-m", *HOUSES, "model=batch_gd", "model.n_iterations=30"),
        *("hydra/sweeper=optuna", "hydra.sweeper.n_trials=6", "hydra.sweeper.n_jobs=1"),
        *("hydra.sweeper.sampler.seed=1", "model.learning_rate=tag(log,interval(0.001,10))"),
    )
    (sweep,), trials = project.runs("sweep"), project.trials()
    assert [run.data.tags["mlflow.parentRunId"] for run in trials] == [sweep.info.run_id] * 6
    assert sweep.info.status == "FINISHED"
    assert "Recommended" in outcome.out
    best = min(run.data.metrics.get("val_rmse", 1e9) for run in trials)
    (found,) = project.folder.rglob("optimization_results.yaml")
    assert f"best_value: {best}" in found.read_text()
