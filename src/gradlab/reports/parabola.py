"""The figure of the parabola study: a panel for each learning rate."""

from collections.abc import Callable, Mapping

import numpy as np

from gradlab.reports.axis import Axis
from gradlab.reports.canvas import png
from gradlab.reports.chart import Chart
from gradlab.reports.drawing import Dots, Line
from gradlab.reports.style import BLUE, GREEN, MUTED, ORANGE, RED
from gradlab.wording import counted

# A runaway path is followed this many times the size of its start, and then leaves the panel.
REACH = 4


def parabola_figure(
    paths: Mapping[float, np.ndarray], curve: Callable[[np.ndarray], np.ndarray]
) -> bytes:
    """`paths` holds, by learning rate, each x that descent on `curve` visited."""
    return png(*(_panel(rate, np.asarray(paths[rate]), curve).drawing() for rate in sorted(paths)))


def _panel(rate: float, path: np.ndarray, curve: Callable[[np.ndarray], np.ndarray]) -> Chart:
    in_reach = np.abs(path) <= REACH * max(abs(path[0]), 1)
    runs_away = not in_reach[-1]
    ending = f"Runs away to x = {path[-1]:.3g}" if runs_away else f"Ends at x = {path[-1]:.4g}"
    ending += f" in {counted(len(path) - 1, 'step')}"
    path = path[: np.count_nonzero(in_reach) + 1]
    extent = max(np.abs(path[np.isfinite(path)]).max(), 1) * 1.1
    grid = np.linspace(-extent, extent, 200)

    x, y = Axis.spanning(grid, "x"), Axis.spanning(curve(grid), "J(x)", ticks=5)
    chart = Chart(f"Gradient descent at rate {rate:g}", x, y, ending)
    chart.add(Line(grid, curve(grid), MUTED, 1.4), "J(x)")
    chart.add(Line(path, curve(path), RED if runs_away else BLUE, 1), "path")
    chart.add(Dots(path, curve(path), RED if runs_away else BLUE, 2.5))
    chart.add(Dots(path[0], curve(path[0]), ORANGE, 5.5), "start")
    if not runs_away:
        chart.add(Dots(path[-1], curve(path[-1]), GREEN, 5.5), "end")
    return chart
