"""Every value becomes one byte, by the same rule in fit and predict.

Bin 0 is for blanks. A number x falls in bin b when edges[b - 2] < x <= edges[b - 1].
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import types

from gradlab.models.compiling import (
    aligned_zeros,
    inlined,
    kernel,
    part,
    prefetch,
    readable,
    unsigned,
)
from gradlab.models.losses import Weights
from gradlab.models.table import InputTable
from gradlab.models.trees.categories import CategoryColumn, encode_category
from gradlab.models.trees.edges import MAX_BINS, find_edges, sample_rows
from gradlab.models.trees.intrinsics import count_reached
from gradlab.models.workers import for_each, worker_count

_CELLS_PER_THREAD = 50_000  # fewer are binned sooner than a thread starts

# Where the parts of a row of `Binner.search` start.
_GROUP_ENDS, _FEW_CUTS, _FEW_BINS, _WIDTH = 256, 272, 288, 312
_TILE_ROWS = 64  # a tile of a row-major array stays in the cache while its columns are read


NUMBERS, SEARCH = readable(types.float64, 2, "A"), readable(types.float64, 2)
INTEGERS, BINS = readable(types.int64, 1), types.uint8[:, ::1]


@dataclass(frozen=True)
class Binner:
    """Binned columns are the numeric features in order, and then `category_columns`."""

    edges: np.ndarray  # a row of MAX_BINS per numeric feature, padded with infinity
    levels: Mapping[int, np.ndarray]
    category_columns: tuple[CategoryColumn, ...]

    @cached_property
    def features(self) -> np.ndarray:
        """The input feature behind each binned column."""
        numeric = np.setdiff1d(np.arange(len(self.edges) + len(self.levels)), list(self.levels))
        return np.array([*numeric, *(column.feature for column in self.category_columns)])

    @cached_property
    def unordered(self) -> np.ndarray:
        """Whether each binned column is split into sets of bins, not at a threshold."""
        return np.array([False] * len(self.edges) + [c.unordered for c in self.category_columns])

    @cached_property
    def search(self) -> np.ndarray:
        """Each feature's least value of each bin from 1 up, and then every sixteenth of those.

        A number's bin is how many of them it reaches. A NaN reaches none, and NaN is the padding.
        """
        search = aligned_zeros(len(self.edges), _WIDTH)
        with np.errstate(over="ignore", under="ignore"):
            least = np.where(self.edges < np.inf, np.nextafter(self.edges, np.inf), np.nan)
        search[:, 0], search[:, 1:_GROUP_ENDS] = -np.inf, least
        search[:, _GROUP_ENDS:_FEW_CUTS] = search[:, 15:_GROUP_ENDS:16]
        return search

    def search_for(self, columns: np.ndarray, last_left_bins: np.ndarray) -> np.ndarray:
        """`search` for trees that make only these cuts, which allows a shortcut.

        In a column with under 16 of them, one comparison finds the cuts on either side of a
        number, and any bin between those two takes the same way through every tree.
        """
        search = aligned_zeros(*self.search.shape)
        search[:] = self.search
        is_cut = np.zeros((len(self.features), _GROUP_ENDS), bool)
        is_cut[columns, last_left_bins] = is_cut[:, 0] = True
        for row, cuts in zip(search, map(np.flatnonzero, is_cut), strict=False):
            if len(cuts) <= 16:
                row[_FEW_CUTS:_FEW_BINS] = np.append(row[cuts], [np.nan] * (16 - len(cuts)))
                row.view(np.int64)[_FEW_BINS + 1 :][: len(cuts)] = cuts + 1
        return search

    def codes(self, table: InputTable) -> dict[int, np.ndarray]:
        return {feature: table.codes(feature) for feature in self.levels}

    def bin_categories(
        self, codes: Mapping[int, np.ndarray], rows: slice, bins: np.ndarray
    ) -> None:
        """Fill the category columns of `bins`, which holds those rows, transposed."""
        for index, column in enumerate(self.category_columns, len(self.edges)):
            bins[index] = column.bins.take(codes[column.feature][rows])

    def bin_table(self, table: InputTable) -> np.ndarray:
        bins = np.empty((len(self.features), len(table)), np.uint8)
        codes, numeric = self.codes(table), np.arange(len(self.edges))

        def fill(rows: slice) -> None:
            _bin_numbers(table.numbers(rows), self.search, numeric, bins, rows.start)
            self.bin_categories(codes, rows, bins[:, rows])

        n_threads = worker_count(bins.size, _CELLS_PER_THREAD)
        for_each(fill, table.batches(n_threads), n_threads)
        return bins


class BinnedData(NamedTuple):
    binner: Binner
    by_column: np.ndarray  # for routing rows, which reads one column
    by_row: np.ndarray  # for histograms, which read them all; an odd last column is left out
    validation: np.ndarray  # by column


def bin_data(
    train: InputTable, y: np.ndarray, weights: Weights, validation: InputTable | None, max_bins: int
) -> BinnedData:
    edges = _find_all_edges(train, max_bins)
    encoded = [
        pair
        for feature, levels in train.levels.items()
        for pair in encode_category(feature, train.codes(feature), len(levels), y, weights)
    ]
    binner = Binner(edges, train.levels, tuple(column for column, _ in encoded))
    n_columns = len(binner.features)
    by_column = np.empty((n_columns, len(train)), np.uint8)
    for index in range(n_columns - 1, len(edges) - 1, -1):
        by_column[index] = encoded.pop()[1]
    numeric = np.arange(len(edges))
    by_row = np.empty((len(train), n_columns - n_columns % 2), np.uint8)

    def fill(rows: slice) -> None:
        _bin_numbers(train.numbers(rows), binner.search, numeric, by_column, rows.start)
        by_row[rows] = by_column[: by_row.shape[1], rows].T

    n_threads = worker_count(by_column.size, _CELLS_PER_THREAD)
    for_each(fill, train.batches(n_threads), n_threads)
    if validation is None:
        return BinnedData(binner, by_column, by_row, np.empty((n_columns, 0), np.uint8))
    return BinnedData(binner, by_column, by_row, binner.bin_table(validation))


def _find_all_edges(table: InputTable, max_bins: int) -> np.ndarray:
    edges = np.full((len(table.numeric), MAX_BINS), np.inf)
    rows = sample_rows(len(table))

    def fill(features: slice) -> None:
        for values, row in zip(table.sample(rows, features).T, edges[features], strict=True):
            found = find_edges(values, max_bins)
            row[: len(found)] = found

    n_threads = worker_count(len(rows) * len(edges), _CELLS_PER_THREAD)
    width = min(max(len(edges) // (4 * n_threads), 1), 8) if n_threads > 1 else 8
    for_each(fill, [slice(at, at + width) for at in range(0, len(edges), width)], n_threads)
    return edges


@part
def bin_numbers(
    numbers: np.ndarray, search: np.ndarray, columns: np.ndarray, bins: np.ndarray, first_row: int
) -> None:
    """Fill these columns of `bins`, from `first_row` on."""
    down, across = numbers.strides[0] // 8, numbers.strides[1] // 8
    for start in range(0, len(numbers), _TILE_ROWS):
        ahead = start + _TILE_ROWS
        for column in columns:
            # The processor does not foresee reads by tile, so ask for a share of the next one.
            for cell in range(0, _TILE_ROWS if ahead < len(numbers) else 0, 8):
                in_row_order = ahead * down + column * _TILE_ROWS + cell
                in_column_order = (ahead + cell) * down + column * across
                prefetch(numbers, in_row_order if across == 1 else in_column_order)
            _find_bins(
                numbers[start:ahead, column], search[column], bins[column, first_row + start :]
            )


@inlined
def _find_bins(values: np.ndarray, search: np.ndarray, bins: np.ndarray) -> None:
    """Find the group of 16 bins, then the bin. As two loops, more searches overlap."""
    if search[_FEW_CUTS] < 0:  # the shortcut of `search_for`, whose first cut is −∞
        for row in range(len(values)):
            reached = count_reached(search, _FEW_CUTS, values[row])
            bins[row] = np.float64(search[unsigned(_FEW_BINS + reached)]).view(np.int64)
        return
    for row in range(len(values)):
        bins[row] = 16 * count_reached(search, _GROUP_ENDS, values[row])
    for row in range(len(values)):
        passed = np.int64(bins[row])
        bins[row] = passed + count_reached(search, passed, values[row])


@kernel(NUMBERS, SEARCH, INTEGERS, BINS, types.int64)
def _bin_numbers(
    numbers: np.ndarray, search: np.ndarray, columns: np.ndarray, bins: np.ndarray, first_row: int
) -> None:
    bin_numbers(numbers, search, columns, bins, first_row)
