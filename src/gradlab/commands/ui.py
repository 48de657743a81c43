"""`gradlab ui`: serves the MLflow UI on this folder's store."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gradlab.commands.entry import run_command
from gradlab.commands.terminal import show
from gradlab.config.commands import Ui
from gradlab.errors import UserError
from gradlab.paths import SCRATCH
from gradlab.tracking.lookup import latest_sweep
from gradlab.tracking.store import Store, open_store
from gradlab.tracking.views import links

HOST = "127.0.0.1"
LOG = SCRATCH / "ui.log"


def main() -> None:
    run_command("ui", Ui, lambda settings: _serve(settings.port))


def _serve(port: int) -> None:
    store = open_store(Path())
    latest = latest_sweep(store) or next(iter(store.search("", limit=1)), None)
    where = links(store, latest, port) if latest else f"No runs yet: http://{HOST}:{port}"
    if store.server:
        show(f"The tracking server has the UI.\n{where if latest else store.server}")
        return
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UserError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}. Set port=N."
        ) from None

    show("Starting the MLflow UI. Ctrl-C stops it.")
    server = _start(store, port)
    try:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            show(where)
        server.wait()
        raise UserError(f"The MLflow server stopped. Its output is in {LOG}.")
    except KeyboardInterrupt:
        pass  # the usual way to end
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                process.terminate()


def _start(store: Store, port: int) -> psutil.Popen:
    environment = os.environ | {
        "PATH": str(Path(sys.executable).parent),  # given `docker`, MLflow would ping its daemon
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # with one worker, a sixth of the memory
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # not an argument, where `ps` would show a password
    }
    options = [f"--host={HOST}", f"--port={port}", "--workers=1", "--no-serve-artifacts"]
    LOG.parent.mkdir(exist_ok=True)
    with LOG.open("w") as log:
        command = [sys.executable, "-m", "mlflow", "server", *options]
        return psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
