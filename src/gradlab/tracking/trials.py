"""Logs a trial as a run, and reads runs back as plain values."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar
from zipfile import ZipFile

import msgspec
import numpy as np
from mlflow.entities import Run

from gradlab.config.overrides import GROUPS
from gradlab.config.schema import Config
from gradlab.config.trial import Trial
from gradlab.config.typed import flatten
from gradlab.errors import UserError
from gradlab.histories import npz
from gradlab.provenance import digest, package_versions
from gradlab.record import Evaluation, Record
from gradlab.reports.drivers import Drivers
from gradlab.serving import MODEL_FILE
from gradlab.tracking import tags
from gradlab.tracking.packaging import model_files
from gradlab.tracking.runs import as_tag, ending, start_run, write_record
from gradlab.tracking.store import Store, plain_errors
from gradlab.verdict.candidates import TrialResult
from gradlab.verdict.resampling import ErrorSums

if TYPE_CHECKING:
    from gradlab.serving.model import Model

T = TypeVar("T")

QUOTED = "trial/"  # before each score that a final model quotes from its trial
_LOSSES = "train_loss", "val_loss"


@plain_errors()
def log_trial(
    store: Store, experiment_id: str, trial: Trial, evaluation: Evaluation, sweep: Run | None
) -> "LoggedTrial":
    settings, record = trial.config.to_plain(), evaluation.record
    losses = {key: np.array(curve) for key, curve in record.histories.items() if key in _LOSSES}
    files = {
        "config.yaml": msgspec.yaml.encode(settings),
        "packages.json": json.dumps(package_versions(), indent=1).encode(),
        "notes.json": json.dumps(record.notes, ensure_ascii=False).encode(),
        "curves.npz": npz(losses),  # far quicker for a report to read than step metrics
    }
    if evaluation.model:
        files |= model_files(evaluation.model)
    # Settings that are off would only add empty columns to the UI; config.yaml has them all.
    params = {
        key: value
        for key, value in flatten(settings).items()
        if not key.startswith("dataset.") or value not in ("null", "[]")
    }
    if members := trial.config.members:
        del params["members"]
        params["model.members"] = f"{'+'.join(m.model.name for m in members)} {digest(members):.6}"
    identity = {tags.ROLE: "trial", tags.KEY: trial.key, tags.SWEPT: as_tag(trial.swept)}
    if sweep:
        identity[tags.PARENT] = sweep.info.run_id
    if origin := trial.origin:
        identity |= {tags.ROLE: "final", tags.ORIGIN: origin.run_id}
        record |= Record(metrics={QUOTED + name: score for name, score in origin.scores.items()})
    elif sweep:
        identity[tags.member_of(sweep.info.run_id)] = ""
    facts = {
        tags.OUTCOME: evaluation.outcome,
        tags.MESSAGE: evaluation.message,
        tags.SUBJECT: evaluation.subject,
        tags.DATA: trial.source.version,
        tags.GENERATED: str(trial.source.is_generated).lower(),
        tags.CACHED: ", ".join(evaluation.cached) or "nothing",
        tags.SHARED_BY: str(evaluation.shared_by),
    }
    # The run is made only now, so that a trial which is killed at work leaves nothing behind.
    seconds = sum(value for key, value in record.metrics.items() if key.endswith("_seconds"))
    run = start_run(store, experiment_id, trial.name, identity, seconds)
    with ending(store, run, "FAILED" if evaluation.outcome == "failed" else "FINISHED"):
        known = {key: value for key, value in facts.items() if value}
        write_record(store, run, record | Record(params=params, files=files), known)
    return LoggedTrial(store, store.client.get_run(run.info.run_id))


def conclude_lone_trial(trial: "LoggedTrial", final: "LoggedTrial | None") -> None:
    """It is its own recommendation, if it has scores."""
    if trial.is_scored:
        write_record(trial.store, trial.run, Record(), conclusion_tags(trial.id, final))


def conclusion_tags(recommended: str | None, final: "LoggedTrial | None") -> dict[str, str]:
    """What `best` is found by."""
    final_id = final.id if final and final.has_model else ""
    return {tags.RECOMMENDED: recommended or "", tags.FINAL: final_id}


@dataclass(frozen=True)
class LoggedTrial:
    store: Store
    run: Run

    @property
    def id(self) -> str:
        return self.run.info.run_id

    @property
    def name(self) -> str:
        return self.run.info.run_name

    @property
    def tags(self) -> dict[str, str]:
        return self.run.data.tags

    @property
    def params(self) -> dict[str, str]:
        return self.run.data.params

    @property
    def metrics(self) -> dict[str, float]:
        return self.run.data.metrics

    @property
    def key(self) -> str:
        return self.tags[tags.KEY]

    @property
    def swept(self) -> dict[str, str]:
        return json.loads(self.tags.get(tags.SWEPT, "{}"))

    @property
    def origin_id(self) -> str | None:
        """For a final model, the trial that it comes from."""
        return self.tags.get(tags.ORIGIN)

    @property
    def outcome(self) -> str:
        return self.tags[tags.OUTCOME]

    @property
    def message(self) -> str:
        return self.tags.get(tags.MESSAGE, "")

    @property
    def subject(self) -> str:
        return self.tags.get(tags.SUBJECT, "")

    @property
    def is_whole(self) -> bool:
        """False while it is being logged, and if that was cut short."""
        return self.run.info.status == "FINISHED" or self.tags.get(tags.OUTCOME) == "failed"

    @property
    def is_scored(self) -> bool:
        return self.outcome not in ("failed", "diverged")

    @property
    def has_model(self) -> bool:
        return self.is_scored and not self.message

    @property
    def description(self) -> str:
        date = datetime.fromtimestamp(self.run.info.end_time / 1000)
        rows = f"{int(self.metrics['train_rows']):,} rows" if self.is_scored else "the rows"
        return (
            f"{self.name} (run {self.id[:8]}), from {rows} of {self.subject}, {date:%Y-%m-%d %H:%M}"
        )

    @cached_property
    def result(self) -> TrialResult:
        has_errors = self.is_scored and "val_rows" in self.metrics
        has_folds = f"folds/{self.params['objective']}" in self.metrics
        curves = self._read("curves.npz", _arrays)
        return TrialResult(
            run_id=self.id,
            name=self.name,
            settings=self._settings_as_typed(),
            model=self.params["model.name"],
            outcome=self.outcome,
            message=self.message,
            metrics=self.metrics,
            curves={key: (steps.astype(int), values) for key, (steps, values) in curves.items()},
            errors=self._read("validation_errors.npz", _error_sums) if has_errors else None,
            data=self.tags.get(tags.DATA, ""),
            folds=self._read("folds.json", json.loads) if has_folds else {},
        )

    @cached_property
    def notes(self) -> list[str]:
        return self._read("notes.json", json.loads)

    def settings(self) -> dict[str, Any]:
        return self._read("config.yaml", _whole_settings)

    def packages(self) -> dict[str, str]:
        return self._read("packages.json", json.loads)

    def final_config(self) -> Config:
        """The settings that train it once more, on all rows."""
        return self._read("final.json", partial(msgspec.json.decode, type=Config))

    def drivers(self) -> Drivers | None:
        return self._read("drivers.json", partial(msgspec.json.decode, type=Drivers | None))

    def archive(self) -> bytes:
        return self._read(f"model/{MODEL_FILE}", _sound_zip)

    def model(self) -> "Model":
        from gradlab.serving.archive import unpack  # comparing needs no scikit-learn

        if not self.has_model:
            raise UserError(f"Run {self.id[:8]} has no model. {self.message}")
        with self.store.fetched(self.run, f"model/{MODEL_FILE}") as file:
            return unpack(file)

    def is_reusable(self) -> bool:
        """Whether it did not fail, and every file that gradlab reads from it is sound."""
        try:
            _ = self.result, self.notes, self.settings(), self.packages()
            if self.has_model:
                _ = self.archive(), self.drivers() if self.origin_id else self.final_config()
        except UserError:
            return False
        return self.outcome != "failed"

    def _settings_as_typed(self) -> dict[str, str]:
        """All of them, with the swept ones first and a group's choice under the group's name."""
        swept = self.swept
        params = {key: value for key, value in self.params.items() if not key.startswith("source.")}
        for group in sorted(GROUPS - {"experiment"}):
            name = params.pop(f"{group}.name")
            params[group] = swept.get(group, name)
        # A swept map stands in the params key by key.
        single = {k: v for k, v in swept.items() if not any(p.startswith(f"{k}.") for p in params)}
        return {key: "" for key in swept if key in params} | single | params

    def _read(self, name: str, parse: Callable[[bytes], T]) -> T:
        with self.store.fetched(self.run, name) as file:
            try:
                return parse(file.read_bytes())
            except Exception as error:  # damage can surface as nearly anything
                raise UserError(
                    f"{name} of run {self.id[:8]} is missing or damaged ({file}). "
                    "The command that made the run will train it again."
                ) from error


def _arrays(content: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def _error_sums(content: bytes) -> ErrorSums:
    return ErrorSums.from_arrays(_arrays(content))


def _whole_settings(content: bytes) -> dict[str, Any]:
    settings = msgspec.yaml.decode(content)
    required = (field.name for field in msgspec.structs.fields(Config) if field.required)
    return settings | {key: settings[key] for key in required}


def _sound_zip(content: bytes) -> bytes:
    with ZipFile(io.BytesIO(content)) as archive:
        if damaged := archive.testzip():
            raise ValueError(damaged)
    return content
