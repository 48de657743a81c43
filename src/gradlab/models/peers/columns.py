"""A frame as one matrix of numbers, since each library has its own rules for names and levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

Levels = dict[int, np.ndarray]  # by column position, the most frequent first


def learn_levels(X: Any) -> Levels:
    """The values that each category or text column takes in these rows."""
    if not isinstance(X, pd.DataFrame):
        return {}
    return {
        position: _by_frequency(X.iloc[:, position])
        for position, dtype in enumerate(X.dtypes)
        if not pd.api.types.is_numeric_dtype(dtype)
    }


def encode(X: Any, levels: Mapping[int, np.ndarray]) -> np.ndarray:
    """Each level becomes its rank; a blank or an unseen level becomes NaN."""
    X = pd.DataFrame(X).set_axis(range(X.shape[1]), axis="columns")
    for position, known in levels.items():
        codes, found = pd.factorize(X[position])
        ranks = pd.Index(known).get_indexer(pd.Index(_plain(found)))
        X[position] = np.append(np.where(ranks < 0, np.nan, ranks), np.nan)[codes]
    return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")


def _by_frequency(column: pd.Series) -> np.ndarray:
    # Ties keep the order of the rows, so levels that only other rows have can play no part.
    codes, found = pd.factorize(column)
    return _plain(found)[np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")]


def _plain(values: pd.Index) -> np.ndarray:
    """Numbers or text, which can be stored without pickle."""
    array = np.asarray(values)
    return array if array.dtype.kind in "iuf" else array.astype(str)
