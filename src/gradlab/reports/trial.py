"""The four figures of a trial, as PNG bytes."""

from collections.abc import Mapping, Sequence

import numpy as np

from gradlab.data.names import counted
from gradlab.reports.axis import Axis, spans
from gradlab.reports.canvas import Canvas, Panel
from gradlab.reports.style import BLUE, GREEN, INK, MUTED, ORANGE, shortened
from gradlab.reports.verdict import Curve

WIDTH, HEIGHT = 640, 420
PALE_BLUE = "#b4cbf8"
LOSSES = {"train_loss": ("training", BLUE), "val_loss": ("validation", ORANGE)}
MOST_BARS = 25
MOST_DOTS = 2000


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
    log = spans(losses, 20)

    canvas = Canvas(WIDTH, HEIGHT)
    canvas.title(f"Loss by {step_name}", f"Half the mean squared error of {units}")
    x = Axis.spanning([0, last_step], step_name, ticks=int(min(7, last_step + 1)))
    y = Axis.spanning(losses, f"loss (squared units{', log scale' * log})", log)
    panel = Panel.framed(canvas, x, y)
    legend = {}
    if updates is not None:
        panel.dots(*updates, PALE_BLUE, radius=1.6)
        legend["single updates"] = PALE_BLUE
    for name, (steps, values) in lines.items():
        label, colour = LOSSES[name]
        panel.line(steps, values, colour)
        if len(steps) == 1:
            panel.dots(steps, values, colour)
        legend[label] = colour
    if best_step > 0:
        panel.line([best_step, best_step], [y.low, y.high], GREEN, width=1, dashed=True)
        legend[f"kept: {best_step:,}"] = GREEN
    canvas.legend(legend, HEIGHT - 20)
    return canvas.png()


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

    canvas = Canvas(WIDTH, 110 + max(60, min(26 * len(shown), 18 * MOST_BARS)))
    canvas.title(
        f"{kind.capitalize()} by feature",
        f"The {len(shown)} largest of {features}" if len(shown) < len(values) else features,
    )
    label = "weight (change in the prediction per unit of the prepared feature)"
    x = Axis.spanning(np.r_[0, values[shown]], label if kind == "weight" else kind, ticks=5)
    y = Axis.of_names([shortened(str(names[feature]), 32) for feature in shown])
    panel = Panel.framed(canvas, x, y, rows=False)
    thickness = min(18, round(0.7 * panel.box.height / max(len(shown), 1)))
    for row, value in enumerate(values[shown]):
        panel.line([0, value], [row, row], BLUE if value >= 0 else ORANGE, thickness)
    panel.line([0, 0], [y.low, y.high], MUTED, width=1)
    return canvas.png()


def predictions_figure(actual: np.ndarray, predicted: np.ndarray, units: str, split: str) -> bytes:
    actual, predicted, rows = _sample(actual, predicted, split)
    both = np.r_[actual, predicted]
    x, y = Axis.spanning(both, f"actual {units}"), Axis.spanning(both, f"predicted {units}")
    panel = _scatter("Predicted against actual", rows, x, y, actual, predicted)
    panel.line([x.low, x.high], [x.low, x.high], INK, width=1, dashed=True)
    panel.canvas.legend({"perfect prediction": INK}, HEIGHT - 20)
    return panel.canvas.png()


def residuals_figure(actual: np.ndarray, predicted: np.ndarray, units: str, split: str) -> bytes:
    actual, predicted, rows = _sample(actual, predicted, split)
    residuals = actual - predicted
    x = Axis.spanning(predicted, f"predicted {units}")
    y = Axis.spanning(np.r_[0, residuals], f"actual − predicted {units}")
    panel = _scatter("Residuals", rows, x, y, predicted, residuals)
    panel.line([x.low, x.high], [0, 0], INK, width=1, dashed=True)
    return panel.canvas.png()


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


def _scatter(title: str, rows: str, x: Axis, y: Axis, xs: np.ndarray, ys: np.ndarray) -> Panel:
    canvas = Canvas(WIDTH, HEIGHT)
    canvas.title(title, rows)
    panel = Panel.framed(canvas, x, y)
    crowded = len(xs) > 300
    panel.dots(xs, ys, BLUE, radius=2 if crowded else 3, opacity=0.35 if crowded else 0.65)
    return panel
