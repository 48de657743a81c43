"""The loss curves of a sweep, overlaid in groups small enough to name each one."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from gradlab.reports.axis import Axis, spans
from gradlab.reports.chart import MOST_CHARTS, Chart
from gradlab.reports.drawing import Dots, Line, Text
from gradlab.reports.style import DASHED, RED, brief, loss_label, ordered_colours
from gradlab.reports.verdict import Entry, Verdict, numeric_order, short_name

MOST_CURVES = 8  # in one chart, beside those that diverged
MOST_POINTS = 90  # of one curve
DIVERGED_DASHES = (DASHED, (2, 2), (12, 3), (8, 2, 2, 2))
SPLITS = {"val_loss": "Validation loss", "train_loss": "Training loss"}


def loss_charts(verdict: Verdict) -> list[Chart]:
    entries = [entry for entry in verdict.best_first() if entry.curves]
    entries.sort(key=lambda entry: not entry.recommended)
    charts = []
    # Different losses have different scales, and never share a chart.
    losses = dict.fromkeys(entry.loss for entry in entries)
    by_loss = [[entry for entry in entries if entry.loss == loss] for loss in losses]
    groups = [group for alike in by_loss for group in _groups(alike, verdict.compared)]
    for split, title in SPLITS.items():
        for name, group in groups:
            if drawn := [entry for entry in group if split in entry.curves]:
                heading = f"{title} {name}".strip()
                charts.append(_loss_chart(heading, split, drawn, verdict.compared))
    return charts[:MOST_CHARTS]


def _groups(entries: list[Entry], keys: list[str]) -> Iterator[tuple[str, list[Entry]]]:
    """Many curves are set apart by model, and a model's grid is cut through its first entry."""
    models = dict.fromkeys(entry.model for entry in entries)
    if len(models) > 1 and len(entries) <= MOST_CURVES:
        yield "", entries
        return
    for model in models:
        its = [entry for entry in entries if entry.model == model]
        cuts = [
            [e for e in its if e.settings | {key: ""} == its[0].settings | {key: ""}]
            for key in (keys if len(its) > MOST_CURVES else [])
        ]
        for group in [cut for cut in cuts if len(cut) > 1] or [its]:
            yield f"of {model}", group


def _loss_chart(title: str, split: str, entries: list[Entry], keys: list[str]) -> Chart:
    diverged = [e for e in entries if e.standing == "diverged"][: len(DIVERGED_DASHES)]
    sound = [e for e in entries if e.standing != "diverged"][:MOST_CURVES]
    sound.sort(key=lambda entry: [numeric_order(value) for value in entry.settings.values()])
    drawn = sound + diverged
    # The curves that went well set the scale; the others are seen to leave it.
    losses = np.concatenate([entry.curves[split][1] for entry in sound or diverged])
    losses = np.append(losses, [1.15 * entry.curves[split][1][0] for entry in diverged])
    lengths = [entry.curves[split][0][-1] for entry in drawn]
    log_steps = max(lengths) >= 1000 or max(lengths) > 15 * min(lengths)
    first_step = 0.6 if log_steps else 0  # where a log axis shows the untrained model
    x = Axis.spanning([first_step, max(*lengths, 6)], "step, epoch or tree", log_steps)
    y = Axis.spanning(losses, loss_label(drawn[0].loss), spans(losses, 8))

    differing = [key for key in keys if len({e.settings.get(key) for e in drawn}) > 1]
    shared = _words(drawn[0], [key for key in keys if key not in (*differing, "model")])
    remark = f"{len(drawn)} of {len(entries):,} curves" if len(drawn) < len(entries) else ""
    chart = Chart(title, x, y, ", ".join(filter(None, [remark, shared])))
    if len(differing) == 1:
        chart.title += f" by {short_name(differing[0])}"
    # Neighbours among many colours are alike, so every other line is broken.
    patterns = cycle([(), (9, 2)] if len(sound) > 5 else [()])
    styles = [*zip(ordered_colours(len(sound)), patterns, strict=False)]
    styles += [(RED, dashes) for dashes in DIVERGED_DASHES]
    for entry, (colour, dashes) in zip(drawn, styles, strict=False):
        name = _words(entry, differing, alone=len(differing) == 1) or entry.model
        name += " diverged" if entry.standing == "diverged" else ""
        steps, values = (np.asarray(part, np.float64) for part in entry.curves[split])
        steps = np.maximum(steps, first_step)
        kept, width = _evenly_spread(x.place(steps)), 3.5 if entry.recommended else 1.6
        dashes = () if entry.recommended else dashes
        chart.add(Line(steps[kept], values[kept], colour, width, dashes, tip=entry.label), name)
        if entry.standing != "diverged":
            chart.add(Dots(steps[-1], values[-1], colour, 3, tip=entry.label))
        elif len(steps) == 1:  # it diverged within its first step, and so has no line
            chart.add(Text(steps[0], values[0], "×", RED, size=20, tip=entry.label))
    # The thick line goes underneath, and points on top.
    chart.marks.sort(key=lambda mark: -mark.width if isinstance(mark, Line) else 0)
    return chart


def _words(entry: Entry, keys: list[str], alone: bool = False) -> str:
    named = [(key, brief(entry.settings[key])) for key in keys if key in entry.settings]
    return " ".join(v if key == "model" or alone else f"{short_name(key)}={v}" for key, v in named)


def _evenly_spread(positions: np.ndarray) -> np.ndarray:
    targets = np.linspace(positions[0], positions[-1], MOST_POINTS)
    return np.unique(np.searchsorted(positions, targets).clip(max=len(positions) - 1))
