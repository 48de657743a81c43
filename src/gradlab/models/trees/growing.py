"""The steps that split a node: choose, partition, count, score.

The larger child takes over its parent's slot. Only the smaller one is counted, and the parent's
histogram less that count is the larger child's.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import inlined, part, splitmix64, unsigned
from gradlab.models.trees import histograms, splitting
from gradlab.models.trees.histograms import STRIDE, rows_of, sum_of
from gradlab.models.trees.intrinsics import atomic_add
from gradlab.models.trees.nodes import goes_right
from gradlab.models.trees.splitting import CUT_BITS, NO_SPLIT
from gradlab.models.trees.workspace import Workspace

NO_SLOT = -1
_NOT_DRAWN = -1  # in place of a column's score
_ROUNDING = 1e-13  # a smaller relative gain is rounding error
# The fixed-point unit may be hiding a node's splits if the best one gains less than this many
# squared units a row, or less than this share of what the node's mean explains.
_FINEST_GAIN, _FINEST_SHARE = 256, 1e-9
_LEAST_RESCALING = 1024
_EPSILON = 1e-15


@inlined
def _uniform(seed: np.uint64, index: int) -> float:
    return np.int64(splitmix64(seed, index) >> unsigned(11)) * 2.0**-53


@part
def draw_rows(rules: Any, order: np.ndarray, chunk: int, span: np.ndarray) -> None:
    """Give the root this tree's sample of a chunk's rows."""
    start = min(chunk * rules.chunk_rows, len(order))
    rows = order[start : start + rules.chunk_rows]
    seed, share, drawn = splitmix64(rules.seed, -2), rules.subsample, 0
    if share == 1:
        for row in range(len(rows)):
            rows[row] = row
        drawn = len(rows)
    else:
        for row in range(len(rows)):
            rows[unsigned(drawn)] = row
            drawn += _uniform(seed, start + row) < share
    span[0], span[1] = start, start + drawn


@inlined
def _output_of(slot: Any, rules: Any) -> float:
    rows, total = rows_of(slot.tally, rules.count_bits), sum_of(slot.tally, rules.count_bits)
    return slot.centre + total / (rows + rules.l2_penalty) / slot.scale if rows else 0.0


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
        drawn = _uniform(slot.seed, 2 + column) * (len(scores) - column) < wanted
        scores[column] = NO_SPLIT if drawn else _NOT_DRAWN
        wanted -= drawn


@inlined
def _best_column(scores: np.ndarray) -> int:
    best = 0
    for column in range(len(scores)):
        if scores[column] >> CUT_BITS > scores[best] >> CUT_BITS:
            best = column
    return best


@part
def choose_split(work: Workspace, worker: int, large: int, small: int) -> bool:
    """Split the node in slot `large` if that helps; say whether a child can be split in turn."""
    rules, scores, slot = work.rules, work.scores[large], work.slots[large]
    node, best = work.nodes[slot.node], _best_column(scores)
    whole = splitting.fit_of(slot.tally, rules)
    too_fine = max(_FINEST_GAIN * node.rows, _FINEST_SHARE * whole)
    if abs(splitting.fit_in(scores[best]) - whole) < too_fine and _rescale(work, worker, large):
        best, whole = _best_column(scores), splitting.fit_of(slot.tally, rules)
    slot.open = work.slots[small].open = False
    if splitting.fit_in(scores[best]) <= whole * (1 + _ROUNDING):
        return False

    running = work.histograms[large, best * STRIDE :][: work.n_bins[best]]
    if work.unordered[best]:
        left = splitting.cut_unordered(node, running, scores[best], rules, work.scratch[worker])
    else:
        left = splitting.cut_ordered(node, running, scores[best], rules)
    right = slot.tally - left
    gain = splitting.fit_of(left, rules) + splitting.fit_of(right, rules) - whole
    node.gain = max(gain, 0.0) / slot.scale / slot.scale
    node.column, node.left = best, atomic_add(work.n_nodes, 2)

    slot.parent = slot.node
    work.slots[small] = slot
    right_is_smaller = 2 * rows_of(right, rules.count_bits) < node.rows
    children = (large, small) if right_is_smaller else (small, large)
    for side in range(2):
        child, child_scores = work.slots[children[side]], work.scores[children[side]]
        child.node, child.seed = node.left + side, splitmix64(child.seed, side)
        child.tally = right if side else left
        start_node(rules, work.nodes[child.node], child, child_scores, node.depth + 1)
    return work.slots[large].open


@inlined
def _rescale(work: Workspace, worker: int, index: int) -> bool:
    """Count a node again about its own mean and in its own unit, if that shows much more.

    Far-out targets elsewhere in the tree make the unit too coarse for the rows of this node.
    """
    rules, slot = work.rules, work.slots[index]
    node = work.nodes[slot.node]
    # A penalty pulls outputs towards 0, so with one the origin cannot move.
    centre = 0.0 if rules.l2_penalty else _deviations(work, index, 0.0)[0] / node.rows
    absolute = _deviations(work, index, centre)[1]
    if absolute <= _EPSILON * abs(centre) * node.rows:  # all residuals are equal
        node.output = centre
        return False
    scale = histograms.scale_for(absolute, rules.count_bits)
    if scale < _LEAST_RESCALING * slot.scale:
        return False
    slot.centre, slot.scale = centre, scale
    _count_and_score(work, worker, np.int64(NO_SLOT), index)
    slot.tally = work.histograms[index, work.n_bins[0] - 1]
    node.output = _output_of(slot, rules)
    return True


@part
def _deviations(work: Workspace, index: int, centre: float) -> tuple[float, float]:
    """The sum and the absolute sum of a slot's residuals less `centre`, added in row order."""
    total = absolute = 0.0
    for chunk in range(work.spans.shape[1]):
        residuals = work.residuals[chunk * work.rules.chunk_rows :]
        for row in work.order[work.spans[index, chunk, 0] : work.spans[index, chunk, 1]]:
            total += residuals[row] - centre
            absolute += abs(residuals[row] - centre)
    return total, absolute


