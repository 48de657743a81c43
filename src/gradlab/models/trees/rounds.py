"""The compiled boosting loop, and how the workers divide each round.

They split the largest nodes together, by rows and then by columns. Once there are enough
subtrees to go round, each grows whole ones alone.
"""

from typing import Any

import numpy as np

from gradlab.models import workers
from gradlab.models.compiling import inlined, kernel, part, spliced, splitmix64
from gradlab.models.trees import counting, gradients, growing
from gradlab.models.trees.counting import NO_SLOT
from gradlab.models.trees.histograms import rows_of, scale_for
from gradlab.models.trees.leaves import reconcile
from gradlab.models.trees.workspace import Workspace
from gradlab.models.workers import LEADER, NO_TASK

_COUNT, _SCORE, _GROW, _UPDATE = range(4)
_LARGEST_SUBTREE = 0.6  # of a worker's even share of the rows
_ROOT = 0  # as a slot and as a node


@kernel()
def boost(
    work: Workspace, worker: int, grown: np.ndarray, sizes: np.ndarray, objectives: np.ndarray
) -> int:
    """Grow a tree for each entry of `sizes`, as far as `grown` has room; return how many.

    `objectives` gets the training and validation means before the first tree and after each one.
    Workers other than the leader serve until they are dismissed.
    """
    if worker != LEADER:
        _serve(work, worker)
        return 0
    if work.n_nodes[0] == 0:  # a first tree that changes nothing fills in the gradients
        work.n_nodes[0] = 1
        _run(work, _UPDATE, work.spans.shape[1])
    rules, used = work.rules, 0
    for index in range(len(sizes) + 1):
        absolute, hessian = gradients.measure(work, objectives[index])
        if index == len(sizes) or used + len(work.nodes) > len(grown):
            return index
        if index and not objectives[index, 0] <= rules.loss_limit:
            return index
        rules.seed, rules.hessian_unit = splitmix64(rules.seed, np.int64(-3)), hessian / 2.0**61
        _grow_tree(work, scale_for(absolute, rules.count_bits))
        sizes[index] = work.n_nodes[0]
        tree = grown[used : used + sizes[index]]
        _order_by_level(work.nodes, tree)
        if rules.refits_leaves:
            reconcile(tree, work.scoring.directions, work.node_bounds)
        for at in range(sizes[index]):
            work.nodes[at] = tree[at]
        used += sizes[index]
        _run(work, _UPDATE, work.spans.shape[1])
    return 0


@spliced
def _grow_tree(work: Workspace, scale: float) -> None:
    rules, slots, job = work.rules, work.slots, work.job
    n_workers, n_chunks = len(work.scoring.counted), work.spans.shape[1]
    root = slots[_ROOT]
    root.node, root.seed, root.tally, root.hessian = _ROOT, rules.seed, 0, 0
    root.centre, root.scale = 0.0, scale
    root.lower, root.upper = -rules.largest_output, rules.largest_output
    work.n_nodes[0] = 1
    job.large, job.small = NO_SLOT, _ROOT
    _run(work, _COUNT, n_chunks)
    width = 2 if rules.has_hessians else 1
    for worker in range(n_workers):
        for at in range(0, width * work.scoring.n_bins[0], width):
            root.tally += work.scoring.counted[worker, at]
            root.hessian += work.scoring.counted[worker, at + width - 1]
    growing.start_node(rules, work.nodes[_ROOT], root, work.scoring.scores[_ROOT], np.int64(0))
    counting.gather_squares(work, job.large, job.small, slice(0, n_workers))
    _run(work, _SCORE, n_workers)

    most_rows = work.nodes[_ROOT].rows * _LARGEST_SUBTREE / n_workers
    n_slots = 1
    while True:
        n_waiting = _list_by_size(rules, slots[:n_slots], work.subtrees)
        if n_waiting == 0:
            return
        job.large, job.small = work.subtrees[n_waiting - 1], n_slots
        small_enough = rows_of(slots[job.large].tally, rules.count_bits) <= most_rows
        no_room = n_slots == rules.shared_slots
        if n_workers == 1 or small_enough or no_room or not slots[job.large].open:
            _run(work, _GROW, n_waiting)
            return
        if growing.choose_split(work, np.int64(LEADER), job.large, job.small):
            _run(work, _COUNT, n_chunks)
            counting.gather_squares(work, job.large, job.small, slice(0, n_workers))
            _run(work, _SCORE, n_workers)
            n_slots += 1


@inlined
def _list_by_size(rules: Any, slots: np.ndarray, listed: np.ndarray) -> int:
    """List the slots to be split or refitted, smallest first; return how many there are."""
    length = 0
    for index in range(len(slots)):
        if slots[index].open or rules.refits_leaves:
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


@spliced
def _run(work: Workspace, kind: int, n_tasks: int) -> None:
    work.job.kind = kind
    workers.post(work.queue, n_tasks)
    _serve(work, np.int64(LEADER))


@part
def _serve(work: Workspace, worker: int) -> None:
    n_workers, n_columns = len(work.scoring.counted), len(work.scoring.n_bins)
    while True:
        task = workers.next_task(work.queue, worker)
        if task == NO_TASK:
            return
        kind, large, small = work.job.kind, work.job.large, work.job.small
        if kind == _COUNT:
            if large == NO_SLOT:
                counting.draw_rows(work.rules, work.order, task, work.spans[small, task])
            else:
                counting.partition(work, worker, large, small, slice(task, task + 1))
            counting.count(work, worker, small, slice(task, task + 1))
        elif kind == _SCORE:
            columns = slice(n_columns * task // n_workers, n_columns * (task + 1) // n_workers)
            counting.score_columns(work.scoring, worker, large, small, slice(0, n_workers), columns)
        elif kind == _GROW:
            growing.grow_subtree(work, worker, work.subtrees[task])
        else:
            gradients.update(work, worker, task)
        workers.finish_task(work.queue)
