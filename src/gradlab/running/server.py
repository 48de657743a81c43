"""The server that workers fork from. This module is light, so that it can start first of all.

It imports the heavy libraries once and runs no threads. Forking the caller would deadlock on its
thread pools, and multiprocessing's own server would run the caller's script again in each worker.
"""

import atexit
import os
import signal
import socket
import subprocess
import sys
import threading
from multiprocessing.connection import Connection

_PROGRAM = "import gc; gc.disable(); from gradlab.running.worker import serve; serve({})"
_lock = threading.Lock()
_servers: dict[int, tuple[subprocess.Popen[bytes], socket.socket]] = {}  # by the caller's pid


def start_server(quiet: bool) -> None:
    """It then stays for the life of this process, so that only the first call pays its imports."""
    with _lock:
        if (known := _servers.get(os.getpid())) and known[0].poll() is None:
            return
        ours, theirs = socket.socketpair()
        output = subprocess.DEVNULL if quiet else None
        # Ctrl-C is the caller's to handle. The server and its workers inherit the mask.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM.format(theirs.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
        _servers[os.getpid()] = process, ours


def fork_worker() -> Connection:
    """A line to a new worker, which ends when the line is closed."""
    start_server(quiet=True)
    ours, theirs = socket.socketpair()
    with theirs:
        socket.send_fds(_servers[os.getpid()][1], [b"+"], [theirs.fileno()])
    return Connection(ours.detach())


@atexit.register
def _stop_server() -> None:
    if known := _servers.get(os.getpid()):
        process, line = known
        process.kill()
        process.wait()
        line.close()
