"""The figure of the parabola study: a panel for each learning rate."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.transforms import Bbox

from gradlab.data.names import counted
from gradlab.reports.axis import Axis
from gradlab.reports.canvas import Canvas, Panel
from gradlab.reports.style import BLUE, GREEN, MUTED, ORANGE, RED

PANEL_WIDTH, PANEL_HEIGHT, HEADER = 420, 310, 56
# A runaway path is followed this many times the size of its start, and then leaves the panel.
REACH = 4


def parabola_figure(
    paths: Mapping[float, np.ndarray], curve: Callable[[np.ndarray], np.ndarray]
) -> bytes:
    """`paths` holds, by learning rate, each x that descent on `curve` visited."""
    columns = max(2, math.ceil(math.sqrt(len(paths))))
    rows = math.ceil(len(paths) / columns)
    canvas = Canvas(columns * PANEL_WIDTH, rows * PANEL_HEIGHT + HEADER)
    canvas.title("Gradient descent on a parabola", "The path from the same start at each rate")
    canvas.legend({"J(x)": MUTED, "path": BLUE, "start": ORANGE, "end": GREEN}, canvas.height - 20)
    for position, (rate, path) in enumerate(sorted(paths.items())):
        row, column = divmod(position, columns)
        corner = column * PANEL_WIDTH, (rows - 1 - row) * PANEL_HEIGHT
        area = Bbox.from_bounds(*corner, PANEL_WIDTH, PANEL_HEIGHT - 30)
        _draw_path(canvas, area, rate, np.asarray(path, np.float64), curve)
    return canvas.png()


def _draw_path(
    canvas: Canvas,
    area: Bbox,
    rate: float,
    path: np.ndarray,
    curve: Callable[[np.ndarray], np.ndarray],
) -> None:
    start, end = path[0], path[-1]
    in_reach = np.abs(path) <= REACH * max(abs(start), 1)
    runs_away = not in_reach[-1]
    steps = counted(len(path) - 1, "step")
    path = path[: np.count_nonzero(in_reach) + 1]
    extent = max(np.abs(path[np.isfinite(path)]).max(), 1) * 1.1
    grid = np.linspace(-extent, extent, 200)

    x, y = Axis.spanning(grid, "x"), Axis.spanning(curve(grid), "J(x)", ticks=5)
    panel = Panel.framed(canvas, x, y, area)
    panel.line(grid, curve(grid), MUTED, width=1.4)
    panel.line(path, curve(path), RED if runs_away else BLUE, width=1)
    panel.dots(path, curve(path), RED if runs_away else BLUE, radius=2.5)
    panel.dots(path[:1], curve(path[:1]), ORANGE, radius=5.5)
    if not runs_away:
        panel.dots(path[-1:], curve(path[-1:]), GREEN, radius=5.5)
    ending = f"runs away to x = {end:.3g}" if runs_away else f"ends at x = {end:.4g}"
    canvas.text(area.x0 + 40, area.y1 + 12, f"Rate {rate:g}: {ending} in {steps}", bold=True)
