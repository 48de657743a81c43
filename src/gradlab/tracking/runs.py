"""Starts and ends runs, and writes records to them."""

import getpass
import json
import math
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote, urlparse

import psutil
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import read_mlflow_creds

from gradlab.errors import UserError, without_passwords
from gradlab.provenance import code_version, digest, git_commit
from gradlab.record import Record
from gradlab.tracking import tags
from gradlab.tracking.batches import log_batch
from gradlab.tracking.markdown import literal, paragraphs
from gradlab.tracking.outages import cleaning_up, is_server
from gradlab.tracking.store import Store, is_denied, plain_errors

# The layout of a run's tags and files. Later versions of gradlab read all earlier ones.
RUN_FORMAT = 2
# MLflow's limits, in characters. A tag may hold a little more than a param.
LONGEST_NAME, LONGEST_VALUE = 250, 6000


@plain_errors()
def start_run(
    store: Store, experiment_id: str, name: str, identity: dict[str, str], seconds_ago: float = 0
) -> Run:
    origin = {
        tags.FORMAT: str(RUN_FORMAT),
        tags.CODE: code_version(),
        tags.PROCESS: this_process(),
        tags.USER: user_name(),
        tags.SOURCE: "gradlab",
    }
    if commit := git_commit():
        origin[tags.COMMIT] = commit
    start = int((time.time() - seconds_ago) * 1000)
    name = _short(name, LONGEST_NAME)
    return store.client.create_run(experiment_id, start, origin | identity, name)


@contextmanager
def ending(store: Store, run: Run, status: str = "FINISHED") -> Iterator[None]:
    """Gives the run its status last of all, so that a FINISHED run is always a whole one."""
    try:
        yield
    except BaseException as error:
        with cleaning_up():
            failure = "FAILED" if isinstance(error, Exception) else "KILLED"
            store.client.set_terminated(run.info.run_id, failure)
        raise
    with plain_errors():
        store.client.set_terminated(run.info.run_id, status)


@plain_errors()
def write_record(
    store: Store,
    run: Run,
    record: Record,
    facts: dict[str, str] | None = None,
    about: Mapping[str, str] | None = None,
) -> None:
    """`about` names the logged model and the dataset that the metrics also belong to."""
    now = int(time.time() * 1000)
    points = []
    for key, (steps, values) in record.histories.items():
        points += [(key, value, step) for step, value in zip(steps, values, strict=True)]
    points += [(key, value, 0) for key, value in record.metrics.items()]
    facts = dict(facts or {})
    if record.notes:  # the UI shows this tag as the run's description, in Markdown
        facts[tags.DESCRIPTION] = paragraphs(map(literal, record.notes))
    if record.files:
        store.write_files(run, record.files)
    log_batch(
        store,
        run,
        metrics=[
            Metric(_safe(key), float(value), now, int(step), **about or {})
            for key, value, step in points
            if math.isfinite(value)
        ],
        params=[Param(key, value) for key, value in as_params(record.params).items()],
        tags=[RunTag(key, _short(value)) for key, value in facts.items()],
    )
    run.data.tags.update(facts)


def as_params(values: Mapping[str, str]) -> dict[str, str]:
    return {_safe(key): _short(value) for key, value in values.items()}


def as_tag(values: Mapping[str, str]) -> str:
    """JSON that fits in a tag, which it would no longer be if it were cut as a whole."""
    longest = LONGEST_VALUE
    while True:
        text = json.dumps({key: _short(value, longest) for key, value in values.items()})
        if len(text) <= LONGEST_VALUE or longest < 50:
            return text
        longest //= 2


def user_name() -> str:
    """The login to the server, if there is one: several people may share an account here."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if not is_server(uri):
        return getpass.getuser()
    address = urlparse(uri)
    login = unquote(address.username or "") if address.password else read_mlflow_creds().username
    return login or getpass.getuser()


def is_own() -> str:
    """A filter for this user's runs."""
    return f'tags.`{tags.USER}` = "{user_name()}"'


def this_process() -> str:
    return f"{os.getpid()}@{socket.gethostname()}"


@plain_errors()
def close_abandoned_runs(store: Store, experiment_id: str) -> None:
    """Mark as KILLED what a process of this user's on this machine left RUNNING when it died."""
    for run in store.search(
        f"attributes.status = 'RUNNING' AND {is_own()}", experiment_id=experiment_id
    ):
        pid, _, host = run.data.tags.get(tags.PROCESS, "").partition("@")
        if host == socket.gethostname() and not psutil.pid_exists(int(pid)):
            with _if_allowed():  # a token does not say whose it is
                store.client.set_terminated(run.info.run_id, "KILLED")
                if run.data.tags.get(tags.ROLE) == "trial":  # cut short while being logged
                    discard(store, run)


@plain_errors()
def discard(store: Store, run: Run) -> None:
    """Whoever may edit an experiment but not delete in it takes the run out of its sweeps."""
    with _if_allowed():
        its_own = f"source_run_id = '{run.info.run_id}'"
        for model in store.client.search_logged_models([run.info.experiment_id], its_own):
            store.client.delete_logged_model(model.model_id)
        store.client.delete_run(run.info.run_id)
        return
    for key in run.data.tags:
        if key == tags.PARENT or key.startswith(tags.member_of("")):
            store.client.delete_tag(run.info.run_id, key)


@contextmanager
def _if_allowed() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if not is_denied(error):
            raise


def format_of(run: Run) -> int:
    return int(run.data.tags.get(tags.FORMAT, 0))


def check_format(run: Run) -> Run:
    if format_of(run) > RUN_FORMAT:
        raise UserError(f"Run {run.info.run_id} was stored by a newer gradlab. Upgrade to open it.")
    return run


def _safe(key: str) -> str:
    """One key with a character that MLflow refuses would fail its whole batch."""
    return re.sub(r"[^\w /.:-]", "_", key)[:LONGEST_NAME]


def _short(value: str, longest: int = LONGEST_VALUE) -> str:
    """Values that differ still do when cut. PostgreSQL stores no NUL."""
    text = without_passwords(value).replace("\0", "\\0")
    return text if len(text) <= longest else f"{text[: longest - 11]}...{digest(text):.8}"
