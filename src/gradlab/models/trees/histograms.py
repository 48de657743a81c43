"""Sums of gradients, hessians and rows by bin.

A tally is one int64: a fixed-point sum of gradients in the high bits and a row count in the low
`count_bits`. Adding a row is a single addition, and since integers add alike in any order, the
number of threads cannot change a tree. Hessians other than 1 are a second int64 beside the tally.
"""

from typing import Any, NamedTuple

import numpy as np

from gradlab.models.compiling import CACHE_LINE, inlined, part, prefetch, unsigned

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, their tallies and their hessians

# Tallies per column: 256 bins and a gap, so that the columns' first bins share no cache set.
STRIDE = 264

_CACHED_BYTES = 6_000_000  # a smaller table needs no prefetching
_ROWS_AHEAD = 64  # are on their way from memory while others are added
# Short steps keep fetching and adding overlapped, but each one passes over the whole histogram.
_SHORT_STEP, _LONG_STEP, _MANY_COLUMNS = 16, 64, 64


class Samples(NamedTuple):
    """What a histogram takes from the training rows."""

    by_row: np.ndarray
    by_column: np.ndarray
    gradients: np.ndarray  # negated and weighted; with hessians, each is followed by its own
    weights: np.ndarray  # the validation rows' follow; empty if there are none


@inlined
def rows_of(tally: int, count_bits: int) -> int:
    return tally & ((1 << count_bits) - 1)


@inlined
def sum_of(tally: int, count_bits: int) -> float:
    return float(tally >> count_bits)


@inlined
def scale_for(absolute_sum: float, count_bits: int) -> float:
    """Fixed-point units per unit of the gradient, such that no shifted sum passes 2^62."""
    return 2.0 ** (62 - count_bits) / max(absolute_sum, 1e-280)


@part
def add_rows(
    samples: Samples,
    rules: Any,
    slot: Any,
    rows: np.ndarray,
    space: np.ndarray,
    histogram: np.ndarray,
) -> int:
    """Add rows to a histogram, with `space` as scratch; return their sum of squared gradients."""
    if rules.has_hessians:  # with a constant for `paired`, each is compiled apart
        _add_rows(samples, rules, slot, rows, True, space, histogram)
    else:
        _add_rows(samples, rules, slot, rows, False, space, histogram)
    return _sum_of_squares(space[0, : len(rows)], rules) if rules.has_categories else 0


