"""Where a table ends among the last rows of a file or sheet, and its footnotes begin."""

import re

from gradlab.data.formats.header import FIGURE

FOOT_ROWS = 60

_CREDIT = re.compile(r"(?i)(sources?|(foot)?notes?)(:.*|$)")
_PROSE = re.compile(r"(?s)[*†‡©¹²³(\[].*|\w\W? \w+ .*|.*\w:( .*)?|(\S+ +){3}.*")


def footer_start(rows: list[list[str]], width: int) -> int:
    """The position of the first footnote, or else the number of rows.

    Footnotes follow the last row that has figures. They are set apart by an empty row, or read
    like prose where the table's rows do not: anything else may be a row that was cut short.
    """
    rows = [[cell.strip() for cell in row] for row in rows]
    openings = [next(filter(None, row), "") for row in rows]
    whole = [i for i, row in enumerate(rows) if len(row) == width and any(row)]
    whole = [i for i in whole if not _CREDIT.match(openings[i])]
    with_figures = (i for i in reversed(whole) if any(map(FIGURE.fullmatch, rows[i])))
    last = next(with_figures, max((i for i in whole if all(rows[i][1:])), default=None))
    if last is None:
        return len(rows)
    has_gaps = not all(openings[max(last - 2, 0) : last])
    has_prose = any(map(_PROSE.fullmatch, openings[: last + 1]))
    for i in range(last + 1, len(rows)):
        if openings[i] and openings[i] not in openings[: last + 1]:
            is_apart = not openings[i - 1] and not has_gaps
            is_prose = _PROSE.fullmatch(openings[i]) and not has_prose
            is_misplaced = i in whole and rows[i][0] and _follows_figures(rows, last, i)
            if is_apart or is_prose or is_misplaced or _CREDIT.match(openings[i]):
                return i
    return len(rows)


def _follows_figures(rows: list[list[str]], last: int, i: int) -> bool:
    """Whether row i is a lone word under a column of figures."""
    return bool(FIGURE.fullmatch(rows[last][0])) and not any(rows[i][1:])
