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
    assert "Recommended" in project.command(*GRID, "hydra/launcher=joblib").out
    assert results(project) == expected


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
