"""Runs a grid of trials under one sweep run, resuming it if it was started before."""

import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import joblib
import psutil
from filelock import FileLock

from gradlab.config.schema import Options
from gradlab.data.plan import Plan
from gradlab.errors import UserError
from gradlab.paths import SCRATCH
from gradlab.progress import step_progress
from gradlab.provenance import digest
from gradlab.record import Record
from gradlab.stages.cache import Cache
from gradlab.stages.source import Source, locate
from gradlab.sweeps import workers
from gradlab.sweeps.conclusion import announce, conclude
from gradlab.sweeps.grid import Point
from gradlab.sweeps.job import Job, Pipeline, failure, log, run_job
from gradlab.sweeps.plan import Trial, plan_trial, share_out
from gradlab.tracking.runs import close_abandoned_runs, ending, write_record
from gradlab.tracking.store import open_store
from gradlab.tracking.sweeps import open_sweep, whole_trials

# Past this size of source files, fits take turns on all cores, so that one copy is in memory.
LARGE_DATA = 500_000_000

Launcher = Callable[[Sequence[Job]], None]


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
        job_of = partial(
            Job,
            options=options,
            experiment_id=experiment_id,
            sweep_id=sweep_id,
            root=str(Path.cwd()),
            done_folder=str(done_folder),
        )
        with ending(store, sweep):
            write_record(store, sweep, preparation)
            finished = {one.tags["gradlab.key"] for one in whole_trials(store, sweep_id, False)}
            pending = [trial for trial in trials if trial.key not in finished]
            if finished:
                kept = f"Kept {len(finished)} of {len(trials)} trials from an earlier run"
                print(f"{kept} of this sweep (force=true starts anew).")
            n_workers = _count_workers(options, max(source.size for source in sources.values()))
            jobs = [job_of(share) for share in share_out(pending, n_workers)]
            try:
                with _trial_progress(done_folder, len(pending)):
                    if launch and jobs:
                        launch(jobs)
                    else:
                        _run_here(jobs, pipeline, n_workers)
            finally:
                logged = whole_trials(store, sweep_id, keep_failed=True)
            accounted_for = {one.tags["gradlab.key"] for one in logged}
            if lost := [trial for trial in pending if trial.key not in accounted_for]:
                for trial in lost:
                    log(job_of(lost), trial, failure("Its process died, perhaps out of memory."))
                logged = whole_trials(store, sweep_id, keep_failed=True)
            verdict = conclude(store, sweep, logged)
    announce(verdict, logged)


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


def _count_workers(options: Options, data_size: int) -> int:
    if options.workers:
        return options.workers
    if data_size > LARGE_DATA:
        return 1
    fit_in_memory = psutil.virtual_memory().available // (500_000_000 + 4 * data_size)
    return max(1, min(joblib.cpu_count(), fit_in_memory))


def _run_here(jobs: Sequence[Job], pipeline: Pipeline, n_workers: int) -> None:
    n_workers = min(n_workers, len(jobs))
    if n_workers > 1:
        tasks = [partial(run_job, job, pipeline) for job in jobs]
        workers.run_all(tasks, n_workers, max(1, joblib.cpu_count() // n_workers))
    else:
        for job in jobs:
            run_job(job, pipeline)


@contextmanager
def _trial_progress(done_folder: Path, n_trials: int) -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        with step_progress("trials", unit="trial") as advance:
            while not stop.wait(0.25):
                advance(len(list(done_folder.iterdir())), n_trials)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
