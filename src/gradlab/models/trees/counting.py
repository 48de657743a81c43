"""From a split to its children's scores: partition the rows, count them, score the columns.

The larger child takes over its parent's slot. Only the smaller one is counted, and the parent's
histogram less that count is the larger child's.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import inlined, part, spliced, splitmix64, unsigned
from gradlab.models.trees import histograms, splitting
from gradlab.models.trees.histograms import STRIDE
from gradlab.models.trees.nodes import goes_right
from gradlab.models.trees.splitting import Column
from gradlab.models.trees.workspace import GainSpace, Workspace

NO_SLOT = -1
NOT_DRAWN = -1  # in place of a column's score


@inlined
def uniform(seed: np.uint64, index: int) -> float:
    return np.int64(splitmix64(seed, index) >> unsigned(11)) * 2.0**-53


@part
def draw_rows(rules: Any, order: np.ndarray, chunk: int, span: np.ndarray) -> None:
    """Give the root this tree's sample of a chunk's rows."""
    start = min(chunk * rules.chunk_rows, len(order))
    rows = order[start : start + rules.chunk_rows]
    seed, share, drawn = splitmix64(rules.seed, np.int64(-2)), rules.subsample, 0
    if share == 1:
        for row in range(len(rows)):
            rows[row] = row
        drawn = len(rows)
    else:
        for row in range(len(rows)):
            rows[unsigned(drawn)] = row
            drawn += uniform(seed, start + row) < share
    span[0], span[1] = start, start + drawn


@inlined
def partition(work: Workspace, worker: int, large: int, small: int, chunks: slice) -> None:
    """Divide the parent's rows between its children's spans, keeping their order."""
    node = work.nodes[work.slots[small].parent]
    left, right = (small, large) if work.slots[small].node == node.left else (large, small)
    set_aside = work.scratch[worker].reshape(-1).view(np.uint16)
    for chunk in range(chunks.start, chunks.stop):
        start, stop = work.spans[large, chunk, 0], work.spans[large, chunk, 1]
        rows = work.order[start:stop]
        column = work.samples.by_column[node.column, chunk * work.rules.chunk_rows :]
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


@inlined
def count(work: Workspace, worker: int, slot: int, chunks: slice) -> None:
    """Add the slot's rows in these chunks to the worker's histogram, a bufferful at a time."""
    rows, space = work.scratch[worker, 0].view(np.uint64), work.scratch[worker, 1:]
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
            work.samples,
            work.rules,
            work.slots[slot],
            rows[:filled],
            space,
            work.scoring.counted[worker],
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


@inlined
def column_of(scoring: GainSpace, slot: int, column: int) -> Column:
    bins = slice(column * STRIDE, column * STRIDE + scoring.n_bins[column])
    return scoring.histograms[slot, bins], scoring.hessians[slot, bins]


@part
def score_columns(
    scoring: GainSpace, worker: int, large: int, small: int, workers: slice, columns: slice
) -> None:
    """Gather what `workers` have counted, and score both children's columns."""
    rules, width = scoring.rules, 2 if scoring.rules.has_hessians else 1
    for column in range(columns.start, columns.stop):
        running, hessians = column_of(scoring, small, column)
        bins = slice(width * column * STRIDE, width * (column * STRIDE + len(running)))
        counted = scoring.counted[worker, bins]
        for other in range(workers.start, workers.stop):
            if other != worker:
                histograms.move_tallies(scoring.counted[other, bins], counted)
        if rules.has_hessians:
            histograms.accumulate_pairs(counted, running, hessians)
        else:
            histograms.accumulate(counted, running)
        if large != NO_SLOT:
            parent, parent_hessians = column_of(scoring, large, column)
            histograms.subtract(parent, running)
            if rules.has_hessians:
                histograms.subtract(parent_hessians, hessians)
        for index in (small, large):
            if index != NO_SLOT and scoring.slots[index].open:
                _score_column(scoring, worker, index, column)


@spliced
def _score_column(scoring: GainSpace, worker: int, index: int, column: int) -> None:
    if scoring.scores[index, column] == NOT_DRAWN:
        return
    totals, slot = column_of(scoring, index, column), scoring.slots[index]
    if scoring.unordered[column]:
        score = splitting.score_unordered(totals, slot, scoring.rules, scoring.scratch[worker])
    else:
        score = splitting.score_ordered(totals, scoring.directions[column], slot, scoring.rules)
    scoring.scores[index, column] = score


@spliced
def count_and_score(work: Workspace, worker: int, large: int, small: int) -> None:
    alone = slice(worker, worker + 1)
    count(work, worker, small, slice(0, work.spans.shape[1]))
    gather_squares(work, large, small, alone)
    score_columns(work.scoring, worker, large, small, alone, slice(0, len(work.scoring.n_bins)))
