"""The levels of a category column, and each row's code among them, matched by value."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype

# Codes beside a level's position. As indices they reach the last two entries of a look-up table.
BLANK, UNSEEN = -1, -2

Levels = dict[int, np.ndarray]  # of each category column, by its position


def as_pandas(X: Any) -> Any:
    """A polars frame as a pandas one; anything else as it is."""
    return X.to_pandas() if hasattr(X, "to_pandas") else X


def learn_levels(X: Any, commonest_first: bool = False) -> Levels:
    """The levels of each text or `category` column of a frame. An array has none."""
    if not isinstance(X := as_pandas(X), pd.DataFrame):
        return {}
    levels = {}
    for position, dtype in enumerate(X.dtypes):
        if is_complex_dtype(dtype) or dtype.kind in "mM":
            raise ValueError(
                f"Column {X.columns[position]!r} has the type {dtype}; "
                "turn it into real numbers or categories."
            )
        if not is_numeric_dtype(dtype) and holds_categories(X.iloc[:, position]):
            levels[position] = levels_of(X.iloc[:, position], commonest_first)
    return levels


def levels_of(column: pd.Series, commonest_first: bool = False) -> np.ndarray:
    """The values that occur, sorted: int64, float64, or else text in an object array."""
    codes, values = _factorize(column)
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(values) + 1)[1:]
    levels = np.array(sorted(set(values[counts > 0].tolist())), values.dtype)
    if not commonest_first:
        return levels
    sizes = np.bincount(_positions(values[counts > 0], levels), counts[counts > 0])
    return levels[np.argsort(-sizes, kind="stable")]


def codes_of(column: pd.Series, levels: np.ndarray) -> np.ndarray:
    """Each row's position among the levels, or BLANK, or UNSEEN."""
    codes, values = _factorize(column)
    if np.array_equal(values, levels):
        return codes
    if _is_text(values) == _is_text(levels):
        positions = _positions(values, levels)
    else:
        positions = _positions(_as_text(values), _as_text(levels))
        if len(levels) and (positions == UNSEEN).all() and (codes != BLANK).any():
            kind = "text" if _is_text(levels) else "numbers"
            raise ValueError(f"Column {column.name!r} must hold {kind}, as in training.")
    return np.append(positions, BLANK).astype(np.int32)[codes]


def holds_categories(column: pd.Series) -> bool:
    numbers = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    return infer_dtype(column, skipna=True) not in numbers


def _factorize(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes, and the values they stand for. Among text, 1 and "1" are the same value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, found = column.array.codes, column.dtype.categories
    else:
        codes, found = pd.factorize(column)
    values = found.infer_objects()
    if is_numeric_dtype(values):
        return codes, values.to_numpy(float if values.dtype.kind == "f" else np.int64)
    return codes, values.astype(str).to_numpy(object)


def _positions(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    dtype = object if _is_text(levels) else None  # or pandas would copy text into Arrow
    found = pd.Index(levels, dtype).get_indexer(pd.Index(values, dtype))
    return np.where(found < 0, UNSEEN, found)


def _as_text(values: np.ndarray) -> np.ndarray:
    """A blank among whole numbers makes floats of them, so 1.0 is "1"."""
    if _is_text(values):
        return values
    return np.array([str(number).removesuffix(".0") for number in values.tolist()], object)


def _is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "OU"
