"""Opens the MLflow store: the one in this folder, or the one that MLFLOW_TRACKING_URI names."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlparse

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError

from gradlab.errors import UserError, without_passwords
from gradlab.paths import STORE
from gradlab.tracking.database import readable_copy, set_up, uri_of

PAGE_SIZE = 5000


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
        """For logging to."""
        if self.database and not _is_writable(self.database):
            raise UserError(f"The store {self.database} is read-only, so nothing can be logged.")
        with _set_up_lock(self.database):
            experiment = self.client.get_experiment_by_name(name)
            if experiment is None:
                try:
                    root = (self.database.parent / "artifacts").as_uri() if self.database else None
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
    def search(
        self,
        query: str,
        limit: int | None = None,
        order: str = "start_time DESC",
        experiment_id: str | None = None,
    ) -> list[Run]:
        """The matching runs of one experiment, or of all."""
        experiments = (
            [experiment_id]
            if experiment_id
            else [found.experiment_id for found in _pages(self.client.search_experiments)]
        )
        page_size = min(limit or PAGE_SIZE, PAGE_SIZE)
        search = partial(
            self.client.search_runs, experiments, query, order_by=[order], max_results=page_size
        )
        return list(islice(_pages(search), limit))

    @plain_errors()
    def write_files(self, run: Run, files: Mapping[str, bytes]) -> None:
        with self._staged(run) as folder:
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)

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


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


@plain_errors()
def open_store(root: Path) -> Store:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or uri_of((root / STORE).resolve() / "mlflow.db")
    if not uri.startswith("sqlite:///"):
        if uri.startswith(("http://", "https://")):
            _check_reachable(uri)
        return Store(uri, None, MlflowClient(uri, registry_uri=uri))
    database = Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0])).resolve()
    if database.exists() and not _is_writable(database):
        uri = uri_of(readable_copy(database))
        return Store(uri, database, MlflowClient(uri, registry_uri=uri))
    with _set_up_lock(database):
        set_up(database)
        return Store(uri, database, MlflowClient(uri, registry_uri=uri))


def _is_writable(database: Path) -> bool:
    return os.access(database, os.W_OK) and os.access(database.parent, os.W_OK)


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
