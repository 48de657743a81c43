"""A file's rows before their values are understood, whatever its format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa

from gradlab.data.formats.header import Header
from gradlab.data.names import find
from gradlab.data.values import cells
from gradlab.data.values.cells import Batch
from gradlab.data.values.numbers import evident_mark, parse_numbers
from gradlab.errors import UserError, suggestion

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
    types: dict[str, pa.DataType] | None = None  # where the format declares them
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)

    def column(self, name: str, setting: str) -> str:
        """The column that a setting means, as this table spells it."""
        if found := find(name, self.names):
            return found
        raise self.unknown(name, setting, self.names)

    def unknown(self, name: str, setting: str, known: list[str]) -> UserError:
        hint = suggestion(name, known)
        if not self.named:
            hint = f"It seems to have no header (dataset.header). {hint}"
        return UserError(f"{self.source} has no column '{name}' (for {setting}). {hint}")

    def batches(self, names: Iterable[str]) -> Iterator[Batch]:
        """These columns of the rows that hold data. There is at least one, or it is refused."""
        # The first column shows empty rows, and the last a quote that is never closed.
        batches = self.read(list(dict.fromkeys([self.names[0], *names, self.names[-1]])))
        if self.laid_out and len(self.names) > 1:
            batches = map(_data_rows, batches)
        batches = _read_ahead(filter(row_count, batches))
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


def first_rows(batches: Iterable[Batch], count: int | None) -> Iterator[Batch]:
    for batch in batches:
        if count is not None and (count := count - row_count(batch)) <= 0:
            yield {name: values[: count or None] for name, values in batch.items()}
            return
        yield batch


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


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Arrow works without the GIL, so it can read one batch while the last is put to use."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(lambda: next(batches, None))
        while batch := following.result():
            following = pool.submit(lambda: next(batches, None))
            yield batch


def _data_rows(batch: Batch) -> Batch:
    """Without empty rows and remarks."""
    first = next(iter(batch.values()))
    # Both start with nothing, a space or a #, which rules out most rows at once.
    suspect = cells.first_bytes(first) <= ord("#") if cells.is_text(first) else ~cells.filled(first)
    if not len(empty := np.flatnonzero(suspect)):
        return batch
    remarks = empty[cells.matches(first.take(empty).cast(pa.string()), r"\s*# .*")]
    for values in batch.values():
        if not len(empty) and not len(remarks):
            return batch
        empty = empty[cells.matches(values.take(empty).cast(pa.string()).fill_null(""), r"\s*")]
        remarks = remarks[~cells.matches(values.take(remarks).cast(pa.string()), r" *[-$\d.,]+")]
    kept = np.ones(len(first), bool)
    kept[empty] = kept[remarks] = False
    return {name: values.filter(kept) for name, values in batch.items()}
