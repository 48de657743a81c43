"""The scores of a fit on every split and fold, and those of the baselines."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gradlab.config.objective import Objective
from gradlab.config.schema import Config
from gradlab.data.rows import Rows
from gradlab.data.table import Table
from gradlab.errors import UserError
from gradlab.histories import npz
from gradlab.metrics import METRICS, Baseline, Errors, Metric, measure_of, metrics_named, scores
from gradlab.record import Record
from gradlab.serving.target import modelled_target, to_target_units
from gradlab.stages.split import BySplit, Split
from gradlab.verdict.resampling import error_sums


@dataclass
class Scoring:
    table: Table
    config: Config

    @cached_property
    def metrics(self) -> dict[bool, dict[str, Metric]]:
        """By whether they are in log units. The usual ones, the objective and the loss's own."""
        objective, is_log = Objective(self.config.objective), self.config.dataset.log_target
        own = measure_of(self.config.model.loss)
        found = {}
        for in_logs in (False, True) if is_log else (False,):
            extras = [own] * (in_logs == is_log)
            extras += [objective.measure] * (in_logs == objective.in_log_units)
            found[in_logs] = metrics_named([*METRICS, *extras], in_logs)
        return found

    def check_target(self) -> None:
        """Refuses a target that the loss or the objective is not defined for."""
        target = self.table.frame[self.table.target]
        for metric in (metric for metrics in self.metrics.values() for metric in metrics.values()):
            if metric.loss and (outside := metric.loss.outside_range(target.to_numpy())).any():
                first = outside.argmax()
                raise UserError(
                    f"The {metric.loss.name} loss needs a target that is "
                    f"{metric.loss.target_range}, but '{target.name}' is {target.iloc[first]:g} "
                    f"in row {target.index[first]} ({outside.sum():,} such in all)."
                )

    def errors_on(self, rows: Rows, in_logs: bool) -> Callable[[np.ndarray], Errors]:
        """From what a model predicts for these rows to its errors in those units."""
        assert rows.target is not None
        actual = np.log1p(rows.target) if in_logs else rows.target
        facts = self.config.accuracy_tolerance, actual.mean(), rows.weight
        is_log = self.config.dataset.log_target and not in_logs
        return lambda modelled: Errors(actual, to_target_units(modelled, rows, is_log), *facts)

    def of_fit(
        self, split: Split, targets: Mapping[str, Rows], modelled: Mapping[str, np.ndarray]
    ) -> Record:
        record = Record()
        for name, rows in targets.items():
            errors = self._errors(rows, modelled[name])
            record.metrics |= self._scores(name, errors)
            if name == "val" and split.units:
                sums = error_sums(split.units, errors, self.metrics)
                record.files["validation_errors.npz"] = npz(sums.to_arrays())
        if split.folds:
            by_fold = {}
            for number, label in split.folds.labels.items():
                held = split.folds.fold_of_row[split.rows["val"]] == number
                rows = self.table.targets(split.rows["val"][held])
                by_fold[label] = self._scores("val", self._errors(rows, modelled["val"][held]))
            record.files["folds.json"] = json.dumps(by_fold, indent=1).encode()
            objective = [each[self.config.objective] for each in by_fold.values()]
            by_number = np.array(list(split.folds.labels)), np.array(objective)
            record.histories[f"folds/{self.config.objective}"] = by_number
        return record

    def of_baselines(self, split: Split, targets: Mapping[str, Rows]) -> dict[str, float]:
        """Each metric's score for the constant that is best for it on the training rows."""
        found: dict[str, float] = {}
        for in_logs, metrics in self.metrics.items():
            for baseline in dict.fromkeys(metric.baseline for metric in metrics.values()):
                its_own = {name: m for name, m in metrics.items() if m.baseline is baseline}
                for name, constants in self._constants(baseline, in_logs, split, targets).items():
                    errors = self.errors_on(targets[name], in_logs)(constants)
                    prefix = f"baseline_{name}_{'log_' * in_logs}"
                    found |= {prefix + key: score for key, score in scores(errors, its_own).items()}
        return found

    def _constants(
        self, baseline: Baseline, in_logs: bool, split: Split, targets: Mapping[str, Rows]
    ) -> BySplit:
        """The baseline's predictions, as modelled. A fold's come from its own training rows."""

        def best(train: Rows) -> float:
            constant = baseline.of(*modelled_target(train, in_logs), self.config.accuracy_tolerance)
            return (
                np.log1p(constant) if self.config.dataset.log_target and not in_logs else constant
            )

        constant = best(targets["train"])
        constants = {name: np.full(len(at), constant) for name, at in split.rows.items()}
        if folds := split.folds:
            for number in folds.labels:
                train = self.table.targets(folds.rows(self.table, number)["train"])
                constants["val"][folds.fold_of_row[split.rows["val"]] == number] = best(train)
        return constants

    def _errors(self, rows: Rows, modelled: np.ndarray) -> dict[bool, Errors]:
        return {in_logs: self.errors_on(rows, in_logs)(modelled) for in_logs in self.metrics}

    def _scores(self, split: str, errors: Mapping[bool, Errors]) -> dict[str, float]:
        found = {
            f"{split}_{'log_' * in_logs}{name}": score
            for in_logs, metrics in self.metrics.items()
            for name, score in scores(errors[in_logs], metrics).items()
        }
        if len(errors[False].actual) == 1:  # which has no variance to explain
            found |= {name: np.nan for name in found if name.endswith("_r2")}
        return found | {f"{split}_total_ratio": total_ratio(errors[False])}


def total_ratio(errors: Errors) -> float:
    return float(np.divide(errors.mean(errors.predicted), errors.mean(errors.actual)))
