"""The life of a worker process: it answers calls, and knows nothing of MLflow."""

import gc
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module, invalidate_caches
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from gradlab.errors import UserError
from gradlab.provenance import code_version

_PRELOADED = (
    *("pipeline", "running.plan", "running.jobs"),
    *("models.linear", "models.trees", "models.network"),
)
# A worker that has been let go waits so long for the caller's next request, unless it is so large.
_REST_SECONDS, _REST_BYTES = 600, 1e9


def serve(descriptor: int) -> None:
    """Fork a worker for each line that the caller sends."""
    for module in _PRELOADED:
        import_module(f"gradlab.{module}")
    from numba.core.registry import cpu_target

    code_version()  # now, while the files are still those that were loaded
    cpu_target.target_context.refresh()  # or each worker would, for its first kernel
    gc.freeze()  # a collection in a worker would copy every page that it looks at
    gc.set_threshold(500_000)
    gc.enable()
    sys.dont_write_bytecode = True  # it can hide an edit made to a user's module within a second
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that ended workers need no reaping
    caller = socket.socket(fileno=descriptor)
    while lines := socket.recv_fds(caller, 1, 1)[1]:
        if os.fork() == 0:
            try:
                caller.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _work(Connection(lines[0]))
            finally:
                os._exit(0)
        os.close(lines[0])
    end_children(psutil.Process())  # the caller was killed
    os._exit(0)


def end_children(parent: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for child in parent.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


def enter(root: Path) -> None:
    """Relative paths, and the modules of a user's own estimators, are found from the root."""
    os.chdir(root)
    sys.path.append(str(root))
    invalidate_caches()


def _work(line: Connection) -> None:
    import numba
    from numba.core import event
    from threadpoolctl import ThreadpoolController

    from gradlab.running import cache

    def tell(kind: str, value: object) -> None:
        with sending:
            line.send((kind, value))

    class Compiling(event.Listener):
        def on_start(self, _: event.Event) -> None:
            tell(
                "notice",
                "Compiling kernels, which happens once per installation for each kind of model.",
            )

        def on_end(self, _: event.Event) -> None:
            pass

    def answer(function: Callable[..., object], argument: object, n_threads: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(n_threads)  # for libraries that are yet to load
        numba.set_num_threads(min(n_threads, most_threads))
        pools.limit(limits=n_threads)
        try:
            tell("result", function(argument, lambda text: tell("progress", text)))
        except Exception as error:
            if not isinstance(error, UserError):
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
            tell("error", error)

    most_threads = numba.get_num_threads()
    sending, pools = threading.Lock(), ThreadpoolController()
    event.register("numba:compile", Compiling())
    while line.poll(_REST_SECONDS):
        root, sys.path[:], environment = line.recv()
        os.environ.update(environment)
        enter(root)
        line.send(os.getpid())
        while call := line.recv():
            answer(*call)
        cache.forget_latest()
        gc.collect()
        if psutil.Process().memory_info().rss > _REST_BYTES:
            return
