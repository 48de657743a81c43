"""A sweep's verdict as plain values, ready to be shown."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gradlab.metrics import METRICS
from gradlab.reports.drivers import Drivers

_SHARES = tuple(name for name, metric in METRICS.items() if metric.is_share)

Curve = tuple[np.ndarray, np.ndarray]  # steps, values

Standing = Literal[
    "leader",
    "tied",  # cannot be told from the leader
    "worse",
    "untested",  # ranked, but the validation rows are too few for an interval
    "unpaired",  # no other entry was scored on the same rows
    "unranked",  # has no validation score
    "diverged",
    "failed",
]


class Score(NamedTuple):
    mean: float
    spread: float | None = None  # the standard deviation over seeds and folds


class Gap(NamedTuple):
    """How much worse than the leader, whichever way the objective points."""

    size: float
    low: float | None = None
    high: float | None = None


@dataclass
class Entry:
    """One line of the leaderboard: one choice of settings, with all its seeds and folds."""

    label: str
    settings: dict[str, str]
    model: str
    run_ids: list[str]
    standing: Standing
    outcome: str
    scores: dict[str, Score]
    curves: Mapping[str, Curve] = field(repr=False)  # of one of its trials
    cost: float | None
    steps: float | None
    # Entries with the same number were scored on the same rows, and are ranked together.
    # The verdict's leader and recommendation come from number 1.
    row_set: int | None = None
    rank: int | None = None
    gap: Gap | None = None
    recommended: bool = False
    loss: str = "squared"  # what its curves measure
    by_period: dict[str, float] = field(default_factory=dict)  # a backtest's objective, in order

    @property
    def rank_text(self) -> str:
        """Coming first of one is no rank to show."""
        return "" if self.rank is None or self.standing == "unpaired" else str(self.rank)


@dataclass
class Verdict:
    objective: str
    higher_is_better: bool
    level: float
    n_trials: int
    varied: list[str]  # the settings that differ among the trials
    compared: list[str]  # the same without seeds and folds: the leaderboard's columns
    metrics: list[str]  # the scores that the leaderboard shows
    entries: list[Entry]
    baseline: dict[str, Score]  # the best constants' scores on the leader's rows
    headline: str
    margin: float = 0.0  # how close to the leader a cheaper recommendation had to be
    reasons: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    method: str = ""  # how the intervals were made, if there are any
    result: dict[str, Score] = field(default_factory=dict)  # the recommendation's test scores
    leader_run_id: str | None = None
    leader_cost: float | None = None
    recommended_run_id: str | None = None
    final: str = ""  # a sentence on the final model
    blend: dict[str, float] = field(default_factory=dict)  # each member's weight
    drivers: Drivers | None = None
    baseline_name: str = "mean baseline"

    @property
    def recommendation(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.recommended), None)

    @property
    def has_several_row_sets(self) -> bool:
        return any(entry.row_set not in (None, 1) for entry in self.entries)

    def cell(self, metric: str, scores: Mapping[str, Score], spread: bool = True) -> str:
        """A score as the leaderboard writes it."""
        score = scores.get(metric)
        if score and not spread:
            score = Score(score.mean)
        return score_text(metric, score, like=self._leading_scores.get(metric))

    @cached_property
    def _leading_scores(self) -> dict[str, Score]:
        return self.best_first()[0].scores

    def best_first(self) -> list[Entry]:
        return sorted(self.entries, key=lambda entry: (entry.row_set or math.inf, entry.rank))


def as_number(value: str) -> float | None:
    """A setting's value, unless it is a word such as `auto` or `null`."""
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def numeric_order(value: str) -> tuple[bool, float, str]:
    """A sort key: numbers by size, then words."""
    number = as_number(value)
    return number is None, number or 0.0, value


def values_of(setting: str, entries: Iterable[Entry]) -> list[str]:
    values = {entry.settings[setting] for entry in entries if setting in entry.settings}
    return sorted(values, key=numeric_order)


def short_name(setting: str) -> str:
    """`learning_rate` for `model.learning_rate`; other groups keep their prefix."""
    return setting if setting == "model.name" else setting.removeprefix("model.")


def score_text(metric: str, score: Score | None, like: Score | None = None) -> str:
    """Four decimals for shares such as R², and four or five significant digits for errors.

    A column lines up if all its scores take their decimals from one that they are `like`.
    """
    if score is None:
        return ""
    size = abs(score.mean)
    if like and abs(like.mean) / 10 < size < abs(like.mean) * 100:
        size = abs(like.mean)
    if metric.endswith(_SHARES) and size < 1000:
        form = "z.4f"
    elif 1e-4 <= size < 1e9:
        form = f",.{max(0, 3 - math.floor(math.log10(size / 2)))}f"
    else:
        form = ".5g"
    return format(score.mean, form) + ("" if score.spread is None else f" ± {score.spread:{form}}")


def gap_text(gap: Gap | None) -> str:
    if gap is None:
        return ""
    if gap.low is None or gap.high is None or gap.high == 0:
        return rounded(gap.size)
    return f"{rounded(gap.size)} [{rounded(gap.low)}, {rounded(gap.high)}]"


def rounded(value: float) -> str:
    """Three significant digits, and two where zeros or an exponent take up room."""
    if 99.9 < abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if 0.01 <= abs(value) < 100 else f"{value:.2g}"
