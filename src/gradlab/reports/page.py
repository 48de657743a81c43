"""The sweep report: one HTML page that needs no script and no other file."""

import html
import math
import re
from collections.abc import Callable
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from gradlab.reports.bars import bar_chart
from gradlab.reports.chart import Chart
from gradlab.reports.columns import BoardColumn, leaderboard_columns
from gradlab.reports.drawing import BOLD, Dots, Mark, Text, text_width
from gradlab.reports.drivers import effect_charts, importance_chart
from gradlab.reports.heat_map import heat_maps
from gradlab.reports.leaderboard import caption
from gradlab.reports.loss_charts import loss_charts
from gradlab.reports.period_chart import period_charts
from gradlab.reports.setting_charts import setting_charts
from gradlab.reports.style import brief
from gradlab.reports.verdict import Verdict, score_text

BAR_WIDTH = 114
# Where a notebook runs no scripts, the frame keeps its first height and scrolls.
FIT_FRAME = (
    "const body = this.contentDocument.body;"
    "new ResizeObserver(() => this.style.height = body.offsetHeight + 2 + 'px').observe(body)"
)


def verdict_html(verdict: Verdict, title: str, notes: list[str]) -> str:
    """`notes` are what the reader must know about the data, such as a leak."""
    columns = leaderboard_columns(verdict)
    return _template().render(
        verdict=verdict,
        title=title,
        notes=notes,
        columns=columns,
        table_width=round(sum(map(_least_width, columns))),
        bar_width=BAR_WIDTH,
        gap_position=_gap_scale(verdict),
        charts=report_charts(verdict),
    )


def notebook_html(report: str) -> str:
    """A report in a frame of its own, so that its styles and a notebook's never meet."""
    return (
        f'<iframe title="gradlab report" sandbox="allow-same-origin" onload="{FIT_FRAME}" '
        f'style="width: 100%; height: 720px; border: 0" srcdoc="{html.escape(report)}"></iframe>'
    )


def report_charts(verdict: Verdict) -> dict[str, list[Chart]]:
    """By section, in the order of the page."""
    drivers, blend = verdict.drivers, verdict.blend
    members, weights = list(blend), list(blend.values())
    return {
        "periods": period_charts(verdict),
        "blend": [bar_chart("Blend weights", members, weights, "weight", "model")] if blend else [],
        "drivers": [importance_chart(drivers), *effect_charts(drivers)] if drivers else [],
        "heat-maps": heat_maps(verdict),
        "settings": setting_charts(verdict),
        "curves": loss_charts(verdict),
    }


def _least_width(column: BoardColumn) -> float:
    """In pixels, once the column's text has wrapped wherever the style sheet lets it."""
    cells = [*column.cells, column.baseline]
    if column.kind == "gap":
        cells = [re.sub(r".*\[", "[", cell) for cell in cells]
    elif not column.holds_numbers:
        cells = [word[:24] for cell in cells for word in cell.split()]
    heading = BOLD * max(map(text_width, re.split("(?<=[_. ])", column.heading)))
    widest = max(map(text_width, cells), default=0) * (BOLD if column.kind == "setting" else 1)
    return max(heading, widest) + 14 + {"standing": 12, "gap": BAR_WIDTH}.get(column.kind, 0)


def _gap_scale(verdict: Verdict) -> Callable[[float], float]:
    """Where a gap lies along its bar, in percent. Square roots keep the small gaps visible."""

    def root(gap: float) -> float:
        return math.copysign(math.sqrt(abs(gap)), gap)

    gaps = [entry.gap for entry in verdict.entries if entry.gap]
    ends = [0.0, *(root(end) for gap in gaps for end in gap if end is not None)]
    low, high = min(ends), max(ends)
    return lambda gap: round(4 + 92 * (root(gap) - low) / (high - low or 1), 1)


def _points(mark: Mark) -> list[str]:
    points = np.array([mark.x, mark.y]).T.reshape(-1, 2).tolist()
    return [f"{x:.1f},{y:.1f}" for x, y in points if not math.isnan(x + y)]


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("gradlab.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(brief=brief, caption=caption, points=_points, score_text=score_text)
    environment.tests["Text"] = lambda mark: isinstance(mark, Text)
    environment.tests["Dots"] = lambda mark: isinstance(mark, Dots)
    return environment.get_template("report.html")
