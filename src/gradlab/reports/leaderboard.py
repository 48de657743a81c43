"""The leaderboard as terminal text and as CSV."""

import textwrap

from gradlab.data.formats.spreadsheet import csv_text
from gradlab.reports.columns import BoardColumn, leaderboard_columns, standing_text
from gradlab.reports.style import brief
from gradlab.reports.verdict import Entry, Gap, Score, Verdict
from gradlab.wording import counted

MOST_LINES = 12
LINE_WIDTH = 100


def verdict_text(verdict: Verdict) -> str:
    lines = [caption(verdict), "", *_table(verdict), ""]
    if verdict.blend:
        shares = (f"{weight:.0%} {name}" for name, weight in verdict.blend.items())
        chosen = " (the best of each model)" if len(verdict.compared) > 1 else ""
        sentence = f"The blend is {', '.join(shares)}{chosen}."
        if len(verdict.blend) == 1:
            sentence += " It is scored with weights from other rows, which may have differed."
        lines += [*_wrapped(sentence, ""), ""]
    lines.append(brief(verdict.headline))
    for reason in verdict.reasons:
        lines += _wrapped(reason, "  ")
    if verdict.recommended_run_id:
        lines.append(f"  Run {verdict.recommended_run_id}")
    if verdict.leader_run_id != verdict.recommended_run_id:
        lines.append(f"  The leader is run {verdict.leader_run_id}")
    if verdict.final:
        lines += ["", *_wrapped(verdict.final, "")]
    for heading, items in ("Findings", verdict.findings), ("Failed", verdict.failures):
        if items:
            lines += ["", heading, *(line for item in items for line in _wrapped(item, "  - "))]
    return "\n".join(lines)


def caption(verdict: Verdict) -> str:
    trials = counted(verdict.n_trials, "trial")
    if len(verdict.entries) < verdict.n_trials:
        trials += f" of {counted(len(verdict.entries), 'candidate')}"
    if verdict.leader_run_id is None:
        return trials
    better = "higher" if verdict.higher_is_better else "lower"
    return f"{trials}, ranked on {verdict.objective} ({better} is better)"


def _table(verdict: Verdict) -> list[str]:
    """The report's columns that a terminal has room for."""
    entries = _entries_shown(verdict)
    left_off = "standing", "ending", "score" if verdict.leader_run_id else ""
    columns = [one for one in leaderboard_columns(verdict, entries, 36) if one.kind not in left_off]
    standings = [standing_text(e) + ", recommended" * e.recommended for e in entries]
    padded = []
    for column in *columns, BoardColumn("standing", "", standings):
        cells = ["#" if column.kind == "rank" else column.heading, *column.cells, column.baseline]
        justify, width = str.rjust if column.holds_numbers else str.ljust, max(map(len, cells))
        padded.append([justify(cell, width) for cell in cells])
    lines = [("  " + "  ".join(cells)).rstrip() for cells in zip(*padded, strict=True)]
    if left_out := len(verdict.entries) - len(entries):
        lines.insert(-1, f"  ... and {left_out:,} more in the report")
    return [line for line in lines if line]


def _entries_shown(verdict: Verdict) -> list[Entry]:
    """All of a small sweep. Of a big one, the best few and the recommendation."""
    if len(verdict.entries) <= MOST_LINES + 4:
        return verdict.entries
    by_merit = sorted(verdict.best_first(), key=lambda entry: not entry.recommended)
    kept = {id(entry) for entry in by_merit[:MOST_LINES]}
    return [entry for entry in verdict.entries if id(entry) in kept]


def _wrapped(text: str, bullet: str) -> list[str]:
    return textwrap.wrap(
        " ".join(brief(text).split()),
        LINE_WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def verdict_csv(verdict: Verdict) -> str:
    """A row for each entry and one for the baseline, with numbers at full precision."""
    rows: list[dict[str, object]] = []
    for entry in verdict.entries:
        gap = entry.gap or Gap(0.0) if entry.rank else None
        rows.append(
            {"rank": entry.rank_text, "model": entry.model}
            | entry.settings
            | _score_cells(entry.scores | (verdict.result if entry.recommended else {}))
            | dict(zip(("gap", "gap_low", "gap_high"), gap or (), strict=False))
            | {"standing": entry.standing, "recommended": str(entry.recommended).lower()}
            | {"outcome": entry.outcome, "cost": entry.cost, "steps": entry.steps}
            | {"row_set": entry.row_set, "run_ids": " ".join(entry.run_ids)}
        )
    if verdict.baseline:
        rows.append(
            {"model": verdict.baseline_name.split()[0], "standing": "baseline"}
            | _score_cells(verdict.baseline)
        )

    spreads = ("", "_sd") if len(verdict.entries) < verdict.n_trials else ("",)
    header = dict.fromkeys(
        ["rank", "model", *verdict.compared]
        + [metric + end for metric in (*verdict.metrics, *verdict.result) for end in spreads]
        + ["gap", "gap_low", "gap_high", "standing", "recommended", "outcome", "cost", "steps"]
        + ["row_set", "run_ids"]
    )
    return csv_text([header, *([row.get(column) for column in header] for row in rows)])


def _score_cells(scores: dict[str, Score]) -> dict[str, object]:
    means: dict[str, object] = {name: score.mean for name, score in scores.items()}
    return means | {f"{name}_sd": score.spread for name, score in scores.items()}
