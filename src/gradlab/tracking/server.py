"""Serves the MLflow UI on this folder's store."""

import os
import socket
import sys
from pathlib import Path

from gradlab.errors import UserError
from gradlab.tracking.store import open_store
from gradlab.tracking.views import runs_link

HOST = "127.0.0.1"


def serve(port: int) -> None:
    store = open_store()
    latest = store.search("tags.`gradlab.role` = 'sweep'", limit=1) or store.search("", limit=1)
    if not latest:
        raise UserError("There are no runs here yet. Make some: gradlab train experiment=models")
    link = runs_link(store, latest[0], port)
    if store.server:
        print(f"The tracking server has the UI: {link}")
        return
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UserError(f"Cannot use port {port} ({error.strerror}). Try port=N.") from None

    print(f"Open {link}\nCtrl-C stops the server.", flush=True)
    environment = os.environ | {
        "PATH": str(Path(sys.executable).parent),  # given `docker`, MLflow would ping its daemon
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # with one worker, a sixth of the memory
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # not an argument, where `ps` would show a password
    }
    options = [f"--host={HOST}", f"--port={port}", "--workers=1", "--no-serve-artifacts"]
    quiet = "--uvicorn-opts=--log-level=error"
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options, quiet], environment)
