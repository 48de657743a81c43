"""Puts a trial's model in MLflow's registry, if it is good enough."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from mlflow.exceptions import MlflowException

from gradlab.config.commands import Register
from gradlab.config.objective import Objective
from gradlab.errors import UserError, suggestion
from gradlab.tracking.descriptions import version_description
from gradlab.tracking.logged_models import NAME, logged_model_of
from gradlab.tracking.lookup import origin_of
from gradlab.tracking.store import plain_errors
from gradlab.tracking.trials import LoggedTrial, scores_among


@plain_errors()
def register(trial: LoggedTrial, request: Register) -> str:
    """The URI of the new version."""
    trial.model()  # one that does not load is refused
    _check_thresholds(origin_of(trial), request)
    if request.beat_baseline:
        _check_beats_baseline(origin_of(trial))

    client = trial.store.client
    try:
        client.create_registered_model(request.name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    version = _new_version(trial, request.name)
    if request.alias is None:
        return f"models:/{request.name}/{version}"
    client.set_registered_model_alias(request.name, request.alias, version)
    return f"models:/{request.name}@{request.alias}"


def _new_version(trial: LoggedTrial, name: str) -> str:
    """It has its held-out scores as tags too, since its logged model may be in another store."""
    store, scores = trial.store, scores_among(trial.metrics, trial.params["objective"])
    create = partial(
        store.client.create_model_version,
        name,
        run_id=trial.id,
        tags={key: f"{score:.6g}" for key, score in scores.items() if not key.startswith("train_")},
        description=version_description(trial),
    )
    model = logged_model_of(store, trial.run)
    if model is None:
        return create(f"{trial.run.info.artifact_uri}/{NAME}").version
    if (os.environ.get("MLFLOW_REGISTRY_URI") or store.uri) != store.uri:
        return create(model.artifact_location).version
    if store.server:
        return create(model.model_uri, model_id=model.model_id).version
    # Without a server, the model is looked up in the default store, and not told of its version.
    with _as_default_store(store.uri):
        version = create(model.model_uri, model_id=model.model_id).version
    store.client._tracking_client.store.set_model_versions_tags(name, version, model.model_id)
    return version


@contextmanager
def _as_default_store(uri: str) -> Iterator[None]:
    before = os.environ.get("MLFLOW_TRACKING_URI")
    os.environ["MLFLOW_TRACKING_URI"] = uri
    try:
        yield
    finally:
        if not before:
            del os.environ["MLFLOW_TRACKING_URI"]


def _check_thresholds(trial: LoggedTrial, request: Register) -> None:
    for side, sign, limits in ("above", 1, request.at_most), ("below", -1, request.at_least):
        for metric, limit in limits.items():
            if metric not in trial.metrics:
                hint = suggestion(metric, trial.metrics)
                raise UserError(f"The run has no metric '{metric}'. {hint}")
            if sign * (value := trial.metrics[metric]) > sign * limit:
                raise UserError(f"Not registered: {metric} is {value:.6g}, {side} {limit:g}.")


def _check_beats_baseline(trial: LoggedTrial) -> None:
    objective = trial.params["objective"]
    goal = Objective(objective)
    constant = goal.metric.baseline.name
    way_out = "Set beat_baseline=false to register it all the same."
    if objective not in trial.metrics:
        raise UserError(
            f"Not registered: no validation rows show that it beats the {constant}. {way_out}"
        )
    score, baseline = trial.metrics[objective], trial.metrics[f"baseline_{objective}"]
    if goal.badness(baseline) - goal.badness(score) <= goal.resolution(baseline):
        raise UserError(
            f"Not registered: its {objective} of {score:.6g} does not beat the {constant}"
            f" baseline's {baseline:.6g}. {way_out}"
        )
