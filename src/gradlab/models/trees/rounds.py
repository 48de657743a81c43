"""The compiled boosting loop, and how the workers divide each round.

They split the largest nodes together, by rows and then by columns. Once there are enough
subtrees to go round, each grows whole ones alone.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import inlined, kernel, part, splitmix64, summing
from gradlab.models.trees import growing, workers
from gradlab.models.trees.growing import NO_SLOT
from gradlab.models.trees.histograms import rows_of, scale_for
from gradlab.models.trees.nodes import BLOCK_ROWS, add_tree
from gradlab.models.trees.workers import LEADER, NO_TASK
from gradlab.models.trees.workspace import Workspace

_COUNT, _SCORE, _GROW, _UPDATE = range(4)
_LARGEST_SUBTREE = 0.6  # of a worker's even share of the rows
_ROOT = 0  # as a slot and as a node


@kernel()
def boost(
    work: Workspace, worker: int, grown: np.ndarray, sizes: np.ndarray, losses: np.ndarray
) -> int:
    """Grow a tree for each entry of `sizes`, as far as `grown` has room; return how many.

    `losses` gets the training and validation loss before the first tree and after each one.
    Workers other than the leader serve until they are dismissed.
    """
    if worker != LEADER:
        _serve(work, worker)
        return 0
    if work.n_nodes[0] == 0:  # a first tree that changes nothing fills in the sums of residuals
        work.n_nodes[0] = 1
        _run(work, _UPDATE, work.spans.shape[1])
    rules, used = work.rules, 0
    for index in range(len(sizes) + 1):
        absolute = _measure(work, losses[index])
        if index == len(sizes) or used + len(work.nodes) > len(grown):
            return index
        if not losses[index, 0] <= rules.loss_limit:
            return index
        rules.seed = splitmix64(rules.seed, -3)
        _grow_tree(work, scale_for(absolute, rules.count_bits))
        sizes[index] = work.n_nodes[0]
        _order_by_level(work.nodes, grown[used : used + sizes[index]])
        for at in range(sizes[index]):
            work.nodes[at] = grown[used + at]
        used += sizes[index]
        _run(work, _UPDATE, work.spans.shape[1])
    return 0


@inlined
def _measure(work: Workspace, losses: np.ndarray) -> float:
    """Write both losses, and return the training rows' sum of absolute residuals."""
    absolute = squared = squared_held_out = 0.0
    for block in range(work.block_sums.shape[1]):
        absolute += work.block_sums[0, block, 0]
        squared += work.block_sums[0, block, 1]
        squared_held_out += work.block_sums[1, block, 1]
    losses[0] = squared / (2 * len(work.order))
    losses[1] = squared_held_out / (2 * max(work.validation.shape[1], 1))
    return absolute


@inlined
def _grow_tree(work: Workspace, scale: float) -> None:
    rules, slots, job = work.rules, work.slots, work.job
    n_workers, n_chunks = len(work.counted), work.spans.shape[1]
    root = slots[_ROOT]
    root.node, root.seed, root.tally = _ROOT, rules.seed, 0
    root.centre, root.scale = 0.0, scale
    work.n_nodes[0] = 1
    job.large, job.small = NO_SLOT, _ROOT
    _run(work, _COUNT, n_chunks)
    for worker in range(n_workers):
        for bin_ in range(work.n_bins[0]):
            root.tally += work.counted[worker, bin_]
    growing.start_node(rules, work.nodes[_ROOT], root, work.scores[_ROOT], np.int64(0))
    growing.gather_squares(work, job.large, job.small, slice(0, n_workers))
    _run(work, _SCORE, n_workers)

    most_rows = work.nodes[_ROOT].rows * _LARGEST_SUBTREE / n_workers
    n_slots = 1
    while True:
        n_open = _list_by_size(rules, slots[:n_slots], work.subtrees)
        if n_open == 0:
            return
        job.large, job.small = work.subtrees[n_open - 1], n_slots
        small_enough = rows_of(slots[job.large].tally, rules.count_bits) <= most_rows
        if n_workers == 1 or small_enough or n_slots == rules.shared_slots:
            _run(work, _GROW, n_open)
            return
        if growing.choose_split(work, np.int64(LEADER), job.large, job.small):
            _run(work, _COUNT, n_chunks)
            growing.gather_squares(work, job.large, job.small, slice(0, n_workers))
            _run(work, _SCORE, n_workers)
            n_slots += 1


