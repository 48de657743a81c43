"""Starts and ends runs, and writes records to them."""

import getpass
import math
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from mlflow.entities import Metric, Param, Run, RunTag

from gradlab.errors import UserError, without_passwords
from gradlab.provenance import code_version, git_commit
from gradlab.record import Record
from gradlab.tracking import tags
from gradlab.tracking.store import Store, plain_errors

# The layout of a run's tags and files. Later versions of gradlab read all earlier ones.
RUN_FORMAT = 2


@plain_errors()
def start_run(
    store: Store, experiment_id: str, name: str, identity: dict[str, str], seconds_ago: float = 0
) -> Run:
    origin = {
        tags.FORMAT: str(RUN_FORMAT),
        tags.CODE: code_version(),
        tags.PROCESS: this_process(),
        tags.USER: getpass.getuser(),
        tags.SOURCE: "gradlab",
    }
    if commit := git_commit():
        origin[tags.COMMIT] = commit
    start = int((time.time() - seconds_ago) * 1000)
    return store.client.create_run(experiment_id, start, origin | identity, name[:250])


@contextmanager
def ending(store: Store, run: Run, status: str = "FINISHED") -> Iterator[None]:
    """Gives the run its status last of all, so that a FINISHED run is always a whole one."""
    try:
        yield
    except BaseException as error:
        with suppress(Exception):  # the store may be the very thing that failed
            failure = "FAILED" if isinstance(error, Exception) else "KILLED"
            store.client.set_terminated(run.info.run_id, failure)
        raise
    with plain_errors():
        store.client.set_terminated(run.info.run_id, status)


@plain_errors()
def write_record(
    store: Store, run: Run, record: Record, facts: dict[str, str] | None = None
) -> None:
    now = int(time.time() * 1000)
    points = [(key, value, 0) for key, value in record.metrics.items()]
    for key, (steps, values) in record.histories.items():
        points += [(key, value, step) for step, value in zip(steps, values, strict=True)]
    facts = dict(facts or {})
    if record.notes:  # the UI shows this tag as the run's description, in Markdown
        facts[tags.DESCRIPTION] = "\n\n".join(map(_literal, record.notes))
    store.write_files(run, record.files)
    store.client.log_batch(
        run.info.run_id,
        metrics=[
            Metric(_safe(key), float(value), now, int(step))
            for key, value, step in points
            if math.isfinite(value)
        ],
        params=[Param(_safe(key), _short(value)) for key, value in record.params.items()],
        tags=[RunTag(key, _short(value)) for key, value in facts.items()],
    )
    run.data.tags.update(facts)


def is_own() -> str:
    """A filter for this user's runs."""
    return f'tags.`{tags.USER}` = "{getpass.getuser()}"'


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
            store.client.set_terminated(run.info.run_id, "KILLED")


def format_of(run: Run) -> int:
    return int(run.data.tags.get(tags.FORMAT, 0))


def check_format(run: Run) -> Run:
    if format_of(run) > RUN_FORMAT:
        raise UserError(f"Run {run.info.run_id} was stored by a newer gradlab. Upgrade to open it.")
    return run


def _safe(key: str) -> str:
    """One key with a character that MLflow refuses would fail its whole batch."""
    return re.sub(r"[^\w /.:-]", "_", key)[:250]


def _short(value: str) -> str:
    return without_passwords(value)[:6000]


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>!#|~&])", r"\\\1", text)
