"""`gradlab train`. Hydra calls the task for a trial or a search's point, and for a whole grid."""

import os
import pickle
import sys
import uuid
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from gradlab.commands.entry import run_hydra
from gradlab.commands.launching.guards import plain_job_errors
from gradlab.commands.launching.remote import run_saved, set_up_process
from gradlab.commands.terminal import calm_exit, show
from gradlab.config.hydra_errors import plain_hydra_errors
from gradlab.errors import UserError
from gradlab.paths import SCRATCH
from gradlab.running.grid import grid_request, point_request

if TYPE_CHECKING:
    from gradlab.running.result import Result


@dataclass(frozen=True)
class Task:
    """Launchers send this to their workers, so it carries all that those need of the command.

    The runner is imported late, so that --help and a mistyped setting answer at once.
    """

    root: Path = field(default_factory=Path.cwd)
    arguments: list[str] = field(default_factory=lambda: sys.argv[1:])
    command_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    pid: int = field(default_factory=os.getpid)

    @property
    def search_marker(self) -> Path:
        """Holds a request of the search, once any process has run one of its points."""
        return self.root / SCRATCH / f"search-{self.command_id}"

    def __call__(self, config: DictConfig) -> float | None:
        """Returns the objective, for Hydra's search sweepers."""
        if is_launched := os.getpid() != self.pid:
            set_up_process()
        if "job" in config:  # a share of a grid, which a launcher has brought here
            run_saved(Path(config.job))
            return None
        hydra = HydraConfig.get()
        # A launcher brings an exception back to the command, but not an exit.
        with nullcontext() if is_launched else calm_exit(), plain_hydra_errors():
            searched = list(hydra.overrides.task) if hydra.mode == RunMode.MULTIRUN else None
            request = point_request(config, self.root, searched, self.arguments)
            from gradlab.data.formats.writing import atomic
            from gradlab.running.runner import run, run_search_point

            if searched is None:
                _announce(run(request))
                return None
            self.search_marker.parent.mkdir(exist_ok=True)
            with atomic(self.search_marker) as file:
                pickle.dump(request, file)
            return run_search_point(request, self.command_id)

    def run_grid(
        self, context: HydraContext, config: DictConfig, launcher: Launcher | None
    ) -> None:
        """Without a launcher of Hydra's, the jobs run on this machine's cores."""
        request = grid_request(context.config_loader, config, self.root)
        from gradlab.commands.launching.launchers import launching
        from gradlab.running.runner import run

        with launching(request, launcher) as (request, launch):
            result = run(request, launch)
        _announce(result)


def main() -> None:
    task, completed = Task(), False
    try:
        with plain_job_errors():
            run_hydra("train", "config", task)
        completed = True
    finally:
        if task.search_marker.exists():
            from gradlab.running.runner import end_search
            from gradlab.tracking.outages import cleaning_up

            request = pickle.loads(task.search_marker.read_bytes())
            task.search_marker.unlink()
            with nullcontext() if completed else cleaning_up():
                if result := end_search(request, task.command_id, completed):
                    _announce(result)


def _announce(result: "Result") -> None:
    """The last thing that the command does, so that a closed pipe cannot harm a run."""
    trial, n_trials = result.trials[0], len(result.trials)
    if not result.sweep and not trial.is_scored:
        raise UserError(f"{trial.message} (Run {trial.id[:8]} is tagged {trial.outcome}.)")
    if result.n_reused:
        show(
            f"Kept {result.n_reused} of {n_trials} trials of earlier runs; force=true trains anew."
        )
    show(str(result), result.where_to_look())
    if result.failures:
        raise UserError(f"{len(result.failures)} of {n_trials} trials failed.")
