"""Takes a job's trials through the stages, and logs each. Every launcher ends up here."""

import contextlib
import json
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from gradlab.config.schema import Config, Options
from gradlab.errors import UserError, without_passwords
from gradlab.record import Record
from gradlab.stages.cache import Cache, Step
from gradlab.stages.evaluate import Evaluation
from gradlab.stages.source import Source, locate
from gradlab.sweeps.compiling import announce_compiling
from gradlab.sweeps.plan import Trial
from gradlab.tracking.packaging import model_files
from gradlab.tracking.store import open_store
from gradlab.tracking.trials import PARENT, log_trial

# The wiring of the stages, in pipelines/train.py.
Pipeline = Callable[[Source, Sequence[Config], Cache], Step[Iterator[Evaluation]]]


class Job(Struct, frozen=True):
    trials: list[Trial]
    options: Options
    experiment_id: str
    sweep_id: str | None
    root: str  # where the command was started, which relative paths refer to
    # Gains a file named after each logged trial. Any machine that runs a job can see it.
    done_folder: str

    def is_done(self, trial: Trial) -> bool:
        return Path(self.done_folder, trial.key).exists()


def run_job(job: Job, pipeline: Pipeline) -> None:
    with contextlib.chdir(job.root), announce_compiling(Path(job.done_folder).parent):
        _run(job, [trial for trial in job.trials if not job.is_done(trial)], pipeline)


def _run(job: Job, trials: list[Trial], pipeline: Pipeline) -> None:
    results = results_of([trial.config for trial in trials], pipeline, job.options.cache_gb)
    for position, trial in enumerate(trials):
        try:
            record = next(results)
        except OSError:
            raise  # a full disk is no fault of this trial, and the next would fare no better
        except Exception as error:
            if len(trials) > 1:  # only running them alone shows which of them is at fault
                for alone in trials[position:]:
                    _run(job, [alone], pipeline)
                return
            if job.sweep_id is None and isinstance(error, UserError):
                raise
            record = failure(_first_line(error), traceback.format_exc())
        if record.tags.get("gradlab.data", trial.data_version) != trial.data_version:
            raise UserError("The data changed while the trials ran. Run the command again.")
        log(job, trial, record)


def results_of(configs: Sequence[Config], pipeline: Pipeline, cache_gb: float) -> Iterator[Record]:
    source = locate(configs[0].dataset)
    cache = Cache(source.hashes, cache_gb)
    for evaluation in pipeline(source, configs, cache).value:
        record = source.record | _timings(cache, len(configs)) | evaluation.record
        if evaluation.model:
            record.files |= model_files(evaluation.model, evaluation.archive)
        yield record


def _timings(cache: Cache, n_sharing: int) -> Record:
    """Each time is this trial's share, so that a sweep's times add up to what it took."""
    steps = cache.steps.items()
    return Record(
        metrics={f"{name}_seconds": step.seconds / n_sharing for name, step in steps},
        tags={
            "gradlab.cached": ", ".join(name for name, step in steps if step.reused) or "nothing",
            "gradlab.shared_by": str(n_sharing),
        },
    )


def failure(message: str, details: str = "") -> Record:
    return Record(
        tags={"gradlab.outcome": "failed", "gradlab.message": message},
        files={"error.txt": without_passwords(details or message).encode()},
    )


def _first_line(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0]
    return line if isinstance(error, UserError) else f"{type(error).__name__}: {line}"


def log(job: Job, trial: Trial, record: Record) -> None:
    folder = Path(job.done_folder)
    if not folder.exists():  # the command was killed, and its rerun now owns these trials
        sys.exit(0)
    tags = {"gradlab.key": trial.key, "gradlab.number": str(trial.number)}
    if job.sweep_id:
        tags |= {PARENT: job.sweep_id, "gradlab.swept": json.dumps(trial.swept)}
    run_id = log_trial(open_store(), job.experiment_id, trial.name, tags, trial.config, record)
    (folder / trial.key).write_text(run_id)
