"""Arrays and DataFrames as numbers and category codes, read a batch of rows at a time."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype

# Codes beside a level's position. As indices they reach the last two entries of a look-up table.
BLANK, UNSEEN = -1, -2

_BATCH_CELLS = 1 << 19


class Table:
    """Input that is never copied whole. `levels` holds each category column's known values."""

    def __init__(self, X: np.ndarray | pd.DataFrame, levels: Mapping[int, np.ndarray]) -> None:
        self.source = pd.DataFrame(X) if levels and isinstance(X, np.ndarray) else X
        self.levels = levels
        self.numeric: Sequence[int] = range(X.shape[1])
        if levels:
            self.numeric = [feature for feature in self.numeric if feature not in levels]

    def __len__(self) -> int:
        return len(self.source)

    def batches(self, at_least: int) -> list[slice]:
        size = min(max(_BATCH_CELLS // self.source.shape[1], 2048), -(-len(self) // at_least))
        return [slice(start, start + size) for start in range(0, len(self), size)]

    def numbers(self, rows: slice) -> np.ndarray:
        """Those rows of the numeric columns, as float64 with NaN for blanks."""
        if isinstance(self.source, np.ndarray):
            return np.asarray(self.source[rows], np.float64)
        frame = self.source if rows == slice(0, len(self)) else self.source.iloc[rows]
        return _as_floats(frame.take(self.numeric, axis=1) if self.levels else frame)

    def sample(self, rows: np.ndarray, columns: slice) -> np.ndarray:
        """Like `numbers`, for scattered rows and only some of the numeric columns."""
        if isinstance(self.source, np.ndarray):
            return np.asarray(self.source[rows, columns], np.float64)
        # One at a time, since pandas copies all rows of the columns that it takes together.
        taken = [self.source.iloc[:, feature].take(rows) for feature in self.numeric[columns]]
        return np.array([_as_floats(column.to_frame())[:, 0] for column in taken]).T

    def codes(self, feature: int) -> np.ndarray:
        """Each row's position among the column's levels, or BLANK, or UNSEEN."""
        column, levels = cast(pd.DataFrame, self.source).iloc[:, feature], self.levels[feature]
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


def _as_floats(frame: pd.DataFrame) -> np.ndarray:
    try:
        return frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        names = [name for name, column in frame.items() if _holds_categories(column)]
        raise ValueError(f"Columns {names} must hold numbers, as in training.") from error


def _holds_categories(column: pd.Series) -> bool:
    numbers = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    return infer_dtype(column, skipna=True) not in numbers


def _factorize(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes, and the values they stand for: int64, float64, or else text in an object array."""
    categorical = column.array if column.dtype == "category" else column.astype("category").array
    values = categorical.categories.infer_objects()
    if is_numeric_dtype(values):
        return categorical.codes, values.to_numpy(float if values.dtype.kind == "f" else np.int64)
    return categorical.codes, values.astype(str).to_numpy(object)


def _is_text(values: np.ndarray) -> bool:
    return values.dtype == object
