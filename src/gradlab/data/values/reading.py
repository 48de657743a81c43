"""Turning batches of raw values into typed columns, without holding the raw text."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from gradlab.data.spec import FileOptions
from gradlab.data.values import categories, cells, dates, numbers
from gradlab.data.values.columns import Column, Habits, habits_of, kind_of, settled, with_notation
from gradlab.data.values.durations import parse_durations
from gradlab.data.values.suffixes import without_flags, without_suffixes
from gradlab.errors import UserError

# Numbers and dates are NumPy arrays, categories are Categoricals, keys and text are Arrow arrays.
Values: TypeAlias = np.ndarray | pd.Categorical | pa.ChunkedArray
Columns: TypeAlias = dict[tuple[str | None, str], Values]  # by join (None: main table) and name

# Training learns how a column is written, and later files follow that. In a target that need not
# be known yet, words such as TBD are blanks.
Mode = Literal["learn", "follow", "lenient"]

_LABELS = ("category", "key")
_ENOUGH_TO_TELL = 100  # values, before a column's kind is decided


class TableReader:
    """Reads these columns from one file's batches, in training and at prediction time alike."""

    def __init__(self, readers: Iterable["ColumnReader"], delimiter: str | None) -> None:
        self.readers = {reader.column: reader for reader in readers}
        self._delimiter = delimiter
        self._habits: Habits | None = None

    def add(self, batch: cells.Batch) -> None:
        if self._habits is None:
            figures = {c.name: batch[c.name] for c in self.readers if c.kind not in _LABELS}
            self._habits = habits_of(figures, self._delimiter)
            # A new file may plainly use a decimal mark that training never saw.
            if self._habits.decimal not in [None, *(column.decimal for column in self.readers)]:
                for reader in self.readers.values():
                    reader.column = replace(reader.column, decimal=None)
        for column, reader in self.readers.items():
            reader.add(batch[column.name], self._habits)


