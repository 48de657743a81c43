"""Trials, gathered into candidates: those that differ only in seed or fold are one candidate."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gradlab.reports.verdict import Curve, Score, numeric_order, short_name
from gradlab.stages.resampling import ErrorSums

REPLICATE_KEYS = ("seed", "split.fold")


@dataclass
class Trial:
    run_id: str
    name: str
    settings: dict[str, str]  # the swept ones; a key that does not apply to the model is absent
    model: str
    outcome: str  # converged, stopped_early, capped, diverged or failed
    message: str = ""  # why it diverged or failed
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    errors: ErrorSums | None = None
    data: str = ""  # a label of the dataset's content

    @property
    def finished(self) -> bool:
        return self.outcome not in ("diverged", "failed")

    @property
    def replicate(self) -> tuple[str, ...]:
        return tuple(self.settings.get(key, "") for key in REPLICATE_KEYS)


@dataclass(eq=False)
class Candidate:
    settings: dict[str, str]  # those that varied, but for seed and fold
    trials: list[Trial]  # in order of seed and fold

    @property
    def model(self) -> str:
        return self.trials[0].model

    @property
    def label(self) -> str:
        words = [
            value if key == "model" else f"{short_name(key)}={value}"
            for key, value in self.settings.items()
        ]
        return " ".join(words) or self.model

    @property
    def finished(self) -> bool:
        return all(trial.finished for trial in self.trials)

    @property
    def errors(self) -> list[ErrorSums]:
        return [trial.errors for trial in self.trials if trial.errors is not None]

    def score(self, metric: str) -> Score | None:
        """Over all its trials: the mean of only those that went well would flatter it."""
        values = [trial.metrics.get(metric, math.nan) for trial in self.trials]
        if not self.finished or not all(map(math.isfinite, values)):
            return None
        if len(values) == 1:
            return Score(values[0])
        return Score(float(np.mean(values)), float(np.std(values, ddof=1)))

    def mean(self, metric: str, missing: float = math.nan) -> float:
        score = self.score(metric)
        return missing if score is None else score.mean


def gather(trials: Sequence[Trial]) -> tuple[list[str], list[Candidate]]:
    """The settings that varied, and the candidates in numeric order of those."""
    trials = _told_apart(trials, "model", lambda trial: trial.model)
    trials = _told_apart(trials, "data", lambda trial: trial.data)
    varied = _varied(trials)
    compared = [key for key in varied if key not in REPLICATE_KEYS]

    def order(trial: Trial) -> list[tuple[bool, float, str]]:
        return [numeric_order(trial.settings.get(key, "")) for key in (*compared, *REPLICATE_KEYS)]

    by_settings = defaultdict(list)
    for trial in sorted(trials, key=order):
        settings = tuple((key, trial.settings[key]) for key in compared if key in trial.settings)
        by_settings[settings].append(trial)
    return varied, [Candidate(dict(settings), group) for settings, group in by_settings.items()]


def _told_apart(trials: Sequence[Trial], key: str, value: Callable[[Trial], str]) -> list[Trial]:
    """Make `key` a setting if trials that differ in it would otherwise pass for repeats."""
    values = defaultdict(set)
    for trial in trials:
        if value(trial):
            values[frozenset(trial.settings.items())].add(value(trial))
    if all(len(found) == 1 for found in values.values()):
        return list(trials)
    return [replace(trial, settings={key: value(trial)} | trial.settings) for trial in trials]


def _varied(trials: Sequence[Trial]) -> list[str]:
    """A key has not varied merely because some of the models lack it."""
    varied = []
    for key in dict.fromkeys(key for trial in trials for key in trial.settings):
        having = [trial for trial in trials if key in trial.settings]
        models_lacking = {trial.model for trial in trials if key not in trial.settings}
        if len({trial.settings[key] for trial in having}) > 1 or any(
            trial.model in models_lacking for trial in having
        ):
            varied.append(key)
    return varied
