"""Sums and counts of residuals by bin.

A tally is one int64: a fixed-point sum in the high bits and a row count in the low `count_bits`.
Adding a row is a single addition, and since integers add alike in any order, the number of threads
cannot change a tree.
"""

from typing import Any

import numpy as np

from gradlab.models.trees.machine import inlined, part, prefetch, unsigned

# Tallies per column: 256 bins and a gap, so that the columns' first bins share no cache set.
STRIDE = 264

_CACHE_LINE = 64
_ROWS_AHEAD = 64  # are on their way from memory while others are added
# Short steps keep fetching and adding overlapped, but each one passes over the whole histogram.
_SHORT_STEP, _LONG_STEP, _MANY_COLUMNS = 16, 256, 64


@inlined
def rows_of(tally: int, count_bits: int) -> int:
    return tally & ((1 << count_bits) - 1)


@inlined
def sum_of(tally: int, count_bits: int) -> float:
    return float(tally >> count_bits)


@part
def count_rows(
    by_row: np.ndarray,
    by_column: np.ndarray,
    residuals: np.ndarray,
    rules: Any,
    rows: np.ndarray,
    tallies: np.ndarray,
    histogram: np.ndarray,
) -> int:
    """Add rows to a histogram, with `tallies` as scratch space; return their sum of squares."""
    scale, count_bits = rules.scale, rules.count_bits
    step = _LONG_STEP if len(by_column) > _MANY_COLUMNS else _SHORT_STEP
    for start in range(0, len(rows), step):
        for row in rows[start + _ROWS_AHEAD if start else 0 : start + step + _ROWS_AHEAD]:
            _fetch(by_row, by_column, residuals, np.int64(row))
        some, theirs = rows[start : start + step], tallies[start:]
        for at in range(len(some)):
            theirs[at] = (np.int64(np.rint(residuals[some[at]] * scale)) << count_bits) + 1
        _add_rows(by_row, by_column, some, theirs, histogram)
    squares, per_unit = 0, 1 / rules.square_unit
    for at in range(len(rows) if rules.has_categories else 0):  # only their splits need it
        squares += int(sum_of(tallies[at], count_bits) ** 2 * per_unit)
    return squares


@inlined
def _fetch(by_row: np.ndarray, by_column: np.ndarray, residuals: np.ndarray, row: int) -> None:
    """A deep node's rows lie far apart, and waiting for each in turn would be most of the time."""
    n_rows, width = by_row.shape
    prefetch(residuals, row)
    prefetch(by_row, row * width)
    prefetch(by_row, row * width + width - 1)
    offset = _CACHE_LINE
    while offset < width:
        prefetch(by_row, row * width + offset)
        offset += _CACHE_LINE
    if width < len(by_column):
        prefetch(by_column, width * n_rows + row)


@inlined
def _add_rows(
    by_row: np.ndarray,
    by_column: np.ndarray,
    rows: np.ndarray,
    tallies: np.ndarray,
    histogram: np.ndarray,
) -> None:
    # Groups of fixed widths are unrolled, with no compilation for each number of columns.
    done, width = 0, by_row.shape[1]
    while width - done >= 8:
        done = _add_group(by_row, done, 8, rows, tallies, histogram)
    if width - done >= 4:
        done = _add_group(by_row, done, 4, rows, tallies, histogram)
    if width - done >= 2:
        done = _add_group(by_row, done, 2, rows, tallies, histogram)
    if done < len(by_column):
        column, line = by_column[done], histogram[done * STRIDE :]
        for at in range(len(rows)):
            line[column[rows[at]]] += tallies[at]


@inlined
def _add_group(
    by_row: np.ndarray,
    first: int,
    width: int,
    rows: np.ndarray,
    tallies: np.ndarray,
    histogram: np.ndarray,
) -> int:
    lines = histogram[first * STRIDE :]
    for at in range(len(rows)):
        bins, tally = by_row[rows[at]], tallies[at]
        word = unsigned(0)  # one load for the whole group
        for column in range(width):
            word |= unsigned(bins[unsigned(first) + unsigned(column)]) << unsigned(8 * column)
        for column in range(width):
            bin_ = (word >> unsigned(8 * column)) & unsigned(255)
            lines[unsigned(column * STRIDE) + bin_] += tally
    return first + width


@inlined
def move_tallies(source: np.ndarray, target: np.ndarray) -> None:
    for bin_ in range(len(source)):
        target[bin_] += source[bin_]
        source[bin_] = 0


@inlined
def accumulate(counted: np.ndarray, running: np.ndarray) -> None:
    """Turn one column's tallies into running totals, and clear them for the next node."""
    total = 0
    for bin_ in range(len(counted)):
        total += counted[bin_]
        running[bin_] = total
    for bin_ in range(len(counted)):
        counted[bin_] = 0


@inlined
def subtract(parent: np.ndarray, child: np.ndarray) -> None:
    """Leave in `parent` the histogram of the child's sibling."""
    for bin_ in range(len(parent)):
        parent[bin_] -= child[bin_]
