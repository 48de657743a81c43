"""A grid sweeper that launches jobs of trials which share work, not one job for each trial."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

if TYPE_CHECKING:
    from gradlab.sweeps.job import Job


class GradlabSweeper(Sweeper):
    config: DictConfig
    hydra_context: HydraContext

    def __init__(self, params: dict[str, str] | None = None) -> None:
        self.params = params or {}

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        self.hydra_context, self.task, self.config = hydra_context, task_function, config
        self.runs_here = config.hydra.runtime.choices["hydra/launcher"] == "basic"
        if not self.runs_here:
            self.launcher = Plugins.instance().instantiate_launcher(
                hydra_context, task_function, config
            )

    def sweep(self, arguments: list[str]) -> None:
        from gradlab.sweeps import workers

        if self.runs_here and self.config.workers != 1:
            workers.start_importing()

        from gradlab.config.overrides import for_hydra
        from gradlab.config.parse import parse_options
        from gradlab.sweeps.grid import expand
        from gradlab.sweeps.sweep import run_sweep

        from_experiment = for_hydra([f"{key}={values}" for key, values in self.params.items()])
        parser = OverridesParser.create(self.hydra_context.config_loader)
        points = expand(parser.parse_overrides([*from_experiment, *arguments]), self._compose)
        swept = dict.fromkeys(key.rpartition(".")[2] for settings, _ in points for key in settings)
        name = self.config.hydra.runtime.choices.get("experiment") or " × ".join(swept) or "sweep"
        launch = None if self.runs_here else self._launch
        run_sweep(name, points, parse_options(self.config), self.task.pipeline, launch)

    def _compose(self, overrides: list[str]) -> DictConfig:
        name = self.config.hydra.job.config_name
        return self.hydra_context.config_loader.load_configuration(name, overrides, RunMode.RUN)

    def _launch(self, jobs: Sequence["Job"]) -> None:
        import msgspec

        from gradlab.config.overrides import quoted
        from gradlab.errors import UserError

        assert self.launcher is not None
        overrides = []
        for number, job in enumerate(jobs):
            file = Path(job.done_folder).with_name(f"job-{number}.json")
            file.write_bytes(msgspec.json.encode(job))
            overrides.append([f"+job={quoted(str(file))}"])
        try:
            results = self.launcher.launch(overrides, initial_job_idx=0)
        except Exception as error:  # a job was killed, or the scheduler refused it
            cause = str(error).strip().partition("\n")[0]
            raise UserError(f"The launcher gave up; the same command resumes. {cause}") from error
        for result in results:
            _ = result.return_value  # raises what stopped the job, such as a full disk
