"""The compiled boosting loop, and how a team divides each round.

The team splits the largest nodes together, by rows and then by columns. Once there are enough
subtrees to go round, each member grows whole ones alone.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import inlined, kernel, part, splitmix64, summing
from gradlab.models.trees import growing, team
from gradlab.models.trees.growing import NO_SLOT
from gradlab.models.trees.histograms import rows_of
from gradlab.models.trees.nodes import BLOCK_ROWS, add_tree
from gradlab.models.trees.team import LEADER, NO_TASK
from gradlab.models.trees.workspace import Workspace

_COUNT, _SCORE, _GROW, _UPDATE = range(4)
_LARGEST_SUBTREE = 0.6  # of a member's even share of the rows
_ROOT = 0  # as a slot and as a node


@kernel()
def boost(
    work: Workspace, member: int, grown: np.ndarray, sizes: np.ndarray, losses: np.ndarray
) -> int:
    """Grow a tree for each entry of `sizes`, as far as `grown` has room; return how many.

    `losses` gets the training and validation loss before the first tree and after each one.
    Members other than the leader serve until they are dismissed.
    """
    if member != LEADER:
        _serve(work, member)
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
        # No sum of residuals can pass 2^62 once it is shifted over the count.
        rules.scale = 2.0 ** (62 - rules.count_bits) / max(absolute, 1e-280)
        squares = 2 * losses[index, 0] * rules.scale * rules.scale * len(work.order)
        rules.square_unit = max(squares, 1.0) / 2.0**60
        rules.seed = splitmix64(rules.seed, -3)
        _grow_tree(work)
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
def _grow_tree(work: Workspace) -> None:
    rules, slots, job = work.rules, work.slots, work.job
    n_members, n_chunks = len(work.counted), work.spans.shape[1]
    job[1], job[2] = NO_SLOT, _ROOT
    _run(work, _COUNT, n_chunks)
    root = slots[_ROOT]
    root.node, root.seed, root.tally, work.n_nodes[0] = _ROOT, rules.seed, 0, 1
    for member in range(n_members):
        for bin_ in range(work.n_bins[0]):
            root.tally += work.counted[member, bin_]
    growing.start_node(rules, work.nodes[_ROOT], root, work.scores[_ROOT], np.int64(0))
    growing.gather_squares(work, np.int64(NO_SLOT), np.int64(_ROOT), slice(0, n_members))
    _run(work, _SCORE, n_members)

    most_rows = work.nodes[_ROOT].rows * _LARGEST_SUBTREE / n_members
    n_slots = 1
    while True:
        waiting = _queue_by_size(rules, slots[:n_slots], job[3:])
        if waiting == 0:
            return
        large = job[2 + waiting]
        small_enough = rows_of(slots[large].tally, rules.count_bits) <= most_rows
        if n_members == 1 or small_enough or n_slots == rules.team_slots:
            _run(work, _GROW, waiting)
            return
        if growing.choose_split(work, np.int64(LEADER), large, n_slots):
            job[1], job[2] = large, n_slots
            _run(work, _COUNT, n_chunks)
            growing.gather_squares(work, large, n_slots, slice(0, n_members))
            _run(work, _SCORE, n_members)
            n_slots += 1


@inlined
def _queue_by_size(rules: Any, slots: np.ndarray, queue: np.ndarray) -> int:
    """List the open slots, smallest first; return how many there are."""
    length = 0
    for index in range(len(slots)):
        if slots[index].open:
            rows, at = rows_of(slots[index].tally, rules.count_bits), length
            while at and rows_of(slots[queue[at - 1]].tally, rules.count_bits) > rows:
                queue[at] = queue[at - 1]
                at -= 1
            queue[at] = index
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
    work.job[0] = kind
    team.post(work.board, n_tasks)
    _serve(work, np.int64(LEADER))


@part
def _serve(work: Workspace, member: int) -> None:
    n_members, n_columns = len(work.counted), len(work.n_bins)
    while True:
        task = team.next_task(work.board, member)
        if task == NO_TASK:
            return
        kind, large, small = work.job[0], work.job[1], work.job[2]
        if kind == _COUNT:
            if large == NO_SLOT:
                growing.draw_rows(work.rules, work.order, task, work.spans[small, task])
            else:
                growing.partition(work, member, large, small, slice(task, task + 1))
            growing.count(work, member, small, slice(task, task + 1))
        elif kind == _SCORE:
            columns = slice(n_columns * task // n_members, n_columns * (task + 1) // n_members)
            growing.score_columns(work, member, large, small, slice(0, n_members), columns)
        elif kind == _GROW:
            growing.grow_alone(work, member, work.job[3 + task])
        else:
            _update_residuals(work, member, task)
        team.finish_task(work.board)


@inlined
def _update_residuals(work: Workspace, member: int, task: int) -> None:
    """Take the new tree's step off one share of the training and validation rows."""
    tree, n_tasks = work.nodes[: work.n_nodes[0]], work.spans.shape[1]
    places = work.scratch[member].view(np.uint32)
    for split in range(2):
        bins = work.validation if split else work.by_column
        residuals = work.residuals[split * len(work.order) :][: bins.shape[1]]
        n_blocks = (len(residuals) + BLOCK_ROWS - 1) // BLOCK_ROWS
        for block in range(n_blocks * task // n_tasks, n_blocks * (task + 1) // n_tasks):
            rows = residuals[block * BLOCK_ROWS :][:BLOCK_ROWS]
            add_tree(tree, -work.rules.learning_rate, bins, block * BLOCK_ROWS, rows, places)
            _sum_block(rows, work.block_sums[split, block])


@summing
def _sum_block(residuals: np.ndarray, sums: np.ndarray) -> None:
    # Blocks do not depend on the number of threads, so neither does the rounding.
    absolute = squared = 0.0
    for row in range(len(residuals)):
        absolute += abs(residuals[row])
        squared += residuals[row] * residuals[row]
    sums[0], sums[1] = absolute, squared
