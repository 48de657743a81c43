"""The run of a sweep: starting it, finding trials that it can reuse, and giving it its verdict."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from mlflow.entities import Run

from gradlab.errors import UserError
from gradlab.provenance import code_version, digest
from gradlab.record import Record
from gradlab.reports.verdict import Verdict
from gradlab.tracking import tags
from gradlab.tracking.datasets import inputs_of, log_inputs
from gradlab.tracking.descriptions import describe_experiment, sweep_description
from gradlab.tracking.lookup import trials_of
from gradlab.tracking.outages import cleaning_up
from gradlab.tracking.recording import conclusion_tags
from gradlab.tracking.runs import discard, is_own, start_run, this_process, write_record
from gradlab.tracking.standings import mark_trials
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
def sound_trials(store: Store, sweep: Run, keep_failed: bool) -> dict[str, LoggedTrial]:
    """The sweep's trials by key, after deleting those that are to be trained again."""
    kept = {}
    for trial in tidy(store, sweep):
        if trial.is_reusable() or (keep_failed and trial.outcome == "failed"):
            kept[trial.key] = trial
        else:
            discard(store, trial.run)
    return kept


@plain_errors()
def adopt(store: Store, sweep: Run, wanted: Mapping[str, str]) -> dict[str, LoggedTrial]:
    """Sound runs from elsewhere in the experiment. `wanted` has the data's version for each key."""
    found = {}
    for trial in _with_keys(store, sweep.info.experiment_id, wanted):
        if trial.key not in found and trial.is_reusable():
            found[trial.key] = trial
            if not trial.origin_id:
                store.client.set_tag(trial.id, tags.member_of(sweep.info.run_id), "")
    return found


@plain_errors()
def release(store: Store, sweep: Run, trials: Iterable[LoggedTrial]) -> None:
    """Take trials out of the sweep, such as a blend whose members have since been outdone."""
    for trial in trials:
        store.client.delete_tag(trial.id, tags.member_of(sweep.info.run_id))
        if len(trial.sweeps) == 1 and tags.STANDING in trial.tags:
            store.client.delete_tag(trial.id, tags.STANDING)


def _with_keys(
    store: Store, experiment_id: str, wanted: Mapping[str, str]
) -> Iterator[LoggedTrial]:
    """One search for all trials on the same data, unless they are so many that one each is less."""

    def search(query: str, limit: int) -> list[Run]:
        finished = f"{query} AND attributes.status = 'FINISHED' AND {is_own()}"
        return store.search(finished, limit, experiment_id=experiment_id)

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


@plain_errors()
def conclude_sweep(
    store: Store,
    sweep: Run,
    verdict: Verdict,
    trials: Sequence[LoggedTrial],
    final: LoggedTrial | None,
    record: Record,
) -> None:
    mark_trials(store, sweep, verdict, trials)
    save_view(store, sweep, verdict)
    log_inputs(store, sweep, (one for trial in trials for one in inputs_of(trial.params)))
    facts = {
        tags.N_TRIALS: str(verdict.n_trials),
        tags.MARGIN: str(verdict.margin),
        tags.DESCRIPTION: sweep_description(sweep, verdict, final, record.notes),
        **conclusion_tags(verdict.recommended_run_id, final),
    }
    write_record(store, sweep, Record(files=record.files), facts)
    describe_experiment(store, sweep)
