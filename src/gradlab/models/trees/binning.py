"""Every value becomes one byte, by the same rule in fit and predict.

Bin 0 is for blanks. A number x falls in bin b when edges[b - 2] < x <= edges[b - 1].
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import types

from gradlab.models.trees.categories import CategoryColumn, encode_category
from gradlab.models.trees.machine import kernel, read_only, unsigned
from gradlab.models.trees.table import Table
from gradlab.models.trees.team import for_each, team_size

MAX_BINS = 255
CELLS_PER_THREAD = 50_000  # fewer are binned sooner than a thread starts

_SAMPLE_ROWS = 100_000
_TILE_ROWS = 256  # a tile of a row-major array stays in the cache while its columns are read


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

    def codes(self, table: Table) -> dict[int, np.ndarray]:
        return {feature: table.codes(feature) for feature in self.levels}

    def bin_rows(self, table: Table, codes: Mapping[int, np.ndarray], rows: slice) -> np.ndarray:
        """Those rows' bins, a column to a line."""
        numbers = read_only(table.numbers(rows))
        bins = np.empty((len(self.features), len(numbers)), np.uint8)
        _any_layout_kernel()(numbers, read_only(self.edges), bins)
        for index, column in enumerate(self.category_columns, len(self.edges)):
            bins[index] = column.bins.take(codes[column.feature][rows])
        return bins

    def bin_table(self, table: Table, codes: Mapping[int, np.ndarray]) -> np.ndarray:
        bins = np.empty((len(self.features), len(table)), np.uint8)

        def fill(rows: slice) -> None:
            bins[:, rows] = self.bin_rows(table, codes, rows)

        n_threads = team_size(bins.size, CELLS_PER_THREAD)
        for_each(fill, table.batches(n_threads), n_threads)
        return bins


class BinnedData(NamedTuple):
    binner: Binner
    by_column: np.ndarray  # for routing rows, which reads one column
    by_row: np.ndarray  # for histograms, which read them all; an odd last column is left out
    validation: np.ndarray  # by column


def bin_data(train: Table, y: np.ndarray, validation: Table | None, max_bins: int) -> BinnedData:
    edges = _find_all_edges(train, max_bins)
    numeric = Binner(edges, {}, ())
    encoded = [
        pair
        for feature, levels in train.levels.items()
        for pair in encode_category(feature, train.codes(feature), len(levels), y)
    ]
    binner = Binner(edges, train.levels, tuple(column for column, _ in encoded))
    n_columns = len(binner.features)
    by_column = np.empty((n_columns, len(train)), np.uint8)
    for index in range(n_columns - 1, len(edges) - 1, -1):
        by_column[index] = encoded.pop()[1]
    by_row = np.empty((len(train), n_columns - n_columns % 2), np.uint8)

    def fill(rows: slice) -> None:
        if len(edges):
            by_column[: len(edges), rows] = numeric.bin_rows(train, {}, rows)
        by_row[rows] = by_column[: by_row.shape[1], rows].T

    n_threads = team_size(by_column.size, CELLS_PER_THREAD)
    for_each(fill, train.batches(n_threads), n_threads)
    if validation is None:
        return BinnedData(binner, by_column, by_row, np.empty((n_columns, 0), np.uint8))
    held_out = binner.bin_table(validation, binner.codes(validation))
    return BinnedData(binner, by_column, by_row, held_out)


def find_edges(values: np.ndarray, max_bins: int) -> np.ndarray:
    """Edges midway between neighbours: all of them if bins allow, else those at quantiles."""
    values = np.sort(values)
    values = values[: np.searchsorted(values, np.nan)]
    steps = np.flatnonzero(values[1:] != values[:-1])
    if len(steps) >= max_bins:
        # Repeats count only up to a bin's worth, so that a common value wastes no bins.
        repeats = np.diff(steps, prepend=-1, append=len(values) - 1)
        weight = np.cumsum(np.minimum(repeats, len(values) // max_bins))
        quantiles = np.arange(1, max_bins) * (weight[-1] / max_bins)
        steps = steps[np.unique(np.searchsorted(weight[:-2], quantiles.astype(np.int64)))]
    below, above = values[steps], values[steps + 1]
    with np.errstate(invalid="ignore"):  # from -inf to inf
        middle = below / 2 + above / 2
    # Adjacent floats have nothing between them.
    return np.where((below <= middle) & (middle < above), middle, below)


def _find_all_edges(table: Table, max_bins: int) -> np.ndarray:
    edges = np.full((len(table.numeric), MAX_BINS), np.inf)
    rows = np.arange(min(len(table), _SAMPLE_ROWS))
    if len(table) > _SAMPLE_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(len(table), _SAMPLE_ROWS, replace=False))

    def fill(features: slice) -> None:
        for values, line in zip(table.numbers(rows, features).T, edges[features], strict=True):
            found = find_edges(values, max_bins)
            line[: len(found)] = found

    n_threads = team_size(len(rows) * len(edges), CELLS_PER_THREAD)
    width = min(max(len(edges) // (4 * n_threads), 1), 8)
    for_each(fill, [slice(at, at + width) for at in range(0, len(edges), width)], n_threads)
    return edges


@kernel
def _bin_numbers(numbers: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    for start in range(0, len(numbers), _TILE_ROWS):
        for column in range(len(edges)):
            line = edges[column]
            for row in range(unsigned(start), unsigned(min(start + _TILE_ROWS, len(numbers)))):
                value = numbers[row, column]
                passed = 0
                for halving in range(8):
                    step = 128 >> halving
                    passed += step * (line[unsigned(passed + step - 1)] < value)
                bins[column, row] = (passed + 1) * (value == value)


def _any_layout_kernel():  # type: ignore[no-untyped-def]
    """One compiled version serves every memory layout."""
    if not _bin_numbers.signatures:
        numbers = types.Array(types.float64, 2, "A", readonly=True, aligned=False)
        edges = types.Array(types.float64, 2, "C", readonly=True)
        _bin_numbers.compile((numbers, edges, types.uint8[:, ::1]))
    return _bin_numbers.overloads[_bin_numbers.signatures[0]].entry_point
