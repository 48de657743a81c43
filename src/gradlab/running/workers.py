"""Worker processes on this machine, which serve one request at a time."""

import logging
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self, TypeVar

import joblib
import psutil

from gradlab.errors import UserError
from gradlab.provenance import holds_libraries
from gradlab.running.server import fork_worker
from gradlab.running.worker import end_children

A = TypeVar("A")
R = TypeVar("R")
Tell = Callable[[str], None]  # takes a few words on how far the work has come

# By the caller's pid. They have their kernels loaded, which costs a new worker a third of a second.
_resting: dict[int, list[Connection]] = defaultdict(list)


class ProcessDied(UserError):
    """A job's process ended without an answer."""


class JobStopped(ProcessDied):
    """A time limit or a person ended it, so its trials are not tried again one by one."""


class Workers:
    """Each call runs in a worker, and is waited for by a thread of this process."""

    def __init__(self, root: Path) -> None:
        self.root, self.n_cores = root, joblib.cpu_count()
        self.progress = ""  # the latest that a worker has told
        self._processes: dict[Connection, psutil.Process] = {}
        self._idle: list[Connection] = []
        self._unfinished: set[Future[Any]] = set()
        self._notices: set[str] = set()
        self._lock, self._is_open = threading.Lock(), True
        self.resize(1)

    def resize(self, n_workers: int) -> None:
        """Only while no call is under way."""
        self.n_workers, self._threads = n_workers, ThreadPoolExecutor(n_workers)

    def submit(self, function: Callable[[A, Tell], R], arguments: Sequence[A]) -> list[Future[R]]:
        with self._lock:
            futures = [self._threads.submit(self._call, function, each) for each in arguments]
            self._unfinished.update(futures)
        for future in futures:
            future.add_done_callback(self._unfinished.discard)
        return futures

    def let_rest(self) -> None:
        """Leave the idle ones for this process's next request."""
        with self._lock:
            while self._idle:
                del self._processes[line := self._idle.pop()]
                with suppress(ConnectionError):
                    line.send(None)
                    _resting[os.getpid()].append(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # They are idle now, or else must stop at once; nothing in them needs a graceful end.
        with self._lock:
            self._is_open = False
            for process in self._processes.values():
                end_children(process)
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _call(self, function: Callable[[A, Tell], R], argument: A) -> R:
        with self._lock:
            # The last jobs get the cores that the others have left.
            n_threads = max(1, self.n_cores // min(self.n_workers, len(self._unfinished)))
            idle = self._idle.pop() if self._idle else None
        try:
            line = idle or self._hire()
            line.send((function, argument, n_threads))
            while (message := line.recv())[0] not in ("result", "error"):
                self._hear(*message)
        except (EOFError, ConnectionError):
            raise ProcessDied("Its process died, perhaps out of memory.") from None
        self._idle.append(line)
        if message[0] == "error":
            raise message[1]
        return message[1]

    def _hire(self) -> Connection:
        while line := _take_resting():
            with suppress(EOFError, ConnectionError):  # it has left
                return self._introduce(line)
        return self._introduce(fork_worker())

    def _introduce(self, line: Connection) -> Connection:
        line.send((self.root, _module_path(self.root), dict(os.environ)))
        process = psutil.Process(line.recv())
        with self._lock:
            if not self._is_open:
                raise ProcessDied("The request has ended.")
            self._processes[line] = process
        return line

    def _hear(self, kind: str, text: str) -> None:
        if kind == "progress":
            self.progress = text
        elif text not in self._notices:
            self._notices.add(text)
            logging.getLogger(__name__).info(text)


def _take_resting() -> Connection | None:
    try:
        return _resting[os.getpid()].pop()  # with no look first, as other threads take from it too
    except IndexError:
        return None


def _module_path(root: Path) -> list[str]:
    """The root's modules hide no library, but come before those of the caller's own folder."""
    on_pythonpath = filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))
    chosen = {str(Path(folder).absolute()) for folder in on_pythonpath}
    first = [folder for folder in sys.path if holds_libraries(folder) or folder in chosen]
    return list(dict.fromkeys([*first, str(root), *sys.path]))
