"""What drives a model's predictions: the values, which JSON can hold, and their charts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gradlab.reports.axis import Axis
from gradlab.reports.bars import bar_chart
from gradlab.reports.chart import Chart
from gradlab.reports.drawing import Dots, Line
from gradlab.reports.style import BLUE


@dataclass
class Effect:
    """How the mean prediction moves with one feature."""

    feature: str
    target: str
    values: Sequence[float | str]  # all numbers, or all categories
    predictions: list[float]


@dataclass
class Drivers:
    units: str  # the scale of the contributions
    importance: dict[str, float]  # the mean absolute contribution, by source column
    effects: list[Effect]  # of the top few features


def importance_chart(drivers: Drivers, width: float = Chart.width) -> Chart:
    names, sizes = list(drivers.importance), list(drivers.importance.values())
    label = f"mean absolute contribution to {drivers.units}"
    return bar_chart("Contribution by feature", names, sizes, label, width=width)


def effect_charts(drivers: Drivers) -> list[Chart]:
    """All share one scale of predictions, so that a small effect looks small."""
    predictions = [value for effect in drivers.effects for value in effect.predictions]
    return [_effect_chart(effect, predictions) for effect in drivers.effects]


def _effect_chart(effect: Effect, all_predictions: list[float]) -> Chart:
    predicted = Axis.spanning(all_predictions, f"mean predicted {effect.target}", ticks=4)
    title = f"Effect of {effect.feature}"
    if any(isinstance(value, str) for value in effect.values):
        order = np.argsort(effect.predictions)
        categories = Axis.of_names([str(effect.values[n]) for n in order], letters=20)
        height = max(Chart.plot_height, 17 * len(order))
        chart = Chart(title, predicted, categories, plot_height=height)
        chart.add(Dots(np.sort(effect.predictions), np.arange(len(order)), BLUE, 5))
        return chart
    values = np.asarray(effect.values, np.float64)
    order = np.argsort(values)
    chart = Chart(title, Axis.spanning(values, effect.feature, ticks=5), predicted)
    chart.add(Line(values[order], np.take(effect.predictions, order), BLUE))
    chart.add(Dots(values, effect.predictions, BLUE, 2.5))
    return chart
