"""Scores each fit on every split, draws it, and packs it as a model that takes raw rows."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from gradlab.config.schema import Config
from gradlab.data.rows import Rows
from gradlab.data.table import Table
from gradlab.record import Evaluation, Record
from gradlab.reports import trial
from gradlab.reports.fit import driver_figures, feature_figures, fit_figures, loss_figures
from gradlab.serving import intervals
from gradlab.serving.archive import packed
from gradlab.serving.drivers import SAMPLE_ROWS, drivers_of
from gradlab.serving.expected import expected_values, find_smearing
from gradlab.serving.model import Calibration, Model
from gradlab.serving.target import to_target_units
from gradlab.stages.evaluate.rows import evenly_spaced, stored_predictions, worst_rows
from gradlab.stages.evaluate.scoring import Scoring, total_ratio
from gradlab.stages.split import BySplit, Split
from gradlab.stages.train.fit import Fit

LOGGED_LEVEL = 0.9  # of the intervals that are scored and drawn
_COVERED_ROWS = 50_000


def evaluate(
    table: Table,
    split: Split,
    fits: Iterable[Fit],
    configs: Iterable[Config],
    inherited: Calibration | None,
) -> Iterator[Evaluation]:
    """`inherited` is given for a final model, which has no validation rows of its own."""
    targets = {name: table.targets(at) for name, at in split.rows.items()}
    subject = f"{table.target} in {table.record.params['source.data.file']}"
    baselines = None  # the same for all the trials of a job
    for fit, config in zip(fits, configs, strict=True):
        start = time.perf_counter()
        judge = _Judge(Scoring(table, config), split, targets, fit)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            baselines = baselines or Record(metrics=judge.scoring.of_baselines(split, targets))
            result = judge.evaluate(inherited)
        timing = Record(metrics={"evaluate_seconds": time.perf_counter() - start})
        record = table.record | split.record | baselines | fit.record | result.record | timing
        yield replace(result, record=record, subject=subject)


@dataclass
class _Judge:
    scoring: Scoring
    split: Split
    targets: dict[str, Rows]
    fit: Fit

    def __post_init__(self) -> None:
        self.table, self.config = self.scoring.table, self.scoring.config
        self.is_log = self.config.dataset.log_target
        self.units = f"log(1 + {self.table.target})" if self.is_log else self.table.target

    @cached_property
    def predicted(self) -> BySplit:
        """In the target's units."""
        return {
            name: to_target_units(self.fit.predictions[name], rows, self.is_log)
            for name, rows in self.targets.items()
        }

    def evaluate(self, inherited: Calibration | None) -> Evaluation:
        fit, loss = self.fit, self.config.model.loss
        record = Record(files=loss_figures(fit.history, fit.step_name, self.units, loss.name))
        if fit.divergence:
            return Evaluation("diverged", record, fit.divergence)
        scored = self.scoring.of_fit(self.split, self.targets, fit.predictions)
        # Test rows have no say in this either: an overflow there only costs its own metrics.
        if not all(np.isfinite(scored.metrics.get(f"{name}_mse", 0)) for name in ("train", "val")):
            return Evaluation("diverged", record, "Its predictions are too large to score.")

        calibration, tolerance = inherited or self._calibrate(), self.config.accuracy_tolerance
        model = Model(self.table.recipe, fit.members, self.is_log, calibration, tolerance)
        record |= scored | self._figures_and_rows() | self._calibration_scores(calibration)
        record |= self._drivers(model) if inherited else self._final_settings()
        try:
            return Evaluation(fit.history.outcome, record, model=packed(model))
        except ValueError as refusal:  # a user's own class, whose scores are still worth having
            record.notes.append(f"Model {self.config.model.name} is not stored. {refusal}")
            return Evaluation(fit.history.outcome, record, str(refusal))

    def _calibrate(self) -> Calibration:
        seen = {name: rows for name, rows in self.targets.items() if name != "test"}
        smearing = find_smearing(seen, self.predicted) if self.is_log else None
        if self.split.units is None:
            return Calibration(smearing)
        every = evenly_spaced(len(self.split.rows["val"]), intervals.MOST_ROWS)
        units = self.split.units.unit_of_row[every]
        limits = intervals.natural_range([one.target for one in seen.values()])
        fitted = intervals.Intervals.fit(*self._some("val", every), units, limits, self.is_log)
        return Calibration(smearing, fitted)

    def _some(self, split: str, every: slice) -> tuple[Rows, np.ndarray, np.ndarray]:
        """Rows with their predictions, and the spread of the members on them."""
        at, predicted = self.split.rows[split][every], self.predicted[split][every]
        spread = self.fit.spreads[split][every] if self.fit.spreads else np.zeros(len(at))
        return self.table.rows(at), predicted, spread

    def _calibration_scores(self, calibration: Calibration) -> Record:
        record = Record()
        if calibration.smearing is not None:
            for name, rows in self.targets.items():
                means = np.log1p(expected_values(self.predicted[name], calibration.smearing))
                errors = self.scoring.errors_on(rows, in_logs=False)(means)
                record.metrics[f"{name}_expected_total_ratio"] = total_ratio(errors)
        fitted = calibration.intervals
        if fitted and fitted.supports(LOGGED_LEVEL) and "test" in self.targets:
            every = evenly_spaced(len(self.split.rows["test"]), _COVERED_ROWS)
            rows, predicted, spread = self._some("test", every)
            errors = self.scoring.errors_on(rows, in_logs=False)(
                self.fit.predictions["test"][every]
            )
            lower, upper = fitted.around(rows, predicted, spread, LOGGED_LEVEL)
            covered = (lower <= errors.actual) & (errors.actual <= upper)
            record.metrics["test_interval_coverage"] = errors.mean(covered)
            record.metrics["test_interval_width"] = errors.mean(upper - lower)
            record.files["plots/intervals.png"] = trial.intervals_figure(
                errors.actual, predicted, lower, upper, LOGGED_LEVEL, self.table.target, "test"
            )
        return record

    def _figures_and_rows(self) -> Record:
        # Test rows are the last resort but one.
        shown = next(name for name in ("val", "test", "train") if name in self.targets)
        errors = self.scoring.errors_on(self.targets[shown], self.is_log)(
            self.fit.predictions[shown]
        )
        files = fit_figures(errors.actual, errors.predicted, self.units, shown)
        if len(self.fit.members) == 1:
            (member,) = self.fit.members
            files |= feature_figures(member.estimator, member.encoder.output_names)
        files["predictions.parquet"] = stored_predictions(self.table, self.split, self.predicted)
        files["worst_rows.csv"] = worst_rows(
            self.table, self.split.rows[shown], self.predicted[shown], errors.absolute_error
        )
        return Record(files=files)

    def _final_settings(self) -> Record:
        """How to train it once more on all rows, for whichever command comes to recommend it."""
        held_out = self.table.held_out
        n_rows = len(self.table.frame) - (0 if held_out is None else int(held_out.sum()))
        final = self.config.on_all_rows([lesson.applied_to(n_rows) for lesson in self.fit.lessons])
        return Record(files={"final.json": msgspec.json.encode(final)})

    def _drivers(self, model: Model) -> Record:
        train = self.split.rows["train"]
        sample = np.random.default_rng(0).choice(train, min(len(train), SAMPLE_ROWS), replace=False)
        drivers = drivers_of(model, self.table.rows(sample), self.table.target)
        figures = driver_figures(drivers) if drivers else {}
        return Record(files={"drivers.json": msgspec.json.encode(drivers)} | figures)
