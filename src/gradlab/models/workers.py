"""Threads that share many short jobs inside one compiled call, by work stealing.

The leader posts a job as numbered tasks. Each worker takes its own tasks first, so that rows stay
in one core's cache, and then anyone's. Nobody waits for a worker that holds no task, so a busy
machine slows a fit no more than its share. numba's own parallel loops would not do: one of their
back ends aborts when two Python threads use it, and another after a fork.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TypeVar

import numpy as np

from gradlab.models.atomics import atomic_add, atomic_read, atomic_write, yield_core
from gradlab.models.compiling import aligned_zeros, part, thread_count

Batch = TypeVar("Batch")

LEADER = 0
NO_TASK = -1

# The rows of a task queue, each a counter on cache lines of its own. Worker w's count of untaken
# tasks is in row _UNTAKEN + w.
_DISMISSED, _UNFINISHED, _UNTAKEN = range(3)
_SPINS_BEFORE_YIELDING = 2000


def worker_count(work: int, least_each: int) -> int:
    """As many threads as numba is set to use, provided each gets enough of the work."""
    return 1 if work < 2 * least_each else min(thread_count(), work // least_each)


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads are started as they are needed and then kept: starting one costs a small prediction.
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="gradlab")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def _on_threads(
    serve: Callable[[int], object], n_workers: int, dismiss: Callable[[], object]
) -> Iterator[None]:
    others = []
    try:
        for worker in range(1, n_workers):
            others.append(_pool().submit(serve, worker))
        yield
    finally:
        dismiss()
        for other in others:
            if not other.cancel():
                other.result()


def for_each(work: Callable[[Batch], None], batches: Sequence[Batch], n_threads: int) -> None:
    """Share out batches that are long enough to be started from Python."""
    waiting = iter(batches)

    def work_through(worker: int) -> None:
        for batch in waiting:
            work(batch)

    with _on_threads(work_through, n_threads, dismiss=lambda: list(waiting)):
        work_through(LEADER)


def new_queue(n_workers: int) -> np.ndarray:
    return aligned_zeros(_UNTAKEN + n_workers, 16, np.int64)


def running(queue: np.ndarray, serve: Callable[[int], object]) -> AbstractContextManager[None]:
    """Run `serve(worker)` on a thread for every worker but the leader, until the block ends."""
    return _on_threads(serve, len(queue) - _UNTAKEN, dismiss=lambda: queue[_DISMISSED].fill(1))


@part
def post(queue: np.ndarray, n_tasks: int) -> None:
    n_workers = len(queue) - _UNTAKEN
    atomic_write(queue[_UNFINISHED], n_tasks)
    for worker in range(n_workers):
        atomic_write(queue[_UNTAKEN + worker], len(range(worker, n_tasks, n_workers)))


@part
def next_task(queue: np.ndarray, worker: int) -> int:
    """Wait for a task, high numbers first.

    The leader gets NO_TASK once the job is finished, and the others once they are dismissed.
    """
    n_workers, spins = len(queue) - _UNTAKEN, 0
    while True:
        for neighbour in range(worker, worker + n_workers):
            owner = neighbour if neighbour < n_workers else neighbour - n_workers
            if atomic_read(queue[_UNTAKEN + owner]) > 0:
                untaken = atomic_add(queue[_UNTAKEN + owner], -1)
                if untaken > 0:
                    return owner + (untaken - 1) * n_workers
        if worker == LEADER:
            if atomic_read(queue[_UNFINISHED]) == 0:
                return NO_TASK
        elif atomic_read(queue[_DISMISSED]):
            return NO_TASK
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            yield_core()


@part
def finish_task(queue: np.ndarray) -> None:
    atomic_add(queue[_UNFINISHED], -1)
