"""The leaderboard's cells, for the terminal, the report and a paper."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gradlab.record import UNSCORED
from gradlab.reports.style import brief, shortened
from gradlab.reports.verdict import Entry, Verdict, gap_text, short_name

Kind = Literal["rank", "standing", "setting", "objective", "score", "rows", "gap", "cost", "ending"]


class BoardColumn(NamedTuple):
    kind: Kind
    heading: str
    cells: list[str]  # one for each entry
    baseline: str = ""

    @property
    def holds_numbers(self) -> bool:
        return self.kind in ("rank", "objective", "score", "rows", "cost")


def leaderboard_columns(
    verdict: Verdict, entries: Sequence[Entry] = (), letters: int = 120
) -> list[BoardColumn]:
    """For these entries, or else all. A column with nothing in it is left out."""
    entries, ranked = entries or verdict.entries, verdict.leader_run_id is not None
    columns = [
        BoardColumn("rank", "rank", [entry.rank_text for entry in entries]),
        BoardColumn("standing", "standing", [_standing(entry) for entry in entries]),
    ]
    for position, key in enumerate(verdict.compared or ["model"]):
        values = [e.settings.get(key, "–") if verdict.compared else e.model for e in entries]
        baseline = verdict.baseline_name if position == 0 and verdict.baseline else ""
        cells = [shortened(brief(value), letters) for value in values]
        columns.append(BoardColumn("setting", short_name(key), cells, baseline))
    for position, metric in enumerate(verdict.metrics):
        spread = position == 0 or not ranked
        cells = [verdict.cell(metric, entry.scores, spread) for entry in entries]
        baseline = verdict.cell(metric, verdict.baseline, spread)
        columns.append(BoardColumn("score" if position else "objective", metric, cells, baseline))
    if verdict.has_several_row_sets:
        row_sets = [str(entry.row_set or "") for entry in entries]
        columns.append(BoardColumn("rows", "row set", row_sets, "1" if verdict.baseline else ""))
    interval = f" [{verdict.level * 100:g}% interval]" if verdict.method else ""
    columns += [
        BoardColumn("gap", f"gap{interval}", [gap_text(entry.gap) for entry in entries]),
        BoardColumn("cost", "cost", [_cost(entry, verdict) for entry in entries]),
        BoardColumn("ending", "ending", [_ending(entry) for entry in entries]),
    ]
    return [column for column in columns if any(column.cells) or column.baseline]


def standing_text(entry: Entry) -> str:
    if entry.standing in UNSCORED:
        return entry.outcome
    words = {"tied": "ties", "unpaired": "not paired", "untested": "", "unranked": "not ranked"}
    return words.get(entry.standing, entry.standing)


def _cost(entry: Entry, verdict: Verdict) -> str:
    """As a multiple of the leader's cost."""
    if entry.cost is None or not verdict.leader_cost:
        return ""
    multiple = entry.cost / verdict.leader_cost
    return "<0.01x" if multiple < 0.01 else f"{multiple:,.{2 if multiple < 10 else 0}f}x"


def _standing(entry: Entry) -> str:
    if entry.recommended:
        return "recommended"
    return entry.standing if entry.standing in UNSCORED else standing_text(entry)


def _ending(entry: Entry) -> str:
    if entry.outcome == entry.standing:
        return ""
    one_outcome = "," not in entry.outcome
    return entry.outcome + (f" at {entry.steps:,.0f}" if entry.steps and one_outcome else "")
