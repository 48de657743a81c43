"""What runs in a process that a launcher has started. Its imports wait for its thread settings."""

import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from gradlab.errors import UserError

_THREAD_SETTINGS = (
    *("LOKY_MAX_CPU_COUNT", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"),
    *("MKL_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
)


def set_up_process(n_cores: int | None = None) -> None:
    """It uses the cores that were granted, whatever settings came along from the login node.

    By default, that is the share that Slurm or joblib has named, and otherwise all.
    """
    import joblib
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit would ignore a cancellation
    named = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("NUMBA_NUM_THREADS")
    n_cores = min(n_cores or int(named or joblib.cpu_count()), joblib.cpu_count())
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, str(n_cores)))
    threadpool_limits(n_cores)  # NumPy is loaded already


def receipt_of(call: Path) -> Path:
    """Appears once the call has ended, and holds its seconds and any UserError."""
    return call.with_suffix(".receipt")


def run_saved(call: Path) -> None:
    from gradlab.running import cache

    cache.load(call)()


def run_calls(calls: Sequence[Path], n_cores: int | None, seconds: float) -> None:
    """Runs the saved calls in turn, and starts no more once the seconds are over."""
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # submitit would raise its time-out in a fit
    set_up_process(n_cores)
    from gradlab.running import cache

    deadline = time.monotonic() + seconds
    for call in calls:
        function, start, error = cache.load(call), time.monotonic(), None
        try:
            function()
        except UserError as mistake:
            error = mistake
        cache.save((time.monotonic() - start, error), receipt_of(call))
        if time.monotonic() > deadline:
            break
