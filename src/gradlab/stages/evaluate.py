"""Scores each fit on every split, draws it, and packs it as a model that takes raw rows."""

import io
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gradlab.config.schema import Config
from gradlab.data.formats.spreadsheet import csv_text
from gradlab.data.table import Table
from gradlab.histories import npz
from gradlab.metrics import Errors, metrics_for, scores
from gradlab.record import Evaluation, Record
from gradlab.reports.fit import fit_figures, loss_figures
from gradlab.serving.archive import packed
from gradlab.serving.expected import expected, find_smearing
from gradlab.serving.model import Model, to_target_units
from gradlab.stages.split import Split
from gradlab.stages.train import Fit
from gradlab.stages.transform import Features
from gradlab.verdict.resampling import error_sums

STORED_ROWS = 10_000  # of each split
WORST_ROWS = 25

BySplit = dict[str, np.ndarray]


def evaluate(
    table: Table, split: Split, features: Features, fits: Iterable[Fit], config: Config
) -> Iterator[Evaluation]:
    judge = _Judge(table, split, features, config)
    upstream = table.record | split.record | features.record | Record(metrics=judge.baselines())
    subject = f"{table.target} in {table.record.params['source.data.file']}"
    for fit in fits:
        start = time.perf_counter()
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            result = judge.evaluate(fit)
        timing = Record(metrics={"evaluate_seconds": time.perf_counter() - start})
        yield replace(
            result, record=upstream | fit.record | result.record | timing, subject=subject
        )


@dataclass
class _Judge:
    """Holds what the trials of one job have in common."""

    table: Table
    split: Split
    features: Features
    config: Config

    @cached_property
    def actual(self) -> BySplit:
        target = self.table.frame[self.table.target].to_numpy()
        return {name: target[at] for name, at in self.split.rows.items()}

    @property
    def is_log(self) -> bool:
        return self.config.dataset.log_target

    @property
    def units(self) -> str:
        return f"log(1 + {self.table.target})" if self.is_log else self.table.target

    @property
    def shown(self) -> str:
        """The split that plots and worst rows come from. Test rows are the last resort."""
        return next(name for name in ("val", "test", "train") if name in self.split.rows)

    def baselines(self) -> dict[str, float]:
        """Each metric's score for the constant that is best for it on the training rows."""
        found: dict[str, float] = {}
        for in_logs in {False, self.is_log}:
            actual, metrics = self.features.y if in_logs else self.actual, metrics_for(in_logs)
            for baseline in {metric.baseline for metric in metrics.values()}:
                constant = baseline.of(actual["train"], self.config.accuracy_tolerance)
                its_own = {name: m for name, m in metrics.items() if m.baseline is baseline}
                for split, y in actual.items():
                    errors = self._errors(y, np.full(len(y), constant))
                    found |= {
                        f"baseline_{split}_{k}": v for k, v in scores(errors, its_own).items()
                    }
        return found

    def evaluate(self, fit: Fit) -> Evaluation:
        record = Record(files=loss_figures(fit.history, fit.step_name, self.units))
        if fit.estimator is None:
            return Evaluation("diverged", record, fit.message)
        predicted = {k: to_target_units(v, self.is_log) for k, v in fit.predictions.items()}
        smearing = find_smearing(self.actual, predicted) if self.is_log else None
        scored = self._scores(fit.predictions, predicted, smearing)
        # Test rows have no say in this either: an overflow there only costs its own metrics.
        if not all(np.isfinite(scored.metrics.get(f"{name}_mse", 0)) for name in ("train", "val")):
            return Evaluation("diverged", record, "Its predictions are too large to score.")

        record |= scored
        scatter = self.features.y[self.shown], fit.predictions[self.shown], self.units, self.shown
        record.files |= fit_figures(fit.estimator, self.features.encoder.output_names, *scatter)
        record.files["predictions.parquet"] = self._stored_predictions(predicted)
        record.files["worst_rows.csv"] = self._worst_rows(fit, predicted[self.shown])
        encoder, tolerance = self.features.encoder, self.config.accuracy_tolerance
        model = Model(self.table.recipe, encoder, fit.estimator, self.is_log, smearing, tolerance)
        try:
            return Evaluation(fit.history.outcome, record, model=packed(model))
        except ValueError as refusal:  # a user's own class, whose scores are still worth having
            record.notes.append(f"Model {self.config.model.name} is not stored. {refusal}")
            return Evaluation(fit.history.outcome, record, str(refusal))

    def _errors(self, actual: np.ndarray, predicted: np.ndarray) -> Errors:
        return Errors(actual, predicted, self.config.accuracy_tolerance, actual.mean())

    def _scores(self, modelled: BySplit, predicted: BySplit, smearing: float | None) -> Record:
        record = Record()
        for split, actual in self.actual.items():
            errors = {False: self._errors(actual, predicted[split])}
            found = {"total_ratio": predicted[split].sum() / actual.sum()}
            if smearing is not None:
                errors[True] = self._errors(self.features.y[split], modelled[split])
                total = expected(predicted[split], smearing).sum()
                found["expected_total_ratio"] = total / actual.sum()
            for in_logs, its_errors in errors.items():
                found |= scores(its_errors, metrics_for(in_logs))
            record.metrics |= {f"{split}_{name}": value for name, value in found.items()}
            if split == "val" and self.split.units:
                sums = error_sums(self.split.units, *errors.values())
                record.files["validation_errors.npz"] = npz(sums.to_arrays())
        return record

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

    def _stored_predictions(self, predicted: BySplit) -> bytes:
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
