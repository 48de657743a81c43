"""Starts, watches and cancels processes through submitit, with the settings of Hydra's launcher.

That launcher itself waits for all jobs at once, stops at the first that fails, and cancels none.
"""

import os
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import joblib
import psutil
import submitit

from gradlab.errors import UserError
from gradlab.running.worker import end_children

# Slurm's names for the ways that a job ends.
COMPLETED, FAILED, TIMEOUT, CANCELLED = "COMPLETED", "FAILED", "TIMEOUT", "CANCELLED"
_ENDS = {
    *(COMPLETED, FAILED, TIMEOUT, CANCELLED),
    *("BOOT_FAIL", "DEADLINE", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"),
}
_GENERAL_SETTINGS = {
    *("cpus_per_task", "gpus_per_node", "mem_gb", "name", "nodes", "stderr_to_stdout"),
    *("tasks_per_node", "timeout_min"),
}
_UNUSED_SETTINGS = {"submitit_folder", "max_num_timeout", "array_parallelism"}


class Scheduler(ABC):
    kind: ClassVar[str]  # as submitit knows it
    n_slots: int  # jobs that may be queued or running at once
    n_cores: int | None  # of each job; None is all that it finds

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.folder, self.name = Path(settings["submitit_folder"]).absolute(), settings["name"]
        self.time_limit = 60 * settings["timeout_min"]
        self._parameters = {
            key if key in _GENERAL_SETTINGS else f"{self.kind}_{key}": value
            for key, value in settings.items()
            if key not in _UNUSED_SETTINGS
        }

    def submit(self, label: str, function: Callable[[], None]) -> submitit.Job:
        executor = submitit.AutoExecutor(self.folder, self.kind)
        executor.update_parameters(**self._parameters | {"name": f"{self.name}-{label}"})
        return executor.submit(function)

    @abstractmethod
    def ended(self, jobs: Collection[submitit.Job]) -> dict[submitit.Job, str]:
        """Those that have, each with its state."""

    @abstractmethod
    def cancel(self, jobs: Collection[submitit.Job]) -> None: ...


class Slurm(Scheduler):
    kind = "slurm"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        # Some versions of `srun` would confine a job to one of its cores. Without it, submitit's
        # warning of the time limit does not arrive either, and the job uses all of its time.
        super().__init__({**settings, "use_srun": False})
        self.n_slots, self.n_cores = settings["array_parallelism"], settings["cpus_per_task"]

    def submit(self, label: str, function: Callable[[], None]) -> submitit.Job:
        try:
            return super().submit(label, function)
        except submitit.core.utils.FailedJobError as error:
            raise UserError(f"Slurm refused the job: {' '.join(str(error).split())}") from None

    def ended(self, jobs: Collection[submitit.Job]) -> dict[submitit.Job, str]:
        """`squeue` works on every cluster, where `sacct` needs an accounting database."""
        options = "--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i %T"
        # A user's own defaults, such as a partition, would hide jobs.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
        listing = subprocess.run(
            ["squeue", *options], env=environment, capture_output=True, text=True
        )
        if listing.returncode != 0:
            return {}  # jobs outlive a restart of the controller
        known = dict(line.split() for line in listing.stdout.splitlines())
        states = {job: known.get(job.job_id) or _by_its_files(job) for job in jobs}
        return {job: state for job, state in states.items() if state in _ENDS}

    def cancel(self, jobs: Collection[submitit.Job]) -> None:
        if jobs:
            subprocess.run(["scancel", "--quiet", *(job.job_id for job in jobs)])


class Local(Scheduler):
    kind = "local"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self.n_cores = settings["cpus_per_task"] or 1
        self.n_slots = max(1, joblib.cpu_count() // self.n_cores)
        self._deadlines: dict[submitit.Job, float] = {}

    def submit(self, label: str, function: Callable[[], None]) -> submitit.Job:
        job = super().submit(label, function)
        self._deadlines[job] = time.monotonic() + self.time_limit
        return job

    def ended(self, jobs: Collection[submitit.Job]) -> dict[submitit.Job, str]:
        return {
            job: TIMEOUT if time.monotonic() > self._deadlines[job] else _by_its_files(job)
            for job in jobs
            if job.done()
        }

    def cancel(self, jobs: Collection[submitit.Job]) -> None:
        for job in jobs:
            with suppress(psutil.NoSuchProcess):
                controller = psutil.Process(int(job.job_id))
                end_children(controller)
                controller.kill()


def _by_its_files(job: submitit.Job) -> str:
    """For a job of which its scheduler knows nothing, or no longer."""
    return COMPLETED if job.paths.result_pickle.exists() else FAILED
