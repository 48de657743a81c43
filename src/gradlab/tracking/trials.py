"""Logs a trial as a run, and reads runs back as plain values."""

import io
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from mlflow.entities import Run

from gradlab.config.schema import Config
from gradlab.config.typed import flatten
from gradlab.provenance import package_versions
from gradlab.record import Record
from gradlab.stages.histories import npz
from gradlab.stages.resampling import ErrorSums
from gradlab.tracking.runs import ending, start_run, write_record
from gradlab.tracking.store import Store

if TYPE_CHECKING:
    from gradlab.serving.model import Model

PARENT = "mlflow.parentRunId"


def log_trial(
    store: Store,
    experiment_id: str,
    name: str,
    tags: dict[str, str],
    config: Config,
    record: Record,
) -> str:
    settings = config.to_plain()
    losses = {key: np.array(curve) for key, curve in record.histories.items() if "_loss" in key}
    files = {
        "config.yaml": msgspec.yaml.encode(settings),
        "packages.json": json.dumps(package_versions(), indent=1).encode(),
        "notes.json": json.dumps(record.notes, ensure_ascii=False).encode(),
        "curves.npz": npz(losses),  # far quicker for a report to read than step metrics
    }
    # Settings that are off would only add empty columns to the UI; config.yaml has them all.
    params = {
        key: value
        for key, value in flatten(settings).items()
        if not key.startswith("dataset.") or value not in ("null", "[]")
    }
    # The run is made only now, so that a trial which is killed at work leaves nothing behind.
    seconds = sum(value for key, value in record.metrics.items() if key.endswith("_seconds"))
    run = start_run(store, experiment_id, name, {"gradlab.role": "trial"} | tags, seconds)
    with ending(store, run, "FAILED" if record.tags["gradlab.outcome"] == "failed" else "FINISHED"):
        write_record(store, run, record | Record(params=params, files=files))
    return run.info.run_id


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
    def is_whole(self) -> bool:
        """False while it is being logged, and if that was cut short."""
        return self.run.info.status == "FINISHED" or self.tags.get("gradlab.outcome") == "failed"

    @property
    def outcome(self) -> str:
        return self.tags["gradlab.outcome"]

    @property
    def message(self) -> str:
        return self.tags.get("gradlab.message", "")

    @property
    def is_scored(self) -> bool:
        return self.outcome not in ("failed", "diverged")

    def settings(self) -> dict[str, Any]:
        return msgspec.yaml.decode(self.store.read_file(self.run, "config.yaml"))

    def settings_as_typed(self) -> dict[str, str]:
        return flatten(self.settings())

    def model(self) -> "Model":
        from gradlab.serving.archive import FILE_NAME, unpack  # comparing needs no scikit-learn

        with self.store.fetched(self.run, f"model/{FILE_NAME}") as file:
            return unpack(file)

    def packages(self) -> dict[str, str]:
        return json.loads(self.store.read_file(self.run, "packages.json"))

    def notes(self) -> list[str]:
        return json.loads(self.store.read_file(self.run, "notes.json"))

    def curves(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        if self.outcome == "failed":
            return {}
        curves = self._arrays("curves.npz")
        return {key: (steps.astype(int), values) for key, (steps, values) in curves.items()}

    def errors(self) -> ErrorSums | None:
        if not (self.is_scored and "val_rows" in self.metrics):
            return None
        return ErrorSums.from_arrays(self._arrays("validation_errors.npz"))

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        return dict(np.load(io.BytesIO(self.store.read_file(self.run, name)), allow_pickle=False))
