"""Category columns as bins.

The commonest levels get a bin each, and trees split those into sets. A byte has no room for more,
so a column with more levels also becomes a second, ordered one: the level's mean target.
"""

from typing import NamedTuple

import numpy as np

from gradlab.models.losses import Weights
from gradlab.models.trees.edges import MAX_BINS, find_edges, sample_rows

_PRIOR_ROWS = 10  # a level's mean is shrunk as if it had this many more rows of the overall mean
_FOLDS = 8
_BATCH_ROWS = 1 << 16  # NumPy widens indices to int64, which for all rows would cost too much


class CategoryColumn(NamedTuple):
    feature: int
    bins: np.ndarray  # of each level, then of unseen levels, then of blanks
    unordered: bool


def encode_category(
    feature: int, codes: np.ndarray, n_levels: int, y: np.ndarray, weights: Weights
) -> list[tuple[CategoryColumn, np.ndarray]]:
    """The one or two columns that stand for a feature, each with its training rows' bins."""
    counts = np.zeros(n_levels + 2, np.int64)
    for rows in _batches(len(codes)):
        np.add.at(counts, codes[rows].astype(np.intp), 1)
    n_present = np.count_nonzero(counts)
    common = np.argsort(-counts, kind="stable")[: min(MAX_BINS, n_present)]
    bins = np.zeros(len(counts), np.uint8)  # all other levels share bin 0
    bins[common] = np.arange(1, len(common) + 1)
    columns = [(CategoryColumn(feature, bins, unordered=True), bins[codes])]
    if n_present > MAX_BINS:
        columns.append(_by_mean_target(feature, codes, len(counts), y, weights))
    return columns


def _by_mean_target(
    feature: int, codes: np.ndarray, n_codes: int, y: np.ndarray, weights: Weights
) -> tuple[CategoryColumn, np.ndarray]:
    """A training row gets its level's mean in the other folds, so never sees its own target."""
    folds = np.random.default_rng(feature).integers(_FOLDS, size=len(y), dtype=np.uint8)
    sums, counts = np.zeros((2, n_codes, _FOLDS))
    mean = np.average(y, weights=weights)
    for rows in _batches(len(y)):
        cells = codes[rows].astype(np.intp) * _FOLDS + folds[rows]
        weight = 1.0 if weights is None else weights[rows]
        np.add.at(sums.ravel(), cells, weight * (y[rows] - mean))
        np.add.at(counts.ravel(), cells, weight)
    all_sums, all_counts = sums.sum(axis=1, keepdims=True), counts.sum(axis=1, keepdims=True)
    in_all_folds = (all_sums / (all_counts + _PRIOR_ROWS)).ravel()
    in_other_folds = (all_sums - sums) / (all_counts - counts + _PRIOR_ROWS)

    sample = sample_rows(len(y))
    edges = find_edges(in_other_folds[codes[sample], folds[sample]], MAX_BINS)
    bins, training_bins = (
        (np.searchsorted(edges, means) + 1).astype(np.uint8)
        for means in (in_all_folds, in_other_folds)
    )
    return CategoryColumn(feature, bins, unordered=False), training_bins[codes, folds]


def _batches(n_rows: int) -> list[slice]:
    return [slice(start, start + _BATCH_ROWS) for start in range(0, n_rows, _BATCH_ROWS)]
