"""Exact path-dependent TreeSHAP (Lundberg et al. 2020), by Gauss–Legendre quadrature.

Take a leaf and a feature on its path. The feature's *cover* is the share of training rows that its
questions let through, and a row is *inside* if they let it through. The feature's factor is

    factor(t) = cover × (1 − t) + inside × t.

The leaf adds to the feature's Shapley value its output times the integral, from 0 to 1, of

    (inside − cover) / factor(t) × the product of the factors of all features on the path.

That is a polynomial of degree below the depth, so depth / 2 points give it exactly (Wettenstein,
Mitchell and Yu 2026). One walk of a tree carries the products down and their sums back up.
"""

from typing import Any, NamedTuple

import numpy as np

from gradlab.models.compiling import aligned_zeros, inlined, kernel, read_only, unsigned
from gradlab.models.table import InputTable
from gradlab.models.trees.forest import Forest
from gradlab.models.workers import for_each, worker_count

_ROWS = 128  # walk a tree together, in vector registers
# Counted in rows times nodes.
_VISITS_PER_THREAD = 200_000
_VISITS_PER_CALL = 100_000_000  # between calls Python sees Ctrl-C

# Where a row stands with a feature after one of its questions.
_ALREADY_OUTSIDE, _NOW_OUTSIDE, _INSIDE = 0.0, 1.0, 2.0

# The step from a parent to a node. `earlier` is the depth of the last step with the same feature.
_STEP = np.dtype(
    [("node", np.int64), ("feature", np.int64), ("earlier", np.int64), ("cover", np.float64)]
)


class _Path(NamedTuple):
    """From the root to the current node, by depth, for one block of rows."""

    points: np.ndarray
    point_weights: np.ndarray
    steps: np.ndarray
    goes_right: np.ndarray  # [depth, row]: at the node there
    standing: np.ndarray  # [depth, row]
    products: np.ndarray  # [depth, point, row]: of the factors down to here
    sums: np.ndarray  # [depth, point, row]: output × product, over the leaves visited under here
    values: np.ndarray  # [feature, row]


def expected_value(forest: Forest) -> float:
    """The prediction, on the link's scale, when each tree's training rows are averaged over."""
    nodes, roots, sizes = forest.nodes, forest.bounds[:-1], np.diff(forest.bounds)
    is_leaf = nodes["left"] == np.arange(len(nodes)) - np.repeat(roots, sizes)
    shares = nodes["rows"] / np.repeat(np.maximum(nodes["rows"][roots], 1), sizes)
    return float(forest.start + forest.learning_rate * (shares * nodes["output"])[is_leaf].sum())


