"""Category columns as bins."""

from typing import NamedTuple

import numpy as np

from gradlab.models.trees.table import UNSEEN

_OWN_BINS = 255  # bin 0 is shared by the remaining levels and by unseen ones
_PRIOR_ROWS = 10
_FOLDS = 8


class CategoryColumn(NamedTuple):
    feature: int
    bins: np.ndarray  # of each level, then of unseen levels, then of blanks
    unordered: bool


def encode_category(
    feature: int, codes: np.ndarray, n_levels: int, y: np.ndarray
) -> list[tuple[CategoryColumn, np.ndarray]]:
    size = n_levels + 2
    codes = codes.astype(np.intp) % size
    counts = np.bincount(codes, minlength=size)
    common = np.argsort(-counts, kind="stable")[: min(_OWN_BINS, np.count_nonzero(counts))]
    bins = np.zeros(size, np.uint8)
    bins[common] = np.arange(1, len(common) + 1)
    columns = [(CategoryColumn(feature, bins, True), bins[codes])]
    if np.count_nonzero(counts) > _OWN_BINS:
        centred = y - y.mean()
        folds = np.random.default_rng(feature).integers(_FOLDS, size=len(y))
        cell = codes * _FOLDS + folds
        sums = np.bincount(cell, centred, size * _FOLDS).reshape(size, _FOLDS)
        rows = np.bincount(cell, None, size * _FOLDS).reshape(size, _FOLDS)
        whole = sums.sum(1) / (counts + _PRIOR_ROWS)
        other = (sums.sum(1)[:, None] - sums) / (counts[:, None] - rows + _PRIOR_ROWS)
        edges = np.unique(
            np.quantile(other.ravel()[cell[:: 1 + len(y) // 100000]], np.arange(1, 255) / 255)
        )
        ranks = (np.searchsorted(edges, whole) + 1).astype(np.uint8)
        columns.append(
            (
                CategoryColumn(feature, ranks, False),
                (np.searchsorted(edges, other.ravel()) + 1).astype(np.uint8)[cell],
            )
        )
    return columns
