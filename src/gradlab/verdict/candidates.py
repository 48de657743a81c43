"""Trials, gathered into candidates: those that differ only in seed or fold are one candidate."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gradlab.config.objective import loss_of
from gradlab.models.losses import Loss
from gradlab.record import UNSCORED
from gradlab.reports.verdict import Curve, Score, numeric_order, short_name
from gradlab.verdict.blend import WEIGHT
from gradlab.verdict.resampling import ErrorSums

REPLICATE_KEYS = ("seed", "split.fold")
RANDOM_STATE = "model.random_state"  # the seed, unless it is set
FOLLOWS = {"preprocessing": "model"}  # and any other setting follows its group's choice


@dataclass
class TrialResult:
    run_id: str
    name: str
    settings: dict[str, str]  # a group's choice stands under the group's name
    model: str
    outcome: str  # converged, stopped_early, capped, diverged or failed
    message: str = ""  # why it diverged or failed
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    errors: ErrorSums | None = None
    data: str = ""  # a label of the dataset's content
    folds: dict[str, dict[str, float]] = field(default_factory=dict)  # each one's scores, by label

    @property
    def finished(self) -> bool:
        return self.outcome not in UNSCORED

    @property
    def replicate(self) -> tuple[str, ...]:
        return tuple(self.settings.get(key, "") for key in REPLICATE_KEYS)


@dataclass(eq=False)
class Candidate:
    settings: dict[str, str]  # those that varied, but for seed and fold
    trials: list[TrialResult]  # in order of seed and fold

    @property
    def model(self) -> str:
        return self.trials[0].model

    @property
    def loss(self) -> Loss | None:
        settings = self.trials[0].settings
        return loss_of({key.removeprefix("model."): settings[key] for key in settings})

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

    @property
    def blend_weights(self) -> dict[str, float]:
        """Of its first trial, largest first."""
        metrics = self.trials[0].metrics
        weights = {name: metrics[name] for name in metrics if name.startswith(WEIGHT)}
        largest_first = sorted(sorted(weights), key=weights.__getitem__, reverse=True)
        return {name.removeprefix(WEIGHT): weights[name] for name in largest_first}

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


def gather(trials: Sequence[TrialResult]) -> tuple[list[str], list[Candidate]]:
    """The settings that varied, and the candidates in numeric order of those."""
    trials = _told_apart([replace(t, settings=_with_model(t)) for t in trials])
    varied = _varied(trials)
    compared = [key for key in varied if key not in REPLICATE_KEYS]

    def order(trial: TrialResult) -> list[tuple[bool, float, str]]:
        return [numeric_order(trial.settings.get(key, "")) for key in (*compared, *REPLICATE_KEYS)]

    by_settings = defaultdict(list)
    for trial in sorted(trials, key=order):
        settings = tuple((key, trial.settings[key]) for key in compared if key in trial.settings)
        by_settings[settings].append(trial)
    return varied, [Candidate(dict(settings), group) for settings, group in by_settings.items()]


def _with_model(trial: TrialResult) -> dict[str, str]:
    return trial.settings if "model" in trial.settings else {"model": trial.model} | trial.settings


def _told_apart(trials: list[TrialResult]) -> list[TrialResult]:
    """Make the data a setting, if trials on two versions of it would otherwise pass for repeats."""
    versions = defaultdict(set)
    for trial in (trial for trial in trials if trial.data):
        versions[frozenset(trial.settings.items())].add(trial.data)
    if all(len(found) == 1 for found in versions.values()):
        return trials
    return [replace(trial, settings={"data": trial.data} | trial.settings) for trial in trials]


def _varied(trials: Sequence[TrialResult]) -> list[str]:
    """A setting has not varied merely because it follows from another that did."""

    def varies(key: str) -> bool:
        group, dot, _ = key.partition(".")
        cause = FOLLOWS.get(key, group if dot else "")
        values = defaultdict(set)
        for trial in trials:
            values[trial.settings.get(cause)].add(trial.settings.get(key))
        return any(len(found) > 1 for found in values.values())

    keys = dict.fromkeys(key for trial in trials for key in trial.settings if key != "objective")
    if all(t.settings.get(RANDOM_STATE) in (None, t.settings.get("seed")) for t in trials):
        keys.pop(RANDOM_STATE, None)
    return list(filter(varies, keys))