@part
def partition(work: Workspace, worker: int, large: int, small: int, chunks: slice) -> None:
    """Divide the parent's rows between its children's spans, keeping their order."""
    node = work.nodes[work.slots[small].parent]
    left, right = (small, large) if work.slots[small].node == node.left else (large, small)
    set_aside = work.scratch[worker].reshape(-1).view(np.uint16)
    for chunk in range(chunks.start, chunks.stop):
        start, stop = work.spans[large, chunk, 0], work.spans[large, chunk, 1]
        rows = work.order[start:stop]
        column = work.by_column[node.column, chunk * work.rules.chunk_rows :]
        n_right = unsigned(0)
        for at in range(len(rows)):
            row = rows[at]
            rows[unsigned(at) - n_right] = set_aside[n_right] = row
            n_right += goes_right(node, column[row])
        middle = stop - np.int64(n_right)
        moved = work.order[middle:stop]
        for at in range(len(moved)):
            moved[at] = set_aside[at]
        work.spans[left, chunk, 0], work.spans[left, chunk, 1] = start, middle
        work.spans[right, chunk, 0], work.spans[right, chunk, 1] = middle, stop


@part
def count(work: Workspace, worker: int, slot: int, chunks: slice) -> None:
    """Add the slot's rows in these chunks to the worker's histogram, a bufferful at a time."""
    rows, tallies = work.scratch[worker, 0].view(np.uint64), work.scratch[worker, 1]
    chunk, taken = chunks.start, 0
    while chunk < chunks.stop:
        filled = 0
        while chunk < chunks.stop and filled < len(rows):
            waiting = work.order[work.spans[slot, chunk, 0] + taken : work.spans[slot, chunk, 1]]
            room, first_row = rows[filled:], chunk * work.rules.chunk_rows
            n_rows = min(len(waiting), len(room))
            for at in range(n_rows):
                room[at] = first_row + waiting[at]
            filled += n_rows
            taken += n_rows
            if n_rows == len(waiting):
                chunk, taken = chunk + 1, 0
        work.counted_squares[worker, 0] += histograms.add_rows(
            work.by_row,
            work.by_column,
            work.residuals,
            work.rules,
            work.slots[slot],
            rows[:filled],
            tallies,
            work.counted[worker],
        )


@inlined
def gather_squares(work: Workspace, large: int, small: int, workers: slice) -> None:
    squares = 0
    for worker in range(workers.start, workers.stop):
        squares += work.counted_squares[worker, 0]
        work.counted_squares[worker, 0] = 0
    work.slots[small].squares = squares
    if large != NO_SLOT:
        work.slots[large].squares -= squares


@part
def score_columns(
    work: Workspace, worker: int, large: int, small: int, workers: slice, columns: slice
) -> None:
    """Gather what the workers in `workers` have counted, and score both children's columns."""
    for column in range(columns.start, columns.stop):
        bins = slice(column * STRIDE, column * STRIDE + work.n_bins[column])
        counted = work.counted[worker, bins]
        for other in range(workers.start, workers.stop):
            if other != worker:
                histograms.move_tallies(work.counted[other, bins], counted)
        histograms.accumulate(counted, work.histograms[small, bins])
        if large != NO_SLOT:
            histograms.subtract(work.histograms[large, bins], work.histograms[small, bins])
        for slot in (small, large):
            if (
                slot != NO_SLOT
                and work.slots[slot].open
                and work.scores[slot, column] != _NOT_DRAWN
            ):
                running = work.histograms[slot, bins]
                if work.unordered[column]:
                    squares, scratch = work.slots[slot].squares, work.scratch[worker]
                    score = splitting.score_unordered(running, squares, work.rules, scratch)
                else:
                    score = splitting.score_ordered(running, work.rules)
                work.scores[slot, column] = score


@part
def _count_and_score(work: Workspace, worker: int, large: int, small: int) -> None:
    alone = slice(worker, worker + 1)
    count(work, worker, small, slice(0, work.spans.shape[1]))
    gather_squares(work, large, small, alone)
    score_columns(work, worker, large, small, alone, slice(0, len(work.n_bins)))


@part
def grow_subtree(work: Workspace, worker: int, top: int) -> None:
    """Grow all that is under slot `top`, depth first, on the worker's own stack of slots."""
    stack = work.rules.shared_slots + worker * work.rules.stack_slots
    height = 0
    while height >= 0:
        large = stack + height - 1 if height else top
        small = stack + height
        if not work.slots[large].open:
            height -= 1
        elif choose_split(work, worker, large, small):
            partition(work, worker, large, small, slice(0, work.spans.shape[1]))
            _count_and_score(work, worker, large, small)
            height += 1
