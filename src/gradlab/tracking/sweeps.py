"""The run of a sweep: starting it, resuming it, and giving it its verdict."""

from mlflow.entities import Run

from gradlab.tracking.lookup import trials_of
from gradlab.tracking.runs import start_run, this_process
from gradlab.tracking.store import Store, plain_errors
from gradlab.tracking.trials import LoggedTrial


@plain_errors()
def open_sweep(store: Store, experiment_id: str, name: str, key: str, force: bool) -> Run:
    """The latest sweep with this key, running again, or else a new one."""
    earlier = store.client.search_runs(
        [experiment_id], f"tags.`gradlab.key` = '{key}'", max_results=1
    )
    if force or not earlier:
        return start_run(store, experiment_id, name, {"gradlab.role": "sweep", "gradlab.key": key})
    store.client.set_tag(earlier[0].info.run_id, "gradlab.process", this_process())
    store.client.update_run(earlier[0].info.run_id, "RUNNING")
    return earlier[0]


@plain_errors()
def whole_trials(store: Store, sweep_id: str, keep_failed: bool) -> list[LoggedTrial]:
    """The sweep's trials, after deleting those that were cut short while being logged."""
    kept = []
    for trial in trials_of(store, sweep_id):
        status = trial.run.info.status
        if status == "FINISHED" or (keep_failed and trial.tags.get("gradlab.outcome") == "failed"):
            kept.append(trial)
            continue
        if status == "RUNNING":
            store.client.set_terminated(trial.id, "KILLED")
        store.client.delete_run(trial.id)
    return kept
