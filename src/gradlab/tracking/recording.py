"""Logs a trial as a run."""

import json

import msgspec
import numpy as np
from mlflow.entities import Run

from gradlab.config.trial import Trial
from gradlab.config.typed import flatten
from gradlab.histories import npz
from gradlab.provenance import digest, package_versions
from gradlab.record import UNSCORED, Evaluation, Record
from gradlab.reports.style import RED, brief
from gradlab.tracking import tags
from gradlab.tracking.datasets import inputs_of, log_inputs
from gradlab.tracking.descriptions import describe_experiment, trial_description
from gradlab.tracking.logged_models import log_model
from gradlab.tracking.runs import as_params, as_tag, ending, start_run, write_record
from gradlab.tracking.store import Store, plain_errors
from gradlab.tracking.trials import QUOTED, LoggedTrial, scores_among

_LOSSES = "val_loss", "train_loss"


@plain_errors()
def log_trial(
    store: Store, experiment_id: str, trial: Trial, evaluation: Evaluation, sweep: Run | None
) -> LoggedTrial:
    record = evaluation.record
    quoted = trial.origin.scores if trial.origin else {}
    metrics = {QUOTED + name: score for name, score in quoted.items()} | record.metrics
    scores = scores_among(metrics, trial.config.objective)
    params, inputs = _params(trial), inputs_of(record.params)
    others = sorted(
        (name for name in metrics if name not in scores), key=lambda name: name.endswith("_seconds")
    )
    losses = {name: record.histories[name] for name in _LOSSES if name in record.histories}
    rest = Record(
        params=params | record.params,
        metrics={name: metrics[name] for name in others},
        histories=losses | record.histories,
        files=record.files | _files(trial, record),
    )
    # The run is made only now, so that a trial which is killed at work leaves nothing behind.
    seconds = sum(value for key, value in metrics.items() if key.endswith("_seconds"))
    run = start_run(store, experiment_id, brief(trial.name), _identity(trial, sweep), seconds)
    with ending(store, run, "FAILED" if evaluation.outcome == "failed" else "FINISHED"):
        log_inputs(store, run, inputs)
        about = {}
        if evaluation.model:
            own = {key: value for key, value in params.items() if key.startswith("model.")}
            about = {
                "model_id": log_model(store, run, evaluation.model, as_params(own)),
                "dataset_name": inputs[0].dataset.name,
                "dataset_digest": inputs[0].dataset.digest,
            }
        # The UI lists metrics in the order that they came: scores, curves, counts and times.
        write_record(store, run, Record(metrics=scores), about=about)
        write_record(store, run, rest, _facts(run, trial, evaluation, scores))
    return LoggedTrial(store, store.client.get_run(run.info.run_id))


def conclude_lone_trial(trial: LoggedTrial, final: LoggedTrial | None) -> None:
    """It is its own recommendation, if it has scores."""
    if trial.is_scored:
        facts = conclusion_tags(trial.id, final) | {tags.STANDING: "recommended"}
        write_record(trial.store, trial.run, Record(), facts)
        describe_experiment(trial.store, trial.run)


def conclusion_tags(recommended: str | None, final: LoggedTrial | None) -> dict[str, str]:
    """What `best` is found by."""
    final_id = final.id if final and final.has_model else ""
    return {tags.RECOMMENDED: recommended or "", tags.FINAL: final_id}


def _params(trial: Trial) -> dict[str, str]:
    # Settings that are off would only add empty columns to the UI; config.yaml has them all.
    params = {
        key: value
        for key, value in flatten(trial.config.to_plain()).items()
        if not key.startswith("dataset.") or value not in ("null", "[]")
    }
    if members := trial.config.members:
        del params["members"]
        # Without their seeds, so that the blends of several seeds are repeats of one candidate.
        settings = digest(
            [(m.model.params | {"random_state": 0}, m.preprocessing) for m in members]
        )
        params["model.members"] = f"{'+'.join(m.model.name for m in members)} {settings:.6}"
    return params


def _files(trial: Trial, record: Record) -> dict[str, bytes]:
    losses = {key: np.array(curve) for key, curve in record.histories.items() if key in _LOSSES}
    return {
        "config.yaml": msgspec.yaml.encode(trial.config.to_plain()),
        "packages.json": json.dumps(package_versions(), indent=1).encode(),
        "notes.json": json.dumps(record.notes, ensure_ascii=False).encode(),
        "curves.npz": npz(losses),  # far quicker for a report to read than step metrics
    }


def _identity(trial: Trial, sweep: Run | None) -> dict[str, str]:
    identity = {tags.ROLE: "trial", tags.KEY: trial.key, tags.SWEPT: as_tag(trial.swept)}
    if sweep:
        identity[tags.PARENT] = sweep.info.run_id
    if trial.origin:
        identity |= {tags.ROLE: "final", tags.ORIGIN: trial.origin.run_id}
    elif sweep:
        identity[tags.member_of(sweep.info.run_id)] = ""
    return identity


def _facts(
    run: Run, trial: Trial, evaluation: Evaluation, scores: dict[str, float]
) -> dict[str, str]:
    facts = {
        tags.OUTCOME: evaluation.outcome,
        tags.MESSAGE: evaluation.message,
        tags.SUBJECT: evaluation.subject,
        tags.DATA: trial.source.version,
        tags.GENERATED: str(trial.source.is_generated).lower(),
        tags.CACHED: ", ".join(evaluation.cached) or "nothing",
        tags.SHARED_BY: str(evaluation.shared_by),
        tags.DESCRIPTION: trial_description(run, trial, evaluation, scores),
    }
    if evaluation.outcome in UNSCORED and not trial.origin:
        facts |= {tags.STANDING: evaluation.outcome, tags.COLOUR: RED}
    return {key: value for key, value in facts.items() if value}
