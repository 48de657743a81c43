"""The leaderboard as terminal text and as CSV."""

import textwrap

from gradlab.data.formats.spreadsheet import csv_text
from gradlab.data.names import counted
from gradlab.reports.style import brief, shortened
from gradlab.reports.verdict import Entry, Gap, Score, Verdict, gap_text, short_name

MOST_LINES = 12
LINE_WIDTH = 100


def verdict_text(verdict: Verdict) -> str:
    lines = [caption(verdict), "", *_table(verdict), ""]
    if verdict.blend:
        shares = (f"{weight:.0%} {name}" for name, weight in verdict.blend.items())
        sentence = f"The blend is {', '.join(shares)}."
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


def standing_text(entry: Entry) -> str:
    if entry.standing in ("diverged", "failed"):
        return entry.outcome
    words = {"tied": "ties", "unpaired": "not paired", "untested": "", "unranked": ""}
    return words.get(entry.standing, entry.standing)


def cost_text(entry: Entry, verdict: Verdict) -> str:
    """As a multiple of the leader's cost."""
    if entry.cost is None or not verdict.leader_cost:
        return ""
    multiple = entry.cost / verdict.leader_cost
    return "<0.01x" if multiple < 0.01 else f"{multiple:,.{2 if multiple < 10 else 0}f}x"


def _table(verdict: Verdict) -> list[str]:
    ranked = verdict.leader_run_id is not None
    metrics = [verdict.objective] if ranked else verdict.metrics
    entries = _entries_shown(verdict)
    # Each column ends with the baseline's cell. Words go to the left, and numbers to the right.
    columns = [("#", str.rjust, [*(entry.rank_text for entry in entries), ""])]
    for position, key in enumerate(verdict.compared or ["model"]):
        values = [e.settings.get(key, "-") if verdict.compared else e.model for e in entries]
        last = verdict.baseline_name if position == 0 and verdict.baseline else ""
        cells = [shortened(brief(value), 36) for value in values]
        columns.append((short_name(key), str.ljust, [*cells, last]))
    for metric in metrics:
        scores = [*(entry.scores for entry in entries), verdict.baseline]
        columns.append((metric, str.rjust, [verdict.cell(metric, s) for s in scores]))
    if verdict.has_several_row_sets:
        columns.append(("row set", str.rjust, [*(str(e.row_set or "") for e in entries), "1"]))
    interval = f" [{verdict.level * 100:g}% interval]" if verdict.method else ""
    standings = [standing_text(e) + ", recommended" * e.recommended for e in entries]
    columns += [
        (f"gap{interval}", str.ljust, [*(gap_text(entry.gap) for entry in entries), ""]),
        ("cost", str.rjust, [*(cost_text(entry, verdict) for entry in entries), ""]),
        ("", str.ljust, [*standings, ""]),
    ]
    padded = [
        [justify(cell, max(map(len, [heading, *cells]))) for cell in (heading, *cells)]
        for heading, justify, cells in columns
        if any(cells)
    ]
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
