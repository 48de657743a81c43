"""The objective over two settings, with one map for each value of a third."""

import math

from gradlab.reports.axis import Axis
from gradlab.reports.chart import Chart
from gradlab.reports.drawing import BOLD, Text, box, text_width
from gradlab.reports.style import INK, RED, brief, colour_along, shortened
from gradlab.reports.verdict import Entry, Verdict, numeric_order, short_name

MOST_VALUES = 16  # along one side
MOST_MAPS = 8
ABSENT = "–"  # the value of a setting that a model does not have
SHADES = ("#6fcfb0", "#c4ead9", "#fdf6e3", "#f8c9a0")  # from best to worst


def heat_maps(verdict: Verdict) -> list[Chart]:
    """Where further settings varied, a cell holds the best entry over those."""
    entries = [entry for entry in verdict.best_first() if entry.row_set in (1, None)]
    values = {
        key: sorted({entry.settings.get(key, ABSENT) for entry in entries}, key=numeric_order)
        for key in verdict.compared
    }
    keys = [key for key in values if 1 < len(values[key]) <= MOST_VALUES]
    if len(keys) < 2 or verdict.leader_run_id is None:
        return []
    row_key, column_key, *others = sorted(keys, key=lambda key: -len(values[key]))
    filled = {(entry.settings.get(row_key), entry.settings.get(column_key)) for entry in entries}
    if 3 * len(filled) < len(values[row_key]) * len(values[column_key]):
        return []  # the points of a search make no grid
    map_key = next((key for key in others if len(values[key]) <= MOST_MAPS), "")
    hidden = [
        key for key in values if len(values[key]) > 1 and key not in (row_key, column_key, map_key)
    ]
    best_over = f"The best over {', '.join(map(short_name, hidden))}" if hidden else ""

    # Colours run out at the baseline, or one wild score would make all the rest look alike.
    best = entries[0].scores[verdict.objective].mean
    reach = max((entry.gap.size for entry in entries if entry.gap), default=0)
    if verdict.objective in verdict.baseline:
        reach = min(reach, abs(verdict.baseline[verdict.objective].mean - best) or reach)

    rows, columns = values[row_key][::-1], values[column_key]
    x = Axis.of_names(columns, short_name(column_key), letters=18)
    y = Axis.of_names(rows, shortened(short_name(row_key), 30), letters=18)
    height = max(32 * len(rows), math.ceil(text_width(y.label)))
    widest = max(text_width(_cell_text(entry, verdict)) for entry in entries)
    labels = max(text_width(label) for _, label in y.ticks) + 60
    width = max(Chart.width, round(labels + (BOLD * widest + 8) * len(columns)))
    maps = {}
    for value in values.get(map_key, [ABSENT]):
        title = verdict.objective + (f" at {short_name(map_key)} {brief(value)}" if map_key else "")
        maps[value] = Chart(title, x, y, best_over, width=width, plot_height=height)
    cells: dict[tuple[str, ...], Entry] = {}
    for entry in entries:
        cell = tuple(entry.settings.get(key, ABSENT) for key in (row_key, column_key, map_key))
        cells.setdefault(cell, entry)
    for (row, column, value), entry in cells.items():
        across, up = columns.index(column), rows.index(row)
        share = math.sqrt(entry.gap.size / reach) if entry.gap and reach else 0
        fill = colour_along(SHADES, share) if entry.rank else "#ffffff"
        edge = INK if entry.recommended else fill
        maps[value].add(box(across - 0.49, up - 0.46, across + 0.49, up + 0.46, fill, edge))
        text, bold = _cell_text(entry, verdict), entry.standing in ("leader", "tied")
        colour = INK if entry.rank else RED
        maps[value].add(Text(across, up, text, colour, bold=bold, tip=entry.label))
    return list(maps.values())


def _cell_text(entry: Entry, verdict: Verdict) -> str:
    score = verdict.cell(verdict.objective, entry.scores, spread=False)
    return score if entry.rank else entry.standing
