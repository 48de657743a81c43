"""Ranking the candidates that share their validation rows, and choosing one of them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gradlab.config.objective import Objective
from gradlab.reports.verdict import Gap
from gradlab.verdict.bootstrap import Bootstrap, standard_errors
from gradlab.verdict.candidates import Candidate

MARGIN = 0.01


@dataclass
class Ranking:
    objective: Objective
    candidates: list[Candidate]  # best first
    gaps: dict[Candidate, Gap]  # of all but the leader

    @property
    def leader(self) -> Candidate:
        return self.candidates[0]

    @property
    def tied(self) -> list[Candidate]:
        """Those that cannot be told from the leader."""
        return [other for other, gap in self.gaps.items() if gap.low is not None and gap.low <= 0]

    @property
    def has_intervals(self) -> bool:
        return any(gap.low is not None for gap in self.gaps.values())

    def lead_over_baseline(self, candidate: Candidate) -> float:
        """Positive if it beats the baseline, 0 if they are equal, and NaN if unknown."""
        baseline = candidate.mean(f"baseline_{self.objective.name}")
        lead = self.objective.badness(baseline - candidate.mean(self.objective.name))
        return 0.0 if abs(lead) <= self.objective.resolution(baseline) else lead

    def recommend(self, margin: float) -> Candidate:
        """The leader, unless a cheaper tie is shown to be within `margin` of its score.

        Being a tie is not enough: an erratic model has so wide an interval that it ties with
        anything. Nor is any taken that fails to beat the baseline.
        """
        allowed = margin * abs(self.leader.mean(self.objective.name))
        close = [
            other
            for other in self.tied
            if (self.gaps[other].high or 0) <= allowed
            and other.mean("cost") < self.leader.mean("cost")  # false where either is unknown
            and not self.lead_over_baseline(other) <= 0
        ]
        return min(close, key=lambda candidate: candidate.mean("cost"), default=self.leader)


def rank(candidates: Sequence[Candidate], objective: Objective, level: float) -> list[Ranking]:
    """A ranking for each set of validation rows. The first is the largest, or else the best."""

    def merit(candidate: Candidate) -> tuple[float, float]:
        return objective.badness(candidate.mean(objective.name)), candidate.mean("cost", math.inf)

    by_rows = defaultdict(list)
    for candidate in sorted((c for c in candidates if c.score(objective.name)), key=merit):
        rows = frozenset(errors.fingerprint for errors in candidate.errors)
        by_rows[rows if len(candidate.errors) == len(candidate.trials) else candidate].append(
            candidate
        )
    contests = sorted(by_rows.values(), key=len, reverse=True)
    # The chance of a false difference is shared out among the sets of rows.
    level = 1 - (1 - level) / max(1, sum(len(contest) > 1 for contest in contests))
    return [Ranking(objective, contest, _gaps(contest, objective, level)) for contest in contests]


def _gaps(contest: list[Candidate], objective: Objective, level: float) -> dict[Candidate, Gap]:
    leader, *others = contest
    if not others:
        return {}
    best = leader.mean(objective.name)
    sizes = {other: abs(other.mean(objective.name) - best) for other in others}
    bootstrap = Bootstrap(leader.errors)
    if not bootstrap.has_enough_units:
        return {other: Gap(size) for other, size in sizes.items()}

    with np.errstate(over="ignore", invalid="ignore"):  # a model may be all but diverged
        deviations = bootstrap.deviations([each.errors for each in contest], objective.name)
        critical = bootstrap.critical_value(deviations, level)
        errors_from_rows = standard_errors(deviations[1:] - deviations[0])
    best_of_model = {candidate.model: candidate for candidate in reversed(contest)}
    luck = sum(  # a blend has its members'
        weight * _luck_of_stopping(best_of_model.get(model, leader), objective)
        for model, weight in (leader.blend_weights or {leader.model: 1}).items()
    )
    gaps = {}
    for (other, size), from_rows in zip(sizes.items(), errors_from_rows.tolist(), strict=True):
        error = max(from_rows, _error_from_replicates(other, leader, objective.name))
        margin = critical * error + objective.resolution(best)
        if size <= objective.resolution(best) and error <= objective.resolution(best):
            gaps[other] = Gap(0.0, 0.0, 0.0)
        else:
            gaps[other] = (
                Gap(size, size - margin - luck, size + margin) if margin < math.inf else Gap(size)
            )
    return gaps


def _luck_of_stopping(leader: Candidate, objective: Objective) -> float:
    """How much of its lead may come from keeping the step that was best on these very rows.

    That is taken to be how much worse the better quarter of the later steps scored; the others may
    be overfitting. Folds need no such allowance, as other rows choose their steps.
    """
    rises = []
    for trial in leader.trials:
        steps, losses = trial.curves.get("val_loss", (np.empty(0), np.empty(0)))
        later = losses[steps > trial.metrics.get("best_step", math.inf)]
        has_chosen = len(later) and losses.min() > 0 and not trial.folds
        rises.append(np.quantile(later, 0.25) / losses.min() - 1 if has_chosen else 0)
    score = leader.mean(objective.name)
    error = 1 - score if objective.metric.higher_is_better else score
    return float(error * np.mean(rises) / (2 if objective.measure == "rmse" else 1))


def _error_from_replicates(one: Candidate, other: Candidate, metric: str) -> float:
    """The standard error of their gap over seeds and folds, which sees the luck of training too."""
    ours, theirs = (
        {
            (trial.replicate, fold): scores[metric]
            for trial in candidate.trials
            for fold, scores in (trial.folds or {"": trial.metrics}).items()
        }
        for candidate in (one, other)
    )
    gaps = [theirs[key] - ours[key] for key in ours if key in theirs]
    gaps = [gap for gap in gaps if math.isfinite(gap)]
    if len(gaps) < 2:
        return 0.0
    return float(np.std(gaps, ddof=1)) / math.sqrt(len(gaps))
