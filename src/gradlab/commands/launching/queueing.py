"""Feeds saved calls to a scheduler, a few jobs at a time, and reports how each call ended.

Only so many jobs are ever submitted at once, which keeps a grid of any size within a cluster's
limits on arrays and on a user's jobs. Quick calls share a job, as starting one takes seconds.
"""

import math
import signal
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

import submitit

from gradlab.commands.launching.remote import receipt_of, run_calls
from gradlab.commands.launching.schedulers import CANCELLED, COMPLETED, TIMEOUT, Scheduler
from gradlab.errors import UserError
from gradlab.running import cache
from gradlab.running.workers import JobStopped, ProcessDied

SHORTEST_JOB = 60  # seconds that are worth a job of their own
LONGEST_PAUSE = 10  # between two questions to the scheduler


@dataclass(frozen=True)
class Call:
    file: Path  # holds a function, in a folder that every node can see
    label: str
    future: Future[None]


class Queue:
    """Cancels whatever is left when it is closed."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._waiting: deque[Call] = deque()
        self._jobs: dict[submitit.Job, list[Call]] = {}
        self._job_seconds = min(SHORTEST_JOB, scheduler.time_limit / 10)
        self._calls_per_job = 1
        self._is_at_limit = False  # on the user's jobs, which lifts when one of them ends
        self._is_closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def add(self, file: Path, label: str, future: Future[None]) -> None:
        self._waiting.append(Call(file, label, future))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed.set()
        self._thread.join(LONGEST_PAUSE)  # it may be submitting a job, which must be cancelled too
        self._scheduler.cancel(list(self._jobs))

    def _watch(self) -> None:
        # `sbatch` inherits this. Stopped by Ctrl-C, it could leave a job whose id nobody knows.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        last_change = time.monotonic()
        pause = 0.0
        while not self._is_closed.wait(pause):
            try:
                ended = self._scheduler.ended(self._jobs) if self._jobs else {}
                for job, state in ended.items():
                    self._settle(job, state)
                if ended or not self._jobs:
                    last_change = time.monotonic()
                self._fill_slots()
            except Exception as error:  # the command would otherwise wait for ever
                for call in chain(list(self._waiting), *self._jobs.values()):
                    if not call.future.done():
                        call.future.set_exception(error)
            quiet_seconds = time.monotonic() - last_change
            pause = min(1 + quiet_seconds / 20, LONGEST_PAUSE) if self._jobs else 0.05

    def _fill_slots(self) -> None:
        n_slots = self._scheduler.n_slots
        size = min(self._calls_per_job, math.ceil(len(self._waiting) / n_slots))
        while size and self._waiting and len(self._jobs) < n_slots:
            if self._is_at_limit or self._is_closed.is_set():
                return
            calls = [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]
            files = [call.file for call in calls]
            work = partial(run_calls, files, self._scheduler.n_cores, self._job_seconds)
            try:
                self._jobs[self._scheduler.submit(calls[0].label, work)] = calls
            except Exception as error:
                self._waiting.extendleft(reversed(calls))
                if not (self._jobs and isinstance(error, UserError)):
                    raise
                self._is_at_limit = True

    def _settle(self, job: submitit.Job, state: str) -> None:
        calls, seconds = self._jobs[job], []
        for folder in {call.file.parent for call in calls}:
            folder.touch()  # or a network file system may list it as it was a minute ago
        for call in calls:
            if not (receipt := cache.load(receipt_of(call.file))):
                break
            took, error = receipt
            seconds.append(took)
            if error:
                call.future.set_exception(error)
            else:
                call.future.set_result(None)
        left = calls[len(seconds) :]
        if left and (state != COMPLETED or not seconds):
            left.pop(0).future.set_exception(_death(job, state))
        self._waiting.extendleft(reversed(left))
        del self._jobs[job]
        self._is_at_limit = False
        pace = sum(seconds) / len(seconds) if seconds else math.inf
        self._calls_per_job = max(1, int(self._job_seconds / max(pace, 0.001)))


def _death(job: submitit.Job, state: str) -> ProcessDied:
    ending = f"Its job {job.job_id} ended as {state}."
    if state == TIMEOUT:
        return JobStopped(f"{ending} Run again with a higher hydra.launcher.timeout_min.")
    if state == CANCELLED:
        return JobStopped(ending)
    if state == "OUT_OF_MEMORY":
        return ProcessDied(f"{ending} Run again with a higher hydra.launcher.mem_gb.")
    return ProcessDied(f"{ending} Its logs are in {job.paths.folder}.")
