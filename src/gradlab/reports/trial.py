"""The four figures of a trial, as PNG bytes."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from gradlab.data.names import counted
from gradlab.reports.axis import Axis, spans
from gradlab.reports.canvas import png
from gradlab.reports.chart import Chart
from gradlab.reports.drawing import Dots, Line
from gradlab.reports.style import BLUE, DASHED, GREEN, INK, MUTED, ORANGE
from gradlab.reports.verdict import Curve

PALE_BLUE = "#b4cbf8"
LOSSES = {"train_loss": ("training", BLUE), "val_loss": ("validation", ORANGE)}
MOST_BARS = 25
MOST_DOTS = 2000

_chart = partial(Chart, width=640, plot_height=290)


def loss_figure(
    curves: Mapping[str, Curve],
    best_step: int,
    step_name: str,
    units: str,
    updates: Curve | None = None,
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
    chart = _chart(f"Loss by {step_name}", x, y, f"Half the mean squared error of {units}")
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
    values = np.asarray(values, np.float64)
    shown = np.argsort(-np.abs(values), kind="stable")[:MOST_BARS][::-1]
    features = counted(len(values), "feature")
    if len(shown) < len(values):
        features = f"The {len(shown)} largest of {features}"
    label = "weight (change in the prediction per unit of the prepared feature)"
    x = Axis.spanning(np.r_[0, values[shown]], label if kind == "weight" else kind, ticks=5)
    y = Axis.of_names([str(names[feature]) for feature in shown], letters=32)
    chart = _chart(f"{kind.capitalize()} by feature", x, y, features)
    chart.plot_height = max(60, 17 * len(shown))
    for row, value in enumerate(values[shown]):
        chart.add(Line([0, value], [row, row], BLUE if value >= 0 else ORANGE, 13))
    chart.add(Line([0, 0], [y.low, y.high], MUTED, 1))
    return png(chart.drawing())


def predictions_figure(actual: np.ndarray, predicted: np.ndarray, units: str, split: str) -> bytes:
    actual, predicted, rows = _sample(actual, predicted, split)
    both = np.r_[actual, predicted]
    x, y = Axis.spanning(both, f"actual {units}"), Axis.spanning(both, f"predicted {units}")
    chart = _chart("Predicted against actual", x, y, rows)
    chart.add(_cloud(actual, predicted))
    chart.add(Line([x.low, x.high], [x.low, x.high], INK, 1, DASHED), "perfect prediction")
    return png(chart.drawing())


def residuals_figure(actual: np.ndarray, predicted: np.ndarray, units: str, split: str) -> bytes:
    actual, predicted, rows = _sample(actual, predicted, split)
    residuals = actual - predicted
    x = Axis.spanning(predicted, f"predicted {units}")
    y = Axis.spanning(np.r_[0, residuals], f"actual − predicted {units}")
    chart = _chart("Residuals", x, y, rows)
    chart.add(_cloud(predicted, residuals))
    chart.add(Line([x.low, x.high], [0, 0], INK, 1, DASHED))
    return png(chart.drawing())


def _sample(
    actual: np.ndarray, predicted: np.ndarray, split: str
) -> tuple[np.ndarray, np.ndarray, str]:
    """The rows to draw, the same for every trial on these rows, and the words for them."""
    actual, predicted = np.asarray(actual), np.asarray(predicted)
    rows = counted(len(actual), f"{'validation' if split == 'val' else split} row")
    if len(actual) <= MOST_DOTS:
        return actual, predicted, rows
    chosen = np.random.default_rng(0).choice(len(actual), MOST_DOTS, replace=False)
    return actual[chosen], predicted[chosen], f"A random {MOST_DOTS:,} of {rows}"


def _cloud(x: np.ndarray, y: np.ndarray) -> Dots:
    return Dots(x, y, BLUE, 2, opacity=0.35) if len(x) > 300 else Dots(x, y, BLUE, 3, opacity=0.65)
