"""Shares trials out as jobs, and runs them here or through a launcher of Hydra's."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import joblib
import psutil
from msgspec.structs import replace

from gradlab.config.schema import Options
from gradlab.progress import step_progress
from gradlab.sweeps import workers
from gradlab.sweeps.job import Job, Pipeline, run_job
from gradlab.sweeps.plan import share_out

# Past this size of source files, fits take turns on all cores, so that one copy is in memory.
LARGE_DATA = 500_000_000

Launcher = Callable[[Sequence[Job]], None]


def dispatch(work: Job, pipeline: Pipeline, launch: Launcher | None, data_size: int) -> None:
    n_workers = _count_workers(work.options, data_size)
    jobs = [replace(work, trials=share) for share in share_out(work.trials, n_workers)]
    with _trial_progress(Path(work.done_folder), len(work.trials)):
        if launch and jobs:
            launch(jobs)
        else:
            _run_here(jobs, pipeline, n_workers)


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
