"""Takes a job's trials through the stages. Every launcher ends up here."""

import errno
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from pickle import PicklingError
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import msgspec

from gradlab.config.parse import parse_config
from gradlab.config.schema import Config
from gradlab.config.trial import Origin, Trial
from gradlab.data.sources import DataChanged
from gradlab.errors import UserError, without_passwords
from gradlab.provenance import digest
from gradlab.record import Evaluation, Record
from gradlab.running import cache
from gradlab.running.source import locate
from gradlab.running.workers import Tell

if TYPE_CHECKING:  # the process that hands jobs out imports no estimator
    from gradlab.pipeline import Pipeline
    from gradlab.stages.train.fit import Fit

_DISK_FAULTS = errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO


@dataclass(frozen=True)
class Job:
    trials: list[Trial]  # of one family
    root: Path
    # Gains a file for each trial, named by its key. Any machine that runs a job can see it, and
    # a result waits there until it is logged, so no finished work is lost.
    folder: Path
    cache_gb: float
    keeps_fits: bool = False  # in the folder, for a blend to come
    only_fold: int | None = None  # then it leaves just that fold, for the trials' own job
    refits: bool = False  # a lone trial goes straight on to its final model, while it is logged

    def one_by_one(self) -> list["Job"]:
        """Only running them alone shows which trial is at fault."""
        return [replace(self, trials=[trial]) for trial in self.trials]


def run_job(job: Job, tell: Tell = lambda _: None) -> None:
    try:
        for trial, evaluation in zip(job.trials, _Work(job, tell).evaluations(), strict=False):
            cache.save(evaluation, job.folder / trial.key)
            if job.refits and evaluation.model:
                config = msgspec.json.decode(evaluation.record.files["final.json"], type=Config)
                final = trial.final(config, Origin(evaluation.model.archive))
                run_job(replace(job, trials=[final], refits=False), tell)
    except Exception as error:
        if isinstance(error, DataChanged) or getattr(error, "errno", None) in _DISK_FAULTS:
            raise  # no fault of this trial, and the next would fare no better
        if job.only_fold is not None:
            return  # their own job meets the same error, and reports it
        if len(job.trials) > 1:
            for alone in job.one_by_one():
                run_job(alone, tell)
            return
        line = str(error).strip().partition("\n")[0]
        message = line if isinstance(error, UserError) else f"{type(error).__name__}: {line}"
        cache.save(failure(message, traceback.format_exc()), job.folder / job.trials[0].key)


def rerun(settings: dict[str, Any], tell: Tell) -> tuple[dict[str, float], str]:
    """The metrics that the settings give without the cache, and the version of their data."""
    config = parse_config(settings)
    trial = Trial({}, config, locate(config.dataset), "", "", "")
    with TemporaryDirectory() as folder:
        evaluation = next(_Work(Job([trial], Path(), Path(folder), 0), tell).evaluations())
    return evaluation.record.metrics, trial.source.version


def failure(message: str, details: str = "") -> Evaluation:
    files = {"error.txt": without_passwords(details or message).encode()}
    return Evaluation("failed", Record(files=files), message)


class _Work:
    def __init__(self, job: Job, tell: Tell) -> None:
        self.job, self.tell, self.source = job, tell, job.trials[0].source
        self.steps = cache.Cache(self.source, job.cache_gb)
        self.source.check_unchanged()

    def evaluations(self) -> Iterator[Evaluation]:
        from gradlab.serving.archive import unpack_bytes

        first, configs = self.job.trials[0], [trial.config for trial in self.job.trials]
        pipeline = self._pipeline(first.config)
        pipeline.check()
        if self.job.only_fold is not None:
            if (folds := pipeline.split.value.folds) and self.job.only_fold in folds.labels:
                self._fold(pipeline, self.job.only_fold, configs)
            return
        if first.config.members:
            members = [self._member(first.config.with_only(one)) for one in first.config.members]
            fits = iter([pipeline.blend(members)])
        else:
            fits = self._fits(pipeline, configs)
        inherited = unpack_bytes(first.origin.archive).calibration if first.origin else None
        for evaluation in pipeline.evaluate(fits, configs, inherited):
            # Each time is this trial's share, so that a sweep's times add up to what it took.
            seconds = self.steps.seconds()
            times = {f"{stage}_seconds": seconds[stage] / len(configs) for stage in seconds}
            yield replace(
                evaluation,
                record=Record(metrics=times, notes=self.source.notes) | evaluation.record,
                cached=tuple(stage for stage in seconds if stage not in self.steps.computed()),
                shared_by=len(configs),
            )

    def _pipeline(self, config: Config) -> "Pipeline":
        from gradlab.pipeline import Pipeline

        def on_progress(done: int, total: int) -> None:
            self.tell(f"{config.model.name} {done:,}/{total:,}")

        return Pipeline(self.steps.step, self.source.spec, config, on_progress)

    def _fits(self, pipeline: "Pipeline", configs: Sequence[Config]) -> Iterator["Fit"]:
        folds = pipeline.split.value.folds
        by_fold = [self._fold(pipeline, fold, configs) for fold in (folds.labels if folds else ())]
        fits = pipeline.fit([config.model for config in configs], by_fold)
        for config, fit in zip(configs, fits, strict=True):
            if self.job.keeps_fits:
                # A blend fits anew what cannot be pickled.
                with suppress(PicklingError, TypeError, AttributeError):
                    cache.save(fit, self._fit_file(config))
            yield fit

    def _fold(self, pipeline: "Pipeline", fold: int, configs: Sequence[Config]) -> list["Fit"]:
        """Another worker may have made it already, or be making it now."""
        file = self.job.folder / f"fold-{digest(configs, fold)}"
        return cache.once(file, partial(pipeline.fit_fold, fold, [one.model for one in configs]))

    def _member(self, config: Config) -> "Fit":
        kept = cache.load(self._fit_file(config))
        return kept or next(self._fits(self._pipeline(config), [config]))

    def _fit_file(self, config: Config) -> Path:
        return self.job.folder / f"fit-{digest(config)}"
