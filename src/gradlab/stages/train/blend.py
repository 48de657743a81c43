"""Blends fitted models: a weighted mean of what they predict, in the units that they model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from gradlab.config.objective import Objective
from gradlab.config.schema import Config
from gradlab.data.table import Table
from gradlab.models.contract import History
from gradlab.record import Record
from gradlab.serving.member import blended
from gradlab.stages.evaluate.scoring import Scoring
from gradlab.stages.split import Split
from gradlab.stages.train.fit import Fit
from gradlab.verdict.blend import WEIGHT, blend_weights, honest_predictions


def blend(table: Table, split: Split, fits: Sequence[Fit], config: Config) -> Fit:
    """The weights come from the validation predictions, unless the config has them already."""
    if diverged := next((fit for fit in fits if fit.divergence), None):
        return diverged
    start, predictions = time.perf_counter(), {}
    weights = np.array([member.weight for member in config.members], float)
    if np.isnan(weights).any():
        assert split.units is not None
        scoring, objective = Scoring(table, config), Objective(config.objective)

        def scorer(rows: np.ndarray) -> Callable[[np.ndarray], float]:
            targets = table.targets(split.rows["val"][rows])
            errors_of = scoring.errors_on(targets, objective.in_log_units)
            return lambda modelled: objective.badness(objective.metric.score(errors_of(modelled)))

        candidates = np.array([fit.predictions["val"] for fit in fits])
        with np.errstate(over="ignore", invalid="ignore"):
            weights = blend_weights(candidates, np.arange(candidates.shape[1]), scorer)
            predictions["val"] = honest_predictions(candidates, split.units.unit_of_row, scorer)

    kept = [(fit, float(weight)) for fit, weight in zip(fits, weights, strict=True) if weight]
    spreads = {}
    for name in split.rows:
        theirs = [fit.predictions[name] for fit, _ in kept]
        mean, spreads[name] = blended([weight for _, weight in kept], theirs)
        predictions.setdefault(name, mean)
    members = [replace(fit.members[0], weight=weight) for fit, weight in kept]
    lessons = [
        replace(lesson, spec=msgspec.structs.replace(lesson.spec, weight=weight))
        for fit, weight in kept
        for lesson in fit.lessons
    ]
    metrics = {WEIGHT + member.name: member.weight for member in members}
    metrics["cost"] = sum(fit.record.metrics.get("cost", np.nan) for fit, _ in kept)
    metrics["blend_seconds"] = time.perf_counter() - start
    record = Record(metrics=metrics)
    return Fit(members, lessons, History("converged"), "step", record, "", predictions, spreads)