class ColumnReader:
    """Parses each batch as it comes, or holds it back until the values show how."""

    def __init__(
        self, column: Column, source: str, options: FileOptions, mode: Mode, advice: str = ""
    ) -> None:
        self.column = column
        self.odd_word: str | None = None  # what made categories of mostly numbers or dates
        self._source, self._options, self._mode, self._advice = source, options, mode, advice
        self._held: list[pa.Array] = []
        self._parsed: list[Any] = []
        self._seen = self._rows = 0
        self._settled = self._waiting = False
        self._knows_notation = mode != "learn" or column.kind in (*_LABELS, "text")

    def add(self, values: pa.Array, habits: Habits) -> None:
        self._habits = habits
        if pa.types.is_duration(values.type) and (self._mode == "learn" or self.column.durations):
            values = cells.durations_as_text(values)
        values = cells.plain(values)
        if self._options.blanks and cells.is_text(values):
            words = pa.array(map(str, self._options.blanks))
            values = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(values), words), None, values)
        self._held.append(values)
        if not self._knows_notation:
            self._seen += _count_filled(values)
        if not self._waiting and (self._knows_notation or self._seen >= _ENOUGH_TO_TELL):
            try:
                self._parse_held(is_all=False)
            except cells.Ambiguous:
                self._waiting = True  # a later row may settle it

    def take(self) -> Values:
        """All the rows added since the last call."""
        try:
            self._parse_held(is_all=True)
        except cells.Ambiguous as doubt:
            raise UserError(f"{self._source}, column '{self.column.name}': {doubt}") from None
        parsed, self._parsed = self._parsed, []
        if self.column.kind == "category":
            return categories.parse_categories(parsed, self.column.decimal or "point")
        if self.column.kind in ("key", "text"):
            return joined([pa.chunked_array([batch]) for batch in parsed])
        return np.concatenate(parsed)

    def _parse_held(self, is_all: bool) -> None:
        if not self._held:
            return
        if len({batch.type for batch in self._held}) > 1:
            self._held = [batch.cast(pa.string()) for batch in self._held]
        values = cells.plain(pa.chunked_array(self._held))
        if not self._knows_notation:
            self._learn_notation(values, is_all)
        bare = self._without_suffixes(values) if self.column.kind == "number" else values
        if not self._settled:
            self._settle(bare)
        try:
            self._parsed.append(self._parse(bare))
        except cells.StrayCell as stray:
            row, advice = self._rows + stray.position + 1, self._advice
            if advice and row == 1 and any(map(str.isdigit, str(values[1:2].to_pylist()))):
                advice += " If the row is part of the header, set dataset.header=2."
            raise UserError(
                f"{self._source}, row {row}, column "
                f"'{self.column.name}': {str(values[stray.position])[:40]!r} is not a "
                f"{self.column.kind}. {advice}".strip()
            ) from None
        self._held, self._rows = [], self._rows + len(values)

    def _learn_notation(self, values: pa.Array, is_all: bool) -> None:
        values = self._without_suffixes(values)
        if self.column.kind is None:
            kind, self.odd_word = kind_of(self.column.name, values)
            self.column = replace(self.column, kind=kind)
        column = with_notation(self.column, values, self._options)
        if not is_all and (column.durations or column.latest_year):
            raise cells.Ambiguous("what 53:26 or 31/01/45 means depends on the whole column.")
        self.column, self._knows_notation = column, True

    def _without_suffixes(self, values: pa.Array) -> pa.Array:
        known = [*self._options.suffixes, *filter(None, [self.column.unit])]
        return without_suffixes(values, known) if known and cells.is_text(values) else values

    def _settle(self, values: pa.Array) -> None:
        column, options = self.column, self._options
        if column.kind == "date" and options.day_first is not None:
            column = replace(column, day_first=options.day_first)
        elif column.kind != "date" and options.decimal is not None:
            column = replace(column, decimal=options.decimal)
        else:
            column = settled(column, values, self._habits)
        still_open = {"number": column.decimal is None, "date": column.day_first is None}
        self.column, self._settled = column, not still_open.get(str(column.kind))

    def _parse(self, values: pa.Array) -> Any:
        column = self.column
        match column.kind:
            case "number":
                found = self._numbers(values)
                if column.blanks:
                    found = np.where(np.isin(found, column.blanks), np.nan, found)
                return found
            case "date":
                day_first = bool(column.day_first)
                return dates.parse_dates(values, day_first, column.year_first, column.latest_year)
            case "category":
                return categories.encoded(values)
            case "key":
                return categories.parse_keys(values, column.decimal or "point")
        return values

    def _numbers(self, values: pa.Array) -> np.ndarray:
        try:
            return self._strict_numbers(values)
        except cells.StrayCell:
            if not cells.is_text(values):
                raise
        if not (self.column.unit or self.column.durations):  # or the s of 30 s might pass for one
            values = without_flags(values)
        if self._mode == "lenient":
            values = numbers.numbers_only(values, bool(self.column.durations))
        return self._strict_numbers(values)

    def _strict_numbers(self, values: pa.Array) -> np.ndarray:
        if self.column.durations and cells.is_text(values):
            return parse_durations(values, self.column.durations)
        return numbers.parse_numbers(values, self.column.decimal or "point")


def joined(parts: list[Any]) -> Values:
    """One column from its parts, end to end."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if isinstance(parts[0], pd.Categorical):
        return pd.api.types.union_categoricals(parts, sort_categories=True)
    if len({part.type for part in parts}) > 1:
        parts = [pc.cast(part, pa.string()) for part in parts]
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks])


def _count_filled(values: pa.Array) -> int:
    """How many values are not blank; once there are enough, the count may stop."""
    for part in (values[: 2 * _ENOUGH_TO_TELL], values):
        count = cells.filled(cells.trimmed(part) if cells.is_text(part) else part).sum()
        if count >= _ENOUGH_TO_TELL:
            break
    return int(count)
