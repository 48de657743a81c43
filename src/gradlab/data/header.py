"""Where a table starts among the top rows of a file or sheet, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from gradlab.data import cells
from gradlab.data.dates import ANY_DATE
from gradlab.data.names import check_width, checked_names, find, tidy
from gradlab.data.numbers import ANY_NUMBER
from gradlab.errors import UserError

HEAD_ROWS = 200


@dataclass(frozen=True)
class Header:
    positions: dict[str, int]  # of each column, by name; those with no name or values are left out
    width: int  # fields in a row
    start: int  # rows above the data
    named: bool


def find_header(
    rows: list[list[str]], source: str, named: bool | None, expected: Sequence[str]
) -> Header:
    """Tell titles, names and data apart by where the lower rows have numbers and dates."""
    live = [i for i, row in enumerate(rows) if any(map(str.strip, row))]
    if not live:
        raise UserError(f"{source} is empty.")
    lower = [i for i in live if not is_comment(rows[i][0])] or live
    lower = lower[len(lower) // 2 :]
    widths = Counter(len(rows[i]) for i in live if i >= lower[0] or not is_comment(rows[i][0]))
    width = max((len(rows[i]) for i in lower), key=widths.__getitem__)
    check_width(width, source)

    grid = [(row + [""] * width)[:width] for row in rows]
    text = cells.trimmed(pa.array([cell for row in grid for cell in row], pa.string()))
    filled = cells.filled(text).reshape(-1, width)
    valued = cells.matches(text, f"{ANY_NUMBER}|{ANY_DATE}").reshape(-1, width)
    numeric = 2 * valued[lower].sum(axis=0) > filled[lower].sum(axis=0)
    usual = np.median(filled[lower].sum(axis=1))

    def is_data(i: int) -> bool:
        in_place = valued[i, numeric].any() and (valued[i] == filled[i])[numeric].all()
        whole = len(rows[i]) >= width and 2 * filled[i].sum() > usual
        return bool(in_place and whole and not is_comment(rows[i][0]))

    first = next(filter(is_data, live), lower[0])
    above = [i for i in live if i < first]
    top = _row_of_names(rows, above, expected)
    if top is not None and 2 * sum(map(bool, rows[top])) <= usual + (usual > 1):
        # Too few cells for names: a title, unless the row is all that the file has above its data.
        top = top if len(rows[top]) == width and first == top + 1 and usual < 3 else None
    if top is None or (is_comment(rows[top][0]) and len(rows[top]) != width):
        labels = _are_labels(text, first, valued) or _has_all(rows[first], expected)
        top = first if named or labels or not valued[first].any() else None
    if named is False:
        top, first = None, first if top is None else top

    start = first if top is None else top + 1
    names = [""] * width if top is None else [name.strip() for name in rows[top]]
    names[0] = names[0].removeprefix("# ") if top is not None and top == first - 1 else names[0]
    used = filled[start:].any(axis=0)
    if start < len(rows) and (any(names[width:]) or used[len(names) :].any()):
        raise UserError(
            f"{source} is ragged: it has {len(names)} names over rows of {width} fields."
        )
    kept = [i for i, (name, has) in enumerate(zip_longest(names, used)) if name or has]
    unique = checked_names((names + [""] * width)[: max(kept, default=0) + 1], source)
    return Header({unique[i]: i for i in kept}, width, start, top is not None)


def is_comment(first_cell: str) -> bool:
    return first_cell.lstrip().startswith(("#", "```")) and first_cell.strip() not in cells.BLANKS


def _row_of_names(rows: list[list[str]], above: list[int], expected: Sequence[str]) -> int | None:
    """The fullest row above the data. Of equals, the first one after the last gap."""

    def merit(i: int) -> tuple[bool, bool, int, int, int]:
        remark = is_comment(rows[i][0]) and rows[i][0].strip() != "#"
        count = sum(bool(cell.strip()) for cell in rows[i])
        lone = count == 1 and len(above) > 1
        gaps = i - above.index(i)
        return _has_all(rows[i], expected), not (remark or lone), count, gaps, -i

    return max(above, key=merit, default=None)


def _has_all(row: list[str], expected: Sequence[str]) -> bool:
    names = [tidy(cell) for cell in row]
    return bool(expected) and all(find(name, names) for name in expected[:20])


def _are_labels(text: pa.Array, row: int, valued: np.ndarray) -> bool:
    """Whether a row's numbers name the columns: 0, 1, 2 ..., or years above other figures."""
    years = cells.matches(text, r"(?:19|20)\d\d").reshape(valued.shape)[row:, valued[row]]
    if len(years) > 1 and years[0].all() and (years[1:].mean(axis=0) < 0.1).all():
        return True
    width = valued.shape[1]
    names, below = (
        text[i * width : (i + 1) * width].drop_null().to_pylist() for i in (row, row + 1)
    )
    return len(names) > 2 and names == [str(i) for i in range(len(names))] and names != below
