"""A file's rows before their values are understood, whatever its format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from gradlab.data.formats.dialect import guessed
from gradlab.data.formats.footer import FOOT_ROWS, footer_start
from gradlab.data.formats.header import Header, Subheaders
from gradlab.data.formats.totals import Totals
from gradlab.data.names import find
from gradlab.data.spec import FileOptions
from gradlab.data.values import cells
from gradlab.data.values.cells import Batch
from gradlab.data.values.numbers import ANY_NUMBER
from gradlab.errors import UserError, suggestion

BATCH_CELLS = 1_000_000

Read = Callable[[dict[str, int]], Iterator[Batch]]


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
    keep_totals: bool = False
    subheaders: Subheaders = ()
    notes: list[str] = field(default_factory=list)
    totals: list[str] = field(default_factory=list)  # notes on them, in the rows read so far

    def column(self, name: str, setting: str) -> str:
        """The column that a setting means, as this table spells it."""
        if found := find(name, self.names):
            return found
        raise self.unknown(name, setting, self.names)

    def unknown(self, name: str, setting: str, known: list[str]) -> UserError:
        hint = suggestion(name, known)
        if not self.named:
            hint = f"It seems to have no header (dataset.header). {hint}"
        others = {*";|,\t"} - {self.delimiter}
        is_misread = len(self.names) == 1 or any(others & {*name} for name in self.names)
        if self.delimiter and (is_misread or not self.named):
            hint = f"{guessed(self.delimiter)} {hint}"
        return UserError(f"{self.source} has no column '{name}' (for {setting}). {hint}")

    def batches(self, names: Iterable[str]) -> Iterator[Batch]:
        """These columns of the rows that hold data. There is at least one, or it is refused."""
        # The first column shows empty rows, and the last a quote that is never closed.
        wanted = {self.names[0], *names, self.names[-1]}
        batches = self.read([name for name in self.names if name in wanted])
        if self.laid_out and len(self.names) > 1:
            batches = self._without_layout(batches)
        batches = _read_ahead(filter(row_count, batches))
        if (first := next(batches, None)) is None:
            raise UserError(f"{self.source} has no rows.")
        yield from chain([first], batches)

    def _without_layout(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        totals = Totals()
        for number, (batch, following) in enumerate(pairwise(chain(batches, [None]))):
            assert batch is not None
            batch = _data_rows(batch if following else self._without_footnotes(batch))
            if row_count(batch) and not self.keep_totals:
                batch = totals.without(batch, is_first=number == 0, is_last=not following)
                self.totals = totals.notes(self.source)
            yield batch

    def _without_footnotes(self, last: Batch) -> Batch:
        columns = [values[-FOOT_ROWS:].to_pylist() for values in islice(last.values(), 50)]
        rows = [as_text(row) for row in zip(*columns, strict=True)]
        if not (notes := rows[footer_start(rows, len(columns)) :]):
            return last
        self.notes.append(footnote_note(self.source, notes[0]))
        return {name: values[: -len(notes)] for name, values in last.items()}


def laid_out_table(
    source: str, header: Header, read: Read, options: FileOptions, **facts: Any
) -> RawTable:
    """A table from text or a spreadsheet. `read` takes the position of each column, by name."""

    def read_named(names: list[str]) -> Iterator[Batch]:
        positions = {name: header.positions[name] for name in names}
        if header.overflow is None:
            yield from read(positions)
            return
        overflow = next((name for name in names if positions[name] == header.overflow), "")
        for batch in read(positions | {overflow: header.overflow}):
            _refuse_overflow(batch[overflow], source)
            yield {name: batch[name] for name in names}

    return RawTable(
        source,
        list(header.positions),
        read_named,
        header.named,
        laid_out=True,
        keep_totals=options.keep_totals,
        subheaders=header.subheaders,
        notes=list(header.notes),
        **facts,
    )


def as_text(row: Iterable[object]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]


def footnote_note(source: str, first: list[str]) -> str:
    return f"Left out the notes at the end of {source}, from {next(filter(None, first))[:40]!r} on."


def _refuse_overflow(values: pa.Array, source: str) -> None:
    text = cells.trimmed(values.filter(~cells.empty(values)).cast(pa.string()))
    if len(figures := cells.matching(text, ANY_NUMBER)):
        raise UserError(
            f"{source} has values under no name, such as {figures[0]} after its last named column. "
            "Commas inside numbers may have split them, and shifted the rest. Export it again, or "
            "set dataset.header=true if each column does hold what its name says."
        )


def row_count(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def first_rows(batches: Iterable[Batch], count: int | None) -> Iterator[Batch]:
    for batch in batches:
        if count is not None:
            if count <= row_count(batch):
                yield {name: values[:count] for name, values in batch.items()}
                return
            count -= row_count(batch)
        yield batch


def batches_of_rows(
    rows: Iterable[Sequence[object]], width: int, positions: dict[str, int]
) -> Iterator[Batch]:
    rows = iter(rows)
    while chunk := list(islice(rows, BATCH_CELLS // width)):
        columns = list(zip(*chunk, strict=False))
        yield {name: cells.to_arrow(columns[at]) for name, at in positions.items()}


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Arrow works without the GIL, so it can read one batch while the last is put to use."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, batches, None)
        while batch := following.result():
            following = pool.submit(next, batches, None)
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
