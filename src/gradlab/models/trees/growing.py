"""Making nodes, choosing their splits, and growing whole subtrees."""

from typing import Any

import numpy as np

from gradlab.models.atomics import atomic_add
from gradlab.models.compiling import inlined, part, spliced, splitmix64
from gradlab.models.trees import counting, splitting
from gradlab.models.trees.counting import NO_SLOT, NOT_DRAWN
from gradlab.models.trees.histograms import rows_of, scale_for, sum_of
from gradlab.models.trees.leaves import refit_leaf
from gradlab.models.trees.splitting import CUT_BITS, NO_SPLIT, fit_in, fit_of, weight_of
from gradlab.models.trees.workspace import GainSpace, Workspace

_ROUNDING = 1e-13  # a smaller relative gain is rounding error
# The fixed-point unit may be hiding a node's splits if the best one gains less than this many
# squared units a row, or less than this share of what the node's mean explains.
_FINEST_GAIN, _FINEST_SHARE = 256, 1e-9
_LEAST_RESCALING = 1024
_EPSILON = 1e-15


@inlined
def _output_of(slot: Any, rules: Any) -> float:
    if slot.tally == 0:  # no row was drawn
        return 0.0
    weight = weight_of(slot.tally, slot.hessian, rules) + rules.l2_penalty
    output = slot.centre + sum_of(slot.tally, rules.count_bits) / weight / slot.scale
    return min(max(output, slot.lower), slot.upper)


@part
def start_node(rules: Any, node: Any, slot: Any, scores: np.ndarray, depth: int) -> None:
    """Make a leaf of the slot's rows and, if it may be split, draw the columns to try."""
    node.rows, node.depth = rows_of(slot.tally, rules.count_bits), depth
    node.output = _output_of(slot, rules)
    node.left, node.column, node.gain = 0, 0, 0.0  # until the tree is finished, 0 marks a leaf
    node.unordered, node.last_left_bin, node.blanks_right = False, 0, 0
    for word in range(4):
        node.right_bins[word] = 0
    slot.open = depth < rules.max_depth and node.rows >= rules.min_samples_split
    wanted = rules.columns_per_node
    for column in range(len(scores) if slot.open else 0):
        drawn = counting.uniform(slot.seed, 2 + column) * (len(scores) - column) < wanted
        scores[column] = NO_SPLIT if drawn else NOT_DRAWN
        wanted -= drawn


@inlined
def _best_column(scores: np.ndarray) -> int:
    best = 0
    for column in range(len(scores)):
        if scores[column] >> CUT_BITS > scores[best] >> CUT_BITS:
            best = column
    return best


@spliced
def choose_split(work: Workspace, worker: int, large: int, small: int) -> bool:
    """Split the node in slot `large` if that helps; say whether its children need their rows."""
    if _may_hide_a_split(work.rules, work.slots[large], work.scoring.scores[large]):
        _rescale(work, worker, large)
    return _split(work.scoring, work.nodes, work.n_nodes, worker, large, small)


@inlined
def _may_hide_a_split(rules: Any, slot: Any, scores: np.ndarray) -> bool:
    rows, whole = rows_of(slot.tally, rules.count_bits), fit_of(slot.tally, slot.hessian, rules)
    mean_hessian = weight_of(slot.tally, slot.hessian, rules) / rows
    gain = fit_in(scores[_best_column(scores)]) - whole
    return abs(gain) < max(_FINEST_GAIN * rows / mean_hessian, _FINEST_SHARE * whole)


