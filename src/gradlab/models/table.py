"""Arrays and DataFrames as numbers and category codes, read a batch of rows at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from gradlab.models.base import Estimator
from gradlab.models.levels import as_pandas, codes_of, holds_categories

_BATCH_CELLS = 1 << 19


class InputTable:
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
        if len(rows) == len(self):
            return _as_floats(self.source.take(self.numeric[columns], axis=1))[rows]
        # One at a time, since pandas copies all rows of the columns that it takes together.
        taken = [self.source.iloc[:, feature].take(rows) for feature in self.numeric[columns]]
        return np.array([_as_floats(column.to_frame())[:, 0] for column in taken]).T

    def codes(self, feature: int) -> np.ndarray:
        """Each row's position among the column's levels, or BLANK, or UNSEEN."""
        return codes_of(cast(pd.DataFrame, self.source).iloc[:, feature], self.levels[feature])


class TableEstimator(Estimator):
    """An estimator that takes blanks and categories as they are."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked_X(self, X: Any, reset: bool) -> np.ndarray | pd.DataFrame:
        """X, unconverted if it can be read as it is, with its columns noted or compared."""
        if not reset and self._plainly_fits(X):
            return X
        X = as_pandas(X)
        as_is = isinstance(X, pd.DataFrame) and X.size > 0
        return validate_data(self, X, reset=reset, skip_check_array=as_is, ensure_all_finite=False)

    def _plainly_fits(self, X: Any) -> bool:
        """scikit-learn's check takes several times as long as predicting a row."""
        names = getattr(self, "feature_names_in_", None)
        if names is not None:
            return isinstance(X, pd.DataFrame) and len(X) > 0 and X.columns.tolist() == list(names)
        is_array = type(X) is np.ndarray and X.dtype.kind == "f"
        return is_array and X.shape[1:] == (self.n_features_in_,) and len(X) > 0


def _as_floats(frame: pd.DataFrame) -> np.ndarray:
    try:
        return frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        names = [name for name, column in frame.items() if holds_categories(column)]
        raise ValueError(f"Columns {names} must hold numbers, as in training.") from error
