"""The figures of a run, as PNG bytes."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from gradlab.reports.axis import Axis, spans
from gradlab.reports.bars import bar_chart
from gradlab.reports.canvas import png
from gradlab.reports.chart import Chart
from gradlab.reports.drawing import Dots, Line
from gradlab.reports.drivers import Drivers, effect_charts, importance_chart
from gradlab.reports.style import BLUE, DASHED, GREEN, INK, ORANGE, loss_label
from gradlab.reports.verdict import Curve
from gradlab.wording import counted

PALE_BLUE = "#b4cbf8"
LOSSES = {"train_loss": ("training", BLUE), "val_loss": ("validation", ORANGE)}
MOST_DOTS = 2000
MOST_INTERVALS = 150
WIDTH = 640

_chart = partial(Chart, width=WIDTH, plot_height=290)


def loss_figure(
    curves: Mapping[str, Curve],
    best_step: int,
    step_name: str,
    units: str,
    updates: Curve | None = None,
    loss: str = "squared",
) -> bytes:
    """The loss at each step, over the noisy losses of single `updates` if there are any."""
    lines = {name: _envelope(*curves[name]) for name in LOSSES if name in curves}
    last_step = max([1, *(steps[-1] for steps, _ in lines.values())])
    losses = np.concatenate([[], *(values for _, values in lines.values())])
    if updates is not None and len(updates[1]):
        last_step = max(last_step, updates[0][-1])
        # One row's loss may all but touch zero, which must not squeeze the curves themselves.
        losses = np.r_[losses, np.percentile(updates[1], [10, 99], method="nearest")]

    x = Axis.spanning([0, last_step], step_name, ticks=int(min(7, last_step + 1)))
    y = Axis.spanning(losses, "loss", spans(losses, 20))
    chart = _chart(f"Loss by {step_name}", x, y, f"{units}: {loss_label(loss)}")
    if updates is not None:
        chart.add(Dots(*updates, PALE_BLUE, 1.6), "single updates")
    for name, (steps, values) in lines.items():
        label, colour = LOSSES[name]
        chart.add((Line if len(steps) > 1 else Dots)(steps, values, colour), label)
    if best_step > 0:
        chart.add(Line([best_step] * 2, [y.low, y.high], GREEN, 1, DASHED), f"kept: {best_step:,}")
    return png(chart.drawing())


def _envelope(steps: np.ndarray, values: np.ndarray) -> Curve:
    """A long curve cut down to its ends and its extremes in each of a few hundred stretches."""
    steps, values = np.asarray(steps), np.asarray(values)
    stretch = len(values) // 200
    if stretch < 3:
        return steps, values
    starts = np.arange(0, len(values) - stretch + 1, stretch)
    stretches = values[: starts[-1] + stretch].reshape(-1, stretch)
    tail = np.arange(starts[-1] + stretch - 1, len(values))
    kept = np.unique(np.r_[0, starts + stretches.argmin(1), starts + stretches.argmax(1), tail])
    return steps[kept], values[kept]


def weights_figure(names: Sequence[str], values: np.ndarray, kind: str) -> bytes:
    """A bar for each of the largest values; `kind` is "weight" or "importance"."""
    meaning = " (change in the prediction per unit of the prepared feature)"
    label = kind + meaning if kind == "weight" else kind
    chart = bar_chart(f"{kind.capitalize()} by feature", names, values, label, width=WIDTH)
    return png(chart.drawing())


def drivers_figure(drivers: Drivers) -> bytes:
    return png(importance_chart(drivers, WIDTH).drawing())


def effects_figure(drivers: Drivers) -> bytes:
    """A panel for each effect. There must be at least one."""
    return png(*(chart.drawing() for chart in effect_charts(drivers)))


def predictions_figure(actual: np.ndarray, predicted: np.ndarray, units: str, split: str) -> bytes:
    (actual, predicted), rows = _sample([actual, predicted], split)
    both = np.r_[actual, predicted]
    x, y = Axis.spanning(both, f"actual {units}"), Axis.spanning(both, f"predicted {units}")
    chart = _chart("Predicted against actual", x, y, rows)
    chart.add(_cloud(actual, predicted))
    chart.add(Line([x.low, x.high], [x.low, x.high], INK, 1, DASHED), "perfect prediction")
    return png(chart.drawing())


def residuals_figure(actual: np.ndarray, predicted: np.ndarray, units: str, split: str) -> bytes:
    (actual, predicted), rows = _sample([actual, predicted], split)
    residuals = actual - predicted
    x = Axis.spanning(predicted, f"predicted {units}")
    y = Axis.spanning(np.r_[0, residuals], f"actual − predicted {units}")
    chart = _chart("Residuals", x, y, rows)
    chart.add(_cloud(predicted, residuals))
    chart.add(Line([x.low, x.high], [0, 0], INK, 1, DASHED))
    return png(chart.drawing())


def intervals_figure(
    actual: np.ndarray,
    predicted: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    level: float,
    units: str,
    split: str,
) -> bytes:
    """Rows in the order of their predictions. The coverage is of all rows, drawn or not."""
    covered = (lower <= actual) & (actual <= upper)
    title = f"{100 * level:g}% intervals hold {covered.mean():.1%} of the actual values"
    columns, rows = _sample([actual, predicted, lower, upper, covered], split, MOST_INTERVALS)
    order = np.argsort(columns[1])
    actual, predicted, lower, upper, covered = (column[order] for column in columns)
    at = np.arange(1, len(order) + 1)
    x = Axis.spanning([0, len(at) + 1], "rows, by prediction", ticks=min(7, len(at) + 1))
    chart = _chart(title, x, Axis.spanning(np.r_[actual, lower, upper], units), rows)
    bars = np.column_stack([lower, upper, np.full(len(at), np.nan)])  # a NaN lifts the pen
    chart.add(Line(at.repeat(3), bars.ravel(), PALE_BLUE, 2.5), "interval")
    chart.add(Line(at, predicted, INK, 1.2), "predicted")
    chart.add(Dots(at[covered], actual[covered], BLUE, 2.2), "actual, inside")
    chart.add(Dots(at[~covered], actual[~covered], ORANGE, 3), "actual, outside")
    return png(chart.drawing())


def _sample(
    columns: list[np.ndarray], split: str, most: int = MOST_DOTS
) -> tuple[list[np.ndarray], str]:
    """The rows to draw, the same for every trial on these rows, and the words for them."""
    n_rows = len(columns[0])
    rows = counted(n_rows, f"{'validation' if split == 'val' else split} row")
    if n_rows <= most:
        return [np.asarray(column) for column in columns], rows
    chosen = np.random.default_rng(0).choice(n_rows, most, replace=False)
    return [np.asarray(column)[chosen] for column in columns], f"A random {most:,} of {rows}"


def _cloud(x: np.ndarray, y: np.ndarray) -> Dots:
    return Dots(x, y, BLUE, 2, opacity=0.35) if len(x) > 300 else Dots(x, y, BLUE, 3, opacity=0.65)
