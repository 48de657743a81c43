"""The report's charts and its leaderboard as files for a paper."""

import io
import re

from gradlab.reports.canvas import figure
from gradlab.reports.columns import BoardColumn, leaderboard_columns
from gradlab.reports.page import report_charts
from gradlab.reports.verdict import Verdict

PRINT_DPI = 300
LATEX_SPELLINGS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "-": "-{}",  # two would make a dash
    "[": "{[}",  # either would be read as an option of the line break before it
    "*": "{*}",
    "±": r"$\pm$",
}
MARKDOWN_SIGNS = re.compile(r"[\\`*<|&~$]|(?<=\])\(|(?<![^\W_])_|_(?![^\W_])")


def paper_files(verdict: Verdict) -> dict[str, bytes]:
    """By path within a folder. Without a date in them, the same verdict gives the same bytes."""
    columns = [column for column in leaderboard_columns(verdict) if column.kind != "ending"]
    files = {
        "leaderboard.md": _markdown(columns).encode(),
        "leaderboard.tex": _latex(columns).encode(),
    }
    charts = [chart for section in report_charts(verdict).values() for chart in section]
    for number, chart in enumerate(charts, 1):
        name = "-".join([f"{number:02}", *re.findall("[a-z0-9_]+", chart.title.lower())])[:80]
        sheet = figure(chart.drawing())
        for ending, metadata in ("pdf", {"CreationDate": None}), ("png", {}):
            sheet.savefig(file := io.BytesIO(), format=ending, dpi=PRINT_DPI, metadata=metadata)
            files[f"charts/{name}.{ending}"] = file.getvalue()
    return files


def _rows(columns: list[BoardColumn]) -> list[list[str]]:
    """The headings, each entry, and the baseline if there is one, with no line break in a cell."""
    rows = zip(*([each.heading, *each.cells, each.baseline] for each in columns), strict=True)
    return [[" ".join(cell.split()) for cell in row] for row in rows if any(row)]


def _markdown(columns: list[BoardColumn]) -> str:
    rows = [[MARKDOWN_SIGNS.sub(r"\\\g<0>", cell) for cell in row] for row in _rows(columns)]
    rows.insert(1, ["---:" if column.holds_numbers else "---" for column in columns])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _latex(columns: list[BoardColumn]) -> str:
    """A tabular that needs no package."""
    heading, *body = (" & ".join(map(_latex_cell, row, columns)) + r" \\" for row in _rows(columns))
    sides = "".join("r" if column.holds_numbers else "l" for column in columns)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline", heading, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _latex_cell(cell: str, column: BoardColumn) -> str:
    spellings = LATEX_SPELLINGS
    if column.holds_numbers or column.kind == "gap":
        spellings = spellings | {"-": "$-$"}
    return "".join(spellings.get(letter, letter) for letter in cell)