@part
def _split(
    scoring: GainSpace, nodes: np.ndarray, n_nodes: np.ndarray, worker: int, large: int, small: int
) -> bool:
    rules, scores, slot = scoring.rules, scoring.scores[large], scoring.slots[large]
    node, best = nodes[slot.node], _best_column(scores)
    whole = fit_of(slot.tally, slot.hessian, rules)
    slot.open = scoring.slots[small].open = False
    if fit_in(scores[best]) <= whole * (1 + _ROUNDING):
        return False

    totals, score = counting.column_of(scoring, large, best), scores[best]
    if scoring.unordered[best]:
        left = splitting.cut_unordered(node, totals, score, rules, scoring.scratch[worker])
    else:
        left = splitting.cut_ordered(node, totals, score, rules)
    right = slot.tally - left[0], slot.hessian - left[1]
    gain = fit_of(left[0], left[1], rules) + fit_of(right[0], right[1], rules) - whole
    node.gain = max(gain, 0.0) / slot.scale / slot.scale
    node.column, node.left = best, atomic_add(n_nodes, 2)

    slot.parent = slot.node
    scoring.slots[small] = slot
    right_is_smaller = 2 * rows_of(right[0], rules.count_bits) < node.rows
    children = (large, small) if right_is_smaller else (small, large)
    for side in range(2):
        child = scoring.slots[children[side]]
        child.node, child.seed = node.left + side, splitmix64(child.seed, side)
        child.tally, child.hessian = right if side else left
    if scoring.directions[best]:
        low, high = children if scoring.directions[best] > 0 else (children[1], children[0])
        _keep_in_order(scoring.slots[low], scoring.slots[high], rules)
    for index in children:
        child = scoring.slots[index]
        start_node(rules, nodes[child.node], child, scoring.scores[index], node.depth + 1)
    return slot.open or rules.refits_leaves


@inlined
def _keep_in_order(low: Any, high: Any, rules: Any) -> None:
    """No output under the one child may pass any output under the other."""
    low.upper = high.lower = (_output_of(low, rules) + _output_of(high, rules)) / 2


@part
def _rescale(work: Workspace, worker: int, index: int) -> None:
    """Count a node again about its own mean and in its own unit, if that shows much more.

    Far-out targets elsewhere in the tree make the unit too coarse for the rows of this node.
    """
    rules, slot = work.rules, work.slots[index]
    node, weight = work.nodes[slot.node], weight_of(slot.tally, slot.hessian, rules)
    # A penalty pulls outputs towards 0, so with one the origin cannot move.
    centre = 0.0 if rules.l2_penalty else _deviations(work, index, 0.0)[0] / weight
    absolute = _deviations(work, index, centre)[1]
    if absolute <= _EPSILON * abs(centre) * weight:  # all rows ask for the same output
        node.output = min(max(centre, slot.lower), slot.upper)
        return
    scale = scale_for(absolute, rules.count_bits)
    if scale < _LEAST_RESCALING * slot.scale:
        return
    slot.centre, slot.scale = centre, scale
    counting.count_and_score(work, worker, np.int64(NO_SLOT), index)
    slot.tally = work.scoring.histograms[index, work.scoring.n_bins[0] - 1]
    node.output = _output_of(slot, rules)


@inlined
def _deviations(work: Workspace, index: int, centre: float) -> tuple[float, float]:
    """The sum and the absolute sum of a slot's gradients about `centre`, added in row order."""
    gradients, total, absolute = work.samples.gradients, 0.0, 0.0
    for chunk in range(work.spans.shape[1]):
        first_row = chunk * work.rules.chunk_rows
        for at in range(work.spans[index, chunk, 0], work.spans[index, chunk, 1]):
            row = first_row + work.order[at]
            if work.rules.has_hessians:
                deviation = gradients[2 * row] - centre * gradients[2 * row + 1]
            else:
                deviation = gradients[row] - centre
            total += deviation
            absolute += abs(deviation)
    return total, absolute


@spliced
def grow_subtree(work: Workspace, worker: int, top: int) -> None:
    """Grow all that is under slot `top`, depth first, on the worker's own stack of slots."""
    stack = work.rules.shared_slots + worker * work.rules.stack_slots
    height = 0
    while height >= 0:
        large = stack + height - 1 if height else top
        small = stack + height
        if not work.slots[large].open:
            if work.rules.refits_leaves:
                refit_leaf(work, large)
            height -= 1
        elif choose_split(work, worker, large, small):
            counting.partition(work, worker, large, small, slice(0, work.spans.shape[1]))
            if work.slots[large].open:
                counting.count_and_score(work, worker, large, small)
            height += 1
