"""How raw rows become feature columns, in training and ever after."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from gradlab.data.formats.raw import Batch, Familiar
from gradlab.data.joins import Lookup
from gradlab.data.names import find, numbered, tidy
from gradlab.data.spec import FileOptions
from gradlab.data.values import cells
from gradlab.data.values.categories import encoded, parse_categories
from gradlab.data.values.columns import Column, habits_of
from gradlab.data.values.dates import calendar_feature
from gradlab.data.values.numbers import numbers_only
from gradlab.data.values.reading import ColumnReader, Values
from gradlab.errors import UserError, suggestion

FORMAT_VERSION = 1


class Feature(Struct, frozen=True, omit_defaults=True):
    name: str
    column: str
    join: str | None = None  # the lookup that has the column, unless the main table does
    part: str | None = None  # of a date, such as "hour"
    categorical: bool = False

    def of(self, values: Values) -> Values:
        """The feature, from its column's values."""
        if self.part is None:
            return values
        part = calendar_feature(np.asarray(values), self.part)
        return parse_categories([encoded(pa.array(part))], "point") if self.categorical else part


class Steps(Struct, frozen=True, kw_only=True):
    """The part of a recipe that is stored as JSON."""

    version: int = FORMAT_VERSION
    columns: list[Column]  # of the main table
    keys: dict[str, Column]  # of the main table, by join
    features: list[Feature]
    target: Column | None  # None if it came from a lookup
    example: dict[str, list[str | float | None]]
    unnamed_width: int | None = None  # how many columns the file had, if it had no header
    encoding: str | None = None
    sheet: str | None = None
    blanks: tuple[str, ...] = ()


@dataclass
class Recipe:
    steps: Steps
    lookups: dict[str, Lookup]

    @property
    def inputs(self) -> list[str]:
        """The raw columns that the features are made from."""
        return list(self.steps.example)

    @property
    def familiar(self) -> Familiar:
        return Familiar(self.inputs, self.steps.encoding, self.steps.sheet)

    def example(self) -> pd.DataFrame:
        return pd.DataFrame(self.steps.example)

    def apply(self, raw: pd.DataFrame) -> pd.DataFrame:
        """The features of every row, in order. The values may be raw text or already typed."""
        named = list(raw.columns) != list(range(raw.shape[1]))
        names = [tidy(name) for name in raw.columns]
        found = self.locate(names, named, "The input")
        batch = {
            name: cells.to_arrow(raw.iloc[:, names.index(found[name])]) for name in self.inputs
        }
        features, _ = self.reader("The input")(batch)
        return features.set_axis(raw.index)

    def locate(self, names: Sequence[str], named: bool, source: str) -> dict[str, str]:
        """What a file calls each input, and the target if it has it."""
        target = self.steps.target.name if self.steps.target else None
        meant: Sequence[str] = names
        if self.steps.unnamed_width and not named:
            meant = self._by_position(len(names), source)
        own = dict(zip(meant, names, strict=True))
        found = {name: own[fit] for name in self.inputs if (fit := find(name, meant))}
        if missing := [name for name in self.inputs if name not in found]:
            spare = [name for name in names if name not in found.values() and name != target]
            listed = ", ".join(f"'{name}'" for name in missing[:10])
            hint = suggestion(missing[0], spare) if spare and named else ""
            hint = "" if hint.startswith("Choose") else hint
            raise UserError(
                f"{source} has no column {listed}, which the model needs. {hint}".strip()
            )
        if target and (fit := find(target, meant)) and own[fit] not in found.values():
            found[target] = own[fit]
        return found

    def reader(
        self, source: str, delimiter: str | None = None
    ) -> Callable[[Batch], tuple[pd.DataFrame, np.ndarray | None]]:
        """A function from one file's batches, in order, to their features and any target."""
        steps = self.steps
        trained = [*steps.columns, *steps.keys.values(), *filter(None, [steps.target])]
        readers: dict[Column, ColumnReader] = {}
        options, habits = FileOptions(blanks=list(steps.blanks)), None

        def read(batch: Batch) -> tuple[pd.DataFrame, np.ndarray | None]:
            nonlocal habits
            if habits is None:
                figures = [c.name for c in trained if c.kind in ("number", "date")]
                habits = habits_of({n: batch[n] for n in figures if n in batch}, delimiter)
                for before, now in zip(trained, adapted(trained, habits.decimal), strict=True):
                    if before.name in batch:
                        readers[before] = ColumnReader(now, source, options)
            values = {}
            for column, reader in readers.items():
                raw = batch[column.name]
                reader.add(numbers_only(raw) if column == steps.target else raw, habits)
                values[column] = reader.take()
            target = np.asarray(values[steps.target]) if steps.target in values else None
            return pd.DataFrame(dict(self._features(values)), copy=False), target

        return read

    def to_files(self) -> dict[str, bytes]:
        from pyarrow import parquet

        files = {"recipe.json": msgspec.json.format(msgspec.json.encode(self.steps))}
        for number, join in enumerate(self.steps.keys, 1):
            lookup, sink = self.lookups[join], pa.BufferOutputStream()
            columns = [lookup.keys, *map(pa.array, lookup.columns.values())]
            parquet.write_table(pa.table(columns, names=["", *lookup.columns]), sink)
            files[f"lookup_{number}.parquet"] = sink.getvalue().to_pybytes()
        return files

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Recipe":
        try:
            if msgspec.json.decode(files["recipe.json"])["version"] > FORMAT_VERSION:
                raise UserError("This model was stored by a newer gradlab: upgrade to load it.")
            steps = msgspec.json.decode(files["recipe.json"], type=Steps)
            stored = (files[f"lookup_{number}.parquet"] for number in count(1))
            return cls(steps, dict(zip(steps.keys, map(_stored_lookup, stored), strict=False)))
        except (KeyError, TypeError, OSError, msgspec.DecodeError, pa.ArrowException) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(f"The model's recipe is damaged or incomplete: {cause}") from error

    def _by_position(self, width: int, source: str) -> list[str]:
        full = self.steps.unnamed_width or 0
        names = [numbered(position) for position in range(full)]
        if self.steps.target and width == full - 1:
            return [name for name in names if name != self.steps.target.name]
        if width != full:
            raise UserError(
                f"{source} has no header, so it needs the {full} columns of the training file, "
                f"with or without the target. It has {width}."
            )
        return names

    def _features(self, values: dict[Column, Values]) -> Iterator[tuple[str, Values]]:
        own = {column.name: values[column] for column in self.steps.columns}
        rows = {j: self.lookups[j].positions(values[key]) for j, key in self.steps.keys.items()}
        for feature in self.steps.features:
            if feature.join is None:
                column = own[feature.column]
            else:
                column = self.lookups[feature.join].column(feature.column, rows[feature.join])
            made = feature.of(column)
            yield (
                feature.name,
                made.astype(float, copy=False) if isinstance(made, np.ndarray) else made,
            )


def adapted(trained: list[Column], decimal: str | None) -> list[Column]:
    """The columns for a new file, which may plainly use a decimal mark that training never saw."""
    if decimal is None or any(column.decimal == decimal for column in trained):
        return trained
    return [replace(column, decimal=None) for column in trained]


def _stored_lookup(content: bytes) -> Lookup:
    from pyarrow import parquet

    table = parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    columns = {name: table[name].to_pandas().values for name in table.column_names[1:]}
    return Lookup(table.column(0), columns)
