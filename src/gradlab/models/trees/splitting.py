"""The best split of one column, from the running totals of its histogram.

A score is an int64 that orders splits: the bits of  G_L²/(H_L + λ) + G_R²/(H_R + λ),  with the
lowest nine replaced by where to cut. One integer maximum, which vectorises, then finds both.
Beside `running`, the totals of the tallies, go those of the `hessians`, unused where all are 1.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import inlined, part, unsigned
from gradlab.models.trees.histograms import rows_of, sum_of

Column = tuple[np.ndarray, np.ndarray]  # `running` and `hessians`

NO_SPLIT = 0
CUT_BITS = 9
_BLANKS_RIGHT = 256

_PRIOR_ROWS = 20  # a level with few rows is sorted to the middle
# The best cut through pure noise gains 2/π of a variance for each level; a little more is asked.
_CHANCE_GAIN = 0.7


@inlined
def _float_bits(number: float) -> int:
    """Positive numbers keep their order."""
    return int(np.float64(number).view(np.int64))


@inlined
def _score_of(fit: float, cut: int) -> int:
    return (_float_bits(fit) >> CUT_BITS << CUT_BITS) | (255 - cut)  # the first of equals wins


@inlined
def _cut_of(score: int) -> int:
    return 255 - (score & 255)


@inlined
def fit_in(score: int) -> float:
    return np.int64(score >> CUT_BITS << CUT_BITS).view(np.float64)


@inlined
def weight_of(tally: int, hessian: int, rules: Any) -> float:
    """The sum of some rows' hessians."""
    if rules.has_hessians:
        return hessian * rules.hessian_unit
    return float(rows_of(tally, rules.count_bits))


@inlined
def fit_of(tally: int, hessian: int, rules: Any) -> float:
    """How much of the sum of squares a leaf of these rows removes."""
    total = sum_of(tally, rules.count_bits)
    return total * total / (weight_of(tally, hessian, rules) + rules.l2_penalty)


@inlined
def _clipped(total: float, weight: float, lower: float, upper: float) -> tuple[float, float]:
    """The best output within bounds, and how much less it removes than the best of all."""
    best = total / weight
    output = min(max(best, lower), upper)
    return output, weight * (output - best) ** 2


@part
def _best_cut(column: Column, blanks_right: bool, direction: int, slot: Any, rules: Any) -> int:
    # With constants for its flags, each call becomes a loop that does no more than it must.
    if rules.is_monotone:
        return _scan(column, blanks_right, direction, slot, rules, rules.has_hessians, True)
    if rules.has_hessians:
        return _scan(column, blanks_right, direction, slot, rules, True, False)
    return _scan(column, blanks_right, direction, slot, rules, False, False)


@inlined
def _scan(
    column: Column,
    blanks_right: bool,
    direction: int,
    slot: Any,
    rules: Any,
    has_hessians: bool,
    bounded: bool,
) -> int:
    running, hessians = column
    count_bits, penalty, unit = rules.count_bits, rules.l2_penalty, rules.hessian_unit
    total, total_hessian, least = running[-1], hessians[-1], rules.min_samples_leaf
    moved, moved_hessian = (running[0], hessians[0]) if blanks_right else (0, 0)
    lower, upper = (slot.lower - slot.centre) * slot.scale, (slot.upper - slot.centre) * slot.scale
    weight = weight_of(total, total_hessian, rules) + penalty
    _, lost_whole = _clipped(sum_of(total, count_bits), weight, lower, upper)
    best = NO_SPLIT
    for bin_ in range(len(running)):
        left, left_hessian = running[bin_] - moved, hessians[bin_] - moved_hessian
        right, right_hessian = total - left, total_hessian - left_hessian
        rows_left, rows_right = rows_of(left, count_bits), rows_of(right, count_bits)
        sum_left, sum_right = sum_of(left, count_bits), sum_of(right, count_bits)
        weight_left = (left_hessian * unit if has_hessians else rows_left) + penalty
        weight_right = (right_hessian * unit if has_hessians else rows_right) + penalty
        fit = sum_left * sum_left * weight_right + sum_right * sum_right * weight_left
        fit /= weight_left * weight_right
        allowed = min(rows_left, rows_right) >= least
        if bounded:
            output_left, lost_left = _clipped(sum_left, weight_left, lower, upper)
            output_right, lost_right = _clipped(sum_right, weight_right, lower, upper)
            fit += lost_whole - lost_left - lost_right
            allowed &= direction * (output_right - output_left) >= 0
        best = max(best, _score_of(fit, bin_) if allowed else NO_SPLIT)
    return best


