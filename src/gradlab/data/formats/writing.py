"""Writing a table's rows, with further columns of numbers, as CSV or Parquet: all or nothing."""

import errno
import io
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import chain, repeat
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.formats.raw import Batch, RawTable
from gradlab.data.formats.spreadsheet import inert
from gradlab.data.values import cells
from gradlab.data.values.categories import WHOLE_NUMBER
from gradlab.errors import UserError

Write = Callable[[Batch], None]

_DECIMAL = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"


@contextmanager
def batch_writer(path: Path, table: RawTable, copied: list[str]) -> Iterator[Write]:
    """A function that writes one batch: the table's `copied` columns, then any of numbers.

    The file appears only once it is whole.
    """
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet") or path.is_dir():
        raise UserError(f"The output must be a .csv or .parquet file, which {path} is not.")
    with atomic(path) as file, ExitStack() as closing:
        if suffix == ".csv":
            yield partial(_write_csv, file)
            return

        from pyarrow import parquet

        declared = table.types or _narrowest_types(table, copied)
        open_writer = cache(lambda schema: closing.push(parquet.ParquetWriter(file, schema)))

        def write(batch: Batch) -> None:
            types = chain((declared[name] for name in copied), repeat(pa.float64()))
            rows = pa.table(list(map(_cast, batch.values(), types)), list(batch))
            open_writer(rows.schema).write(rows)

        yield write


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the disk is full" if full else error.strerror or error
        raise UserError(f"{path} was not written: {cause}.") from error


def _write_csv(file: BinaryIO, batch: Batch) -> None:
    if not file.tell():
        _write_rows(file, [pa.array([name]) for name in batch])
    _write_rows(file, list(batch.values()))


def _write_rows(file: BinaryIO, columns: list[pa.Array]) -> None:
    import polars  # Arrow's own writer puts quotes round every value that was read as text

    series = (polars.Series(str(i), inert(cells.plain(values))) for i, values in enumerate(columns))
    frame = polars.DataFrame(list(series))
    text = io.BytesIO()  # polars would hide the errno of a full disk
    frame.with_columns(polars.col(polars.String).replace("", None)).write_csv(
        text, include_header=False
    )
    file.write(text.getbuffer())


def _narrowest_types(table: RawTable, names: list[str]) -> dict[str, pa.DataType]:
    """Parquet needs each column's type first: a number type wherever no value is changed by it."""
    fitting = {name: {pa.int64(): WHOLE_NUMBER, pa.float64(): _DECIMAL} for name in names}
    filled = set()  # a column of nothing but None is text
    for batch in table.batches(names):
        for name, patterns in fitting.items():
            if patterns and len(text := _without_blanks(batch[name]).unique().drop_null()):
                filled.add(name)
                fitting[name] = {t: p for t, p in patterns.items() if cells.matches(text, p).all()}
    return {n: next(iter(fitting[n] if n in filled else ()), pa.string()) for n in names}


def _without_blanks(values: pa.Array) -> pa.Array:
    return cells.without_blanks(pc.ascii_trim_whitespace(values.cast(pa.string())))


def _cast(values: pa.Array, to: pa.DataType) -> pa.Array:
    if values.type == to:
        return values
    return values.cast(to) if to == pa.string() else _without_blanks(values).cast(to)
