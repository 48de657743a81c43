"""The objective over two settings, with one map for each value of a third."""

import math
from dataclasses import dataclass

from gradlab.reports.style import blend
from gradlab.reports.verdict import Entry, Verdict, numeric_order, short_name

MOST_VALUES = 16  # along one side
MOST_MAPS = 8
ABSENT = "–"  # the value of a setting that a model does not have
SHADES = ("#6fcfb0", "#c4ead9", "#fdf6e3", "#f8c9a0")  # from best to worst


@dataclass
class HeatMap:
    title: str
    row_name: str
    column_name: str
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str], tuple[Entry, str]]  # by row and column: the entry and its colour


def heat_maps(verdict: Verdict) -> list[HeatMap]:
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
    map_key = next((key for key in others if len(values[key]) <= MOST_MAPS), "")
    hidden = [
        key for key in values if len(values[key]) > 1 and key not in (row_key, column_key, map_key)
    ]
    best_over = f"best over {', '.join(map(short_name, hidden))}" if hidden else ""

    # Colours run out at the baseline, or one wild score would make all the rest look alike.
    best = entries[0].scores[verdict.objective].mean
    reach = max((entry.gap.size for entry in entries if entry.gap), default=0)
    if verdict.objective in verdict.baseline:
        reach = min(reach, abs(verdict.baseline[verdict.objective].mean - best) or reach)

    maps = {
        value: HeatMap(
            ", ".join(filter(None, [map_key and f"{short_name(map_key)} {value}", best_over])),
            short_name(row_key),
            short_name(column_key),
            values[row_key],
            values[column_key],
            {},
        )
        for value in values.get(map_key, [ABSENT])
    }
    for entry in entries:
        row, column, value = (entry.settings.get(k, ABSENT) for k in (row_key, column_key, map_key))
        share = math.sqrt(entry.gap.size / reach) if entry.gap and reach else 0
        colour = blend(SHADES, share) if entry.rank else "transparent"
        maps[value].cells.setdefault((row, column), (entry, colour))
    return list(maps.values())
