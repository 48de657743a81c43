"""Runs a grid of trials under one sweep run, resuming it if it was started before."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from gradlab.config.schema import Options
from gradlab.data.plan import Plan
from gradlab.errors import UserError
from gradlab.paths import SCRATCH
from gradlab.provenance import digest
from gradlab.record import Record
from gradlab.stages.cache import Cache
from gradlab.stages.source import Source, locate
from gradlab.sweeps.conclusion import announce, conclude
from gradlab.sweeps.dispatch import Launcher, dispatch
from gradlab.sweeps.grid import Point
from gradlab.sweeps.job import Job, Pipeline, failure, log
from gradlab.sweeps.plan import Trial, plan_trial
from gradlab.tracking.runs import close_abandoned_runs, ending, write_record
from gradlab.tracking.store import open_store
from gradlab.tracking.sweeps import open_sweep, whole_trials
from gradlab.tracking.trials import LoggedTrial


def run_sweep(
    name: str,
    points: Sequence[Point],
    options: Options,
    pipeline: Pipeline,
    launch: Launcher | None,
) -> None:
    """Without a launcher of Hydra's, the jobs run on this machine's cores."""
    datasets = {digest(config.dataset): config.dataset for _, config in points}
    sources = {key: locate(dataset) for key, dataset in datasets.items()}
    trials = [
        plan_trial(number, swept, config, sources[digest(config.dataset)].version)
        for number, (swept, config) in enumerate(points)
    ]
    store = open_store()
    experiment_id = store.experiment_id(options.mlflow_experiment)
    preparation = _check_data(trials, sources, pipeline, options)

    key = digest(sorted(trial.key for trial in trials), options.mlflow_experiment)
    with _sole_ownership(key) as done_folder:
        close_abandoned_runs(store)
        sweep = open_sweep(store, experiment_id, name, key, options.force)
        sweep_id = sweep.info.run_id
        with ending(store, sweep):
            write_record(store, sweep, preparation)
            pending = _missing(trials, whole_trials(store, sweep_id, keep_failed=False))
            if n_kept := len(trials) - len(pending):
                kept = f"Kept {n_kept} of {len(trials)} trials from an earlier run of this sweep"
                print(f"{kept} (force=true starts anew).")
            work = Job(pending, options, experiment_id, sweep_id, str(Path.cwd()), str(done_folder))
            try:
                dispatch(work, pipeline, launch, max(source.size for source in sources.values()))
            finally:  # also after Ctrl-C, so that no half-logged trial stays RUNNING
                logged = whole_trials(store, sweep_id, keep_failed=True)
            if lost := _missing(pending, logged):
                for trial in lost:
                    log(work, trial, failure("Its process died, perhaps out of memory."))
                logged = whole_trials(store, sweep_id, keep_failed=True)
            verdict = conclude(store, sweep, logged)
    announce(verdict, logged)


def _missing(trials: Sequence[Trial], logged: Sequence[LoggedTrial]) -> list[Trial]:
    keys = {one.tags["gradlab.key"] for one in logged}
    return [trial for trial in trials if trial.key not in keys]


def _check_data(
    trials: Sequence[Trial], sources: dict[str, Source], pipeline: Pipeline, options: Options
) -> Record:
    """Refuses an unknown column, or data that no trial can use, before anything is logged.

    The first trial's data is then in the cache, and the times of that work are returned.
    """
    for key, columns in {(digest(one.config.dataset), one.config.split.columns) for one in trials}:
        Plan(sources[key].spec, columns)
    errors: dict[str, UserError] = {}
    for config in (trial.config for trial in trials):
        source = sources[digest(config.dataset)]
        cache = Cache(source.hashes, options.cache_gb)
        pipeline(source, [config], cache)
        step = cache.steps["split"]
        if step.key not in errors:
            try:
                step.take()
                done = {name: one for name, one in cache.steps.items() if not one.reused}
                return Record(metrics={f"{name}_seconds": done[name].seconds for name in done})
            except UserError as error:
                errors[step.key] = error
    raise next(iter(errors.values()))


@contextmanager
def _sole_ownership(key: str) -> Iterator[Path]:
    """Waits for any other command that runs this sweep, and yields a new folder for its jobs."""
    home = (SCRATCH / "sweeps" / key).resolve()
    with FileLock(home.with_suffix(".lock")):
        shutil.rmtree(home, ignore_errors=True)  # which tells a killed command's jobs to stop
        done_folder = home / uuid.uuid4().hex
        done_folder.mkdir(parents=True)
        try:
            yield done_folder
        finally:
            shutil.rmtree(home, ignore_errors=True)
