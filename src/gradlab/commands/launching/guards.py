"""Guards around Slurm that a search needs too, whose sweeper submits jobs without gradlab.

Hydra imports this for every command, so it stays light.
"""

import atexit
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from gradlab.commands.terminal import calm_exit
from gradlab.errors import UserError


class SlurmGuard(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        launcher, sweeper = config.hydra.launcher, config.hydra.sweeper
        if not launcher._target_.endswith(".SlurmLauncher"):
            return
        with calm_exit():  # Hydra would make a mere warning of any other exception
            _check_cluster()
        if not sweeper._target_.endswith(".GradlabSweeper"):  # which cancels its own jobs
            atexit.register(_cancel_jobs, Path(config.hydra.sweep.dir).absolute())

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        """Hydra calls this only if all went well."""
        atexit.unregister(_cancel_jobs)


@contextmanager
def plain_job_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not type(error).__module__.startswith("submitit."):  # which is an optional library
            raise
        # The first lines name the job and its state, unless a traceback follows with the cause.
        lines = str(error).strip().splitlines()
        causes = [line for line in lines if re.match(r"[\w.]+Error: ", line)]
        cause = causes[-1] if causes else " ".join(lines[:2])
        raise UserError(f"A job failed, which ends the search: {cause}") from None


def _check_cluster() -> None:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if "://" not in uri or uri.startswith(("sqlite:", "file:")):
        raise UserError(
            "Slurm needs a tracking server, as machines cannot share a store in a folder."
            " Set MLFLOW_TRACKING_URI to its address."
        )
    if not shutil.which("sbatch"):
        raise UserError("There is no `sbatch` here. Run this on a Slurm login node.")


def _cancel_jobs(launch_folder: Path) -> None:
    """submitit leaves a file for each job or array that it has submitted, named by its id."""
    files = launch_folder.rglob("*_submission.sh")
    if ids := [file.name.partition("_")[0] for file in files]:
        subprocess.run(["scancel", "--quiet", *ids])
