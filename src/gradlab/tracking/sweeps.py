"""The run of a sweep: starting it, resuming it, and giving it its verdict."""

from datetime import UTC, datetime
from pathlib import Path

from mlflow.entities import Run

from gradlab.errors import UserError
from gradlab.provenance import digest
from gradlab.record import Record
from gradlab.tracking.lookup import trials_of
from gradlab.tracking.runs import start_run, this_process, write_record
from gradlab.tracking.store import Store, plain_errors
from gradlab.tracking.trials import LoggedTrial


@plain_errors()
def open_sweep(store: Store, experiment_id: str, name: str, key: str, force: bool) -> Run:
    """The latest sweep with this key, running again, or else a new one."""
    earlier = store.client.search_runs(
        [experiment_id], f"tags.`gradlab.key` = '{key}'", max_results=1
    )
    opening = {
        "gradlab.opened": datetime.now(UTC).isoformat(timespec="microseconds"),
        "gradlab.folder": digest(str(Path.cwd())),
        "gradlab.process": this_process(),
    }
    if force or not earlier:
        identity = {"gradlab.role": "sweep", "gradlab.key": key}
        return start_run(store, experiment_id, name, identity | opening)

    sweep, tags = earlier[0], earlier[0].data.tags
    # In this folder a lock has shown that its command is gone; elsewhere, it may be at work.
    if sweep.info.status == "RUNNING" and tags["gradlab.folder"] != opening["gradlab.folder"]:
        raise UserError(
            f"This sweep is running from another folder, as process {tags['gradlab.process']}."
            " Wait for it or resume it there, or start anew with force=true."
        )
    write_record(store, sweep, Record(tags=opening))
    store.client.update_run(sweep.info.run_id, "RUNNING")
    return sweep


@plain_errors()
def whole_trials(store: Store, sweep_id: str, keep_failed: bool) -> list[LoggedTrial]:
    """The sweep's trials, after deleting those that were cut short while being logged."""
    kept = []
    for trial in trials_of(store, sweep_id):
        if trial.is_whole and (keep_failed or trial.outcome != "failed"):
            kept.append(trial)
            continue
        if trial.run.info.status == "RUNNING":
            store.client.set_terminated(trial.id, "KILLED")
        store.client.delete_run(trial.id)
    return kept
