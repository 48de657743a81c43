"""A file's rows before their values are understood, whatever its format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data import cells
from gradlab.data.header import Header
from gradlab.data.numbers import evident_mark, parse_numbers
from gradlab.errors import UserError

Batch = dict[str, pa.Array]

BATCH_CELLS = 1_000_000
_TOTAL = r"(?i) *(?:(?:grand )?totals?|sum|summe|gesamt):? *"


@dataclass(frozen=True)
class Familiar:
    """What training learned about a file's form, which a file of few rows may not show."""

    names: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None


@dataclass
class RawTable:
    source: str  # the file's name, for messages
    names: list[str]
    read: Callable[[list[str]], Iterator[Batch]]  # these columns, a batch of rows at a time
    named: bool = True
    # Written by or for people, so it may hold empty rows, remarks and totals.
    laid_out: bool = False
    types: list[pa.DataType] | None = None  # where the format declares them
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)

    def batches(self, names: Iterable[str]) -> Iterator[Batch]:
        """These columns of the rows that hold data. There is at least one, or it is refused."""
        batches = self.read(list(dict.fromkeys([self.names[0], *names, self.names[-1]])))
        batches = filter(row_count, map(_data_rows, batches) if self.laid_out else batches)
        if (first := next(batches, None)) is None:
            raise UserError(f"{self.source} has no rows.")
        for batch, following in pairwise(chain([first], batches, [None])):
            assert batch is not None
            yield self._without_total(batch) if self.laid_out and not following else batch

    def _without_total(self, last: Batch) -> Batch:
        for values in islice(filter(cells.is_text, last.values()), 3):
            totals = np.flatnonzero(cells.matches(values, _TOTAL))
            if totals.tolist() == [len(values) - 1] and any(map(_ends_in_sum, last.values())):
                self.notes.append(f"Left out the last row of {self.source}, which holds totals.")
                return {name: column[:-1] for name, column in last.items()}
        return last


def row_count(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def batches_of_rows(
    rows: Iterable[Sequence[object]], header: Header, names: list[str]
) -> Iterator[Batch]:
    rows = iter(rows)
    while chunk := list(islice(rows, BATCH_CELLS // header.width)):
        columns = list(zip(*chunk, strict=False))
        yield {name: cells.to_arrow(columns[header.positions[name]]) for name in names}


def ragged(source: str, line: int, fields: int, width: int) -> UserError:
    cause = "is cut short or ragged" if fields < width else "is ragged"
    return UserError(f"{source} {cause}: line {line} has {fields} fields, not {width}.")


def _ends_in_sum(values: pa.Array) -> bool:
    text = cells.trimmed(values.cast(pa.string()))
    try:
        numbers = parse_numbers(text, evident_mark(text) or "point")
    except cells.StrayCell:
        return False
    above = np.nansum(numbers[:-1])  # only of this batch, so the total may be larger
    return len(numbers) > 2 and bool(abs(numbers[-1]) >= 0.99 * abs(above) > 0)


def _data_rows(batch: Batch) -> Batch:
    """Without empty rows and remarks. Both show in the first column, which is quick to rule out."""
    first = next(iter(batch.values()))
    if cells.is_text(first) and not first.null_count and len(first):
        if pc.min(first).as_py() >= "$":  # after "", " " and "#"
            return batch
        unwanted = cells.matches(first, r"\s*# .*")
    else:
        unwanted = np.zeros(len(first), bool)
    empty = np.arange(len(first))
    for values in batch.values():
        rest = values.take(empty)
        blank = cells.matches(rest, r"\s*") if cells.is_text(rest) else False
        if not len(empty := empty[blank | ~cells.filled(rest)]):
            break
    unwanted[empty] = True
    return {name: v.filter(~unwanted) for name, v in batch.items()} if unwanted.any() else batch
