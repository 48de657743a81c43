"""The sweep report: one HTML page that needs no script and no other file."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from gradlab.reports.drawing import Dots, Mark, Text
from gradlab.reports.heat_map import heat_maps
from gradlab.reports.leaderboard import caption, cost_text, standing_text
from gradlab.reports.loss_charts import loss_charts
from gradlab.reports.setting_charts import setting_charts
from gradlab.reports.verdict import Verdict, gap_text, score_text, short_name


def verdict_html(verdict: Verdict, title: str, notes: list[str]) -> str:
    """`notes` are what the reader must know about the data, such as a leak."""
    return _template().render(
        verdict=verdict,
        title=title,
        notes=notes,
        gap_position=_gap_scale(verdict),
        setting_charts=setting_charts(verdict),
        heat_maps=heat_maps(verdict),
        loss_charts=loss_charts(verdict),
    )


def _gap_scale(verdict: Verdict) -> Callable[[float], float]:
    """Where a gap lies along its bar, in percent. Square roots keep the small gaps visible."""

    def root(gap: float) -> float:
        return math.copysign(math.sqrt(abs(gap)), gap)

    gaps = [entry.gap for entry in verdict.entries if entry.gap]
    ends = [0.0, *(root(end) for gap in gaps for end in gap if end is not None)]
    low, high = min(ends), max(ends)
    return lambda gap: round(4 + 92 * (root(gap) - low) / (high - low or 1), 1)


def _points(mark: Mark) -> list[str]:
    return [f"{x:.1f},{y:.1f}" for x, y in np.column_stack([mark.x, mark.y]).tolist()]


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("gradlab.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for wording in caption, cost_text, gap_text, score_text, short_name, standing_text:
        environment.globals[wording.__name__] = wording
    environment.globals["points"] = _points
    environment.tests["Text"] = lambda mark: isinstance(mark, Text)
    environment.tests["Dots"] = lambda mark: isinstance(mark, Dots)
    return environment.get_template("report.html")
