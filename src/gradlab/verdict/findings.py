"""What a careful reader would notice about a sweep, in plain sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from gradlab.config.objective import Objective
from gradlab.config.schema import BLEND
from gradlab.reports.verdict import as_number, numeric_order, score_text, short_name
from gradlab.verdict.bootstrap import FEWEST_UNITS, Bootstrap, standard_errors
from gradlab.verdict.candidates import Candidate, TrialResult
from gradlab.verdict.ranking import Ranking
from gradlab.wording import counted, listed

RATE = "model.learning_rate"
CAPS = ("model.n_trees", "model.n_iterations")
# Where a setting's range ends, there is nothing further to try. None goes below 0.
LOWEST = {"max_depth": 1, "min_samples_leaf": 1, "min_samples_split": 2, "batch_size": 1}
HIGHEST = {"subsample": 1, "max_features": 1}
# A capped trial is still improving if its last tenth of steps cut the loss by this share.
STILL_IMPROVING = 0.0005

_listed = partial(listed, between="; ", most=3)  # labels may hold commas


def findings(
    candidates: Sequence[Candidate], rankings: Sequence[Ranking], level: float
) -> Iterator[str]:
    """The gravest come first."""
    if not rankings:
        yield from _divergence(candidates)
        yield from _capped(candidates, None)
        return
    ranking = rankings[0]
    yield from _baseline_not_beaten(ranking, level)
    yield from _different_rows(rankings)
    yield from _too_few_units(ranking)
    yield from _missing_scores(candidates, ranking.objective)
    yield from _divergence(candidates)
    yield from _short_history(ranking)
    yield from _losses(candidates, ranking.objective)
    for key in dict.fromkeys(key for candidate in candidates for key in candidate.settings):
        if _changed_nothing(key, candidates, ranking.objective):
            yield f"{short_name(key)} changed nothing: every value gave the same score."
        else:
            yield from _at_edge(key, candidates, ranking)
    yield from _capped(candidates, ranking.leader)


def _baseline_not_beaten(ranking: Ranking, level: float) -> Iterator[str]:
    leader, objective = ranking.leader, ranking.objective
    if ranking.lead_over_baseline(leader) <= 0:
        baseline = score_text(objective.name, leader.score(f"baseline_{objective.name}"))
        constant = objective.metric.baseline.name
        yield f"Nothing beats the {constant} baseline, whose {objective.name} is {baseline}."
    elif mean := next((one for one in ranking.gaps if one.trials[0].model == "mean"), None):
        if mean in ranking.tied:  # a paired interval, which says more than the one below
            yield "Nothing clearly beats the mean baseline: it cannot be told from the leader."
    elif objective.measure in ("mse", "rmse", "r2") and leader.errors:
        bootstrap, r2 = Bootstrap(leader.errors), objective.like("val", "r2")
        if not bootstrap.has_enough_units:
            return
        deviations = bootstrap.deviations([leader.errors], r2)
        margin = bootstrap.critical_value(deviations, level) * standard_errors(deviations)[0]
        if leader.mean(r2) - margin <= leader.mean(f"baseline_{r2}") and margin > 0:
            yield (
                f"Nothing clearly beats the mean baseline: the best {r2} is "
                f"{leader.mean(r2):z.3f}, give or take {margin:.3f}."
            )


def _different_rows(rankings: Sequence[Ranking]) -> Iterator[str]:
    """One sentence for each cause."""
    leader = rankings[0].leader
    by_cause: dict[str, list[str]] = defaultdict(list)
    for ranking in rankings[1:]:
        other = ranking.leader
        if not other.errors or not leader.errors:
            cause = "the errors of single rows were not stored"
        elif {trial.data for trial in other.trials} != {trial.data for trial in leader.trials}:
            cause = "the data differs, and with it the validation rows or their targets"
        elif {trial.replicate for trial in other.trials} != {
            trial.replicate for trial in leader.trials
        }:
            cause = "other seeds or folds gave other validation rows"
        else:
            cause = "the split or the cleaning differs, and with it the validation rows"
        by_cause[cause] += [candidate.label for candidate in ranking.candidates]
    for cause, labels in by_cause.items():
        yield f"Not paired with the leader, because {cause}: {_listed(labels)}."


def _too_few_units(ranking: Ranking) -> Iterator[str]:
    errors = ranking.leader.errors
    if not ranking.gaps or ranking.has_intervals:
        return
    if not (bootstrap := Bootstrap(errors)).has_enough_units:
        yield (
            f"No intervals: the validation rows amount to only {bootstrap.n_units:.0f} "
            f"independent {errors[0].kind}, and {FEWEST_UNITS} are needed. "
            "Raise split.val, or use more seeds or folds."
        )


def _missing_scores(candidates: Sequence[Candidate], objective: Objective) -> Iterator[str]:
    if labels := [c.label for c in candidates if c.finished and not c.score(objective.name)]:
        yield f"Not ranked, for want of a {objective.name}: {_listed(labels)}."


def _divergence(candidates: Sequence[Candidate]) -> Iterator[str]:
    """One sentence for each model, since each has its own stable limit."""
    by_model = defaultdict(list)
    for candidate in candidates:
        if diverged := [trial for trial in candidate.trials if trial.outcome == "diverged"]:
            by_model[candidate.model].append((candidate, diverged))
    for model, cases in by_model.items():
        trials = [trial for _, diverged in cases for trial in diverged]
        rates = {candidate.settings.get(RATE, "") for candidate, _ in cases}
        at_those_rates = [
            c for c in candidates if c.model == model and c.settings.get(RATE) in rates
        ]
        if sum(len(candidate.trials) for candidate in at_those_rates) == len(trials):
            where = f"at learning_rate {listed(sorted(rates, key=numeric_order))}"
        else:
            where = f"in {counted(len(trials), 'trial')} ({_listed(map(_share_diverged, cases))})"
        yield f"{model} diverged {where}. {_stable_rates(trials)}"


def _stable_rates(trials: Sequence[TrialResult]) -> str:
    """A bound that is only safe comes first: higher rates may well have trained."""
    for metric, sentence in (
        ("safe_rate", "Rates below {} are always safe, and some higher ones work."),
        ("max_stable_rate", "The largest stable rate is {}."),
    ):
        if limits := [trial.metrics[metric] for trial in trials if metric in trial.metrics]:
            ends = dict.fromkeys(f"{end:.3g}" for end in (min(limits), max(limits)))
            return sentence.format(" to ".join(ends))
    return "Try a lower learning_rate."


def _share_diverged(case: tuple[Candidate, list[TrialResult]]) -> str:
    candidate, diverged = case
    if len(diverged) == len(candidate.trials):
        return candidate.label
    return f"{len(diverged)} of {len(candidate.trials)} with {candidate.label}"


def _short_history(ranking: Ranking) -> Iterator[str]:
    first, objective = ranking.leader.trials[0], ranking.objective
    if first.settings.get("split") != "time" or len(first.folds) < 3:
        return
    earliest, *later = (scores[objective.like("val", "rmse")] for scores in first.folds.values())
    if earliest > 1.5 * max(later):
        yield (
            "The first period has the least history, and far larger errors than the later ones, so "
            "the scores and prediction intervals may be too gloomy. A small split.val starts later."
        )


def _losses(candidates: Sequence[Candidate], objective: Objective) -> Iterator[str]:
    losses = {candidate.loss for candidate in candidates if candidate.loss}
    if len(losses) > 1:
        yield (
            f"The losses differ, and all are ranked on {objective.name}, which favours the loss "
            "that it measures. Set objective to the score that matters to you."
        )
    lacking = {c.model for c in candidates if "model.loss" not in c.trials[0].settings}
    if (lacking := lacking - {"mean", BLEND}) and any(loss.name != "squared" for loss in losses):
        names = ", ".join(sorted(lacking))
        yield f"These have no loss setting, and stay least squares: {names}."


def _series(key: str, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """The sets of candidates that differ in this setting alone, each in its numeric order."""
    by_the_rest = defaultdict(list)
    for candidate in candidates:
        if key in candidate.settings:
            by_the_rest[frozenset((candidate.settings | {key: ""}).items())].append(candidate)
    return list(by_the_rest.values())


def _changed_nothing(key: str, candidates: Sequence[Candidate], objective: Objective) -> bool:
    scores = [[c.mean(objective.name) for c in series] for series in _series(key, candidates)]
    # A series that diverged throughout says nothing; one that did so in part has a NaN range.
    telling = [each for each in scores if len(each) > 1 and not np.isnan(each).all()]
    return bool(telling) and all(np.ptp(each) <= objective.resolution(each[0]) for each in telling)


def _at_edge(key: str, candidates: Sequence[Candidate], ranking: Ranking) -> Iterator[str]:
    leader, name = ranking.leader, short_name(key)
    # A score on other rows says nothing of which value is best.
    rivals = [*ranking.candidates, *(c for c in candidates if not c.finished)]
    values = {c.settings[key] for c in rivals if c.model == leader.model and key in c.settings}
    tried = sorted({number for value in values if (number := as_number(value)) is not None})
    best = as_number(leader.settings.get(key, ""))
    if best is None or len(tried) < 3:
        return
    if best == tried[0] and best > LOWEST.get(name, 0):
        edge, further, next_value = "smallest", "smaller", tried[1]
    # For a limit such as depth or patience, `null` is the value beyond the largest.
    elif best == tried[-1] and best != HIGHEST.get(name) and "null" not in values:
        edge, further, next_value = "largest", "larger", tried[-2]
    else:
        return
    advice = f"try {further} values"
    series = next(series for series in _series(key, candidates) if leader in series)
    for neighbour in series:
        if as_number(neighbour.settings[key]) == next_value and neighbour in ranking.tied:
            if ranking.gaps[neighbour].size == 0:
                return
            advice = (
                f"{further} values may do better, though {neighbour.settings[key]} ties with it"
            )
    yield (
        f"The best {name}, {leader.settings[key]}, is at the edge of the grid "
        f"(the {edge} tried): {advice}."
    )


def _capped(candidates: Sequence[Candidate], leader: Candidate | None) -> Iterator[str]:
    # Where the cap itself was swept, what more steps would bring is already known.
    outrun = {c for key in CAPS for series in _series(key, candidates) for c in series[:-1]}
    counts = {c: sum(map(_was_still_improving, c.trials)) for c in candidates if c not in outrun}
    if capped := sorted((c for c in counts if counts[c]), key=lambda c: c is not leader):
        among = ", the leader among them" if capped[0] is leader and len(capped) > 1 else ""
        yield (
            f"{counted(sum(counts.values()), 'trial')} hit the cap on steps while still "
            f"improving{among}: {_listed(candidate.label for candidate in capped)}."
        )


def _was_still_improving(trial: TrialResult) -> bool:
    curve = trial.curves.get("val_loss") or trial.curves.get("train_loss")
    if trial.outcome != "capped" or curve is None or len(curve[0]) < 3:  # a lone tree has no cap
        return False
    steps, losses = map(np.asarray, curve)
    best_earlier = losses[: max(1, np.count_nonzero(steps <= 0.9 * steps[-1]))].min()
    return bool(losses.min() < best_earlier * (1 - STILL_IMPROVING))
