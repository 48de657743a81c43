"""The charts of the sweep report, as shapes for its template to write out as SVG."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gradlab.reports.axis import Axis
from gradlab.reports.style import (
    BLUE,
    DISTINCT,
    GREEN,
    INK,
    MUTED,
    ORDERED,
    RED,
    blend,
    distinct_colours,
    shortened,
)
from gradlab.reports.verdict import Entry, Verdict, as_number, score_text, short_name, values_of

MOST_CURVES = 48  # in one chart
MOST_POINTS = 90  # of one curve
MOST_CHARTS = 12  # of one kind
MOST_NAMED = 12  # colours in a legend
LOSSES = {"val_loss": "Validation loss", "train_loss": "Training loss"}


class Mark(NamedTuple):
    kind: str  # its class in the style sheet
    path: str
    colour: str
    tip: str


@dataclass
class Chart:
    WIDTH: ClassVar = 520
    HEIGHT: ClassVar = 320
    LEFT: ClassVar = 76
    RIGHT: ClassVar = 500
    TOP: ClassVar = 12
    BOTTOM: ClassVar = 272

    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    legend_title: str = ""
    legend: dict[str, str] = field(default_factory=dict)
    remark: str = ""

    def across(self, values: ArrayLike) -> np.ndarray:
        return (self.LEFT + self.x.place(values) * (self.RIGHT - self.LEFT)).round(1)

    def down(self, values: ArrayLike) -> np.ndarray:
        return (self.BOTTOM - self.y.place(values) * (self.BOTTOM - self.TOP)).round(1)

    def line(self, kind: str, x: ArrayLike, y: ArrayLike, colour: str, tip: str = "") -> None:
        points = zip(self.across(x).tolist(), self.down(y).tolist(), strict=True)
        self.marks.append(Mark(kind, "M" + " ".join(f"{x},{y}" for x, y in points), colour, tip))

    def point(self, kind: str, x: float, y: float, colour: str, tip: str) -> None:
        """A dot, or a cross. One that is off the scale sits at its edge."""
        top = np.clip(self.down(y), self.TOP + 6, self.BOTTOM - 4)
        shape = "m-4-4l8 8m0-8l-8 8" if kind == "cross" else "h0"
        self.marks.append(Mark(kind, f"M{self.across(x)},{top}{shape}", colour, tip))


def loss_charts(verdict: Verdict) -> list[Chart]:
    """Overlaid curves. Too many to name one by one are set apart by model."""
    entries = [entry for entry in verdict.best_first() if entry.curves]
    by_model = defaultdict(list)
    for entry in entries:
        by_model[entry.model].append(entry)
    together = len(entries) <= len(DISTINCT) and len(by_model) > 1
    charts = []
    for name, group in ({"all models": entries} if together else by_model).items():
        for loss, title in LOSSES.items():
            if drawn := [e for e in group if loss in e.curves and len(e.curves[loss][0]) > 1]:
                charts.append(_loss_chart(f"{title}: {name}", loss, drawn, verdict))
    return charts[:MOST_CHARTS]


def _loss_chart(title: str, loss: str, entries: list[Entry], verdict: Verdict) -> Chart:
    diverged = [entry for entry in entries if entry.standing == "diverged"]
    sound = [entry for entry in entries if entry.standing != "diverged"]
    sound = sorted(sound, key=lambda entry: not entry.recommended)[:MOST_CURVES]
    diverged = diverged[: max(6, MOST_CURVES - len(sound))]
    # The curves that went well set the scale; the others are seen to leave it.
    losses = np.concatenate([entry.curves[loss][1] for entry in sound or diverged])
    if diverged:
        losses = np.append(losses, 1.15 * max(entry.curves[loss][1][0] for entry in diverged))
    lengths = [entry.curves[loss][0][-1] for entry in sound + diverged]
    log_steps = max(lengths) >= 1000 or max(lengths) > 15 * min(lengths)
    first_step = 0.6 if log_steps else 0  # where a log axis shows the untrained model
    x = _axis([first_step, max(*lengths, 6)], "step, epoch or tree", log_steps)
    chart = Chart(title, x, _axis(losses, "half mean squared error", _spans(losses, 8)))

    key, colours = _colours(sound, verdict)
    chart.legend_title = short_name(key)
    chart.legend = dict(list(colours.items())[:: len(colours) // MOST_NAMED + 1])
    for entry in reversed(sound + diverged):
        steps, values = (np.asarray(part, np.float64) for part in entry.curves[loss])
        steps = np.maximum(steps, first_step)
        kept = _evenly_spread(x.place(steps))
        if entry.standing == "diverged":
            kind, colour = "curve dashed", RED
        else:
            kind = "curve bold" if entry.recommended else "curve"
            colour = colours.get(entry.settings.get(key, entry.label), BLUE)
        chart.line(kind, steps[kept], values[kept], colour, entry.label)
        if entry.standing != "diverged":
            chart.point("dot small", steps[-1], values[-1], colour, entry.label)
    if diverged:
        chart.legend["diverged"] = RED
    if len(sound) + len(diverged) < len(entries):
        chart.remark = f"The best {len(sound)} of {len(entries):,} curves."
    return chart


def _evenly_spread(positions: np.ndarray) -> np.ndarray:
    targets = np.linspace(positions[0], positions[-1], MOST_POINTS)
    return np.unique(np.searchsorted(positions, targets).clip(max=len(positions) - 1))


def _colours(entries: Sequence[Entry], verdict: Verdict) -> tuple[str, dict[str, str]]:
    """The setting that best tells these curves apart, and a colour for each of its values.

    Where no one setting will do, its name is empty and the colours go by label.
    """

    def effect(key: str) -> tuple[bool, float]:
        ranks = defaultdict(list)
        for entry in entries:
            ranks[entry.settings.get(key)].append(entry.rank or 0)
        # A cap on steps only cuts a curve short, so it would colour one line many times over.
        shapes_the_curve = short_name(key) not in ("n_trees", "n_iterations", "patience", "tol")
        return shapes_the_curve, float(np.var([np.mean(each) for each in ranks.values()]))

    keys = [key for key in verdict.compared if len(values_of(key, entries)) > 1]
    if not keys or len({entry.model for entry in entries}) > 1:
        return "", distinct_colours(sorted(entry.label for entry in entries))
    key = max(keys, key=effect)
    values = values_of(key, entries)
    if as_number(values[0]) is None:
        return key, distinct_colours(values)
    return key, {value: blend(ORDERED, n / (len(values) - 1)) for n, value in enumerate(values)}


def setting_charts(verdict: Verdict) -> list[Chart]:
    """The objective against each setting."""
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
    scored = [(entry, entry.scores[objective]) for entry in entries if entry.rank]
    chart = Chart(f"{objective} by {short_name(key)}", x, _score_axis(entries, verdict))
    if objective in verdict.baseline:
        height = verdict.baseline[objective].mean
        if chart.y.low <= height <= chart.y.high:
            chart.line("guide dashed", [x.low, x.high], [height, height], MUTED, "mean baseline")
            chart.legend["mean baseline"] = MUTED

    best: dict[str, dict[float, float]] = defaultdict(dict)
    for entry, score in scored:
        if as_number(entry.settings[key]) is not None:
            best[entry.model].setdefault(position[entry.settings[key]], score.mean)
    for model, colour in distinct_colours(list(best)).items():
        xs, ys = zip(*sorted(best[model].items()), strict=True)
        chart.line("guide", xs, ys, colour if len(best) > 1 else INK, model)
        if len(best) > 1:
            chart.legend[model] = colour
    if best and len(verdict.compared) > 1:
        chart.remark = "The line follows the best score at each value."

    for entry, score in sorted(scored[::-1], key=lambda pair: pair[0].recommended):
        at, tip = position[entry.settings[key]], f"{entry.label}: {score_text(objective, score)}"
        colour = BLUE if entry.standing in ("leader", "tied") else "#9ca3af"
        if score.spread:
            ends = [score.mean - score.spread, score.mean + score.spread]
            chart.line("guide", [at, at], ends, colour)
        kind = "dot large" if entry.recommended else "dot"
        chart.point(kind, at, score.mean, GREEN if entry.recommended else colour, tip)
    worst = chart.y.low if verdict.higher_is_better else chart.y.high
    for value in values_of(key, [entry for entry in entries if not entry.rank]):
        chart.point("cross", position[value], worst, RED, f"diverged at {value}")
    return chart


def _setting_axis(key: str, values: list[str]) -> tuple[Axis, dict[str, float]]:
    """Words, and a zero among numbers of many sizes, are spaced evenly in order."""
    numbers = [number for value in values if (number := as_number(value)) is not None]
    log = _spans(numbers, 8) and not np.allclose(np.diff(numbers, 2), 0)
    if len(numbers) < len(values) or (log and min(numbers) <= 0):
        every = -(-len(values) // 10)
        room = 64 // min(len(values), 10)
        names = [shortened(value, room) * (n % every == 0) for n, value in enumerate(values)]
        return Axis.of_names(names, short_name(key)), {value: n for n, value in enumerate(values)}
    axis = _axis(numbers, short_name(key), log)
    if np.diff(axis.place(numbers)).min(initial=1) > 0.012 * max(map(len, values)) + 0.02:
        axis = replace(axis, ticks=tuple(zip(numbers, values, strict=True)))
    return axis, dict(zip(values, numbers, strict=True))


def _score_axis(entries: list[Entry], verdict: Verdict) -> Axis:
    scores = [entry.scores[verdict.objective] for entry in entries if entry.rank]
    ends = [score.mean + side * (score.spread or 0) for score in scores for side in (-1, 1)]
    if verdict.higher_is_better:  # R² has no floor, and one wild model would flatten the rest
        return _axis(np.maximum(ends, min(-1, max(ends))), verdict.objective, log=False)
    return _axis(ends, verdict.objective, min(ends) > 0 and _spans(ends, 10))


def _axis(values: ArrayLike, label: str, log: bool) -> Axis:
    return Axis.spanning(values, f"{label} (log scale)" if log else label, log)


def _spans(values: ArrayLike, ratio: float) -> bool:
    """Whether the positive values differ in size by at least that ratio."""
    positive = np.asarray(values)[np.asarray(values) > 0]
    return positive.size > 0 and bool(positive.max() / ratio >= positive.min())
