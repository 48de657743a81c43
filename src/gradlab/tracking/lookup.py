"""Finds the run that a user means."""

import getpass
import re

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from gradlab.errors import UserError
from gradlab.tracking.runs import check_format
from gradlab.tracking.store import Store, plain_errors
from gradlab.tracking.trials import PARENT, LoggedTrial


def find_sweep(store: Store, reference: str) -> Run:
    """By run id, or `latest`."""
    if reference != "latest":
        return _find(store, reference, "sweep")
    if (sweep := latest_sweep(store)) is None:
        raise UserError("There is no sweep here yet. Run one: gradlab train experiment=models")
    return check_format(sweep)


def latest_sweep(store: Store) -> Run | None:
    """The one last started or resumed, and in a shared store one's own before anyone else's."""
    sweeps = store.search("tags.`gradlab.role` = 'sweep'", 200, "tags.`gradlab.opened` DESC")
    own = (sweep for sweep in sweeps if sweep.data.tags["mlflow.user"] == getpass.getuser())
    return next(own, sweeps[0] if sweeps else None)


def trials_of(store: Store, sweep_id: str) -> list[LoggedTrial]:
    runs = store.search(f"tags.`{PARENT}` = '{sweep_id}'")
    runs.sort(key=lambda run: int(run.data.tags["gradlab.number"]))
    return [LoggedTrial(store, check_format(run)) for run in runs]


def find_trial(store: Store, reference: str) -> LoggedTrial:
    """By run id or the start of one, `best`, or `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
    if reference == "best":
        reference = _recommended(store)
    elif reference.startswith("models:/"):
        reference = _registered(store, reference)
    trial = LoggedTrial(store, _find(store, reference, "trial"))
    if not trial.is_whole:
        raise UserError(f"Run {trial.id[:8]} is incomplete: its logging was cut short.")
    return trial


def find_trial_with_model(store: Store, reference: str) -> LoggedTrial:
    trial = find_trial(store, reference)
    if not trial.is_scored or "gradlab.unstored" in trial.tags:
        raise UserError(f"Run {trial.id[:8]} has no model. {trial.message}")
    return trial


def _recommended(store: Store) -> str:
    sweep = find_sweep(store, "latest")
    if recommended := sweep.data.tags.get("gradlab.recommended"):
        return recommended
    why = "recommends no trial" if "gradlab.trials" in sweep.data.tags else "has not finished"
    raise UserError(f"The latest sweep, '{sweep.info.run_name}', {why}. Name a run: run=ID")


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
def _find(store: Store, run_id: str, role: str) -> Run:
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
    if runs[0].data.tags.get("gradlab.role") != role:
        raise UserError(f"Run {run_id} is not a gradlab {role}.")
    return check_format(runs[0])
