"""Arrays and DataFrames as numbers and category codes, read a batch of rows at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype

# Codes beside a level's position. As indices they reach the last two entries of a look-up table.
BLANK, UNSEEN = -1, -2

_BATCH_CELLS = 1 << 19


@dataclass(frozen=True)
class Table:
    """Input that is never copied whole. `levels` holds each category column's known values."""

    source: np.ndarray | pd.DataFrame
    levels: Mapping[int, np.ndarray]

    def __len__(self) -> int:
        return len(self.source)

    @property
    def numeric(self) -> list[int]:
        return [feature for feature in range(self.source.shape[1]) if feature not in self.levels]

    def batches(self, at_least: int) -> list[slice]:
        size = min(max(_BATCH_CELLS // self.source.shape[1], 2048), -(-len(self) // at_least))
        return [slice(start, start + size) for start in range(0, len(self), size)]

    def numbers(self, rows: slice | np.ndarray, among: slice = slice(None)) -> np.ndarray:
        """Those rows of the numeric columns, as float64 with NaN for blanks."""
        if isinstance(self.source, np.ndarray):
            return np.asarray(self.source[rows, among], np.float64)
        frame = self.source
        if isinstance(rows, slice):
            frame = frame.iloc[rows] if self.levels or rows != slice(0, len(frame)) else frame
            frame = frame.iloc[:, self.numeric[among]] if self.levels else frame
        else:
            frame = frame.iloc[:, self.numeric[among]].iloc[rows]
        try:
            return frame.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            names = [name for name, column in frame.items() if _holds_categories(column)]
            raise ValueError(f"Columns {names} must hold numbers, as in training.") from error

    def codes(self, feature: int) -> np.ndarray:
        """Each row's position among the column's levels, or BLANK, or UNSEEN."""
        column, levels = self.source.iloc[:, feature], self.levels[feature]
        codes, values = _factorize(column)
        if len(values) and len(levels) and _is_text(values) != _is_text(levels):
            if (codes != BLANK).any():
                kind = "text" if _is_text(levels) else "numbers"
                raise ValueError(f"Column {column.name!r} must hold {kind}, as in training.")
            return codes
        if np.array_equal(values, levels):
            return codes
        positions = pd.Index(levels, levels.dtype).get_indexer(pd.Index(values, values.dtype))
        positions[positions < 0] = UNSEEN
        return np.append(positions, BLANK).astype(np.int32)[codes]


def read_table(X: np.ndarray | pd.DataFrame, levels: Mapping[int, np.ndarray]) -> Table:
    return Table(pd.DataFrame(X) if levels and isinstance(X, np.ndarray) else X, levels)


def find_levels(X: np.ndarray | pd.DataFrame) -> dict[int, np.ndarray]:
    """The sorted values that occur in each text or `category` column, by the column's position."""
    if isinstance(X, np.ndarray):
        return {}
    levels = {}
    for feature, dtype in enumerate(X.dtypes):
        if is_complex_dtype(dtype) or dtype.kind in "mM":
            raise ValueError(
                f"Column {X.columns[feature]!r} has the type {dtype}; "
                "turn it into real numbers or categories."
            )
        if not is_numeric_dtype(dtype) and _holds_categories(X.iloc[:, feature]):
            codes, values = _factorize(X.iloc[:, feature])
            occurs = np.zeros(len(values) + 1, bool)
            occurs[codes] = True
            levels[feature] = np.array(sorted(set(values[occurs[:BLANK]].tolist())), values.dtype)
    return levels


def _holds_categories(column: pd.Series) -> bool:
    numbers = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    return infer_dtype(column, skipna=True) not in numbers


def _factorize(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes, and the values they stand for: int64, float64, or else text in an object array."""
    categorical = column.astype("category").array
    values = categorical.categories.infer_objects()
    if is_numeric_dtype(values):
        return categorical.codes, values.to_numpy(float if values.dtype.kind == "f" else np.int64)
    return categorical.codes, values.astype(str).to_numpy(object)


def _is_text(values: np.ndarray) -> bool:
    return values.dtype == object
