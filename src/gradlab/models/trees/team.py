"""Threads that share many short jobs inside one compiled call.

The leader posts a job as numbered tasks. Each member takes its own tasks first, so that rows stay
in one core's cache, and then anyone's. Nobody waits for a member that holds no task, so a busy
machine slows a fit no more than its share. numba's own parallel loops would not do: one of their
back ends aborts when two Python threads use it, and another after a fork.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import numpy as np

from gradlab.models.compiling import part, thread_count
from gradlab.models.trees.machine import atomic_add, atomic_read, atomic_write, yield_core

LEADER = 0
NO_TASK = -1

# Positions on the board, each on a cache line of its own. Member m's count of untaken tasks is at
# _UNTAKEN + m * _LINE.
_LINE = 16
_DISMISSED, _UNFINISHED, _UNTAKEN = 0, _LINE, 2 * _LINE
_SPINS_BEFORE_YIELDING = 2000


def team_size(work: int, least_each: int) -> int:
    """As many threads as numba is set to use, provided each gets enough of the work."""
    return 1 if work < 2 * least_each else min(thread_count(), work // least_each)


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads are started as they are needed and then kept: starting one costs a small prediction.
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="gradlab-trees")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def _helped(
    serve: Callable[[int], object], n_members: int, dismiss: Callable[[], object]
) -> Iterator[None]:
    others = []
    try:
        for member in range(1, n_members):
            others.append(_pool().submit(serve, member))
        yield
    finally:
        dismiss()
        for other in others:
            if not other.cancel():
                other.result()


def for_each(work: Callable[[slice], None], batches: Sequence[slice], n_threads: int) -> None:
    """Share out batches that are long enough to be started from Python."""
    waiting = iter(batches)

    def work_through(member: int) -> None:
        for batch in waiting:
            work(batch)

    with _helped(work_through, n_threads, dismiss=lambda: list(waiting)):
        work_through(LEADER)


def new_board(n_members: int) -> np.ndarray:
    return np.zeros(_UNTAKEN + n_members * _LINE, np.int64)


def assembled(
    board: np.ndarray, n_members: int, serve: Callable[[int], object]
) -> AbstractContextManager[None]:
    """Run `serve(member)` on a thread for every member but the leader, until the block ends."""
    return _helped(serve, n_members, dismiss=lambda: board.put(_DISMISSED, 1))


@part
def post(board: np.ndarray, n_tasks: int) -> None:
    n_members = (len(board) - _UNTAKEN) // _LINE
    atomic_write(board, _UNFINISHED, n_tasks)
    for member in range(n_members):
        own = (n_tasks - member + n_members - 1) // n_members
        atomic_write(board, _UNTAKEN + member * _LINE, own)


@part
def next_task(board: np.ndarray, member: int) -> int:
    """Wait for a task, high numbers first.

    The leader gets NO_TASK once the job is finished, and the others once they are dismissed.
    """
    n_members = (len(board) - _UNTAKEN) // _LINE
    spins = 0
    while True:
        for neighbour in range(member, member + n_members):
            owner = neighbour if neighbour < n_members else neighbour - n_members
            if atomic_read(board, _UNTAKEN + owner * _LINE) > 0:
                untaken = atomic_add(board, _UNTAKEN + owner * _LINE, -1)
                if untaken > 0:
                    return owner + (untaken - 1) * n_members
        if member == LEADER:
            if atomic_read(board, _UNFINISHED) == 0:
                return NO_TASK
        elif atomic_read(board, _DISMISSED):
            return NO_TASK
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            yield_core()


@part
def finish_task(board: np.ndarray) -> None:
    atomic_add(board, _UNFINISHED, -1)
