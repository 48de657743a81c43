"""Shares trials out as jobs, and gathers their results as they come."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

import joblib
import psutil

from gradlab.config.trial import Trial
from gradlab.record import Evaluation
from gradlab.running import cache
from gradlab.running.jobs import Job, failure
from gradlab.running.workers import JobStopped, ProcessDied

# Past this size of source files, fits take turns on all cores, so that one copy is in memory.
LARGE_DATA = 500_000_000
# Sharing gains little past this many trials, while an interrupted job loses more.
JOB_SIZE = 64
POLL_SECONDS = 0.02

Launch = Callable[[Sequence[Job]], list[Future[None]]]


def count_workers(trials: Sequence[Trial]) -> int:
    data_size = max(trial.source.size for trial in trials)
    if data_size > LARGE_DATA:
        return 1
    fit_in_memory = psutil.virtual_memory().available // (500_000_000 + 4 * data_size)
    return max(1, min(joblib.cpu_count(), fit_in_memory))


def dispatch(
    work: Job, folds: Sequence[int], n_workers: int, launch: Launch, on_wait: Callable[[], None]
) -> Iterator[tuple[Trial, Evaluation]]:
    """Each of the work's trials with its result. A job that dies does not stop the others."""
    pending = {trial.key: trial for trial in work.trials}

    def arrived() -> Iterator[tuple[Trial, Evaluation]]:
        for key in pending.keys() & os.listdir(work.folder):  # noqa: PTH208
            if evaluation := cache.load(work.folder / key):
                yield pending.pop(key), evaluation
            (work.folder / key).unlink()

    def start(jobs: list[Job]) -> dict[Future[None], Job]:
        return dict(zip(launch(jobs), jobs, strict=True)) if jobs else {}

    yield from arrived()  # from a command that ended before it could log them
    jobs = [replace(work, trials=share) for share in _share_out(pending.values(), n_workers)]
    if n_workers > 1 and len(jobs) < 8 * n_workers:  # too few to keep every worker busy to the end
        jobs = [replace(job, only_fold=fold) for job in jobs for fold in folds] + jobs
    running = start(jobs)
    while running:
        ended, _ = wait(running, POLL_SECONDS, FIRST_COMPLETED)
        yield from arrived()
        on_wait()
        for future in ended:
            job, cause = running.pop(future), "Its result was damaged on the disk."
            try:
                future.result()
            except ProcessDied as death:
                cause = str(death)
            lost = [alone for alone in job.one_by_one() if alone.trials[0].key in pending]
            if job.only_fold is not None:
                continue
            if len(job.trials) > 1 and not isinstance(future.exception(), JobStopped):
                running |= start(lost)
            else:
                yield from ((pending.pop(alone.trials[0].key), failure(cause)) for alone in lost)


def _share_out(trials: Iterable[Trial], n_workers: int) -> Iterator[list[Trial]]:
    """Trials that one `fit_together` serves, in enough shares to keep the workers busy."""
    families: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        families[trial.family][trial.fit].append(trial)
    for family in families.values():
        fits = list(family.values())
        wanted = max(sum(map(len, fits)) / JOB_SIZE, n_workers / len(families))
        n_jobs = min(len(fits), math.ceil(wanted))
        for first in range(n_jobs):
            yield [trial for fit in fits[first::n_jobs] for trial in fit]
