"""The steps that split a node: choose, partition, count, score.

The larger child takes over its parent's slot. Only the smaller one is counted, and the parent's
histogram less that count is the larger child's.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import inlined, part, splitmix64, unsigned
from gradlab.models.trees import histograms, splitting
from gradlab.models.trees.histograms import STRIDE, rows_of, sum_of
from gradlab.models.trees.machine import atomic_add
from gradlab.models.trees.nodes import goes_right
from gradlab.models.trees.splitting import NO_SPLIT, PLACE_BITS
from gradlab.models.trees.workspace import Workspace

NO_SLOT = -1
_NOT_DRAWN = -1  # in place of a column's score
_ROUNDING = 1e-13  # a smaller relative gain is rounding error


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


@part
def start_node(rules: Any, node: Any, slot: Any, scores: np.ndarray, depth: int) -> None:
    """Make a leaf of the slot's rows and, if it may be split, draw the columns to try."""
    node.rows, node.depth = rows_of(slot.tally, rules.count_bits), depth
    total = sum_of(slot.tally, rules.count_bits)
    node.output = total / (node.rows + rules.l2_penalty) / rules.scale if node.rows else 0.0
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


@part
def choose_split(work: Workspace, member: int, large: int, small: int) -> bool:
    """Split the node in slot `large` if that helps; say whether a child can be split in turn."""
    rules, scores, scratch = work.rules, work.scores[large], work.scratch[member]
    slot, histogram = work.slots[large], work.histograms[large]
    node, whole = work.nodes[slot.node], splitting.fit_of(slot.tally, rules)
    slot.open = work.slots[small].open = False
    to_beat, best = splitting.float_bits(whole * (1 + _ROUNDING)) >> PLACE_BITS, -1
    for column in range(len(scores)):
        if scores[column] >> PLACE_BITS > to_beat:
            to_beat, best = scores[column] >> PLACE_BITS, column
    if best < 0:
        return False

    running = histogram[best * STRIDE :][: work.n_bins[best]]
    if work.unordered[best]:
        left = splitting.cut_unordered(node, running, scores[best], rules, scratch)
    else:
        left = splitting.cut_ordered(node, running, scores[best], rules)
    right = slot.tally - left
    gain = splitting.fit_of(left, rules) + splitting.fit_of(right, rules) - whole
    node.gain = max(gain, 0.0) / rules.scale / rules.scale
    node.column, node.left = best, atomic_add(work.n_nodes, 0, 2)

    work.slots[small].parent = slot.node
    seed, small_side = slot.seed, 2 * rows_of(right, rules.count_bits) < node.rows
    for side in range(2):
        index = small if side == small_side else large
        child = work.slots[index]
        child.node, child.seed = node.left + side, splitmix64(seed, side)
        child.tally = right if side else left
        start_node(rules, work.nodes[child.node], child, work.scores[index], node.depth + 1)
    return work.slots[large].open


@part
def partition(work: Workspace, member: int, large: int, small: int, chunks: slice) -> None:
    """Divide the parent's rows between its children's spans, keeping their order."""
    node = work.nodes[work.slots[small].parent]
    left, right = (small, large) if work.slots[small].node == node.left else (large, small)
    set_aside = work.scratch[member].reshape(-1).view(np.uint16)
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
def count(work: Workspace, member: int, slot: int, chunks: slice) -> None:
    """Add the slot's rows in these chunks to the member's histogram, a bufferful at a time."""
    rows, tallies = work.scratch[member, 0].view(np.uint64), work.scratch[member, 1]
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
            chunk, taken = (chunk + 1, 0) if n_rows == len(waiting) else (chunk, taken + n_rows)
        work.counted_squares[member, 0] += histograms.count_rows(
            work.by_row,
            work.by_column,
            work.residuals,
            work.rules,
            rows[:filled],
            tallies,
            work.counted[member],
        )


@inlined
def gather_squares(work: Workspace, large: int, small: int, counters: slice) -> None:
    squares = 0
    for counter in range(counters.start, counters.stop):
        squares += work.counted_squares[counter, 0]
        work.counted_squares[counter, 0] = 0
    work.slots[small].squares = squares
    if large != NO_SLOT:
        work.slots[large].squares -= squares


@part
def score_columns(
    work: Workspace, member: int, large: int, small: int, counters: slice, columns: slice
) -> None:
    """Gather what the members in `counters` have counted, and score both children's columns."""
    for column in range(columns.start, columns.stop):
        bins = slice(column * STRIDE, column * STRIDE + work.n_bins[column])
        counted = work.counted[member, bins]
        for other in range(counters.start, counters.stop):
            if other != member:
                histograms.move_tallies(work.counted[other, bins], counted)
        histograms.accumulate(counted, work.histograms[small, bins])
        if large != NO_SLOT:
            histograms.subtract(work.histograms[large, bins], work.histograms[small, bins])
        for slot in (small, large):
            if slot != NO_SLOT and work.slots[slot].open and work.scores[slot, column] == NO_SPLIT:
                running = work.histograms[slot, bins]
                if work.unordered[column]:
                    squares, scratch = work.slots[slot].squares, work.scratch[member]
                    score = splitting.score_unordered(running, squares, work.rules, scratch)
                else:
                    score = splitting.score_ordered(running, work.rules)
                work.scores[slot, column] = score


@part
def grow_alone(work: Workspace, member: int, top: int) -> None:
    """Grow the whole subtree under slot `top`, depth first, on a stack of the member's slots."""
    first_own = work.rules.team_slots + member * work.rules.own_slots
    chunks, columns = slice(0, work.spans.shape[1]), slice(0, len(work.n_bins))
    alone, height = slice(member, member + 1), 0
    while height >= 0:
        large, small = first_own + height - 1 if height else top, first_own + height
        if not work.slots[large].open:
            height -= 1
        elif choose_split(work, member, large, small):
            partition(work, member, large, small, chunks)
            count(work, member, small, chunks)
            gather_squares(work, large, small, alone)
            score_columns(work, member, large, small, alone, columns)
            height += 1
