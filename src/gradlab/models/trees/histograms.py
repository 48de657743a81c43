"""Sums and counts of residuals by bin.

A tally is one int64: a fixed-point sum in the high bits and a row count in the low `count_bits`.
Adding a row is a single addition, and since integers add alike in any order, the number of threads
cannot change a tree.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import CACHE_LINE, inlined, part, prefetch, unsigned

# Tallies per column: 256 bins and a gap, so that the columns' first bins share no cache set.
STRIDE = 264

_ROWS_AHEAD = 64  # are on their way from memory while others are added
# Short steps keep fetching and adding overlapped, but each one passes over the whole histogram.
_SHORT_STEP, _LONG_STEP, _MANY_COLUMNS = 16, 64, 64


@inlined
def rows_of(tally: int, count_bits: int) -> int:
    return tally & ((1 << count_bits) - 1)


@inlined
def sum_of(tally: int, count_bits: int) -> float:
    return float(tally >> count_bits)


@inlined
def scale_for(absolute_sum: float, count_bits: int) -> float:
    """Fixed-point units per unit of the target, such that no sum passes 2^62 once it is shifted."""
    return 2.0 ** (62 - count_bits) / max(absolute_sum, 1e-280)


@part
def add_rows(
    by_row: np.ndarray,
    by_column: np.ndarray,
    residuals: np.ndarray,
    rules: Any,
    slot: Any,
    rows: np.ndarray,
    tallies: np.ndarray,
    histogram: np.ndarray,
) -> int:
    """Add rows to a histogram, with `tallies` as scratch space; return their sum of squares."""
    centre, scale, count_bits = slot.centre, slot.scale, rules.count_bits
    step = _LONG_STEP if len(by_column) > _MANY_COLUMNS else _SHORT_STEP
    n_groups = max(by_row.shape[1] // 8, 1)
    share = (step + n_groups - 1) // n_groups
    _fetch(by_row, by_column, residuals, rows[:_ROWS_AHEAD])
    for start in range(0, len(rows), step):
        step_rows, step_tallies = rows[start : start + step], tallies[start:]
        coming = rows[start + _ROWS_AHEAD : start + _ROWS_AHEAD + step]
        for at in range(len(step_rows)):
            units = np.int64(np.rint((residuals[step_rows[at]] - centre) * scale))
            step_tallies[at] = (units << count_bits) + 1
        done = 0
        for group in range(n_groups):
            # A few at a time: a flood of requests stalls the adding that should hide them.
            _fetch(by_row, by_column, residuals, coming[group * share : (group + 1) * share])
            if by_row.shape[1] >= 8:
                done = _add_group(by_row, done, 8, step_rows, step_tallies, histogram)
        _add_last_columns(by_row, by_column, done, step_rows, step_tallies, histogram)
    squares, per_unit = 0, 1 / rules.square_unit
    for at in range(len(rows) if rules.has_categories else 0):  # only their splits need it
        squares += int(sum_of(tallies[at], count_bits) ** 2 * per_unit)
    return squares


@inlined
def _fetch(
    by_row: np.ndarray, by_column: np.ndarray, residuals: np.ndarray, rows: np.ndarray
) -> None:
    """A deep node's rows lie far apart, and waiting for each in turn would be most of the time."""
    n_rows, width = by_row.shape
    for at in range(len(rows)):
        row = np.int64(rows[at])
        prefetch(residuals, row)
        prefetch(by_row, row * width)
        prefetch(by_row, row * width + width - 1)
        offset = CACHE_LINE
        while offset < width:
            prefetch(by_row, row * width + offset)
            offset += CACHE_LINE
        if width < len(by_column):
            prefetch(by_column, width * n_rows + row)


@inlined
def _add_last_columns(
    by_row: np.ndarray,
    by_column: np.ndarray,
    done: int,
    rows: np.ndarray,
    tallies: np.ndarray,
    histogram: np.ndarray,
) -> None:
    width = by_row.shape[1]
    if width - done >= 4:
        done = _add_group(by_row, done, 4, rows, tallies, histogram)
    if width - done >= 2:
        done = _add_group(by_row, done, 2, rows, tallies, histogram)
    if done < len(by_column):
        column, totals = by_column[done], histogram[done * STRIDE :]
        for at in range(len(rows)):
            totals[column[rows[at]]] += tallies[at]


@inlined
def _add_group(
    by_row: np.ndarray,
    first: int,
    width: int,
    rows: np.ndarray,
    tallies: np.ndarray,
    histogram: np.ndarray,
) -> int:
    """Callers fix the width, so the loops unroll with no compilation per number of columns."""
    totals = histogram[first * STRIDE :]
    for at in range(len(rows)):
        bins, tally = by_row[rows[at]], tallies[at]
        word = unsigned(0)  # one load for the whole group
        for column in range(width):
            word |= unsigned(bins[unsigned(first) + unsigned(column)]) << unsigned(8 * column)
        for column in range(width):
            bin_ = (word >> unsigned(8 * column)) & unsigned(255)
            totals[unsigned(column * STRIDE) + bin_] += tally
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
