"""Rides out a server's short outages, says so, and gives up on long ones.

MLflow's own retries are silent and last many minutes, so they are off during these calls.
"""

import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import requests
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from gradlab.errors import without_passwords

PATIENCE = 60  # seconds, unless MLFLOW_HTTP_REQUEST_TIMEOUT is set
BRIEF_PATIENCE = 5  # after which a wait is mentioned, and a clean-up is abandoned

T = TypeVar("T")
_log = logging.getLogger(__name__)
_silent: set[str] = set()  # the servers that have not answered their latest call
_is_cleaning_up = ContextVar("is_cleaning_up", default=False)
_environment = threading.RLock()


class Outage(ConnectionError):
    """No UserError, since those are also taken to mean that a run is missing or damaged."""


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


@contextmanager
def cleaning_up() -> Iterator[None]:
    """For work on the store after a failure or an interrupt, which it must not delay or hide."""
    token = _is_cleaning_up.set(True)
    try:
        with suppress(Exception):
            yield
    finally:
        _is_cleaning_up.reset(token)


def patiently(uri: str, call: Callable[[], T], earlier: Callable[[], T | None] = lambda: None) -> T:
    """`earlier` finds what a call made whose answer was lost, where it is not safe to repeat."""
    if not is_server(uri):
        return call()
    address = without_passwords(uri)
    with _environment:
        patience = int(os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT", PATIENCE))
    if is_cleaning_up := _is_cleaning_up.get():
        if address in _silent:
            raise Outage(f"The MLflow server {address} does not answer")
        patience = BRIEF_PATIENCE

    def note_silence() -> None:
        if address not in _silent and not is_cleaning_up:
            _log.warning(f"Waiting for the MLflow server {address}, for up to {patience} s.")
        _silent.add(address)

    _silent.discard(address)
    deadline, is_repeat = time.monotonic() + patience, False
    while True:
        try:
            with _single_attempt(patience), _if_slow(note_silence):
                answer = (earlier() if is_repeat else None) or call()
        except (MlflowException, requests.RequestException) as error:
            if not (symptom := _symptom_of_outage(error)):
                _silent.discard(address)
                raise
            note_silence()
            if time.monotonic() > deadline or is_cleaning_up:
                raise Outage(
                    f"Gave up on the MLflow server {address} after {patience} s ({symptom})."
                    " Finished trials are kept: run the same command again when it is back"
                ) from error
            is_repeat = True
            time.sleep(1)
        else:
            _silent.discard(address)
            return answer


class PatientClient:
    """An MlflowClient whose every call is made patiently."""

    def __init__(self, tracking_uri: str, registry_uri: str) -> None:
        self._client = MlflowClient(tracking_uri, registry_uri)
        self._tracking_uri, self._registry_uri = tracking_uri, registry_uri

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._client, name)
        is_registry = "registered_model" in name or "model_version" in name
        uri = self._registry_uri if is_registry else self._tracking_uri
        return lambda *args, **kwargs: patiently(uri, partial(method, *args, **kwargs))

    def create_run(
        self, experiment_id: str, start_time: int, tags: dict[str, str], run_name: str
    ) -> Run:
        def earlier() -> Run | None:
            query = f"attributes.start_time = {start_time} AND attributes.status = 'RUNNING'"
            runs = self._client.search_runs([experiment_id], query)
            return next((run for run in runs if tags.items() <= run.data.tags.items()), None)

        create = partial(self._client.create_run, experiment_id, start_time, tags, run_name)
        return patiently(self._tracking_uri, create, earlier)

    def create_logged_model(
        self,
        experiment_id: str,
        name: str,
        run_id: str,
        tags: dict[str, str],
        params: dict[str, str],
    ) -> LoggedModel:
        def earlier() -> LoggedModel | None:
            query = f"source_run_id = '{run_id}'"
            return next(iter(self._client.search_logged_models([experiment_id], query)), None)

        create = partial(
            self._client.create_logged_model, experiment_id, name, run_id, tags, params
        )
        return patiently(self._tracking_uri, create, earlier)

    def log_outputs(self, run_id: str, models: list[LoggedModelOutput]) -> None:
        def earlier() -> object:
            return (outputs := self._client.get_run(run_id).outputs) and outputs.model_outputs

        patiently(self._tracking_uri, partial(self._client.log_outputs, run_id, models), earlier)

    def create_model_version(
        self, name: str, source: str, run_id: str, **options: Any
    ) -> ModelVersion:
        def earlier() -> ModelVersion | None:
            versions = self._client.get_registered_model(name).latest_versions or []
            return next((version for version in versions if version.source == source), None)

        create = partial(self._client.create_model_version, name, source, run_id, **options)
        return patiently(self._registry_uri, create, earlier)


def _symptom_of_outage(error: Exception) -> str | None:
    """None for an answer that would be the same next time."""
    cause = error if isinstance(error, requests.RequestException) else error.__context__
    match cause:
        case requests.exceptions.SSLError():
            return None
        case requests.Timeout():
            return "no answer"
        case requests.ConnectionError() | requests.exceptions.ChunkedEncodingError():
            return "no connection"
    # MLflow keeps the status of a proxy's or its own failure only in the message.
    if status := re.search(r"(?:too many|failed with error code) (408|429|5\d\d)\b", str(error)):
        return f"HTTP {status[1]}"
    is_unavailable = getattr(error, "error_code", None) == "TEMPORARILY_UNAVAILABLE"
    return "its database is unavailable" if is_unavailable else None


@contextmanager
def _single_attempt(timeout: int) -> Iterator[None]:
    """MLflow reads these for each request. A host's own requests keep their settings."""
    ours = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": str(timeout)}
    with _environment:
        theirs = {name: os.environ[name] for name in ours if name in os.environ}
        try:
            os.environ.update(ours)
            yield
        finally:
            for name in ours:
                os.environ.pop(name, None)
            os.environ.update(theirs)


@contextmanager
def _if_slow(action: Callable[[], None]) -> Iterator[None]:
    timer = threading.Timer(BRIEF_PATIENCE, action)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
