"""Reading the columns that a plan asks for, from the main table and its lookups."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from gradlab.data.formats.files import open_table
from gradlab.data.formats.header import Familiar
from gradlab.data.formats.raw import Batch, RawTable, first_rows, row_count
from gradlab.data.joins import Lookup
from gradlab.data.names import find
from gradlab.data.plan import Plan
from gradlab.data.values.columns import Column
from gradlab.data.values.numbers import narrowed
from gradlab.data.values.reading import ColumnReader, Mode, TableReader, Values, joined
from gradlab.errors import UserError

EXAMPLE_ROWS = 5


@dataclass
class Loaded:
    """One file's columns by name, with how each was read. A column may also be read as a key."""

    table: RawTable
    rows: int
    top: Batch  # the first few rows, raw
    columns: dict[str, Column] = field(default_factory=dict)
    values: dict[str, Values] = field(default_factory=dict)
    key_columns: dict[str, Column] = field(default_factory=dict)
    keys: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    odd_words: dict[str, str] = field(default_factory=dict)
    test: "Loaded | None" = None  # the test file, whose rows now follow this one's values and keys

    def lookup(self, names: Iterable[str]) -> Lookup:
        [keys] = self.keys.values()
        return Lookup(keys, {name: self.values[name] for name in names})


def load_main(plan: Plan) -> Loaded:
    table = plan.main
    wanted = [Column(name, kind) for (join, name), kind in plan.kinds.items() if join is None]
    keys = [join.column for join in plan.joins.values()] + ([plan.id] if plan.id else [])
    if not plan.id:  # only whole rows can show which of them are identical
        wanted += [Column(name, "text") for name in table.names if (None, name) not in plan.kinds]
    wanted += [Column(name, "key") for name in dict.fromkeys(keys)]
    main = _load(table, wanted, plan, plan.spec.max_rows)
    if plan.test_path:
        main.test = test = _load_test(plan.test_path, main, plan)
        main.values = {n: joined([main.values[n], test.values.pop(n)]) for n in list(test.values)}
        main.keys = {n: joined([main.keys[n], test.keys.pop(n)]) for n in list(test.keys)}
    return main


def load_lookup(plan: Plan, name: str) -> Loaded:
    wanted = [Column(column, kind) for (join, column), kind in plan.kinds.items() if join == name]
    return _load(plan.lookups[name], [Column(plan.joins[name].key, "key"), *wanted], plan)


def _load_test(path: Path, training: Loaded, plan: Plan) -> Loaded:
    """The test file, read as the training file was."""
    main, trained = training.table, [*training.columns.values(), *training.key_columns.values()]
    needed = [column.name for column in trained if column.kind != "text"]
    inputs = [name for name in needed if name != plan.target.column]
    table = open_table(
        path, plan.spec, Familiar(inputs, main.encoding, main.sheet, main.subheaders)
    )
    if not (table.named and main.named) and len(table.names) == len(main.names):
        own = dict(zip(main.names, table.names, strict=True))
    else:
        own = {name: found for name in main.names if (found := find(name, table.names))}
    missing = [name for name in needed if name not in own]
    if plan.target.column in missing or (not table.named and len(table.names) < len(main.names)):
        raise UserError(
            f"{table.source} has no '{plan.target.name}', so it cannot test a model. Train without "
            f"dataset.test_path, then run: gradlab predict {shlex.quote(f'input={path}')}"
        )
    if missing:
        raise UserError(f"{table.source} has no column '{missing[0]}', which {main.source} has.")
    wanted = [column for column in trained if column.name in own]
    return _load(table, wanted, plan, own={column.name: own[column.name] for column in wanted})


def _load(
    table: RawTable,
    wanted: list[Column],
    plan: Plan,
    max_rows: int | None = None,
    own: dict[str, str] | None = None,
) -> Loaded:
    """For the test file, `own` gives what it calls each of the training file's columns."""
    mode: Mode = "follow" if own else "learn"
    own = own or {column.name: column.name for column in wanted}
    readers = (ColumnReader(c, table.source, plan.spec, mode, _advice(c, plan)) for c in wanted)
    reading = TableReader(readers, table.delimiter)
    rows = 0
    for batch in first_rows(table.batches(own.values()), max_rows):
        if not rows:
            top = {name: values[:EXAMPLE_ROWS] for name, values in batch.items()}
        reading.add({name: batch[found] for name, found in own.items()})
        rows += row_count(batch)

    loaded = Loaded(table, rows, top)
    for reader in reading.readers.values():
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


def _advice(column: Column, plan: Plan) -> str:
    blank = "Correct it, or list it in dataset.blanks (a unit or flag in dataset.suffixes)"
    if column.name == plan.target.column:
        return f"The target must be numeric, as gradlab does regression. {blank}."
    if column.kind:
        return f"{blank}."
    return f"{blank}, or the column in dataset.categories or dataset.drop."
