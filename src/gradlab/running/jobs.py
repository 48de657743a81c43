"""Takes a job's trials through the stages. Every launcher ends up here."""

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gradlab.config.parse import parse_config
from gradlab.config.trial import Trial
from gradlab.data.sources import DataChanged
from gradlab.errors import UserError, without_passwords
from gradlab.record import Evaluation, Record
from gradlab.running import cache
from gradlab.running.plan import plan_trial
from gradlab.running.source import locate
from gradlab.running.workers import Tell


@dataclass(frozen=True)
class Job:
    trials: list[Trial]  # of one family
    root: Path
    # Gains a file for each trial, named by its key. Any machine that runs a job can see it, and
    # a result waits there until it is logged, so no finished work is lost.
    folder: Path
    cache_gb: float

    def one_by_one(self) -> list["Job"]:
        """Only running them alone shows which trial is at fault."""
        return [replace(self, trials=[trial]) for trial in self.trials]


def run_job(job: Job, tell: Tell = lambda _: None) -> None:
    try:
        results = evaluations(job.trials, job.cache_gb, tell)
        for trial, evaluation in zip(job.trials, results, strict=True):
            cache.save(evaluation, job.folder / trial.key)
    except (OSError, DataChanged):
        raise  # a full disk is no fault of this trial, and the next would fare no better
    except Exception as error:
        if len(job.trials) > 1:
            for alone in job.one_by_one():
                run_job(alone, tell)
            return
        line = str(error).strip().partition("\n")[0]
        message = line if isinstance(error, UserError) else f"{type(error).__name__}: {line}"
        cache.save(failure(message, traceback.format_exc()), job.folder / job.trials[0].key)


def evaluations(trials: Sequence[Trial], cache_gb: float, tell: Tell) -> Iterator[Evaluation]:
    from gradlab.pipeline import stages

    def on_progress(done: int, total: int) -> None:
        tell(f"{trials[0].config.model.name} {done:,}/{total:,}")

    source, configs = trials[0].source, [trial.config for trial in trials]
    source.check_unchanged()
    steps = cache.Cache(source, cache_gb)
    for evaluation in stages(steps.step, source.spec, configs, on_progress).value:
        # Each time is this trial's share, so that a sweep's times add up to what it took.
        times = {f"{name}_seconds": one.seconds / len(trials) for name, one in steps.steps.items()}
        yield replace(
            evaluation,
            record=Record(metrics=times, notes=source.notes) | evaluation.record,
            cached=tuple(name for name, one in steps.steps.items() if one.reused),
            shared_by=len(trials),
        )


def rerun(settings: dict[str, Any], tell: Tell) -> tuple[dict[str, float], str]:
    """The metrics that the settings give without the cache, and the version of their data."""
    config = parse_config(settings)
    trial = plan_trial({}, config, locate(config.dataset))
    return next(evaluations([trial], 0, tell)).record.metrics, trial.source.version


def failure(message: str, details: str = "") -> Evaluation:
    files = {"error.txt": without_passwords(details or message).encode()}
    return Evaluation("failed", Record(files=files), message)
