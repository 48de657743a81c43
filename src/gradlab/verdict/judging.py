"""From trials to a verdict."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from gradlab.config.objective import Objective
from gradlab.reports.verdict import Entry, Score, Standing, Verdict, as_number, rounded, score_text
from gradlab.verdict.bootstrap import RESAMPLES
from gradlab.verdict.candidates import REPLICATE_KEYS, Candidate, TrialResult, gather
from gradlab.verdict.findings import findings
from gradlab.verdict.ranking import MARGIN, Ranking, rank
from gradlab.wording import counted


def judge(
    trials: Sequence[TrialResult], objective: str, level: float = 0.95, margin: float = MARGIN
) -> Verdict:
    """Rank the trials on a validation score, and recommend one.

    If all the trials are truly equal, any is called worse with a chance of about 1 − `level`.
    """
    goal = Objective(objective)
    varied, candidates = gather(trials)
    rankings = rank(candidates, goal, level)
    metrics = _metrics_shown(candidates, goal)
    compared = [key for key in varied if key not in REPLICATE_KEYS]
    entries = _entries(candidates, rankings, metrics)
    finished = [candidate for candidate in candidates if candidate.finished]
    reference = rankings[0].leader if rankings else next(iter(finished), None)
    verdict = Verdict(
        objective=objective,
        higher_is_better=goal.metric.higher_is_better,
        level=level,
        margin=margin,
        n_trials=len(trials),
        varied=varied,
        compared=compared,
        metrics=metrics,
        entries=[entries[c] for c in (candidates if _is_a_series(candidates) else entries)],
        baseline=_scores(reference, metrics, "baseline_") if reference else {},
        baseline_name=f"{goal.metric.baseline.name} baseline",
        headline="Nothing is ranked or recommended",
        findings=list(findings(candidates, rankings, level)),
        failures=[
            f"{t.name}: {t.message}"
            for t in sorted(trials, key=lambda t: t.name)
            if t.outcome == "failed"
        ],
    )
    if not rankings:
        verdict.reasons = [_why_unranked(finished, trials, goal)]
        return verdict

    for candidate, entry in entries.items():
        entry.by_period = _by_period(candidate, objective)
    verdict.blend = next((c.blend_weights for c in entries if c.blend_weights), {})
    ranking = rankings[0]
    choice = ranking.recommend(margin)
    entries[choice].recommended = True
    # Always the first seed or fold: the best of them would only be the luckiest.
    verdict.leader_run_id = ranking.leader.trials[0].run_id
    verdict.recommended_run_id = choice.trials[0].run_id
    verdict.leader_cost = entries[ranking.leader].cost
    verdict.headline = f"Recommended: {choice.label}"
    in_own_units = ["test_mae"] if goal.in_log_units else []
    verdict.result = _scores(choice, [goal.like("test"), goal.like("test", "r2"), *in_own_units])
    verdict.reasons = [
        _why_chosen(choice, rankings, level, margin),
        _result(choice, verdict.result, goal),
    ]
    verdict.method = _method(ranking, level)
    return verdict


def _metrics_shown(candidates: Sequence[Candidate], objective: Objective) -> list[str]:
    """Test scores are listed only when there is no validation score, and so no choice to sway."""
    logged = {name for c in candidates for trial in c.trials for name in trial.metrics}
    if any(name.startswith("val_") for name in logged):
        names = [objective.name, objective.like("val", "r2"), objective.like("train")]
    else:
        measures = ["mse", "mae", "r2"] if objective.in_log_units else ["rmse", "r2", "accuracy"]
        measures += [objective.measure] * (objective.measure != "rmse")
        names = [objective.like(split, each) for split in ("train", "test") for each in measures]
    return [name for name in dict.fromkeys(names) if name in logged]


def _scores(candidate: Candidate, metrics: Sequence[str], prefix: str = "") -> dict[str, Score]:
    return {name: score for name in metrics if (score := candidate.score(prefix + name))}


def _is_a_series(candidates: Sequence[Candidate]) -> bool:
    """One numeric setting reads best in its own order; anything else, best first."""
    values = [value for candidate in candidates for value in candidate.settings.values()]
    return len(values) == len(candidates) and any(as_number(v) is not None for v in values)


def _entries(
    candidates: Sequence[Candidate], rankings: Sequence[Ranking], metrics: Sequence[str]
) -> dict[Candidate, Entry]:
    """Best first, and the unranked last."""
    entries = {}
    for row_set, ranking in enumerate(rankings, 1):
        place, previous = 0, None
        for position, candidate in enumerate(ranking.candidates, 1):
            gap = ranking.gaps.get(candidate)
            standing: Standing
            if gap is None:
                standing = "leader" if ranking.gaps or row_set == 1 else "unpaired"
            else:
                standing = "untested" if gap.low is None else "tied" if gap.low <= 0 else "worse"
            size = gap.size if gap else 0
            place, previous = place if size == previous else position, size
            entry = entries[candidate] = _entry(candidate, standing, metrics)
            entry.row_set, entry.rank, entry.gap = row_set, place, gap
    for candidate in candidates:
        if candidate not in entries:
            outcomes = {trial.outcome for trial in candidate.trials}
            standing = "failed" if "failed" in outcomes else "diverged"
            standing = "unranked" if candidate.finished else standing
            entries[candidate] = _entry(candidate, standing, metrics)
    return entries


def _entry(candidate: Candidate, standing: Standing, metrics: Sequence[str]) -> Entry:
    outcomes = Counter(trial.outcome.replace("_", " ") for trial in candidate.trials)
    cost, steps = candidate.score("cost"), candidate.score("steps")
    return Entry(
        label=candidate.label,
        settings=candidate.settings,
        model=candidate.model,
        run_ids=[trial.run_id for trial in candidate.trials],
        standing=standing,
        outcome=", ".join(
            f"{count} {outcome}" if len(outcomes) > 1 else outcome
            for outcome, count in outcomes.items()
        ),
        scores=_scores(candidate, metrics),
        curves=max(candidate.trials, key=lambda trial: trial.outcome == "diverged").curves,
        cost=cost.mean if cost else None,
        steps=steps.mean if steps else None,
        loss=candidate.loss.name if candidate.loss else "squared",
    )


def _by_period(candidate: Candidate, objective: str) -> dict[str, float]:
    first = candidate.trials[0]
    periods = (
        first.folds if first.settings.get("split") == "time" and candidate.score(objective) else {}
    )
    return {label: fmean(t.folds[label][objective] for t in candidate.trials) for label in periods}


def _why_unranked(
    finished: Sequence[Candidate], trials: Sequence[TrialResult], goal: Objective
) -> str:
    if not trials:
        return "There are no trials."
    if not any(trial.finished for trial in trials):
        return f"Every trial {' or '.join(sorted({trial.outcome for trial in trials}))}."
    if not finished:
        return "Every candidate diverged or failed on at least one seed or fold."
    if any(name.startswith("val_") for trial in trials for name in trial.metrics):
        return f"No trial has a {goal.name}. Set objective to a score that they have."
    return (
        "There are no validation rows, and test rows never choose. Set split.val above 0 to rank."
    )


def _why_chosen(choice: Candidate, rankings: Sequence[Ranking], level: float, margin: float) -> str:
    ranking = rankings[0]
    leader, n_tied = ranking.leader, len(ranking.tied)
    if len(rankings) > 1 and not ranking.gaps:
        return "It has the best score, but on rows of its own, so its lead may be due to the rows."
    if not ranking.gaps:
        return "It is the only candidate with a score, so there is nothing to compare it with."
    if not ranking.has_intervals:
        return "It has the best score, but the validation rows are too few to tell if that is luck."
    apart = " Those scored on other rows may be as good." if len(rankings) > 1 else ""
    if not n_tied:
        others = "all others on the same rows" if apart else "all the others"
        return f"It is better than {others}, with {level * 100:g}% confidence.{apart}"
    if choice is leader:
        return (
            f"It leads. {counted(n_tied, 'other')} cannot be told from it, but no cheaper one is "
            f"shown to be within {margin * 100:g}% of its score.{apart}"
        )
    share, gap = choice.mean("cost") / leader.mean("cost"), ranking.gaps[choice]
    return (
        f"It is within {margin * 100:g}% of the leader ({leader.label}), at "
        f"{'under 1%' if share < 0.01 else f'{share:.0%}'} of its cost. It trails by "
        f"{rounded(gap.size)}, and at worst by {rounded(gap.high or 0)}.{apart}"
    )


def _result(choice: Candidate, result: dict[str, Score], objective: Objective) -> str:
    if not result:
        return "It has no test score, and its validation score is optimistic."
    metric = objective.like("test")
    scores = ", ".join(f"{name} {score_text(name, score)}" for name, score in result.items())
    beside, constant = "", objective.metric.baseline.name
    if baseline := choice.score(f"baseline_{metric}"):
        beside = f" ({constant} baseline: {metric} {score_text(metric, Score(baseline.mean))})"
    return f"Its result: {scores}{beside}."


def _method(ranking: Ranking, level: float) -> str:
    if not ranking.has_intervals:
        return ""
    errors = ranking.leader.errors
    units = {"rows": "rows", "groups": "groups of rows", "blocks": "blocks of time"}[errors[0].kind]
    method = (
        f"Intervals come from {RESAMPLES:,} paired resamples of the validation {units}, and hold "
        f"for all {len(ranking.candidates):,} candidates at once with {level * 100:g}% confidence."
    )
    if folds := ranking.leader.trials[0].folds:
        method += f" Scores are of the predictions that {len(folds)} folds made of unseen rows."
    if len(errors) > 1:
        method += f" Scores are means ± standard deviations over {len(errors)} seeds or folds."
    return method
