"""Hands a whole grid to gradlab's runner, which launches jobs of trials that share work."""

from typing import Any

from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig


class GradlabSweeper(Sweeper):
    def __init__(self, params: dict[str, str] | None = None) -> None:
        """The runner reads `params` from the config, as it does without Hydra's command line."""

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        self.hydra_context, self.task, self.config = hydra_context, task_function, config
        self.launcher = None
        if config.hydra.runtime.choices["hydra/launcher"] != "basic":
            self.launcher = Plugins.instance().instantiate_launcher(
                hydra_context, task_function, config
            )

    def sweep(self, arguments: list[str]) -> None:
        self.task.run_grid(self.hydra_context, self.config, self.launcher)
