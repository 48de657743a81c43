"""A team's MLflow server on loopback, with PostgreSQL and logins, and a proxy that can fail."""

import contextlib
import os
import shutil
import subprocess
import threading
import uuid
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlparse

import psutil
import psycopg2
import pytest
import requests

from tests.project import BIN, free_port, serving

PASSWORD = "correct-horse-battery"


class Postgres:
    def __init__(self, folder):
        found = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        if found is None:
            pytest.skip("needs PostgreSQL")
        self.programs, self.folder, self.port = Path(found).parent, folder, free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        self._run(
            "initdb",
            "--username=mlflow",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -F"
        self._run("pg_ctl", "start", "--timeout=240", "--log=log", f"--options={options}")

    def stop(self):
        self._run("pg_ctl", "stop", "--timeout=240", "--mode=fast")

    def execute(self, statement):
        address = f"postgresql://mlflow@127.0.0.1:{self.port}/postgres"
        with contextlib.closing(psycopg2.connect(address)) as connection, connection:
            connection.cursor().execute(statement)

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments, "--pgdata=data"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True)


@dataclass
class Server:
    address: str
    process: psutil.Process
    postgres: Postgres

    def new_user(self):
        name = f"user-{uuid.uuid4().hex[:8]}"
        self._as_admin("2.0/mlflow/users/create", username=name, password=PASSWORD)
        return name

    def let_edit(self, user, experiment_id):
        grant = {"resource_type": "experiment", "resource_id": experiment_id, "permission": "EDIT"}
        self._as_admin("3.0/mlflow/users/permissions/grant", username=user, **grant)

    @contextlib.contextmanager
    def frozen(self):
        members = [self.process, *self.process.children(recursive=True)]
        try:
            for member in members:
                member.suspend()
            yield
        finally:
            for member in members:
                member.resume()

    def _as_admin(self, path, **body):
        answer = requests.post(f"{self.address}/api/{path}", json=body, auth=("admin", PASSWORD))
        assert answer.ok, answer.text


@contextlib.contextmanager
def team_server(folder):
    (folder / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\nauth_cache_ttl_seconds = 3600\n"
        f"database_uri = sqlite:///{folder}/logins.db\n"
        f"admin_username = admin\nadmin_password = {PASSWORD}\n"
    )
    environment = os.environ | {
        "PATH": str(BIN),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": uuid.uuid4().hex,
    }
    with contextlib.ExitStack() as stack:
        # Not under pytest's folder, which PostgreSQL's own user may not enter.
        postgres = Postgres(Path(stack.enter_context(TemporaryDirectory(dir="/tmp"))))
        postgres.start()
        stack.callback(postgres.stop)
        port, log = free_port(), stack.enter_context((folder / "server.log").open("w"))
        store = f"postgresql+psycopg2://mlflow@127.0.0.1:{postgres.port}/postgres"
        options = f"--backend-store-uri={store}", f"--port={port}", "--workers=1"
        command = [BIN / "mlflow", "server", "--host=127.0.0.1", "--app-name=basic-auth", *options]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        yield Server(stack.enter_context(serving(process, port)), process, postgres)


@contextlib.contextmanager
def proxy(server, fate):
    """`fate(method, path, body)` is None, "drop" to lose the answer, or a status to answer with."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            outcome = fate(self.command, self.path, body)
            if isinstance(outcome, int):
                self.send_error(outcome)
                return
            with contextlib.closing(HTTPConnection(urlparse(server.address).netloc)) as line:
                line.request(self.command, self.path, body, self.headers)
                answer = line.getresponse()
                content = answer.read()
            if outcome != "drop":
                self.send_response(answer.status)
                self.send_header("Content-Length", len(content))
                self.end_headers()
                self.wfile.write(content)

        do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()


def logged(project, role="trial"):
    """The runs of the current experiment, without a sweep's blend."""
    store = project.store
    experiment = store.client.get_experiment_by_name(os.environ["MLFLOW_EXPERIMENT_NAME"])
    runs = store.search(f"tags.`gradlab.role` = '{role}'", experiment_id=experiment.experiment_id)
    return [run for run in runs if run.data.params.get("model.name") != "blend"]


def statuses(project, role="trial"):
    return sorted(run.info.status for run in logged(project, role))
