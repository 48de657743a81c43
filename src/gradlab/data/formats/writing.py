"""Writing a table's rows, with a last column of numbers, as CSV or Parquet: all or nothing."""

import errno
import io
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.formats.raw import RawTable
from gradlab.data.formats.spreadsheet import inert
from gradlab.data.values import cells
from gradlab.data.values.categories import WHOLE_NUMBER
from gradlab.errors import UserError

Write = Callable[[list[pa.Array]], None]

_DECIMAL = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"


@contextmanager
def batch_writer(path: Path, table: RawTable, names: list[str]) -> Iterator[Write]:
    """A function that writes one batch of columns. The file appears only once it is whole."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet") or path.is_dir():
        raise UserError(f"The output must be a .csv or .parquet file, which {path} is not.")
    with atomic(path) as file:
        if suffix == ".csv":
            _write_csv(file, [pa.array([name]) for name in names])
            yield lambda columns: _write_csv(file, columns)
            return

        from pyarrow import parquet

        types = [*(table.types or _narrowest_types(table)), pa.float64()]
        schema = pa.schema(zip(names, types, strict=True))
        with parquet.ParquetWriter(file, schema) as writer:
            yield lambda columns: writer.write(
                pa.table(list(map(_cast, columns, types)), schema=schema)
            )


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the disk is full" if full else error.strerror or error
        raise UserError(f"{path} was not written: {cause}.") from error


def _write_csv(file: BinaryIO, columns: list[pa.Array]) -> None:
    import polars  # Arrow's own writer puts quotes round every value that was read as text

    series = (polars.Series(str(i), inert(cells.plain(values))) for i, values in enumerate(columns))
    frame = polars.DataFrame(list(series))
    text = io.BytesIO()  # polars would hide the errno of a full disk
    frame.with_columns(polars.col(polars.String).replace("", None)).write_csv(
        text, include_header=False
    )
    file.write(text.getbuffer())


def _narrowest_types(table: RawTable) -> list[pa.DataType]:
    """Parquet needs each column's type first: a number type wherever no value is changed by it."""
    fitting = {name: {pa.int64(): WHOLE_NUMBER, pa.float64(): _DECIMAL} for name in table.names}
    for batch in table.batches(table.names):
        for name, patterns in fitting.items():
            if patterns:
                text = _without_blanks(batch[name]).unique().drop_null()
                fitting[name] = {t: p for t, p in patterns.items() if cells.matches(text, p).all()}
    return [next(iter(patterns), pa.string()) for patterns in fitting.values()]


def _without_blanks(values: pa.Array) -> pa.Array:
    return cells.without_blanks(pc.ascii_trim_whitespace(values.cast(pa.string())))


def _cast(values: pa.Array, to: pa.DataType) -> pa.Array:
    if values.type == to:
        return values
    return values.cast(to) if to == pa.string() else _without_blanks(values).cast(to)
