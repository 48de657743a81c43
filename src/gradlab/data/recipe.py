"""How raw rows become feature columns, in training and ever after."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import Struct

from gradlab.data.feature import Feature
from gradlab.data.formats.frames import cells_of, with_index_columns
from gradlab.data.formats.header import Familiar
from gradlab.data.formats.raw import Batch
from gradlab.data.joins import Lookup
from gradlab.data.names import find, numbered, tidy_names
from gradlab.data.rows import Rows, check_range
from gradlab.data.spec import FileOptions
from gradlab.data.values.columns import Column
from gradlab.data.values.reading import ColumnReader, Columns, Mode, TableReader, Values
from gradlab.errors import UserError, suggestion
from gradlab.models.levels import as_pandas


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
    subheaders: tuple[tuple[str, ...], ...] = ()  # the rows between the names and the data
    settings: FileOptions = msgspec.field(default_factory=FileOptions)  # those that the user gave
    weight: Column | None = None  # like the target
    exposure: Feature | None = None


@dataclass
class Recipe:
    steps: Steps
    lookups: dict[str, Lookup]

    @property
    def inputs(self) -> list[str]:
        """The raw columns that the features and the exposure are made from."""
        return list(self.steps.example)

    @property
    def for_scoring(self) -> list[Column]:
        """The target and the weight, which rows to predict need not have."""
        return [column for column in (self.steps.target, self.steps.weight) if column]

    @property
    def sources(self) -> dict[str, str]:
        """The column that each feature counts towards: a date's parts are one column."""
        return {
            f.name: f.name.rpartition(".")[0] if f.part else f.name for f in self.steps.features
        }

    @property
    def needs_polars(self) -> bool:
        return any(f.expression for f in [*self.steps.features, self.steps.exposure] if f)

    @property
    def familiar(self) -> Familiar:
        steps, is_chosen = self.steps, self.steps.settings.sheet is not None
        return Familiar(self.inputs, steps.encoding, steps.sheet, steps.subheaders, is_chosen)

    def example(self) -> pd.DataFrame:
        return pd.DataFrame(self.steps.example)

    def apply(self, raw: pd.DataFrame, for_scoring: bool = True) -> Rows:
        """Every row, in order. The values may be raw text or already typed.

        Without `for_scoring`, a target or weight among the columns is not read.
        """
        raw = as_pandas(raw)
        named = list(raw.columns) != list(range(raw.shape[1]))
        frame = raw if self.steps.unnamed_width else with_index_columns(raw)
        names = tidy_names(frame.columns)
        found = self.locate(names, named, "The input")
        wanted = found if for_scoring else self.inputs
        batch = {name: cells_of(frame.iloc[:, names.index(found[name])]) for name in wanted}
        rows = self.reader("The input", wanted)(batch)
        rows.features.index = raw.index
        return rows

    def locate(self, names: Sequence[str], named: bool, source: str) -> dict[str, str]:
        """What a file calls each input, and the target and weight if it has them."""
        optional = [column.name for column in self.for_scoring]
        meant: Sequence[str] = names
        if self.steps.unnamed_width and not named:
            meant = self._by_position(len(names), source)
        own = dict(zip(meant, names, strict=True))
        found = {name: own[fit] for name in self.inputs if (fit := find(name, meant))}
        if missing := [name for name in self.inputs if name not in found]:
            spare = [name for name in names if name not in (*found.values(), *optional)]
            listed = ", ".join(f"'{name}'" for name in missing[:10])
            hint = suggestion(missing[0], spare) if spare and named else ""
            hint = "" if hint.startswith("Choose") else hint
            raise UserError(
                f"{source} has no column {listed}, which the model needs. {hint}".strip()
            )
        for name in optional:
            if (fit := find(name, meant)) and own[fit] not in found.values():
                found[name] = own[fit]
        return found

    def reader(
        self, source: str, names: Collection[str], delimiter: str | None = None
    ) -> Callable[[Batch], Rows]:
        """A function that reads one file's batches, in order. They hold the columns `names`."""
        steps, done = self.steps, 0
        scoring = [column for column in self.for_scoring if column.name in names]
        modes: dict[Column, Mode] = dict.fromkeys(scoring, "lenient")
        modes |= dict.fromkeys([*steps.columns, *steps.keys.values()], "follow")
        options = FileOptions(blanks=list(steps.blanks), suffixes=steps.settings.suffixes)
        readers = (ColumnReader(column, source, options, mode) for column, mode in modes.items())
        reading = TableReader(readers, delimiter)

        def read(batch: Batch) -> Rows:
            nonlocal done
            reading.add(batch)
            rows = self._rows({column: each.take() for column, each in reading.readers.items()})
            self._check(rows, source, pd.RangeIndex(len(rows.features)) + done + 1)
            done += len(rows.features)
            return rows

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

    def _rows(self, values: dict[Column | None, Values]) -> Rows:
        steps = self.steps
        columns: Columns = {(None, column.name): values[column] for column in steps.columns}
        for join, key in steps.keys.items():
            columns |= self.lookups[join].joined(join, values[key])[0]
        features = {feature.name: _widened(feature.of(columns)) for feature in steps.features}
        exposure = np.asarray(steps.exposure.of(columns), float) if steps.exposure else None
        target, weight = values.get(steps.target), values.get(steps.weight)
        return Rows(pd.DataFrame(features, copy=False), target, weight, exposure)

    def _check(self, rows: Rows, source: str, numbers: pd.Index) -> None:
        if exposure := self.steps.exposure:
            check_range("exposure", pd.Series(rows.exposure, numbers, name=exposure.name), source)
        if self.steps.weight and rows.weight is not None and rows.target is not None:
            weights = pd.Series(rows.weight, numbers, name=self.steps.weight.name)
            check_range("weight", weights[~np.isnan(rows.target)], source)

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
