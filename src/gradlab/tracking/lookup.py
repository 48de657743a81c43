"""Finds the run that a user means."""

import re

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from gradlab.errors import UserError
from gradlab.tracking import tags
from gradlab.tracking.runs import check_format, format_of, is_own
from gradlab.tracking.store import Store, plain_errors
from gradlab.tracking.trials import LoggedTrial


def find_sweep(store: Store, reference: str) -> Run:
    """By run id, or `latest`."""
    if reference != "latest":
        return _find(store, reference, "sweep")
    if (sweep := latest_sweep(store)) is None:
        raise UserError("There is no sweep here yet. Run one: gradlab train experiment=models")
    return sweep


def latest_sweep(store: Store) -> Run | None:
    """The one last started or resumed."""
    return _first(store, f"tags.`{tags.ROLE}` = 'sweep'", f"tags.`{tags.OPENED}` DESC")


def best_run_id(store: Store) -> str:
    """What the latest finished `train` produced."""
    finished = f"tags.`{tags.RECOMMENDED}` LIKE '%' AND attributes.status = 'FINISHED'"
    if (latest := _first(store, finished, "end_time DESC")) is None:
        raise UserError(
            "No `train` has finished here yet. Run one: gradlab train experiment=models"
        )
    if not (run_id := latest.data.tags[tags.RECOMMENDED]):
        name = latest.info.run_name
        raise UserError(f"The latest sweep, '{name}', recommends no trial. Name a run: run=ID")
    return latest.data.tags.get(tags.FINAL) or run_id


def members_filter(sweep: Run) -> str:
    if format_of(sweep) == 1:  # no trial was reused then
        return f"tags.`{tags.PARENT}` = '{sweep.info.run_id}'"
    return f"tags.`{tags.member_of(sweep.info.run_id)}` LIKE '%'"


def trials_of(store: Store, sweep: Run) -> list[LoggedTrial]:
    runs = store.search(members_filter(sweep), experiment_id=sweep.info.experiment_id)
    return [LoggedTrial(store, check_format(run)) for run in runs]


def find_trial(store: Store, reference: str) -> LoggedTrial:
    """By run id or the start of one, `best`, or `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
    if reference == "best":
        reference = best_run_id(store)
    elif reference.startswith("models:/"):
        reference = _registered(store, reference)
    trial = LoggedTrial(store, _find(store, reference, "trial", "final"))
    if not trial.is_whole:
        raise UserError(f"Run {trial.id[:8]} is incomplete: its logging was cut short.")
    return trial


def origin_of(trial: LoggedTrial) -> LoggedTrial:
    """The trial whose scores speak for a model: its own, unless it is a final one."""
    return find_trial(trial.store, trial.origin_id) if trial.origin_id else trial


def _first(store: Store, query: str, order: str) -> Run | None:
    """In a shared store, one's own comes before anyone else's."""
    found = store.search(f"{query} AND {is_own()}", 1, order) or store.search(query, 1, order)
    return check_format(found[0]) if found else None


@plain_errors()
def _registered(store: Store, uri: str) -> str:
    parts = re.fullmatch(r"models:/([^@/]+)(?:@(.+)|/(\d+))", uri)
    if not parts:
        raise UserError(f"'{uri}' should read models:/NAME@ALIAS or models:/NAME/VERSION.")
    name, alias, version = parts.groups()
    if alias:
        return str(store.client.get_model_version_by_alias(name, alias).run_id)
    return str(store.client.get_model_version(name, version).run_id)


@plain_errors()
def _find(store: Store, run_id: str, *roles: str) -> Run:
    runs = []
    if re.fullmatch(r"[0-9a-f]{32}", run_id):
        try:
            runs = [store.client.get_run(run_id)]
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
    elif re.fullmatch(r"[0-9a-f]{6,}", run_id):
        runs = store.search(f"attributes.run_id LIKE '{run_id}%'", limit=2)
    if len(runs) != 1:
        raise UserError(
            f"There is {'more than one' if runs else 'no'} run '{run_id}' in this store."
        )
    if runs[0].info.lifecycle_stage == "deleted":
        raise UserError(f"Run {run_id[:8]} was deleted. Restore it, or name another: run=ID")
    if runs[0].data.tags.get(tags.ROLE) not in roles:
        raise UserError(f"Run {run_id} is not a gradlab {roles[0]}.")
    return check_format(runs[0])
