"""What Hydra calls for `gradlab train`. Heavy modules are imported only once it does."""

import sys
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from omegaconf import DictConfig

from gradlab.config.typed import plain
from gradlab.entry import calm_exit, run_hydra
from gradlab.paths import SCRATCH

if TYPE_CHECKING:
    from gradlab.sweeps.job import Pipeline


@dataclass(frozen=True)
class Task:
    """Launchers send this to their workers, so it carries all that those need of the command."""

    pipeline: "Pipeline"
    root: Path = field(default_factory=Path.cwd)
    arguments: list[str] = field(default_factory=lambda: sys.argv[1:])
    command_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def folder(self) -> Path:
        return self.root / SCRATCH / "commands" / self.command_id

    def __call__(self, config: DictConfig) -> float | None:
        """Returns the objective, for Hydra's search sweepers."""
        from gradlab.sweeps.job import Job, run_job
        from gradlab.sweeps.single import run_point

        if "job" in config:  # a share of a grid, from gradlab's own sweeper
            run_job(msgspec.json.decode(Path(config.job).read_bytes(), type=Job), self.pipeline)
            return None
        with calm_exit():
            return run_point(self, plain(config))


def run_training(pipeline: "Pipeline") -> None:
    task = Task(pipeline)
    with calm_exit():
        completed = False
        try:
            run_hydra("config", task)
            completed = True
        finally:
            if task.folder.exists():
                from gradlab.sweeps.single import finish_command

                finish_command(task, completed)
