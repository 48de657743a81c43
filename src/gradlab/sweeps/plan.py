"""Names trials by all that decides their result, and groups those that can share work."""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradlab.config.estimators import estimator_class
from gradlab.config.schema import Config
from gradlab.provenance import code_version, digest, digest_of_files, package_versions

# Trials that differ only in these are prefixes of one fit, and always stay in one job.
STOPPING = frozenset({"n_trees", "n_iterations", "patience", "tol"})
# Other sharing gains little past this size, while an interrupted job loses more.
JOB_SIZE = 64


class Trial(Struct, frozen=True):
    number: int
    key: str
    data_version: str
    swept: dict[str, str]
    config: Config

    @property
    def name(self) -> str:
        """What sets it apart comes first, as the UI cuts names short."""
        words = [
            value if key == "model" else f"{key.rpartition('.')[2]}={value}"
            for key, value in self.swept.items()
        ]
        return " ".join(words if "model" in self.swept else [*words, self.config.model.name])


def plan_trial(number: int, swept: dict[str, str], config: Config, data: str) -> Trial:
    code = code_version(), _estimator_version(config.model.target), package_versions()
    return Trial(number, digest(config, data, code), data, swept, config)


@cache
def _estimator_version(target: str) -> str:
    """A user's own estimator is code too."""
    source = inspect.getsourcefile(estimator_class(target))
    return digest_of_files([Path(source)] if source else [])


def share_out(trials: Sequence[Trial], n_workers: int) -> list[list[Trial]]:
    """Jobs, each of trials that one `fit_together` serves, and enough to keep the workers busy."""
    families = _group(trials, _free_params)
    jobs = []
    for family in families:
        fits = _group(family, lambda trial: _free_params(trial) & STOPPING)
        wanted = max(len(family) / JOB_SIZE, n_workers / len(families))
        n_jobs = min(len(fits), math.ceil(wanted))
        jobs += [[trial for fit in fits[first::n_jobs] for trial in fit] for first in range(n_jobs)]
    return jobs


def _free_params(trial: Trial) -> frozenset[str]:
    return getattr(estimator_class(trial.config.model.target), "free_params", frozenset())


def _group(
    trials: Iterable[Trial], ignored: Callable[[Trial], frozenset[str]]
) -> list[list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        model = trial.config.model
        params = sorted(item for item in model.params.items() if item[0] not in ignored(trial))
        groups[digest(replace(trial.config, model=replace(model, params=dict(params))))].append(
            trial
        )
    return list(groups.values())
