"""Reading the columns that a plan asks for, from the main table and its lookups."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from gradlab.data.formats.files import open_table
from gradlab.data.formats.raw import Batch, Familiar, RawTable, first_rows, row_count
from gradlab.data.joins import Lookup
from gradlab.data.names import find
from gradlab.data.plan import Plan
from gradlab.data.recipe import adapted
from gradlab.data.spec import DatasetSpec, FileOptions
from gradlab.data.values.columns import Column, Kind, habits_of
from gradlab.data.values.numbers import narrowed
from gradlab.data.values.reading import ColumnReader, Values, joined
from gradlab.errors import UserError

EXAMPLE_ROWS = 5


@dataclass
class Loaded:
    """One file's columns by name, with how each was read. A column may also be read as a key."""

    rows: int
    top: Batch  # the first few rows, raw
    columns: dict[str, Column] = field(default_factory=dict)
    values: dict[str, Values] = field(default_factory=dict)
    key_columns: dict[str, Column] = field(default_factory=dict)
    keys: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    odd_words: dict[str, str] = field(default_factory=dict)


def load_main(table: RawTable, plan: Plan, spec: DatasetSpec) -> Loaded:
    wanted = [Column(name, kind) for (join, name), kind in plan.kinds.items() if join is None]
    keys = [column for column, _ in plan.keys.values()] + ([plan.id] if plan.id else [])
    if not plan.id:  # only whole rows can show which of them are identical
        wanted += [Column(name, "text") for name in table.names if (None, name) not in plan.kinds]
    wanted += [Column(name, "key") for name in dict.fromkeys(keys)]
    return _load(table, wanted, spec, plan, spec.max_rows)


def add_test_rows(loaded: Loaded, path: Path, main: RawTable, plan: Plan, spec: DatasetSpec) -> int:
    """Append the rows of the test file, read as the training file was. Returns how many."""
    trained = [*loaded.columns.values(), *loaded.key_columns.values()]
    needed = [column.name for column in trained if column.kind != "text"]
    table = open_table(
        path, spec, Familiar(needed if main.named else (), main.encoding, main.sheet)
    )
    by_position = not table.named and len(table.names) == len(main.names)
    own = {
        name: table.names[position] if by_position else find(name, table.names)
        for position, name in enumerate(main.names)
    }
    if missing := [name for name in needed if not own[name]]:
        raise UserError(f"{table.source} has no column '{missing[0]}', which {main.source} has.")
    wanted = [column for column in trained if own[column.name]]
    test = _load(table, wanted, spec, plan, own={name: str(found) for name, found in own.items()})
    loaded.values = {name: joined([loaded.values[name], v]) for name, v in test.values.items()}
    loaded.keys = {name: joined([loaded.keys[name], v]) for name, v in test.keys.items()}
    main.notes += table.notes
    return test.rows


def load_lookup(name: str, table: RawTable, plan: Plan, spec: DatasetSpec) -> tuple[Lookup, Loaded]:
    key = plan.keys[name][1]
    wanted = [Column(column, kind) for (join, column), kind in plan.kinds.items() if join == name]
    loaded = _load(table, [Column(key, "key"), *wanted], spec, plan)
    lookup = Lookup(loaded.keys[key], loaded.values)
    if (repeated := lookup.repeated_key()) is not None:
        raise UserError(
            f"{table.source} has duplicate keys: '{key}' is {repeated} in more than one row, so "
            "joining it would multiply rows."
        )
    return lookup, loaded


def _load(
    table: RawTable,
    wanted: list[Column],
    options: FileOptions,
    plan: Plan,
    max_rows: int | None = None,
    own: dict[str, str] | None = None,
) -> Loaded:
    names = [own[column.name] if own else column.name for column in wanted]
    readers: list[ColumnReader] = []
    rows = 0
    for batch in first_rows(table.batches(names), max_rows):
        if not readers:
            habits = habits_of(batch, table.delimiter)
            top = {name: values[:EXAMPLE_ROWS] for name, values in batch.items()}
            for column in adapted(wanted, habits.decimal):
                advice = _advice(column.kind, column.name == plan.target.column)
                readers.append(ColumnReader(column, table.source, options, advice))
        for name, reader in zip(names, readers, strict=True):
            reader.add(batch[name], habits)
        rows += row_count(batch)

    loaded = Loaded(rows, top)
    for reader in readers:
        values = reader.take()
        column = reader.column
        if column.kind == "number" and column.name != plan.target.column:
            values = narrowed(np.asarray(values))
        if column.kind == "key":
            loaded.key_columns[column.name], loaded.keys[column.name] = column, values
        else:
            loaded.columns[column.name], loaded.values[column.name] = column, values
        if reader.odd_word:
            loaded.odd_words[column.name] = reader.odd_word
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow has freed
    return loaded


def _advice(declared: Kind | None, is_target: bool) -> str:
    if is_target:
        return "The target must be numeric: gradlab does regression, and cannot predict text."
    if declared:
        return "Correct it or leave it blank."
    return "Correct it, leave it blank, or list the column in dataset.categories or dataset.drop."
