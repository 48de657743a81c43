"""A user's DataFrame, read as the same table would be from a file."""

import hashlib
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from gradlab.data.formats.writing import atomic
from gradlab.data.names import checked_names
from gradlab.data.values import cells
from gradlab.models.levels import as_pandas


def save_frame(frame: Any, folder: Path) -> Path:
    """Write a pandas or polars DataFrame as a Parquet file, in a folder named by its content."""
    from pyarrow import parquet

    frame, content = with_index_columns(as_pandas(frame)), pa.BufferOutputStream()
    names = checked_names(frame.columns, "The DataFrame")
    parquet.write_table(pa.table([cells_of(column) for _, column in frame.items()], names), content)
    data = content.getvalue()
    path = folder / hashlib.sha256(data).hexdigest()[:16] / "DataFrame.parquet"
    with atomic(path) as file:
        file.write(data)
    return path


def with_index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """An index with a name or with dates is data. Any other only labels the rows."""
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and frame.index.name is None:
        frame = frame.rename_axis("index")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def cells_of(column: pd.Series) -> pa.Array:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if column.dtype.kind == "m":
        return pa.array(column)
    if infer_dtype(values) in ("interval", "period", "timedelta", "timedelta64"):
        column = column.astype(str)  # as in CSV: Arrow's forms of these mean nothing as text
    return cells.to_arrow(column)