@inlined
def score_ordered(column: Column, direction: int, slot: Any, rules: Any) -> int:
    score = _best_cut(column, np.bool_(False), direction, slot, rules)
    if column[0][0] != 0:  # there are blanks
        other = _best_cut(column, np.bool_(True), direction, slot, rules)
        if other >> CUT_BITS > score >> CUT_BITS:
            return other | _BLANKS_RIGHT
    return score


@inlined
def _in_bin(running: np.ndarray, bin_: int) -> int:
    return running[bin_] - (running[bin_ - 1] if bin_ else 0)


@part
def _sort_levels(column: Column, rules: Any, scratch: np.ndarray) -> tuple[np.ndarray, Column]:
    """The bins that have rows, by their shrunken output, and the running totals in that order."""
    (running, hessians), count_bits = column, rules.count_bits
    order, keys = scratch[0], scratch[1].view(np.int32)
    all_weight = weight_of(running[-1], hessians[-1], rules)
    mean = sum_of(running[-1], count_bits) / all_weight
    prior = _PRIOR_ROWS * (all_weight / rows_of(running[-1], count_bits))
    n_levels = 0
    for bin_ in range(len(running)):
        tally = _in_bin(running, bin_)
        weight = weight_of(tally, _in_bin(hessians, bin_), rules)
        effect = (sum_of(tally, count_bits) - weight * mean) / (weight + prior)
        # The effect's leading bits and the bin, in 32 bits: no two keys are equal.
        size = _float_bits(abs(effect)) >> 41
        keys[unsigned(n_levels)] = (size if effect > 0 else -size) * 256 + bin_
        n_levels += tally != 0
    # Counting smaller keys vectorises, and for so few is quicker than a sort's branches.
    n_padded = (n_levels + 15) // 16 * 16
    for level in range(n_levels, n_padded):
        keys[level] = 2**31 - 1
    for level in range(n_levels):
        key, rank = keys[level], np.int32(0)
        for other in range(n_padded):
            rank = np.int32(rank + (keys[other] < key))
        order[rank] = key & 255
    tally = hessian = 0
    for at in range(n_levels):
        tally += _in_bin(running, order[at])
        hessian += _in_bin(hessians, order[at])
        scratch[2, at], scratch[3, at] = tally, hessian
    return order[:n_levels], (scratch[2, :n_levels], scratch[3, :n_levels])


@part
def score_unordered(column: Column, slot: Any, rules: Any, scratch: np.ndarray) -> int:
    """Score the best cut of the sorted levels, less the gain that noise alone would show."""
    order, column = _sort_levels(column, rules, scratch)
    score = _best_cut(column, np.bool_(False), np.int64(0), slot, rules)
    if score == NO_SPLIT or len(order) == 2:
        return score
    total, hessian = column[0][-1], column[1][-1]
    rows = rows_of(total, rules.count_bits)
    spread = slot.squares * rules.square_unit - sum_of(total, rules.count_bits) ** 2 / rows
    variance = max(spread, 0.0) / (rows - 1) * (rows / weight_of(total, hessian, rules))
    fit = fit_in(score) - _CHANCE_GAIN * (len(order) - 2) * variance
    return _score_of(fit, _cut_of(score)) if fit > 0 else NO_SPLIT


@part
def cut_ordered(node: Any, column: Column, score: int, rules: Any) -> tuple[int, int]:
    """Write the split into the node, and return the tally and the hessian that go left."""
    (running, hessians), cut = column, _cut_of(score)
    blanks_right = score & _BLANKS_RIGHT != 0
    left = running[cut] - (running[0] if blanks_right else 0)
    left_hessian = hessians[cut] - (hessians[0] if blanks_right else 0)
    if running[0] == 0:  # nothing to learn from: follow the larger child
        blanks_right = 2 * rows_of(left, rules.count_bits) < node.rows
    node.unordered, node.last_left_bin, node.blanks_right = False, cut, blanks_right
    for word in range(4):
        n_left = max(cut + 1 - 64 * word, 0)
        node.right_bins[word] = -1 << n_left if n_left < 64 else 0
    node.right_bins[0] |= unsigned(blanks_right)
    return left, left_hessian


@part
def cut_unordered(
    node: Any, column: Column, score: int, rules: Any, scratch: np.ndarray
) -> tuple[int, int]:
    """Write the split into the node, and return the tally and the hessian that go left."""
    order, (running, hessians) = _sort_levels(column, rules, scratch)
    cut = _cut_of(score)
    # Levels with no row here follow the larger child.
    larger_right = 2 * rows_of(running[cut], rules.count_bits) < node.rows
    node.unordered = True
    for word in range(4):
        node.right_bins[word] = -1 if larger_right else 0
    smaller_side = order[: cut + 1] if larger_right else order[cut + 1 :]
    for bin_ in smaller_side:
        node.right_bins[bin_ >> 6] ^= unsigned(1 << (bin_ & 63))
    return running[cut], hessians[cut]
