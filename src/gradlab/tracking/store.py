"""Opens the MLflow store: the one in this folder, or the one that MLFLOW_TRACKING_URI names."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote, urlparse

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError

from gradlab.errors import UserError, without_passwords
from gradlab.paths import STORE
from gradlab.tracking.journal import use_write_ahead_log
from gradlab.tracking.relocation import artifact_root, follow_move


@contextmanager
def plain_errors() -> Iterator[None]:
    """A decorator for work on the store, whose failures are about the store and not the code."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error, ImportError) as error:
        raise UserError(f"MLflow: {str(error).strip().splitlines()[0]}") from error


@dataclass(frozen=True)
class Store:
    uri: str  # may hold a password: never log or print it
    database: Path | None  # if the store is an SQLite file
    client: MlflowClient

    @property
    def server(self) -> str | None:
        is_server = urlparse(self.uri).scheme in ("http", "https")
        return without_passwords(self.uri).rstrip("/") if is_server else None

    @plain_errors()
    def experiment_id(self, name: str) -> str:
        with _set_up_lock(self.database):
            experiment = self.client.get_experiment_by_name(name)
            if experiment is None:
                try:
                    root = artifact_root(self.database) if self.database else None
                    return self.client.create_experiment(name, root)
                except MlflowException:  # no lock covers a server's other clients
                    if (experiment := self.client.get_experiment_by_name(name)) is None:
                        raise
        if experiment.lifecycle_stage == "deleted":
            raise UserError(
                f"The MLflow experiment '{name}' was deleted, and its name cannot be used again."
                " Restore it, or choose another with mlflow_experiment=NAME."
            )
        return experiment.experiment_id

    @plain_errors()
    def search(self, query: str, limit: int = 50_000, order: str = "start_time DESC") -> list[Run]:
        """The matching runs of all experiments."""
        experiments = [found.experiment_id for found in self.client.search_experiments()]
        return list(
            self.client.search_runs(experiments, query, max_results=limit, order_by=[order])
        )

    @plain_errors()
    def write_files(self, run: Run, files: Mapping[str, bytes]) -> None:
        with self._staged(run) as folder:
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)

    @plain_errors()
    def read_file(self, run: Run, name: str) -> bytes:
        with self.fetched(run, name) as file:
            return file.read_bytes()

    @contextmanager
    def fetched(self, run: Run, name: str) -> Iterator[Path]:
        if folder := local_folder(run):
            yield folder / name
            return
        with TemporaryDirectory() as download:
            repository = get_artifact_repository(run.info.artifact_uri, self.uri)
            with plain_errors():
                file = repository.download_artifacts(name, download)
            yield Path(file)

    @contextmanager
    def _staged(self, run: Run) -> Iterator[Path]:
        if folder := local_folder(run):
            yield folder
            return
        with TemporaryDirectory() as upload:
            yield Path(upload)
            get_artifact_repository(run.info.artifact_uri, self.uri).log_artifacts(upload)


def local_folder(run: Run) -> Path | None:
    location = urlparse(run.info.artifact_uri)
    return Path(unquote(location.path)) if location.scheme == "file" else None


def open_store() -> Store:
    default = f"sqlite:///{quote(str(STORE.resolve() / 'mlflow.db'))}"
    return _open(os.environ.get("MLFLOW_TRACKING_URI") or default)


@cache
@plain_errors()
def _open(uri: str) -> Store:
    database = None
    if uri.startswith("sqlite:///"):
        database = Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0])).resolve()
    elif uri.startswith(("http://", "https://")):
        _check_reachable(uri)
    with _set_up_lock(database):
        if database:
            use_write_ahead_log(database)
        client = MlflowClient(uri, registry_uri=uri)
        if database:
            follow_move(database)
    return Store(uri, database, client)


def _set_up_lock(database: Path | None) -> AbstractContextManager[object]:
    """Processes that create the same tables or the same experiment at once would crash."""
    return FileLock(database.with_suffix(".lock")) if database else nullcontext()


def _check_reachable(uri: str) -> None:
    """Says so at once, where MLflow would retry for a long time first."""
    try:
        requests.head(f"{without_passwords(uri).rstrip('/')}/health", timeout=5)
    except requests.exceptions.SSLError:
        pass  # it is there, and MLflow has its own certificate settings
    except requests.RequestException:
        raise UserError(
            f"The tracking server {uri} does not answer. Start it, or unset MLFLOW_TRACKING_URI."
        ) from None
