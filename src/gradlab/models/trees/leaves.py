"""Leaves of the absolute and quantile losses, whose gradients give a direction but no length."""

import numpy as np

from gradlab.models.compiling import inlined, part, splitmix64, summing, unsigned
from gradlab.models.trees.workspace import Workspace

_ROUNDING = 1e-12


@inlined
def refit_leaf(work: Workspace, index: int) -> None:
    """Make a slot's output the quantile of its rows' residuals, shrunk by the penalty."""
    rules, spans = work.rules, work.spans[index]
    # Leaves are in the same order in every chunk, so the rows before this one give it its own room.
    rows_before = n_rows = 0
    for chunk in range(len(spans)):
        rows_before += spans[chunk, 0] - min(chunk * rules.chunk_rows, len(work.order))
    values, weights = work.leaf_rows[0, rows_before:], work.leaf_rows[1, rows_before:]
    for chunk in range(len(spans)):
        rows, first_row = work.order[spans[chunk, 0] : spans[chunk, 1]], chunk * rules.chunk_rows
        for at in range(len(rows)):
            row, to = unsigned(first_row + rows[at]), unsigned(n_rows + at)
            values[to] = work.residuals[row]
            weights[to] = work.samples.weights[row] if rules.has_hessians else 1.0
        n_rows += len(rows)
    if n_rows:
        _, total = _weights_around(values[:n_rows], weights, np.inf)
        quantile = _select(values[:n_rows], weights, rules.leaf_quantile * total * (1 - _ROUNDING))
        work.nodes[work.slots[index].node].output = quantile * (total / (total + rules.l2_penalty))


@part
def _select(values: np.ndarray, weights: np.ndarray, wanted: float) -> float:
    """Quickselect: the least value with the wanted weight at or below it. It overwrites both."""
    while True:
        pivot = _pivot(values)
        below, up_to = _weights_around(values, weights, pivot)
        if below < wanted <= up_to:
            return pivot
        side = -1.0 if wanted <= below else 1.0
        if side > 0:
            wanted -= up_to
        n_kept = unsigned(0)
        for at in range(len(values)):
            value = values[at]
            values[n_kept], weights[n_kept] = value, weights[at]
            n_kept += unsigned(side * value > side * pivot)
        if n_kept == 0:
            return pivot
        values = values[: np.int64(n_kept)]


@inlined
def _pivot(values: np.ndarray) -> float:
    """The median of three at random, so that no order of the rows is slow."""
    bits, n_values = splitmix64(unsigned(len(values)), np.int64(0)), unsigned(len(values))
    a = values[(bits & unsigned(0xFFFFF)) * n_values >> unsigned(20)]
    b = values[(bits >> unsigned(20) & unsigned(0xFFFFF)) * n_values >> unsigned(20)]
    c = values[(bits >> unsigned(44)) * n_values >> unsigned(20)]
    return max(min(a, b), min(max(a, b), c))


@summing
def _weights_around(values: np.ndarray, weights: np.ndarray, pivot: float) -> tuple[float, float]:
    below = up_to = 0.0
    for at in range(len(values)):
        value, weight = values[at], weights[at]
        below += weight if value < pivot else 0.0
        up_to += weight if value <= pivot else 0.0
    return below, up_to


@part
def reconcile(tree: np.ndarray, directions: np.ndarray, bounds: np.ndarray) -> None:
    """Give the inner nodes the mean of their refitted leaves, and make those monotone again."""
    for index in range(len(tree) - 1, -1, -1):
        node = tree[index]
        if node.left != index:
            left, right = tree[node.left], tree[node.left + 1]
            node.output = (left.rows * left.output + right.rows * right.output) / node.rows
    lower, upper = bounds[0], bounds[1]
    lower[0], upper[0] = -np.inf, np.inf
    for index in range(len(tree)):
        node = tree[index]
        if node.left == index:
            continue
        left, right = np.int64(node.left), np.int64(node.left + 1)
        for child in (left, right):
            lower[child], upper[child] = lower[index], upper[index]
        if directions[node.column]:
            middle = (tree[left].output + tree[right].output) / 2
            low, high = (left, right) if directions[node.column] > 0 else (right, left)
            upper[low] = lower[high] = min(max(middle, lower[index]), upper[index])
        for child in (left, right):
            tree[child].output = min(max(tree[child].output, lower[child]), upper[child])
