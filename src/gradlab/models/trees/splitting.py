"""The best split of one column, from the running totals of its histogram.

A score is an int64 that orders splits: the bits of  S_L²/(n_L + λ) + S_R²/(n_R + λ),  with the
lowest nine replaced by where to cut. One integer maximum, which vectorises, then finds both.
"""

from typing import Any

import numpy as np

from gradlab.models.trees.histograms import rows_of, sum_of
from gradlab.models.trees.machine import float_bits, inlined, part, unsigned

NO_SPLIT = 0
PLACE_BITS = 9
_BLANKS_RIGHT = 256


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
        fit = float_bits(_fit_of_both(left, right, count_bits, l2_penalty))
        score = (fit >> PLACE_BITS << PLACE_BITS) | (255 - bin_)
        allowed = min(rows_of(left, count_bits), rows_of(right, count_bits)) >= least
        best = max(best, score if allowed else NO_SPLIT)
    return best


@inlined
def score_ordered(running: np.ndarray, rules: Any) -> int:
    score = _best_cut(running, np.int64(0), rules)
    if running[0] != 0:
        other = _best_cut(running, running[0], rules)
        if other >> PLACE_BITS > score >> PLACE_BITS:
            return other | _BLANKS_RIGHT
    return score


@part
def score_unordered(running: np.ndarray, rules: Any, scratch: np.ndarray) -> int:
    """Line the levels up by mean residual and cut the line; it is left in `scratch`."""
    count_bits, total = rules.count_bits, running[-1]
    keys, line, lined_up = scratch[0].view(np.int32), scratch[1], scratch[2]
    mean = sum_of(total, count_bits) / rows_of(total, count_bits)
    n_levels, before, rest = 0, 0, total
    between = 0.0
    for bin_ in range(len(running)):
        tally, before = running[bin_] - before, running[bin_]
        rows = rows_of(tally, count_bits)
        if rows >= rules.a:
            excess = sum_of(tally, count_bits) - rows * mean
            effect = excess / (rows + rules.b)
            between += excess * excess / rows
            size = float_bits(abs(effect)) >> 41
            keys[n_levels] = (size if effect > 0 else -size) * 256 + bin_
            n_levels += 1
            rest -= tally
    if n_levels == 0:
        return NO_SPLIT
    # Bin -1 stands for all other levels, which are taken to be average.
    keys[n_levels] = -1
    n_levels += rest != 0
    for level in range(n_levels):
        key, rank = keys[level], np.int32(0)
        for other in range(n_levels):
            rank = np.int32(rank + (keys[other] < key))
        line[rank] = -1 if key == -1 else key & 255
    so_far = 0
    for rank in range(n_levels):
        bin_ = line[rank]
        so_far += rest if bin_ < 0 else running[bin_] - (running[bin_ - 1] if bin_ else 0)
        lined_up[rank] = so_far
    score = _best_cut(lined_up[:n_levels], np.int64(0), rules)
    scratch[3, 0] = n_levels
    if score == NO_SPLIT:
        return score
    place = 255 - (score & 255)
    whole = fit_of(total, rules)
    gain = (
        _fit_of_both(lined_up[place], total - lined_up[place], count_bits, rules.l2_penalty) - whole
    )
    chance = rules.c * max(n_levels - 2, 0) * rules.noise
    gain = max(gain - chance, gain * rules.d)
    return (float_bits(whole + gain) >> PLACE_BITS << PLACE_BITS) | (score & 255)


@part
def cut_ordered(node: Any, running: np.ndarray, score: int, rules: Any) -> int:
    """Write the split into the node, and return the tally that goes left."""
    cut = 255 - (score & 255)
    blanks_right = score & _BLANKS_RIGHT != 0
    left = running[cut] - (running[0] if blanks_right else 0)
    if running[0] == 0:  # nothing to learn from: follow the crowd
        blanks_right = 2 * rows_of(left, rules.count_bits) < node.rows
    node.unordered, node.last_left_bin, node.blanks_right = False, cut, blanks_right
    for word in range(4):
        n_left = max(cut + 1 - 64 * word, 0)
        node.right_bins[word] = -1 << n_left if n_left < 64 else 0
    node.right_bins[0] |= unsigned(blanks_right)
    return left


@part
def cut_unordered(node: Any, running: np.ndarray, rules: Any, scratch: np.ndarray) -> int:
    """Write the split into the node, and return the tally that goes left."""
    cut = 255 - (score_unordered(running, rules, scratch) & 255)
    line, left = scratch[1, : scratch[3, 0]], scratch[2, cut]
    others_right = 2 * rows_of(left, rules.count_bits) < node.rows
    for rank in range(len(line)):
        if line[rank] < 0:
            others_right = rank > cut
    node.unordered = True
    for word in range(4):
        node.right_bins[word] = -1 if others_right else 0
    for rank in range(len(line)):
        if line[rank] >= 0 and (rank > cut) != others_right:
            node.right_bins[line[rank] >> 6] ^= unsigned(1 << (line[rank] & 63))
    return left