@part
def _add_rows(
    samples: Samples,
    rules: Any,
    slot: Any,
    rows: np.ndarray,
    paired: bool,
    space: np.ndarray,
    histogram: np.ndarray,
) -> None:
    by_row, by_column, gradients, _ = samples
    tallies, hessians = space[0], space[1]
    step = _LONG_STEP if len(by_column) > _MANY_COLUMNS else _SHORT_STEP
    to_fetch = rows
    if by_row.size + 8 * gradients.size < _CACHED_BYTES:
        step, to_fetch = len(tallies), rows[:0]
    n_groups = max(by_row.shape[1] // 8, 1)
    share = (step + n_groups - 1) // n_groups
    _fetch(by_row, by_column, gradients, paired, to_fetch[:_ROWS_AHEAD])
    for start in range(0, len(rows), step):
        batch = rows[start : start + step], tallies[start:], hessians[start:]
        coming = to_fetch[start + _ROWS_AHEAD : start + _ROWS_AHEAD + step]
        _to_fixed_point(samples, rules, slot, batch, paired)
        done = 0
        for group in range(n_groups):
            # A few at a time: a flood of requests stalls the adding that should hide them.
            _fetch(
                by_row, by_column, gradients, paired, coming[group * share : (group + 1) * share]
            )
            if by_row.shape[1] >= 8:
                done = _add_group(by_row, done, 8, batch, paired, histogram)
        _add_last_columns(by_row, by_column, done, batch, paired, histogram)


@inlined
def _sum_of_squares(tallies: np.ndarray, rules: Any) -> int:
    """Of single rows' gradients. Only splits of categories need it."""
    squares, per_unit, count_bits = 0, 1 / rules.square_unit, rules.count_bits
    if rules.weights_are_counts:
        for tally in tallies:
            squares += int(sum_of(tally, count_bits) ** 2 * per_unit / rows_of(tally, count_bits))
    else:
        for at in range(len(tallies)):
            squares += int(sum_of(tallies[at], count_bits) ** 2 * per_unit)
    return squares


@inlined
def _to_fixed_point(samples: Samples, rules: Any, slot: Any, batch: Batch, paired: bool) -> None:
    rows, tallies, hessians = batch
    gradients, weights = samples.gradients, samples.weights
    centre, scale, count_bits = slot.centre, slot.scale, rules.count_bits
    if not paired:
        for at in range(len(rows)):
            units = np.int64(np.rint((gradients[rows[at]] - centre) * scale))
            tallies[at] = (units << count_bits) + 1
        return
    per_unit, counts = 1 / rules.hessian_unit, rules.weights_are_counts
    for at in range(len(rows)):
        first = unsigned(2) * rows[at]
        gradient, hessian = gradients[first], gradients[first + unsigned(1)]
        units = np.int64(np.rint((gradient - centre * hessian) * scale))
        tallies[at] = (units << count_bits) + (np.int64(weights[rows[at]]) if counts else 1)
        hessians[at] = np.int64(hessian * per_unit) + 1  # never 0, as gains divide by it


@inlined
def _fetch(
    by_row: np.ndarray, by_column: np.ndarray, gradients: np.ndarray, paired: bool, rows: np.ndarray
) -> None:
    """A deep node's rows lie far apart, and waiting for each in turn would be most of the time."""
    n_rows, width = by_row.shape
    for at in range(len(rows)):
        row = np.int64(rows[at])
        prefetch(gradients, 2 * row if paired else row)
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
    batch: Batch,
    paired: bool,
    histogram: np.ndarray,
) -> None:
    width = by_row.shape[1]
    if width - done >= 4:
        done = _add_group(by_row, done, 4, batch, paired, histogram)
    if width - done >= 2:
        done = _add_group(by_row, done, 2, batch, paired, histogram)
    if done < len(by_column):
        rows, tallies, hessians = batch
        for at in range(len(rows)):
            place = unsigned(done * STRIDE) + by_column[done, rows[at]]
            if paired:
                _add_pair(histogram, place, tallies[at], hessians[at])
            else:
                histogram[place] += tallies[at]


@inlined
def _add_group(
    by_row: np.ndarray, first: int, width: int, batch: Batch, paired: bool, histogram: np.ndarray
) -> int:
    """Callers fix the width, so the loops unroll with no compilation per number of columns."""
    rows, tallies, hessians = batch
    if paired:
        totals = histogram[2 * first * STRIDE :]
        for at in range(len(rows)):
            bins = _packed_bins(by_row[rows[at]], first, width)
            tally, hessian = tallies[at], hessians[at]
            for column in range(width):
                _add_pair(totals, _place(bins, column), tally, hessian)
    else:
        totals = histogram[first * STRIDE :]
        for at in range(len(rows)):
            bins, tally = _packed_bins(by_row[rows[at]], first, width), tallies[at]
            for column in range(width):
                totals[_place(bins, column)] += tally
    return first + width


@inlined
def _add_pair(totals: np.ndarray, place: np.uint64, tally: int, hessian: int) -> None:
    totals[unsigned(2) * place] += tally
    totals[unsigned(2) * place + unsigned(1)] += hessian


@inlined
def _packed_bins(row: np.ndarray, first: int, width: int) -> np.uint64:
    """The compiler makes one load of this."""
    bins = unsigned(0)
    for column in range(width):
        bins |= unsigned(row[unsigned(first) + unsigned(column)]) << unsigned(8 * column)
    return bins


@inlined
def _place(packed_bins: np.uint64, column: int) -> np.uint64:
    return unsigned(column * STRIDE) + ((packed_bins >> unsigned(8 * column)) & unsigned(255))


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
def accumulate_pairs(counted: np.ndarray, running: np.ndarray, hessians: np.ndarray) -> None:
    total = hessian = 0
    for bin_ in range(len(running)):
        total += counted[2 * bin_]
        hessian += counted[2 * bin_ + 1]
        running[bin_], hessians[bin_] = total, hessian
    for at in range(len(counted)):
        counted[at] = 0


@inlined
def subtract(parent: np.ndarray, child: np.ndarray) -> None:
    """Leave in `parent` the histogram of the child's sibling."""
    for bin_ in range(len(parent)):
        parent[bin_] -= child[bin_]
