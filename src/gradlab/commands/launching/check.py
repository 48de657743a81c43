"""Refuses a sweep on Slurm that cannot work. Hydra imports this for every command."""

import os
import shutil
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from gradlab.commands.terminal import calm_exit
from gradlab.errors import UserError


class ClusterCheck(Callback):
    """A callback, since a search's sweeper submits jobs before it calls any of gradlab."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        if not config.hydra.launcher._target_.endswith(".SlurmLauncher"):
            return
        with calm_exit():  # Hydra would make a mere warning of any other exception
            uri = os.environ.get("MLFLOW_TRACKING_URI", "")
            if "://" not in uri or uri.startswith(("sqlite:", "file:")):
                raise UserError(
                    "Slurm needs a tracking server, as machines cannot share a store in a folder."
                    " Set MLFLOW_TRACKING_URI to its address."
                )
            if not shutil.which("sbatch"):
                raise UserError("There is no `sbatch` here. Run this on a Slurm login node.")
