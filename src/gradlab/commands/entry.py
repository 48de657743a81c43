"""Starts a command under Hydra."""

import os
import sys
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any, TypeVar

import hydra
from omegaconf import DictConfig

from gradlab.commands.terminal import calm_exit
from gradlab.config.hydra_errors import plain_hydra_errors
from gradlab.config.overrides import for_hydra
from gradlab.config.typed import plain, typed
from gradlab.paths import config_folders

T = TypeVar("T")


def run_command(name: str, schema: type[T], command: Callable[[T], None]) -> None:
    """Call `command` with the checked settings of conf/<name>.yaml."""
    root = Path.cwd()

    def task(config: DictConfig) -> None:
        with calm_exit(), plain_hydra_errors(), chdir(root):  # the last undoes hydra.job.chdir
            command(typed(plain(config), schema))

    run_hydra(name, name, task)


def run_hydra(command: str, config_name: str, task: Callable[[DictConfig], Any]) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, rather than printing its own way
    first, *others = config_folders(Path.cwd())
    flags = [f"--config-dir={folder}" for folder in others]
    sys.argv[:] = [f"gradlab {command}", *flags, *for_hydra(sys.argv[1:])]
    with plain_hydra_errors():
        hydra.main(str(first), config_name, version_base="1.3")(task)()
