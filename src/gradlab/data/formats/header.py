"""Where a table starts among the top rows of a file or sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

import numpy as np
import pyarrow as pa

from gradlab.data.names import check_width, checked_names, find, numbered, tidy
from gradlab.data.values import cells
from gradlab.data.values.dates import ANY_DATE
from gradlab.data.values.numbers import ANY_NUMBER
from gradlab.errors import UserError
from gradlab.wording import counted

HEAD_ROWS = 200

FIGURE = re.compile(f"{ANY_NUMBER}|{ANY_DATE}")
_UNIT = re.compile(r"-*|\[.*\]|\(.*\)")
_ALMOST_FIGURE = re.compile(r"[-<>~:]? ?([0-9.,]+( ?[^\s/]{1,4})?|: .+|[Ii]nf)")  # 7.2 p, <0.5

Subheaders = tuple[tuple[str, ...], ...]  # rows of descriptions, units or codes below the names


@dataclass(frozen=True)
class Familiar:
    """What training learned about a file's form, which a file of few rows may not show."""

    names: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    subheaders: Subheaders = ()
    sheet_was_named: bool = False


@dataclass(frozen=True)
class Header:
    positions: dict[str, int]  # of each column, by name; those with no name or values are left out
    width: int  # fields in a row
    start: int  # rows above the data
    named: bool
    subheaders: Subheaders = ()
    overflow: int | None = None  # the position after the last name, where no figure belongs
    notes: Sequence[str] = ()


def find_header(
    rows: list[list[str]], source: str, setting: bool | int | None, familiar: Familiar
) -> Header:
    """`setting` says whether there is a header, or how many rows it has, if that is known."""
    head = _Head([[cell.strip() for cell in row] for row in rows], source)
    top, first = head.names_and_first_row(familiar.names)
    if setting == 0 or (top is None and not setting):
        start = head.top_of_data(first) if top is None else top
        used = np.flatnonzero(head.filled[start:].any(axis=0)).tolist()
        return Header({numbered(i): i for i in used or [0]}, head.width, start, named=False)

    top = first if top is None else top
    if setting is None or setting is True:
        below = head.subheaders(top, familiar.subheaders)
    else:
        below = list(range(top + 1, min(top + setting, len(rows))))
    names, start, notes = head.names(top, below), max([top, *below]) + 1, []
    if below:
        notes.append(
            f"Took {counted(len(below), 'row')} below the names in {source} for part of its header "
            "(dataset.header)."
        )
    has_values = head.filled[start:].sum(axis=0) > 0
    if len(names) == head.width - 1 and has_values[-1] and head.has_row_names(start):
        names = ["", *names]
        notes.append(f"{source} has one name too few, so its first column is taken for row names.")
    if any(names[head.width :]) or has_values[len(names) :].any():
        raise UserError(
            f"{source} is ragged: it has {len(names)} names over rows of {head.width} fields."
        )
    used = [i for i, (name, has) in enumerate(zip_longest(names, has_values)) if name or has]
    unique = checked_names(names, source)
    end = max((i + 1 for i, name in enumerate(names) if name), default=head.width)
    overflow = end if end < head.width and setting is None else None
    subheaders = tuple(tuple(head.rows[i]) for i in below)
    return Header(
        {unique[i]: i for i in used}, head.width, start, True, subheaders, overflow, notes
    )


def is_comment(first_cell: str) -> bool:
    return first_cell.lstrip().startswith(("#", "```")) and first_cell.strip() not in cells.BLANKS


def _last_filled(earlier: str, cell: str) -> str:
    return cell or earlier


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
        self.figure = cells.matches(text, FIGURE.pattern).reshape(-1, width)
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

    def subheaders(self, top: int, familiar: Subheaders) -> list[int]:
        """The rows below the names that say more about the columns."""
        known = [set(row) | {""} for row in familiar]
        below: list[int] = []
        for i in (i for i in self.live if i > top):
            row = self.rows[i]
            # Under a header of several rows, pandas gives the index's name a row of its own.
            names_the_index = below and not self.rows[top][0] and not any(row[1:])
            if not (names_the_index or any({*row} <= each for each in known) or self._describes(i)):
                break
            below.append(i)
        return below

    def names(self, top: int, below: list[int]) -> list[str]:
        """Names that are blank or repeat are completed from the header's other rows."""
        names, others = self.rows[top], [self.rows[i] for i in below]
        above = self.rows[top - 1] if top else []
        if len(above) == len(names) and any(above[1:]):  # each group's name stands over its first
            others.insert(0, list(accumulate(above, _last_filled)))
        counts = Counter(names)
        return [
            name if name and counts[name] == 1 else " ".join(dict.fromkeys(filter(None, column)))
            for name, column in zip(names, zip_longest(names, *others), strict=False)
        ]

    def has_row_names(self, start: int) -> bool:
        """As R writes them: a different word or whole number at the start of every row."""
        labels = [row[0] for row in self.rows[start:] if len(row) == self.width]
        are_fractions = any(re.fullmatch(r"-?\d*[.,]\d+", label) for label in labels)
        return all(labels) and len(set(labels)) == len(labels) and not are_fractions

    def _describes(self, i: int) -> bool:
        """Whether a row has units such as (kg), or words that stand over figures only once."""
        row = self.rows[i]
        if self.width == 1 or self._is_data(i):
            return False
        if all(map(_UNIT.fullmatch, row)):
            return True
        data = [self.rows[j] for j in self.live if j > i and self._is_data(j)]
        filled = np.flatnonzero(self.filled[i])
        misfits = np.flatnonzero(self.filled[i] & self.numeric & ~self.figure[i])
        words = [j for j in misfits if not _ALMOST_FIGURE.fullmatch(row[j])]
        recurs = any(other[j : j + 1] == [row[j]] for other in data for j in filled)
        # One word among filled cells is more likely a stray in the first row of data.
        return not recurs and len(words) >= min(2, len(filled)) > 0 and len(row) == self.width

    def _is_data(self, i: int) -> bool:
        return bool(self.figure[i, self.numeric].sum() > self.words[i])

    def _has_all(self, i: int, expected: Sequence[str]) -> bool:
        names = [tidy(cell) for cell in self.rows[i]]
        return bool(expected) and all(find(name, names) for name in expected[:20])

    def _merit(self, i: int, above: list[int]) -> tuple[bool, bool, int, int, int]:
        """The fullest row is best, and of equals the first one after the last gap."""
        row = self.rows[i]
        is_remark = is_comment(row[0]) and (len(row) != self.width or i != above[-1])
        is_too_long = any(row[self.width :]) and i != above[-1]
        names = self.filled[i].sum() + (len(row) == self.width - 1)  # row names have no name
        return not is_remark, not is_too_long, names, i - above.index(i), -i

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
