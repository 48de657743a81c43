"""Where a table starts among the top rows of a file or sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from gradlab.data.names import check_width, checked_names, find, numbered, tidy
from gradlab.data.values import cells
from gradlab.data.values.dates import ANY_DATE
from gradlab.data.values.numbers import ANY_NUMBER
from gradlab.errors import UserError

HEAD_ROWS = 200

_UNIT = re.compile(r"-*|\[.*\]|\(.*\)")


@dataclass(frozen=True)
class Header:
    positions: dict[str, int]  # of each column, by name; those with no name or values are left out
    width: int  # fields in a row
    start: int  # rows above the data
    named: bool


def find_header(
    rows: list[list[str]], source: str, named: bool | None, expected: Sequence[str]
) -> Header:
    """`named` says whether there is a header, if that is known; `expected` are names in it."""
    head = _Head([[cell.strip() for cell in row] for row in rows], source)
    top, first = head.names_and_first_row(expected)
    if named is False or (top is None and not named):
        start = head.top_of_data(first) if top is None else top
        used = np.flatnonzero(head.filled[start:].any(axis=0)).tolist()
        return Header({numbered(i): i for i in used or [0]}, head.width, start, named=False)

    top = first if top is None else top
    names, start = head.rows[top], top + 1 + head.has_units(top + 1)
    has_values = head.filled[start:].sum(axis=0) > 0
    if any(names[head.width :]) or has_values[len(names) :].any():
        count = len(names)
        raise UserError(
            f"{source} is ragged: it has {count} names over rows of {head.width} fields."
        )
    used = [i for i, (name, has) in enumerate(zip_longest(names, has_values)) if name or has]
    unique = checked_names(names, source)
    return Header({unique[i]: i for i in used}, head.width, start, named=True)


def is_comment(first_cell: str) -> bool:
    return first_cell.lstrip().startswith(("#", "```")) and first_cell.strip() not in cells.BLANKS


class _Head:
    """The top rows. The lower ones are surely data, and show which columns hold figures."""

    def __init__(self, rows: list[list[str]], source: str) -> None:
        self.rows = rows
        self.live = [i for i, row in enumerate(rows) if any(row)]
        if not self.live:
            raise UserError(f"{source} is empty.")
        plain = [i for i in self.live if not is_comment(rows[i][0])]
        plain = plain if len(plain) > 1 else self.live
        lower = plain[len(plain) // 2 :]
        widths = Counter(len(rows[i]) for i in plain)
        self.width = width = max((len(rows[i]) for i in lower), key=widths.__getitem__)
        check_width(width, source)

        grid = [cell for row in rows for cell in (row + [""] * width)[:width]]
        text = cells.trimmed(pa.array(grid, pa.string()))
        self.filled = cells.filled(text).reshape(-1, width)
        self.figure = cells.matches(text, f"{ANY_NUMBER}|{ANY_DATE}").reshape(-1, width)
        self.year = cells.matches(text, r"(?:19|20)\d\d").reshape(-1, width)
        self.numeric = 2 * self.figure[lower].sum(axis=0) > self.filled[lower].sum(axis=0)
        # Words where the data has figures are the mark of a header.
        self.words = (self.filled & ~self.figure)[:, self.numeric].sum(axis=1)
        self.full = 2 * self.filled.sum(axis=1) > np.median(self.filled[lower].sum(axis=1))

    def names_and_first_row(self, expected: Sequence[str]) -> tuple[int | None, int]:
        """The row of names if there is one, and the first row that looks like data."""
        whole = [i for i in self.live if self.full[i] and len(self.rows[i]) >= self.width]
        whole = [i for i in whole if not is_comment(self.rows[i][0])] or whole or self.live
        first = next(filter(self._is_data, whole), whole[0])
        above = [i for i in self.live if i < first]
        for i in [*above, first]:
            if self._has_all(i, expected):
                return i, first
        top = max(above, key=lambda i: self._merit(i, above), default=None)
        if top is not None and self._may_be_names(top, first):
            return top, first
        is_header = self._are_labels(first) or not self.figure[first].any()
        return first if is_header else None, first

    def top_of_data(self, first: int) -> int:
        """With no header, rows that are mostly blank may come before the first full one."""
        while first and len(self.rows[first - 1]) == self.width and self._is_data(first - 1):
            first -= 1
        return first

    def has_units(self, i: int) -> bool:
        """A row such as (kg), [m], - under the names."""
        row = self.rows[i] if i < len(self.rows) else []
        return (
            self.width > 1 and any(row) and all(map(_UNIT.fullmatch, row)) and not self._is_data(i)
        )

    def _is_data(self, i: int) -> bool:
        return bool(self.figure[i, self.numeric].sum() > self.words[i])

    def _has_all(self, i: int, expected: Sequence[str]) -> bool:
        names = [tidy(cell) for cell in self.rows[i]]
        return bool(expected) and all(find(name, names) for name in expected[:20])

    def _merit(self, i: int, above: list[int]) -> tuple[bool, int, int, int]:
        """The fullest row is best, and of equals the first one after the last gap."""
        row = self.rows[i]
        remark = is_comment(row[0]) and (len(row) != self.width or i != above[-1])
        return not remark, self.filled[i].sum(), i - above.index(i), -i

    def _may_be_names(self, i: int, first: int) -> bool:
        fits = len(self.rows[i]) == self.width
        if is_comment(self.rows[i][0]) and not fits:
            return False
        return bool(
            self.full[i] or (fits and i == first - 1 and not self.rows[i][0] and self.words[i])
        )

    def _are_labels(self, i: int) -> bool:
        """Whether a row's numbers name the columns: years, 0, 1, 2 ..., or a rising scale."""
        if not self.figure[i].any() or i == self.live[-1]:
            return False
        years = self.year[i:, self.figure[i]]
        if years[0].all() and (years[1:].mean(axis=0) < 0.1).all():
            return True
        texts = [text for text, figure in zip(self.rows[i], self.figure[i], strict=False) if figure]
        if not all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) for text in texts):
            return False
        steps = np.diff([float(text) for text in texts])
        if self.words[i]:
            return bool((steps > 0).all())
        return len(texts) > 2 and texts[0] == "0" and bool((steps == 1).all())
