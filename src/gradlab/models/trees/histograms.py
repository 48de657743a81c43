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
# Rows are indexed within chunks, which makes an index two bytes.
CHUNK_ROWS = 1 << 16
_PENDING_ROWS = 256  # fetched together, then added together
_CACHE_LINE = 64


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
    order: np.ndarray,
    spans: np.ndarray,
    pending: np.ndarray,
    histogram: np.ndarray,
) -> int:
    """Add to a histogram the rows that `spans` marks out in `order`; return their squares' sum."""
    scale, count_bits, chunk_rows = rules.scale, rules.count_bits, rules.chunk_rows
    rows, tallies = pending[0].view(np.uint64), pending[1]
    filled = squares = 0
    for span in range(len(spans)):
        start, stop = spans[span, 0], spans[span, 1]
        first_row = start - start % chunk_rows if start < stop else 0
        while start < stop:
            n_rows = min(stop - start, _PENDING_ROWS - filled)
            for at in range(n_rows):
                row = unsigned(first_row + order[unsigned(start + at)])
                _fetch_bins(by_row, by_column, np.int64(row))
                rows[unsigned(filled + at)] = row
                fixed = np.int64(np.rint(residuals[row] * scale))
                tallies[unsigned(filled + at)] = (fixed << count_bits) + 1
            start += n_rows
            filled += n_rows
            if filled == _PENDING_ROWS:
                squares += _add_rows(by_row, by_column, rows[:filled], tallies, rules, histogram)
                filled = 0
    return squares + _add_rows(by_row, by_column, rows[:filled], tallies, rules, histogram)


@inlined
def _fetch_bins(by_row: np.ndarray, by_column: np.ndarray, row: int) -> None:
    """A deep node's rows lie far apart, and waiting for each in turn would triple the time."""
    n_rows, width = by_row.shape
    prefetch(by_row, row * width)
    prefetch(by_row, row * width + width - 1)
    offset = _CACHE_LINE
    while offset < width:
        prefetch(by_row, row * width + offset)
        offset += _CACHE_LINE
    if width < len(by_column):
        prefetch(by_column, width * n_rows + row)


@part
def _add_rows(
    by_row: np.ndarray,
    by_column: np.ndarray,
    rows: np.ndarray,
    tallies: np.ndarray,
    rules: Any,
    histogram: np.ndarray,
) -> int:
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
    squares, count_bits, per_unit = 0, rules.count_bits, 1 / rules.square_unit
    for at in range(len(rows) if rules.has_categories else 0):  # only their splits need it
        squares += np.int64(sum_of(tallies[at], count_bits) ** 2 * per_unit)
    return squares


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
