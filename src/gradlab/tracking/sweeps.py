"""The run of a sweep: starting it, finding trials that it can reuse, and giving it its verdict."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from mlflow.entities import Run

from gradlab.errors import UserError
from gradlab.provenance import code_version, digest
from gradlab.record import Record
from gradlab.reports.verdict import Verdict
from gradlab.tracking import tags
from gradlab.tracking.lookup import trials_of
from gradlab.tracking.outages import cleaning_up
from gradlab.tracking.runs import discard, is_own, start_run, this_process, write_record
from gradlab.tracking.store import Store, plain_errors
from gradlab.tracking.trials import LoggedTrial
from gradlab.tracking.views import save_view


def sweep_with_key(store: Store, key: str, experiment_id: str | None = None) -> Run | None:
    query = f"tags.`{tags.KEY}` = '{key}' AND {is_own()}"
    return next(iter(store.search(query, 1, experiment_id=experiment_id)), None)


@plain_errors()
def open_sweep(
    store: Store, experiment_id: str, name: str, key: str, root: Path, force: bool
) -> Run:
    """The latest sweep with this key, running again, or else a new one."""
    opening = {
        tags.OPENED: datetime.now(UTC).isoformat(timespec="microseconds"),
        tags.FOLDER: digest(str(root)),
        tags.PROCESS: this_process(),
    }
    if force or not (sweep := sweep_with_key(store, key, experiment_id)):
        return start_run(store, experiment_id, name, {tags.ROLE: "sweep", tags.KEY: key} | opening)

    # In this folder a lock has shown that its command is gone; elsewhere, it may be at work.
    if sweep.info.status == "RUNNING" and sweep.data.tags[tags.FOLDER] != opening[tags.FOLDER]:
        process = sweep.data.tags[tags.PROCESS]
        raise UserError(
            f"This sweep is running from another folder, as process {process}."
            " Wait for it or resume it there, or start anew with force=true."
        )
    write_record(store, sweep, Record(), opening)
    store.client.update_run(sweep.info.run_id, "RUNNING")
    return sweep


@plain_errors()
def adopt_existing(store: Store, sweep: Run, wanted: Mapping[str, str]) -> list[LoggedTrial]:
    """The sweep's sound trials, joined by any others with a wanted key.

    `wanted` maps each key to the version of its data. A failed or damaged trial is deleted.
    """
    kept = {}
    for trial in tidy(store, sweep):
        if trial.is_reusable():
            kept[trial.key] = trial
        else:
            discard(store, trial.run)
    missing = {key: data for key, data in wanted.items() if key not in kept}
    for trial in _with_keys(store, sweep.info.experiment_id, missing):
        if trial.key not in kept and trial.is_reusable():
            store.client.set_tag(trial.id, tags.member_of(sweep.info.run_id), "")
            kept[trial.key] = trial
    return list(kept.values())


def _with_keys(
    store: Store, experiment_id: str, wanted: Mapping[str, str]
) -> Iterator[LoggedTrial]:
    """One search for all trials on the same data, unless they are so many that one each is less."""

    def search(query: str, limit: int) -> list[Run]:
        own_trials = (
            f"tags.`{tags.ROLE}` = 'trial' AND attributes.status = 'FINISHED' AND {is_own()}"
        )
        return store.search(f"{query} AND {own_trials}", limit, experiment_id=experiment_id)

    most = 4 * len(wanted)
    for data in set(wanted.values()):
        runs = search(
            f"tags.`{tags.DATA}` = '{data}' AND tags.`{tags.CODE}` = '{code_version()}'", most
        )
        if len(runs) == most:
            runs = [run for key in wanted for run in search(f"tags.`{tags.KEY}` = '{key}'", 1)]
        yield from (LoggedTrial(store, run) for run in runs if run.data.tags[tags.KEY] in wanted)


@plain_errors()
def tidy(store: Store, sweep: Run) -> list[LoggedTrial]:
    """The sweep's trials, after deleting those that were cut short while being logged."""
    trials = trials_of(store, sweep)
    for trial in trials:
        if not trial.is_whole:
            store.client.set_terminated(trial.id, "KILLED")
            discard(store, trial.run)
    return [trial for trial in trials if trial.is_whole]


@contextmanager
def tidied_on_failure(store: Store, sweep: Run) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with cleaning_up():
            tidy(store, sweep)
        raise


def conclude_sweep(store: Store, sweep: Run, verdict: Verdict, record: Record) -> None:
    conclusion = {
        tags.N_TRIALS: str(verdict.n_trials),
        tags.RECOMMENDED: verdict.recommended_run_id or "",
        tags.MARGIN: str(verdict.margin),
    }
    write_record(store, sweep, record, conclusion)
    save_view(store, sweep, verdict)
