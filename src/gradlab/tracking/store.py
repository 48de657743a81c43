"""Opens the MLflow store: the one in this folder, or the one that MLFLOW_TRACKING_URI names."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from urllib.parse import unquote, urlparse

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, LoggedModel, Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy.exc import SQLAlchemyError

from gradlab.errors import UserError, without_passwords
from gradlab.paths import STORE
from gradlab.tracking import tags
from gradlab.tracking.database import readable_copy, set_up, uri_of
from gradlab.tracking.outages import PatientClient, is_server, patiently

PAGE_SIZE = 5000
DEFAULT_EXPERIMENT = "gradlab"
_FAILURES = MlflowException, requests.RequestException, SQLAlchemyError, sqlite3.Error, ImportError


@contextmanager
def plain_errors() -> Iterator[None]:
    """A decorator for work on the store, whose failures are about the store and not the code."""
    try:
        yield
    except _FAILURES as error:
        # A database names the cause after a preamble, and before the statement and its values.
        cause = re.sub(r"(?s)\(raised as a result of .*?\)\s|\[SQL:.*", "", str(error))
        raise UserError(f"MLflow: {without_passwords(' '.join(cause.split()))[:1000]}") from error


def is_denied(error: MlflowException) -> bool:
    return error.error_code == "PERMISSION_DENIED"


@dataclass(frozen=True)
class Store:
    uri: str  # may hold a password: never log or print it
    database: Path | None  # if the store is an SQLite file
    client: MlflowClient

    @property
    def server(self) -> str | None:
        return without_passwords(self.uri).rstrip("/") if is_server(self.uri) else None

    @plain_errors()
    def experiment_id(self, name: str | None) -> str:
        """For logging to. One that cannot be logged to is refused now, before any training."""
        name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
        if self.database and not _is_writable(self.database):
            raise UserError(f"The store {self.database} is read-only, so nothing can be logged.")
        with _set_up_lock(self.database):
            experiment = self.client.get_experiment_by_name(name) or self._new_experiment(name)
        if experiment.lifecycle_stage == "deleted":
            raise UserError(
                f"The MLflow experiment '{name}' was deleted, and its name cannot be used again."
                " Restore it, or choose another with mlflow_experiment=NAME."
            )
        if self.server or tags.USED not in experiment.tags:
            self._mark_as_used(experiment)
        return experiment.experiment_id

    def _mark_as_used(self, experiment: Experiment) -> None:
        try:
            self.client.set_experiment_tag(experiment.experiment_id, tags.USED, "true")
        except MlflowException as error:
            if is_denied(error):
                raise UserError(
                    f"You may not log to the MLflow experiment '{experiment.name}'. Ask its owner"
                    " for EDIT permission, or choose another with mlflow_experiment=NAME."
                ) from error
            # Of clients that add a tag at the same moment, all but one fail.
            if tags.USED not in self.client.get_experiment(experiment.experiment_id).tags:
                raise

    def _new_experiment(self, name: str) -> Experiment:
        root = (self.database.parent / "artifacts").as_uri() if self.database else None
        try:
            return self.client.get_experiment(self.client.create_experiment(name, root))
        except MlflowException:  # no lock covers a server's other clients
            if (experiment := self.client.get_experiment_by_name(name)) is None:
                raise
            return experiment

    @plain_errors()
    def search(
        self,
        query: str,
        limit: int | None = None,
        order: str = "start_time DESC",
        experiment_id: str | None = None,
    ) -> list[Run]:
        """The matching runs of one experiment, or of all.

        The first few are looked for where gradlab has logged, and only failing that everywhere:
        a team's server has thousands of experiments, and the first release marked none.
        """

        def runs_in(experiments: list[str]) -> list[Run]:
            page_size = min(limit or PAGE_SIZE, PAGE_SIZE)
            search = partial(
                self.client.search_runs, experiments, query, order_by=[order], max_results=page_size
            )
            return list(islice(_pages(search), limit)) if experiments else []

        if experiment_id:
            return runs_in([experiment_id])
        found = runs_in(self._experiments(f"tags.`{tags.USED}` = 'true'")) if limit else []
        return found or runs_in(self._experiments())

    def _experiments(self, query: str | None = None) -> list[str]:
        search = partial(self.client.search_experiments, filter_string=query)
        return [experiment.experiment_id for experiment in _pages(search)]

    @plain_errors()
    def write_files(self, run: Run | LoggedModel, files: Mapping[str, bytes]) -> None:
        with self._staged(run) as folder:
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)

    @contextmanager
    def fetched(self, run: Run | LoggedModel, name: str) -> Iterator[Path]:
        if folder := local_folder(run):
            yield folder / name
            return
        with TemporaryDirectory() as download:
            repository = get_artifact_repository(_location(run), self.uri)
            file = Path(download, Path(name).name)
            # The public call lists the folder first, and waits in threads that outlast Ctrl-C.
            with plain_errors():
                patiently(self.uri, partial(repository._download_file, name, str(file)))
            yield file

    @contextmanager
    def _staged(self, run: Run | LoggedModel) -> Iterator[Path]:
        if folder := local_folder(run):
            yield folder
            return
        with TemporaryDirectory() as upload:
            yield Path(upload)
            repository = get_artifact_repository(_location(run), self.uri)
            patiently(self.uri, partial(repository.log_artifacts, upload))


def _location(run: Run | LoggedModel) -> str:
    return run.info.artifact_uri if isinstance(run, Run) else run.artifact_location


def local_folder(run: Run | LoggedModel) -> Path | None:
    location = urlparse(_location(run))
    return Path(unquote(location.path)) if location.scheme == "file" else None


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


@plain_errors()
def open_store(root: Path) -> Store:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or uri_of((root / STORE).resolve() / "mlflow.db")
    if not uri.startswith("sqlite:///"):
        if is_server(uri):
            _check_reachable(uri)
        return Store(uri, None, _client(uri))
    database = Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0])).resolve()
    if database.exists() and not _is_writable(database):
        uri = uri_of(readable_copy(database))
        return Store(uri, database, _client(uri))
    with _set_up_lock(database):
        set_up(database)
        return Store(uri, database, _client(uri))


def _client(uri: str) -> MlflowClient:
    registry = os.environ.get("MLFLOW_REGISTRY_URI") or uri
    if is_server(uri) or is_server(registry):
        return cast(MlflowClient, PatientClient(uri, registry))
    return MlflowClient(uri, registry)


def _is_writable(database: Path) -> bool:
    return os.access(database, os.W_OK) and os.access(database.parent, os.W_OK)


def _set_up_lock(database: Path | None) -> AbstractContextManager[object]:
    """Processes that create the same tables or the same experiment at once would crash."""
    return FileLock(database.with_suffix(".lock")) if database else nullcontext()


@cache
def _check_reachable(uri: str) -> None:
    """A server that was never there is a mistake, and not an outage to wait for."""
    try:
        requests.head(f"{without_passwords(uri).rstrip('/')}/health", timeout=5)
    except (requests.exceptions.SSLError, requests.ReadTimeout):
        pass  # it is there: slow, or with a certificate for which MLflow has its own settings
    except requests.RequestException:
        raise UserError(
            f"The tracking server {uri} does not answer. Start it, or unset MLFLOW_TRACKING_URI."
        ) from None
