"""Reads the run of a trial back as plain values."""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar
from zipfile import ZipFile

import msgspec
import numpy as np
from mlflow.entities import LoggedModel, Run

from gradlab.config.overrides import GROUPS
from gradlab.config.schema import Config
from gradlab.errors import UserError
from gradlab.record import UNSCORED
from gradlab.reports.drivers import Drivers
from gradlab.serving import MODEL_FILE
from gradlab.tracking import tags
from gradlab.tracking.logged_models import model_file
from gradlab.tracking.store import Store
from gradlab.verdict.candidates import TrialResult
from gradlab.verdict.resampling import ErrorSums

if TYPE_CHECKING:
    from gradlab.serving.model import Model

T = TypeVar("T")

QUOTED = "trial/"  # before each score that a final model quotes from its trial
_SCORED = (f"{QUOTED}val_", f"{QUOTED}test_", "val_", "test_", "train_")  # most telling first
_NO_SCORES = "_rows", "_seconds", "_loss"


def scores_among(metrics: Mapping[str, float], objective: str) -> dict[str, float]:
    """The objective on each split, and then the other scores split by split."""
    leading = [split + objective.removeprefix("val_") for split in _SCORED]
    others = [name for split in _SCORED for name in metrics if name.startswith(split)]
    names = (name for name in leading + others if not name.endswith(_NO_SCORES))
    return {name: metrics[name] for name in names if name in metrics}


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
    def sweeps(self) -> dict[str, str]:
        """Its standing in each sweep that it is part of, by the sweep's id."""
        prefix = tags.member_of("")
        return {k.removeprefix(prefix): v for k, v in self.tags.items() if k.startswith(prefix)}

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
        return self.outcome not in UNSCORED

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
        holder, name = model_file(self.store, self.run, MODEL_FILE)
        return self._read(name, _sound_zip, holder)

    def model(self) -> "Model":
        from gradlab.serving.archive import unpack  # comparing needs no scikit-learn

        if not self.has_model:
            raise UserError(f"Run {self.id[:8]} has no model. {self.message}")
        with self.store.fetched(*model_file(self.store, self.run, MODEL_FILE)) as file:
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

    def _read(
        self, name: str, parse: Callable[[bytes], T], holder: Run | LoggedModel | None = None
    ) -> T:
        with self.store.fetched(holder or self.run, name) as file:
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
