"""The objective against each setting of a sweep."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from gradlab.reports.axis import Axis, spans
from gradlab.reports.chart import MOST_CHARTS, Chart
from gradlab.reports.drawing import Dots, Line, Text
from gradlab.reports.style import BLUE, DASHED, GREEN, GREY, INK, MUTED, RED, brief, ordered_colours
from gradlab.reports.verdict import Entry, Verdict, as_number, score_text, short_name, values_of

MOST_NAMES = 14  # along an axis


def setting_charts(verdict: Verdict) -> list[Chart]:
    entries = [e for e in verdict.best_first() if e.rank or e.standing == "diverged"]
    charts = []
    for key in verdict.compared[:MOST_CHARTS]:
        having = [entry for entry in entries if key in entry.settings]
        if any(entry.rank for entry in having):
            charts.append(_setting_chart(key, having, verdict))
    return charts


def _setting_chart(key: str, entries: list[Entry], verdict: Verdict) -> Chart:
    objective = verdict.objective
    x, position = _setting_axis(key, values_of(key, entries))
    ranked = [entry for entry in entries if entry.rank]
    chart = Chart(f"{objective} by {short_name(key)}", x, _score_axis(ranked, verdict))
    baseline = verdict.baseline.get(objective)
    if baseline and chart.y.low <= baseline.mean <= chart.y.high:
        chart.add(
            Line([x.low, x.high], [baseline.mean] * 2, MUTED, 1.2, DASHED), verdict.baseline_name
        )
    # In a random search each value comes with its own other settings, and a line would zigzag.
    if len(verdict.compared) == 1 or len(position) <= 2 * MOST_NAMES:
        _join_the_best(chart, key, ranked, position, verdict)

    # The best are drawn last, so that they lie on top.
    for entry in sorted(ranked, key=lambda entry: (entry.recommended, -(entry.rank or 0))):
        at, score = position[entry.settings[key]], entry.scores[objective]
        colour = BLUE if entry.standing in ("leader", "tied") else GREY
        if score.spread:
            ends = [score.mean - score.spread, score.mean + score.spread]
            chart.add(Line([at, at], ends, colour, 1.2))
        colour, radius = (GREEN, 6) if entry.recommended else (colour, 4)
        height = max(score.mean, chart.y.value_at(0.02))  # what is off the scale sits at its edge
        tip = f"{entry.label}: {score_text(objective, score)}"
        chart.add(Dots(at, height, colour, radius, tip=tip))

    worst = chart.y.value_at(0.04 if verdict.higher_is_better else 0.96)
    survived = {(entry.model, entry.settings[key]) for entry in ranked}
    hopeless = [entry for entry in entries if (entry.model, entry.settings[key]) not in survived]
    for value in values_of(key, hopeless):
        chart.add(Text(position[value], worst, "×", RED, size=20, tip=f"diverged at {value}"))
    return chart


def _join_the_best(
    chart: Chart, key: str, best_first: list[Entry], position: dict[str, float], verdict: Verdict
) -> None:
    """A line for each model, through its best score at each numeric value."""
    best: dict[str, dict[float, float]] = defaultdict(dict)
    for entry in best_first:
        value = entry.settings[key]
        if as_number(value) is not None:
            best[entry.model].setdefault(position[value], entry.scores[verdict.objective].mean)
    for model, colour in zip(sorted(best), ordered_colours(len(best)), strict=True):
        xs, ys = zip(*sorted(best[model].items()), strict=True)
        colour, name = (colour, model) if len(best) > 1 else (INK, "")
        chart.add(Line(xs, ys, colour, 1.2, tip=model), name)
    if best and len(verdict.compared) > 1:
        chart.subtitle = "The line follows the best score at each value."


def _setting_axis(key: str, values: list[str]) -> tuple[Axis, dict[str, float]]:
    """Words, and a zero among numbers of many sizes, are spaced evenly in order."""
    numbers = [number for value in values if (number := as_number(value)) is not None]
    steps = np.diff(numbers)
    log = spans(numbers, 8) and not np.allclose(steps, steps[0], atol=0)
    if len(numbers) < len(values) or (log and min(numbers) <= 0):
        axis = Axis.of_names(values, short_name(key))
        axis = replace(axis, ticks=axis.ticks[:: len(values) // MOST_NAMES + 1])
        return axis, {value: n for n, value in enumerate(values)}
    axis = Axis.spanning(numbers, short_name(key), log)
    names = list(map(brief, values))
    if np.diff(axis.place(numbers)).min(initial=1) > 0.02 * max(map(len, names)):
        axis = replace(axis, ticks=tuple(zip(numbers, names, strict=True)))
    return axis, dict(zip(values, numbers, strict=True))


def _score_axis(entries: list[Entry], verdict: Verdict) -> Axis:
    scores = [entry.scores[verdict.objective] for entry in entries]
    ends = [score.mean + side * (score.spread or 0) for score in scores for side in (-1, 1)]
    if verdict.higher_is_better:  # R² has no floor, and one wild model would flatten the rest
        return Axis.spanning(np.maximum(ends, min(-1, max(ends))), verdict.objective)
    return Axis.spanning(ends, verdict.objective, min(ends) > 0 and spans(ends, 10))
