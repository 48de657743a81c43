"""Worker processes on this machine. This module is light, so that they can start early."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import forkserver, resource_tracker

import cloudpickle

# Workers fork from a server that has imported the heavy libraries once and run no threads. Forking
# this process instead would deadlock on the thread pools of polars and OpenMP.
_CONTEXT = multiprocessing.get_context("forkserver")


def start_importing() -> None:
    """Have the server do its imports on another core while this process does its own."""
    # numba takes named semaphores. Python frees those of a worker that was killed, but warns.
    sys.warnoptions.append("ignore:resource_tracker")
    _CONTEXT.set_forkserver_preload(["gradlab.sweeps.preload"])
    resource_tracker.ensure_running()  # first, because it undoes the mask below
    # Ctrl-C is this process's to handle. The server and its workers inherit the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    forkserver.ensure_running()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def run_all(tasks: Sequence[Callable[[], None]], n_workers: int, n_threads: int) -> None:
    """Run every task. One that kills its worker is left undone, and does not stop the others."""
    lost = _run_in_pool(tasks, n_workers, n_threads)
    for task in lost:
        _run_in_pool([task], 1, n_workers * n_threads)


def _run_in_pool(
    tasks: Sequence[Callable[[], None]], n_workers: int, n_threads: int
) -> list[Callable[[], None]]:
    pool = ProcessPoolExecutor(n_workers, _CONTEXT, _set_up_worker, (n_threads,))
    lost = []
    try:
        futures = {pool.submit(_call, cloudpickle.dumps(task)): task for task in tasks}
        for future in as_completed(futures):
            try:
                future.result()
            except BrokenProcessPool:
                lost.append(futures[future])
    finally:
        # They are idle now, or else must stop at once; nothing in them needs a graceful end.
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown(cancel_futures=True)
    return lost


def _call(pickled_task: bytes) -> None:
    cloudpickle.loads(pickled_task)()


def _set_up_worker(n_threads: int) -> None:
    import numba
    from threadpoolctl import threadpool_limits

    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = str(n_threads)
    numba.set_num_threads(min(n_threads, numba.get_num_threads()))
    threadpool_limits(n_threads)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
