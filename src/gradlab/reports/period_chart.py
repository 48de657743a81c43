"""A backtest's score in each period."""

from gradlab.reports.axis import Axis
from gradlab.reports.chart import Chart
from gradlab.reports.drawing import Dots, Line
from gradlab.reports.style import brief, ordered_colours
from gradlab.reports.verdict import Verdict

MOST_LINES = 5
MOST_LABELS = 6


def period_charts(verdict: Verdict) -> list[Chart]:
    """One chart of the recommendation and the best others, or none if this is no backtest."""
    entries = [e for e in verdict.best_first() if e.by_period and e.row_set in (1, None)]
    shown = sorted(entries, key=lambda entry: not entry.recommended)[:MOST_LINES]
    if not shown:
        return []
    periods = list(dict.fromkeys(period for entry in shown for period in entry.by_period))
    x = Axis.of_names(periods, "period", letters=26).thinned(MOST_LABELS)
    y = Axis.spanning([score for e in shown for score in e.by_period.values()], verdict.objective)
    remark = f"{len(shown)} of {len(entries):,} settings" if len(shown) < len(entries) else ""
    chart = Chart(f"{verdict.objective} by period", x, y, remark)
    for entry, colour in zip(shown, ordered_colours(len(shown))[::-1], strict=True):
        at, scores = [periods.index(p) for p in entry.by_period], list(entry.by_period.values())
        width = 3.5 if entry.recommended else 1.6
        chart.add(Line(at, scores, colour, width, tip=entry.label), brief(entry.label))
        chart.add(Dots(at, scores, colour, 3.5, tip=entry.label))
    return [chart]
