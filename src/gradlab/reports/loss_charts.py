"""The loss curves of a sweep, overlaid."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gradlab.reports.axis import spans
from gradlab.reports.chart import MOST_CHARTS, MOST_NAMES, Chart, brief, labelled_axis
from gradlab.reports.style import (
    BLUE,
    DISTINCT,
    ORDERED,
    RED,
    blend,
    distinct_colours,
)
from gradlab.reports.verdict import Entry, Verdict, as_number, short_name, values_of

MOST_CURVES = 48  # in one chart
MOST_POINTS = 90  # of one curve
LOSSES = {"val_loss": "Validation loss", "train_loss": "Training loss"}


def loss_charts(verdict: Verdict) -> list[Chart]:
    """Curves that are too many to name one by one are set apart by model."""
    entries = [entry for entry in verdict.best_first() if entry.curves]
    by_model = defaultdict(list)
    for entry in entries:
        by_model[entry.model].append(entry)
    together = len(entries) <= len(DISTINCT) and len(by_model) > 1
    charts = []
    for name, group in ({"all models": entries} if together else by_model).items():
        for loss, title in LOSSES.items():
            if drawn := [e for e in group if loss in e.curves]:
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
    x = labelled_axis([first_step, max(*lengths, 6)], "step, epoch or tree", log_steps)
    chart = Chart(title, x, labelled_axis(losses, "half mean squared error", spans(losses, 8)))

    key, colours = _colours(sound, verdict)
    chart.legend_title = short_name(key)
    named = list(colours)[:: len(colours) // MOST_NAMES + 1]
    chart.legend = {brief(value): colours[value] for value in named}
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
        elif len(steps) == 1:  # it diverged within its first step, and so has no line
            chart.point("cross", steps[0], values[0], colour, entry.label)
    chart.marks.sort(key=lambda mark: not mark.kind.startswith("curve"))  # points go on top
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
        effect_on_rank = float(np.var([np.mean(each) for each in ranks.values()]))
        return shapes_the_curve and len(ranks) <= MOST_NAMES, effect_on_rank

    keys = [key for key in verdict.compared if len(values_of(key, entries)) > 1]
    if not keys or len({entry.model for entry in entries}) > 1:
        return "", distinct_colours(sorted(entry.label for entry in entries))
    key = max(keys, key=effect)
    values = values_of(key, entries)
    if as_number(values[0]) is None:
        return key, distinct_colours(values)
    return key, {value: blend(ORDERED, n / (len(values) - 1)) for n, value in enumerate(values)}
