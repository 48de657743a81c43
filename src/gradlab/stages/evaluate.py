"""Scores each fit on every split, draws it, and packs it as a model that takes raw rows."""

import io
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gradlab.config.schema import Config
from gradlab.data.formats.spreadsheet import csv_text
from gradlab.data.table import Table
from gradlab.record import Record
from gradlab.serving.archive import pack
from gradlab.serving.model import Model, to_target_units
from gradlab.stages.figures import fit_figures, loss_figures
from gradlab.stages.histories import npz
from gradlab.stages.resampling import error_sums
from gradlab.stages.scores import scores
from gradlab.stages.split import Split
from gradlab.stages.train import Fit
from gradlab.stages.transform import Features

STORED_ROWS = 10_000  # of each split
WORST_ROWS = 25


@dataclass(frozen=True)
class Evaluation:
    record: Record
    model: Model | None = None
    archive: bytes = b""  # the model, packed


def evaluate(
    table: Table, split: Split, features: Features, fits: Iterable[Fit], config: Config
) -> Iterator[Evaluation]:
    judge = _Judge(table, split, features, config)
    upstream = table.record | split.record | features.record | Record(metrics=judge.baseline())
    for fit in fits:
        start = time.perf_counter()
        result = judge.evaluate(fit)
        timing = Record(metrics={"evaluate_seconds": time.perf_counter() - start})
        record = upstream | fit.record | result.record | timing
        yield Evaluation(record, result.model, result.archive)


@dataclass
class _Judge:
    """Holds what the trials of one job have in common."""

    table: Table
    split: Split
    features: Features
    config: Config

    @cached_property
    def actual(self) -> dict[str, np.ndarray]:
        target = self.table.frame[self.table.target].to_numpy()
        return {name: target[at] for name, at in self.split.rows.items()}

    @property
    def units(self) -> str:
        target = self.table.target
        return f"log(1 + {target})" if self.config.dataset.log_target else target

    @property
    def shown(self) -> str:
        """The split that plots and worst rows come from. Test rows are the last resort."""
        return next(name for name in ("val", "test", "train") if name in self.split.rows)

    def baseline(self) -> dict[str, float]:
        mean = self.features.y["train"].mean()
        modelled = {name: np.full(len(y), mean) for name, y in self.features.y.items()}
        metrics = self._scores(modelled, self._in_target_units(modelled))
        return {f"baseline_{name}": value for name, value in metrics.items()}

    def evaluate(self, fit: Fit) -> Evaluation:
        record = Record(files=loss_figures(fit, self.units))
        if fit.estimator is None:
            return Evaluation(record)
        with np.errstate(over="ignore", invalid="ignore"):
            predicted = self._in_target_units(fit.predictions)
            metrics = self._scores(fit.predictions, predicted)
        # Test rows have no say in this either: an overflow there only costs its own metrics.
        if not all(np.isfinite(metrics[key]) for key in metrics if not key.startswith("test_")):
            record.tags["gradlab.outcome"] = "diverged"
            record.tags["gradlab.message"] = "Its predictions are too large to score."
            return Evaluation(record)

        record.metrics = metrics
        record.files |= fit_figures(fit, self.features, self.shown, self.units)
        record.files["predictions.parquet"] = self._stored_predictions(predicted)
        record.files["worst_rows.csv"] = self._worst_rows(fit, predicted[self.shown])
        if self.split.units:
            is_log = self.config.dataset.log_target
            sums = error_sums(
                self.split.units,
                self.actual["val"],
                predicted["val"],
                self.features.y["val"] if is_log else None,
                fit.predictions["val"] if is_log else None,
                self.config.accuracy_tolerance,
            )
            record.files["validation_errors.npz"] = npz(sums.to_arrays())
        model = Model(
            self.table.recipe, self.features.encoder, fit.estimator, self.config.dataset.log_target
        )
        try:
            return Evaluation(record, model, pack(model))
        except ValueError as refusal:  # a user's own class, whose scores are still worth having
            record.tags |= {"gradlab.unstored": "true", "gradlab.message": str(refusal)}
            record.notes.append(f"Model {self.config.model.name} is not stored. {refusal}")
            return Evaluation(record)

    def _in_target_units(self, modelled: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        log_target = self.config.dataset.log_target
        return {name: to_target_units(values, log_target) for name, values in modelled.items()}

    def _scores(
        self, modelled: dict[str, np.ndarray], predicted: dict[str, np.ndarray]
    ) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for name, actual in self.actual.items():
            found = scores(actual, predicted[name], self.config.accuracy_tolerance)
            if self.config.dataset.log_target:
                logs = scores(self.features.y[name], modelled[name])
                found |= {f"log_{score}": value for score, value in logs.items()}
            metrics |= {f"{name}_{score}": value for score, value in found.items()}
        return metrics

    @cached_property
    def _stored_rows(self) -> tuple[dict[str, slice], pd.DataFrame]:
        """Evenly spaced rows of each split, starting with its first."""
        taken = {
            name: slice(None, None, -(-len(at) // STORED_ROWS))
            for name, at in self.split.rows.items()
        }
        at = np.concatenate([self.split.rows[name][every] for name, every in taken.items()])
        sizes = [len(self.actual[name][every]) for name, every in taken.items()]
        columns = {
            "row": self.table.frame.index[at],
            "split": pd.Categorical(np.repeat(list(taken), sizes)),
            "actual": self.table.frame[self.table.target].to_numpy()[at],
        }
        return taken, pd.DataFrame(columns)

    def _stored_predictions(self, predicted: dict[str, np.ndarray]) -> bytes:
        taken, rows = self._stored_rows
        column = np.concatenate([predicted[name][every] for name, every in taken.items()])
        buffer = io.BytesIO()
        rows.assign(prediction=column).to_parquet(buffer, index=False, use_dictionary=["split"])
        return buffer.getvalue()

    def _worst_rows(self, fit: Fit, predicted: np.ndarray) -> bytes:
        miss = np.abs(fit.predictions[self.shown] - self.features.y[self.shown])
        worst = np.argpartition(-miss, min(WORST_ROWS, len(miss) - 1))[:WORST_ROWS]
        worst = worst[np.argsort(-miss[worst])]
        rows = self.table.frame.iloc[self.split.rows[self.shown][worst]]
        columns = [self.table.target, *self.table.features]
        cells = zip(rows.index, predicted[worst], *(rows[name] for name in columns), strict=True)
        return csv_text([["row", "prediction", *columns], *cells]).encode()
