"""The best split of one column, from the running totals of its histogram.

A score is an int64 that orders splits: the bits of  S_L²/(n_L + λ) + S_R²/(n_R + λ),  with the
lowest nine replaced by where to cut. One integer maximum, which vectorises, then finds both.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import inlined, part, unsigned
from gradlab.models.trees.histograms import rows_of, sum_of

NO_SPLIT = 0
CUT_BITS = 9
_BLANKS_RIGHT = 256

_PRIOR_ROWS = 20  # a level with few rows is sorted to the middle
# The best cut through pure noise gains 2/π of a variance for each level; a little more is asked.
_CHANCE_GAIN = 0.7


@inlined
def _float_bits(number: float) -> int:
    """Positive numbers keep their order."""
    return np.float64(number).view(np.int64)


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
def fit_of(tally: int, rules: Any) -> float:
    """How much of the sum of squares a leaf of these rows removes."""
    total = sum_of(tally, rules.count_bits)
    return total * total / (rows_of(tally, rules.count_bits) + rules.l2_penalty)


@inlined
def _fit_of_both(left: int, right: int, count_bits: int, l2_penalty: float) -> float:
    sum_left, sum_right = sum_of(left, count_bits), sum_of(right, count_bits)
    weight_left = rows_of(left, count_bits) + l2_penalty
    weight_right = rows_of(right, count_bits) + l2_penalty
    both = sum_left * sum_left * weight_right + sum_right * sum_right * weight_left
    return both / (weight_left * weight_right)


@part
def _best_cut(running: np.ndarray, moved_right: int, rules: Any) -> int:
    count_bits, l2_penalty, least = rules.count_bits, rules.l2_penalty, rules.min_samples_leaf
    total = running[-1]
    best = NO_SPLIT
    for bin_ in range(len(running)):
        left = running[bin_] - moved_right
        right = total - left
        score = _score_of(_fit_of_both(left, right, count_bits, l2_penalty), bin_)
        allowed = min(rows_of(left, count_bits), rows_of(right, count_bits)) >= least
        best = max(best, score if allowed else NO_SPLIT)
    return best


@inlined
def score_ordered(running: np.ndarray, rules: Any) -> int:
    score = _best_cut(running, np.int64(0), rules)
    if running[0] != 0:
        other = _best_cut(running, running[0], rules)
        if other >> CUT_BITS > score >> CUT_BITS:
            return other | _BLANKS_RIGHT
    return score


@inlined
def _tally_of(running: np.ndarray, bin_: int) -> int:
    return running[bin_] - (running[bin_ - 1] if bin_ else 0)


@part
def _sort_levels(running: np.ndarray, count_bits: int, scratch: np.ndarray) -> int:
    """Order the levels that have rows by their shrunken mean residual; return how many there are.

    Their bins are left in `scratch[0]`, and the running totals in that order in `scratch[1]`.
    """
    order, sorted_running, keys = scratch[0], scratch[1], scratch[2].view(np.int32)
    mean = sum_of(running[-1], count_bits) / rows_of(running[-1], count_bits)
    n_levels = 0
    for bin_ in range(len(running)):
        tally = _tally_of(running, bin_)
        rows = rows_of(tally, count_bits)
        effect = (sum_of(tally, count_bits) - rows * mean) / (rows + _PRIOR_ROWS)
        # The effect's leading bits and the bin, in 32 bits: no two keys are equal.
        size = _float_bits(abs(effect)) >> 41
        keys[unsigned(n_levels)] = (size if effect > 0 else -size) * 256 + bin_
        n_levels += rows > 0
    # Counting smaller keys vectorises, and for so few is quicker than a sort's branches.
    n_padded = (n_levels + 15) // 16 * 16
    for level in range(n_levels, n_padded):
        keys[level] = 2**31 - 1
    for level in range(n_levels):
        key, rank = keys[level], np.int32(0)
        for other in range(n_padded):
            rank = np.int32(rank + (keys[other] < key))
        order[rank] = key & 255
    so_far = 0
    for rank in range(n_levels):
        so_far += _tally_of(running, order[rank])
        sorted_running[rank] = so_far
    return n_levels


@part
def score_unordered(running: np.ndarray, squares: int, rules: Any, scratch: np.ndarray) -> int:
    """Score the best cut of the sorted levels, less the gain that noise alone would show."""
    n_levels = _sort_levels(running, rules.count_bits, scratch)
    score = _best_cut(scratch[1, :n_levels], np.int64(0), rules)
    if score == NO_SPLIT or n_levels == 2:
        return score
    left, total = scratch[1, _cut_of(score)], running[-1]
    fit = _fit_of_both(left, total - left, rules.count_bits, rules.l2_penalty)
    rows = rows_of(total, rules.count_bits)
    spread = squares * rules.square_unit - sum_of(total, rules.count_bits) ** 2 / rows
    by_chance = _CHANCE_GAIN * (n_levels - 2) * max(spread, 0.0) / (rows - 1)
    return _score_of(fit - by_chance, _cut_of(score)) if fit > by_chance else NO_SPLIT


@part
def cut_ordered(node: Any, running: np.ndarray, score: int, rules: Any) -> int:
    """Write the split into the node, and return the tally that goes left."""
    cut = _cut_of(score)
    blanks_right = score & _BLANKS_RIGHT != 0
    left = running[cut] - (running[0] if blanks_right else 0)
    if running[0] == 0:  # nothing to learn from: follow the larger child
        blanks_right = 2 * rows_of(left, rules.count_bits) < node.rows
    node.unordered, node.last_left_bin, node.blanks_right = False, cut, blanks_right
    for word in range(4):
        n_left = max(cut + 1 - 64 * word, 0)
        node.right_bins[word] = -1 << n_left if n_left < 64 else 0
    node.right_bins[0] |= unsigned(blanks_right)
    return left


@part
def cut_unordered(
    node: Any, running: np.ndarray, score: int, rules: Any, scratch: np.ndarray
) -> int:
    """Write the split into the node, and return the tally that goes left."""
    n_levels, cut = _sort_levels(running, rules.count_bits, scratch), _cut_of(score)
    order, left = scratch[0], scratch[1, cut]
    # Levels with no row here follow the larger child.
    larger_right = 2 * rows_of(left, rules.count_bits) < node.rows
    node.unordered = True
    for word in range(4):
        node.right_bins[word] = -1 if larger_right else 0
    smaller_side = order[: cut + 1] if larger_right else order[cut + 1 : n_levels]
    for bin_ in smaller_side:
        node.right_bins[bin_ >> 6] ^= unsigned(1 << (bin_ & 63))
    return left
