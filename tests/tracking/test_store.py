"""Where a store is, and which experiment it logs to."""

import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

import gradlab
from gradlab.tracking.store import open_store
from tests.project import HOUSES, houses


def test_the_environment_names_the_default_experiment(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    project.run("descent")
    gradlab.train(houses(), "price", settings={"model": "mean"}, root=project.folder)
    chosen = project.train(*HOUSES, "model=mean", "mlflow_experiment=own")

    def experiment(run):
        return project.store.client.get_experiment(run.info.experiment_id).name

    first = project.runs("study")[0], project.trials()[0]
    assert [experiment(run) for run in (*first, chosen)] == ["team", "team", "own"]


@pytest.mark.parametrize(("kind", "journal"), [("ext4", "wal"), ("nfs4", "delete"), ("", "delete")])
def test_a_moved_store_keeps_its_write_ahead_log_only_on_a_local_disk(
    project, tmp_path, monkeypatch, kind, journal
):
    project.store.experiment_id("before the move")  # which is still in the log
    shutil.copytree(project.folder / "mlruns", tmp_path / "mlruns")
    (tmp_path / "mlruns/mlflow.db-shm").unlink()
    mounts = {"/": "ext4", str(tmp_path.resolve()): kind}
    partitions = [SimpleNamespace(mountpoint=at, fstype=fstype) for at, fstype in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: partitions)

    store = open_store(tmp_path)
    assert store.client.get_experiment_by_name("before the move")
    with closing(sqlite3.connect(store.database)) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == (journal,)
    assert (tmp_path / "mlruns/mlflow.db-shm").exists() == (journal == "wal")
