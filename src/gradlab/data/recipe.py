"""How raw rows become feature columns, in training and ever after."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import Struct

from gradlab.data.formats.frames import cells_of, with_index_columns
from gradlab.data.formats.raw import Batch, Familiar
from gradlab.data.joins import Lookup
from gradlab.data.names import find, numbered, tidy_names
from gradlab.data.spec import FileOptions
from gradlab.data.values.categories import encoded, parse_categories
from gradlab.data.values.columns import Column
from gradlab.data.values.dates import calendar_feature
from gradlab.data.values.numbers import numbers_only
from gradlab.data.values.reading import Columns, TableReader, Values
from gradlab.errors import UserError, suggestion
from gradlab.models.levels import as_pandas


class Feature(Struct, frozen=True, omit_defaults=True):
    """A column of the joined table, or one calendar feature of it."""

    name: str
    column: str
    join: str | None = None  # the lookup that has the column, unless the main table does
    part: str | None = None  # of a date, such as "hour"
    categorical: bool = False

    @property
    def origin(self) -> tuple[str | None, str]:
        return self.join, self.column

    def of(self, columns: Columns) -> Values:
        values = columns[self.origin]
        if self.part is None:
            return values
        part = calendar_feature(np.asarray(values), self.part)
        return parse_categories([encoded(pa.array(part))], "point") if self.categorical else part


class Steps(Struct, frozen=True, kw_only=True):
    """The part of a recipe that is stored as JSON. Older models lack the fields with defaults."""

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
        raw = as_pandas(raw)
        named = list(raw.columns) != list(range(raw.shape[1]))
        frame = raw if self.steps.unnamed_width else with_index_columns(raw)
        names = tidy_names(frame.columns)
        found = self.locate(names, named, "The input")
        batch = {name: cells_of(frame.iloc[:, names.index(found[name])]) for name in self.inputs}
        features, _ = self.reader("The input", self.inputs)(batch)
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
        self, source: str, names: Collection[str], delimiter: str | None = None
    ) -> Callable[[Batch], tuple[pd.DataFrame, np.ndarray | None]]:
        """A function from one file's batches, in order, to their features and any target."""
        steps = self.steps
        target = steps.target if steps.target and steps.target.name in names else None
        trained = [*steps.columns, *steps.keys.values(), *filter(None, [target])]
        reading = TableReader(trained, source, FileOptions(blanks=list(steps.blanks)), delimiter)

        def read(batch: Batch) -> tuple[pd.DataFrame, np.ndarray | None]:
            if target and target.name not in self.inputs:
                batch = batch | {target.name: numbers_only(batch[target.name])}
            reading.add(batch)
            values = {column: reader.take() for column, reader in reading.readers.items()}
            columns: Columns = {(None, column.name): values[column] for column in steps.columns}
            for join, key in steps.keys.items():
                columns |= self.lookups[join].joined(join, values[key])[0]
            features = {feature.name: _widened(feature.of(columns)) for feature in steps.features}
            actual = np.asarray(values[target]) if target else None
            return pd.DataFrame(features, copy=False), actual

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
            steps = msgspec.json.decode(files["recipe.json"], type=Steps)
            joins = enumerate(steps.keys, 1)
            return cls(steps, {j: _stored_lookup(files[f"lookup_{n}.parquet"]) for n, j in joins})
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


def _widened(values: Values) -> Values:
    return values.astype(float, copy=False) if isinstance(values, np.ndarray) else values


def _stored_lookup(content: bytes) -> Lookup:
    from pyarrow import parquet

    table = parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    columns = {name: table[name].to_pandas().values for name in table.column_names[1:]}
    return Lookup(table.column(0), columns)