def shapley_values(forest: Forest, table: InputTable) -> np.ndarray:
    n_rows, n_features = table.source.shape
    nodes, bounds = read_only(forest.nodes), read_only(forest.bounds, np.int64)
    features, bins = read_only(forest.binner.features, np.int64), forest.binner.bin_table(table)
    depth = int(nodes["depth"].max(initial=1))
    points, weights = np.polynomial.legendre.leggauss((min(depth, n_features) + 1) // 2)
    values = np.empty((n_rows, n_features))

    def fill(rows: slice) -> None:
        path = _new_path((points + 1) / 2, forest.learning_rate * weights / 2, depth, n_features)
        _fill(nodes, bounds, features, bins, rows.start, values[rows], path)

    n_threads = worker_count(n_rows * len(nodes), _VISITS_PER_THREAD)
    size = min(_VISITS_PER_CALL // (len(nodes) + 1), n_rows // n_threads) // _ROWS * _ROWS + _ROWS
    for_each(fill, [slice(start, start + size) for start in range(0, n_rows, size)], n_threads)
    return values


def _new_path(points: np.ndarray, weights: np.ndarray, depth: int, n_features: int) -> _Path:
    goes_right, standing = (aligned_zeros(depth + 1, _ROWS) for _ in range(2))
    products, sums = (
        aligned_zeros((depth + 1) * len(points), _ROWS).reshape(depth + 1, -1, _ROWS)
        for _ in range(2)
    )
    steps, values = np.zeros(depth + 1, _STEP), aligned_zeros(n_features, _ROWS)
    # Depth 0 stands for no question at all.
    steps["cover"][0], standing[0], products[0] = 1.0, _INSIDE, 1.0
    return _Path(points, weights, steps, goes_right, standing, products, sums, values)


@kernel()
def _fill(
    nodes: np.ndarray,
    bounds: np.ndarray,
    features: np.ndarray,
    bins: np.ndarray,
    first_row: int,
    values: np.ndarray,
    path: _Path,
) -> None:
    for start in range(0, len(values), _ROWS):
        block = values[start : start + _ROWS]
        rows = slice(first_row + start, first_row + start + len(block))
        for index in range(len(bounds) - 1):
            _walk(nodes[bounds[index] : bounds[index + 1]], features, bins, rows, path)
        for feature in range(len(path.values)):
            for row in range(len(block)):
                block[row, feature] = path.values[feature, row]
            for row in range(_ROWS):
                path.values[feature, row] = 0.0


@inlined
def _walk(
    tree: np.ndarray, features: np.ndarray, bins: np.ndarray, rows: slice, path: _Path
) -> None:
    steps, depth = path.steps, np.int64(0)
    while True:
        node = tree[steps[depth].node]
        if node.left != steps[depth].node:
            _ask(node, bins[node.column, rows], path.goes_right[depth])
            depth += 1
            _name_feature(steps, depth, features[node.column])
            steps[depth].node = node.left
        else:
            if depth == 0:
                return
            _ascend(path, depth, path.products[depth], node.output)
            while steps[depth].node != tree[steps[depth - 1].node].left:  # a right child
                depth -= 1
                if depth == 0:
                    return
                _ascend(path, depth, path.sums[depth], 1.0)
            steps[depth].node += 1
        _descend(tree, path, depth)


@inlined
def _ask(node: Any, bins: np.ndarray, goes_right: np.ndarray) -> None:
    """As `nodes.goes_right`, with the four words in registers so that it vectorises."""
    words = node.right_bins
    first, second, third, fourth = words[0], words[1], words[2], words[3]
    for row in range(len(bins)):
        bin_ = unsigned(bins[row])
        low, high = first if bin_ < 64 else second, third if bin_ < 192 else fourth
        word = low if bin_ < 128 else high
        goes_right[row] = 1.0 if word >> (bin_ & unsigned(63)) & unsigned(1) else 0.0


@inlined
def _name_feature(steps: np.ndarray, depth: int, feature: int) -> None:
    steps[depth].feature, steps[depth].earlier = feature, 0
    for above in range(1, depth):
        if steps[above].feature == feature:
            steps[depth].earlier = above


@inlined
def _descend(tree: np.ndarray, path: _Path, depth: int) -> None:
    """Put the feature's new factor in the place of its earlier one."""
    step = path.steps[depth]
    parent, earlier_cover = tree[path.steps[depth - 1].node], path.steps[step.earlier].cover
    share = tree[step.node].rows / parent.rows
    cover = step.cover = earlier_cover * share
    side = float(step.node - parent.left)
    before, standing = path.standing[step.earlier], path.standing[depth]
    goes_right = path.goes_right[depth - 1]
    for row in range(_ROWS):
        now = _INSIDE if goes_right[row] == side else _NOW_OUTSIDE
        standing[row] = now if before[row] == _INSIDE else _ALREADY_OUTSIDE
    for point in range(len(path.points)):
        t = path.points[point]
        per_earlier = 1 / (earlier_cover * (1 - t) + t)
        now_outside, inside = cover * (1 - t) * per_earlier, (cover * (1 - t) + t) * per_earlier
        above, products = path.products[depth - 1, point], path.products[depth, point]
        for row in range(_ROWS):
            products[row] = above[row] * _pick(standing[row], share, now_outside, inside)


@inlined
def _ascend(path: _Path, depth: int, sums: np.ndarray, output: float) -> None:
    """Credit the step's feature with all leaves below it, less what its earlier step will get."""
    step = path.steps[depth]
    cover, earlier_cover = step.cover, path.steps[step.earlier].cover
    standing, values = path.standing[depth], path.values[step.feature]
    kept = 0.0 if step.node % 2 else 1.0  # a left child has an odd number, and starts the sum
    for point in range(len(path.points)):
        t, weight = path.points[point], path.point_weights[point]
        earlier = (1 - earlier_cover) / (earlier_cover * (1 - t) + t)
        now_outside = weight * (-1 / (1 - t) - earlier)
        inside = weight * ((1 - cover) / (cover * (1 - t) + t) - earlier)
        below, above = sums[point], path.sums[depth - 1, point]
        for row in range(_ROWS):
            total = output * below[row]
            above[row] = kept * above[row] + total
            values[row] += total * _pick(standing[row], 0.0, now_outside, inside)


@inlined
def _pick(standing: float, already_outside: float, now_outside: float, inside: float) -> float:
    outside = now_outside if standing == _NOW_OUTSIDE else already_outside
    return inside if standing == _INSIDE else outside
