"""A bar for each of the largest of some named values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gradlab.reports.axis import Axis
from gradlab.reports.chart import Chart
from gradlab.reports.drawing import Line
from gradlab.reports.style import BLUE, MUTED, ORANGE
from gradlab.wording import counted

MOST_BARS = 25


def bar_chart(
    title: str,
    names: Sequence[str],
    values: ArrayLike,
    label: str,
    noun: str = "feature",
    width: float = Chart.width,
) -> Chart:
    values = np.asarray(values, np.float64)
    shown = np.argsort(-np.abs(values), kind="stable")[:MOST_BARS][::-1]
    count = counted(len(values), noun)
    if len(shown) < len(values):
        count = f"The {len(shown)} largest of {count}"
    x = Axis.spanning(np.r_[0, values[shown]], label, ticks=int(width // 105))
    y = Axis.of_names([str(names[position]) for position in shown], letters=int(width // 19))
    chart = Chart(title, x, y, count, width=width, plot_height=max(72, 18 * len(shown)))
    for row, position in enumerate(shown):
        value, name = values[position], names[position]
        colour = BLUE if value >= 0 else ORANGE
        chart.add(Line([0, value], [row, row], colour, 13, tip=f"{name}: {value:.4g}"))
    chart.add(Line([0, 0], [y.low, y.high], MUTED, 1))
    return chart
