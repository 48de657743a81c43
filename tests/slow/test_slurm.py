"""Sweeps on a real Slurm, of one node with room for two jobs."""

import os
import signal
import subprocess
from concurrent.futures import Future, wait
from functools import partial

import joblib
import pytest
from hydra_plugins.hydra_submitit_launcher.config import SlurmQueueConf

from gradlab.commands.launching.queueing import Queue
from gradlab.commands.launching.schedulers import Slurm
from gradlab.running import cache
from tests.project import HOUSES, wait_until
from tests.slow.servers import logged, statuses

pytestmark = pytest.mark.usefixtures("slurm")
SWEEP = "train", "-m", *HOUSES, "hydra/launcher=slurm"
SEARCH = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "hydra.sweeper.n_jobs=3"


def squeue(*options):
    return subprocess.check_output(["squeue", "--noheader", *options], text=True).split()


def test_jobs_that_are_killed_or_time_out_cost_only_their_own_trials(log_in, project, gates):
    log_in()
    grid = "model=gated,normal_equation", "model.gate=slow,killed", "model.copy=1,2", "workers=1"
    command = gates.start(*SWEEP, *grid)
    _, slow = gates.reached("slow")
    subprocess.run(["scontrol", "update", f"JobId={slow}", "TimeLimit=1"], check=True)
    pid, killed = gates.reached("killed")
    assert squeue(f"--jobs={killed}", "--format=%j") == ["gradlab-model-gate-copy-gated"]
    os.kill(int(pid), signal.SIGKILL)
    # Each of its two trials is tried again alone. One is killed again, and the other goes on.
    wait_until(lambda: len(gates.fits("killed")) > 1)
    pid, killed = gates.fits("killed")[1]
    os.kill(int(pid), signal.SIGKILL)
    gates.open("killed")

    out, _ = command.communicate(timeout=600)
    assert command.returncode == 1
    assert f"job {slow} ended as TIMEOUT" in out
    assert f"job {killed} ended as FAILED" in out
    assert "Recommended" in out
    assert len(gates.fits("slow")) == 1
    assert statuses(project) == ["FAILED"] * 3 + ["FINISHED"] * 2
    assert statuses(project, "final") == ["FINISHED"]
    (sweep,) = logged(project, "sweep")
    with project.store.fetched(sweep, "report.html") as report:
        assert "TIMEOUT" in report.read_text()


@pytest.mark.parametrize("sweeper", [(), SEARCH], ids=["grid", "search"])
def test_ctrl_c_cancels_running_and_queued_jobs(log_in, project, gates, sweeper):
    log_in()
    command = gates.start(*SWEEP, *sweeper, "model=gated", "model.gate=a", "seed=range(1100)")
    gates.reached("a")
    wait_until(lambda: len(gates.fits("a")) == 2 and "PENDING" in squeue("--format=%T"))
    os.killpg(command.pid, signal.SIGINT)
    assert command.wait(timeout=120) == 130
    wait_until(lambda: not squeue())
    assert statuses(project, "sweep") == ["KILLED"]


def test_a_refused_job_stops_the_sweep_with_the_reason(log_in, project):
    log_in()
    outcome = project.run(*SWEEP, "seed=1,2", "hydra.launcher.partition=none", check=False)
    assert "Slurm refused the job" in outcome.err.splitlines()[-1]
    assert "nvalid partition" in outcome.err.splitlines()[-1]
    assert logged(project) == []
    outcome = project.command(*SWEEP, *SEARCH, "hydra.launcher.partition=none", check=False)
    assert outcome.err.splitlines()[-1].startswith("error: A job failed, which ends the search")


def test_a_search(log_in, project):
    log_in()
    outcome = project.command(
        *SWEEP, *SEARCH, "model=sklearn_ridge", "model.l2_penalty=interval(0,1)"
    )
    assert "Recommended" in outcome.out
    assert statuses(project) == ["FINISHED"] * 3
    mistaken = project.command(*SWEEP, *SEARCH, "model.max_dept=range(2,9)", check=False)
    assert "Did you mean" in mistaken.err.splitlines()[-1]


def test_more_calls_than_an_array_holds_with_the_cores_that_were_granted(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")  # as on many login nodes
    settings = vars(SlurmQueueConf(submitit_folder=f"{tmp_path}/%j", name="many", mem_gb=1))
    del settings["_target_"]
    futures = {tmp_path / f"call-{number}": Future() for number in range(1100)}
    with Queue(Slurm(settings | {"cpus_per_task": 2, "array_parallelism": 2})) as queue:
        for file, future in futures.items():
            cache.save(partial(os.system, f"echo $NUMBA_NUM_THREADS >> {file}.done"), file)
            queue.add(file, "note", future)
        assert not wait(futures.values(), timeout=600).not_done
    notes = [file.read_text() for file in tmp_path.glob("*.done")]
    assert notes == [f"{min(2, joblib.cpu_count())}\n"] * 1100
    assert len(list(tmp_path.glob("*/*_submission.sh"))) < 200
