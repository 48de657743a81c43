"""What a careful reader would notice about a sweep, in plain sentences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gradlab.reports.style import counted
from gradlab.reports.verdict import as_number, numeric_order, score_text, short_name
from gradlab.sweeps.verdict.bootstrap import FEWEST_UNITS, Bootstrap, standard_errors
from gradlab.sweeps.verdict.candidates import Candidate, Trial
from gradlab.sweeps.verdict.objective import Objective
from gradlab.sweeps.verdict.ranking import Ranking

RATE = "model.learning_rate"
# Where a setting's range ends, there is nothing further to try. None goes below 0.
LOWEST = {"max_depth": 1, "min_samples_leaf": 1, "min_samples_split": 2, "batch_size": 1}
HIGHEST = {"subsample": 1, "max_features": 1}
# A capped trial is still improving if its last tenth of steps cut the loss by this share.
STILL_IMPROVING = 0.0005


def findings(
    candidates: Sequence[Candidate], rankings: Sequence[Ranking], objective: Objective, level: float
) -> list[str]:
    """The gravest come first."""
    found: list[str] = []
    if rankings:
        found += _baseline_not_beaten(rankings[0], level)
        found += _different_rows(rankings)
        found += _too_few_units(rankings[0])
        found += _missing_scores(candidates, objective)
    found += _divergence(candidates)
    if rankings:
        for key in dict.fromkeys(key for candidate in candidates for key in candidate.settings):
            found += _changed_nothing(key, candidates, objective) or _at_edge(
                key, candidates, rankings[0]
            )
    found += _capped(candidates, rankings[0].leader if rankings else None)
    return found


def _baseline_not_beaten(ranking: Ranking, level: float) -> Iterator[str]:
    leader, objective = ranking.leader, ranking.objective
    if ranking.lead_over_baseline(leader) <= 0:
        baseline = score_text(objective.name, leader.score(f"baseline_{objective.name}"))
        yield f"Nothing beats the mean baseline, whose {objective.name} is {baseline}."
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
    by_cause = defaultdict(list)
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
    if ranking.gaps and not ranking.has_intervals:
        errors = ranking.leader.errors
        yield (
            f"No intervals: the validation rows amount to only {Bootstrap(errors).n_units:.0f} "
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
            where = f"at learning_rate {_listed(sorted(rates, key=numeric_order), ', ', 8)}"
        else:
            where = f"in {counted(len(trials), 'trial')} ({_listed(map(_share_diverged, cases))})"
        limits = [t.metrics["max_stable_rate"] for t in trials if "max_stable_rate" in t.metrics]
        if not limits:
            yield f"{model} diverged {where}. Try a lower learning_rate."
        else:
            limit = " to ".join(dict.fromkeys(f"{end:.3g}" for end in (min(limits), max(limits))))
            yield f"{model} diverged {where}. The largest stable rate is {limit}."


def _share_diverged(case: tuple[Candidate, list[Trial]]) -> str:
    candidate, diverged = case
    if len(diverged) == len(candidate.trials):
        return candidate.label
    return f"{len(diverged)} of {len(candidate.trials)} with {candidate.label}"


def _changed_nothing(key: str, candidates: Sequence[Candidate], objective: Objective) -> list[str]:
    alike_but_for_key = defaultdict(list)
    for candidate in candidates:
        if key in candidate.settings:
            rest = frozenset((candidate.settings | {key: ""}).items())
            alike_but_for_key[rest].append(candidate.mean(objective.name))
    # A group that diverged throughout says nothing; one that did so in part has a NaN range.
    groups = [s for s in alike_but_for_key.values() if len(s) > 1 and not np.isnan(s).all()]
    if groups and all(np.ptp(scores) <= objective.resolution(scores[0]) for scores in groups):
        return [f"{short_name(key)} changed nothing: every value gave the same {objective.name}."]
    return []


def _at_edge(key: str, candidates: Sequence[Candidate], ranking: Ranking) -> list[str]:
    leader, name = ranking.leader, short_name(key)
    rivals = [c for c in candidates if c.model == leader.model and key in c.settings]
    tried = sorted({n for c in rivals if (n := as_number(c.settings[key])) is not None})
    best = as_number(leader.settings.get(key, ""))
    # For a limit such as depth or patience, `null` is the value beyond the largest.
    unlimited = any(rival.settings[key] == "null" for rival in rivals)
    if best is None or len(tried) < 3:
        return []
    if best == tried[0] and best > LOWEST.get(name, 0):
        edge, further, neighbour = "smallest", "smaller", tried[1]
    elif best == tried[-1] and best != HIGHEST.get(name) and not unlimited:
        edge, further, neighbour = "largest", "larger", tried[-2]
    else:
        return []
    beside = [c for c in rivals if as_number(c.settings[key]) == neighbour and c in ranking.gaps]
    if any(ranking.gaps[candidate].size == 0 for candidate in beside):
        return []
    advice = f"try {further} values"
    if set(beside) & set(ranking.tied):
        advice = f"{further} values may do better, though {neighbour:g} ties with it"
    return [
        f"The best {name}, {leader.settings[key]}, is at the edge of the grid "
        f"(the {edge} tried): {advice}."
    ]


def _capped(candidates: Sequence[Candidate], leader: Candidate | None) -> Iterator[str]:
    counts = {c: sum(map(_was_still_improving, c.trials)) for c in candidates}
    capped = sorted((c for c in candidates if counts[c]), key=lambda c: c is not leader)
    if capped:
        among = ", the leader among them" if capped[0] is leader and len(capped) > 1 else ""
        yield (
            f"{counted(sum(counts.values()), 'trial')} hit the cap on steps while still "
            f"improving{among}: {_listed(candidate.label for candidate in capped)}."
        )


def _was_still_improving(trial: Trial) -> bool:
    curve = trial.curves.get("val_loss") or trial.curves.get("train_loss")
    if trial.outcome != "capped" or curve is None or len(curve[0]) < 2:
        return False
    steps, losses = map(np.asarray, curve)
    best_earlier = losses[: max(1, np.count_nonzero(steps <= 0.9 * steps[-1]))].min()
    return bool(losses.min() < best_earlier * (1 - STILL_IMPROVING))


def _listed(labels: Iterable[str], between: str = "; ", most: int = 3) -> str:
    names = list(labels)
    more = f"{between}and {len(names) - most:,} more" if len(names) > most else ""
    return between.join(names[:most]) + more