@inlined
def _list_by_size(rules: Any, slots: np.ndarray, listed: np.ndarray) -> int:
    """List the open slots, smallest first; return how many there are."""
    length = 0
    for index in range(len(slots)):
        if slots[index].open:
            rows, at = rows_of(slots[index].tally, rules.count_bits), length
            while at and rows_of(slots[listed[at - 1]].tally, rules.count_bits) > rows:
                listed[at] = listed[at - 1]
                at -= 1
            listed[at] = index
            length += 1
    return length


@inlined
def _order_by_level(nodes: np.ndarray, tree: np.ndarray) -> None:
    """Renumber breadth first, which also undoes the chance order in which threads made nodes."""
    tree[0] = nodes[_ROOT]
    filled = 1
    for index in range(len(tree)):
        node = tree[index]
        if node.left == _ROOT:
            node.left = index
        else:
            tree[filled], tree[filled + 1] = nodes[node.left], nodes[node.left + 1]
            node.left = filled
            filled += 2


@inlined
def _run(work: Workspace, kind: int, n_tasks: int) -> None:
    work.job.kind = kind
    workers.post(work.queue, n_tasks)
    _serve(work, np.int64(LEADER))


@part
def _serve(work: Workspace, worker: int) -> None:
    n_workers, n_columns = len(work.counted), len(work.n_bins)
    while True:
        task = workers.next_task(work.queue, worker)
        if task == NO_TASK:
            return
        kind, large, small = work.job.kind, work.job.large, work.job.small
        if kind == _COUNT:
            if large == NO_SLOT:
                growing.draw_rows(work.rules, work.order, task, work.spans[small, task])
            else:
                growing.partition(work, worker, large, small, slice(task, task + 1))
            growing.count(work, worker, small, slice(task, task + 1))
        elif kind == _SCORE:
            columns = slice(n_columns * task // n_workers, n_columns * (task + 1) // n_workers)
            growing.score_columns(work, worker, large, small, slice(0, n_workers), columns)
        elif kind == _GROW:
            growing.grow_subtree(work, worker, work.subtrees[task])
        else:
            _update_residuals(work, worker, task)
        workers.finish_task(work.queue)


@inlined
def _update_residuals(work: Workspace, worker: int, task: int) -> None:
    """Take the new tree's step off one share of the training and validation rows."""
    tree, n_tasks = work.nodes[: work.n_nodes[0]], work.spans.shape[1]
    positions = work.scratch[worker].view(np.uint32)
    for split in range(2):
        bins = work.validation if split else work.by_column
        residuals = work.residuals[split * len(work.order) :][: bins.shape[1]]
        n_blocks = (len(residuals) + BLOCK_ROWS - 1) // BLOCK_ROWS
        for block in range(n_blocks * task // n_tasks, n_blocks * (task + 1) // n_tasks):
            rows = residuals[block * BLOCK_ROWS :][:BLOCK_ROWS]
            add_tree(tree, -work.rules.learning_rate, bins, block * BLOCK_ROWS, rows, positions)
            _sum_block(rows, work.block_sums[split, block])


@summing
def _sum_block(residuals: np.ndarray, sums: np.ndarray) -> None:
    # Blocks do not depend on the number of threads, so neither does the rounding.
    absolute = squared = 0.0
    for row in range(len(residuals)):
        absolute += abs(residuals[row])
        squared += residuals[row] * residuals[row]
    sums[0], sums[1] = absolute, squared
