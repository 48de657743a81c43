"""The form of a tree, and how binned rows pass through it.

A tree is an array of nodes in breadth-first order. The right child follows the left one, and a
leaf is its own left child, so a row that has arrived stays put.
"""

from typing import Any

import numpy as np

from gradlab.models.compiling import inlined, part, unsigned

NODE = np.dtype(
    [
        ("right_bins", np.uint64, 4),  # bit b is set if bin b goes right
        ("column", np.uint32),
        ("left", np.uint32),
        ("output", np.float64),
        ("gain", np.float64),  # the fall in the penalised sum of squares
        ("rows", np.uint32),
        ("depth", np.uint8),
        ("unordered", np.bool_),
        # An ordered split again, in the form that vector instructions can test.
        ("last_left_bin", np.uint8),
        ("blanks_right", np.uint8),
    ],
    align=True,
)

BLOCK_ROWS = 2048  # routed together; their positions and bins stay in the cache
_FEW_ROWS, _TREES_AT_ONCE = 32, 64
_VECTOR_ROWS = 128  # fewer rows do not fill the vector registers
_MOST_PASSES = 256  # for a level of set splits; beyond it, following each row is quicker


def new_positions() -> np.ndarray:
    """Scratch space for where a block's rows are in a tree."""
    return np.empty((2, BLOCK_ROWS), np.uint32)


@inlined
def goes_right(node: Any, bin_: int) -> np.uint64:
    word = node.right_bins[unsigned(bin_) >> unsigned(6)]
    return (word >> (unsigned(bin_) & unsigned(63))) & unsigned(1)


@inlined
def _child(node: Any, bins: np.ndarray, row: int) -> np.uint64:
    return node.left + goes_right(node, bins[node.column, unsigned(row)])


@part
def add_trees(
    nodes: np.ndarray,
    bounds: np.ndarray,
    rate: float,
    bins: np.ndarray,
    start: int,
    totals: np.ndarray,
    positions: np.ndarray,
) -> None:
    """`add_tree` for each of the trees nodes[bounds[t]:bounds[t + 1]], in order."""
    if len(totals) >= _FEW_ROWS:
        for index in range(len(bounds) - 1):
            add_tree(nodes[bounds[index] : bounds[index + 1]], rate, bins, start, totals, positions)
        return
    # With few rows the time goes on waiting for nodes, so go down many trees side by side.
    for first in range(0, len(bounds) - 1, _TREES_AT_ONCE):
        roots = bounds[first : min(first + _TREES_AT_ONCE, len(bounds) - 1)]
        depth = 0
        for index in range(len(roots)):
            depth = max(depth, nodes[bounds[first + index + 1] - 1].depth)
        at = positions[0, : len(roots)]
        for row in range(len(totals)):
            for index in range(len(roots)):
                at[index] = 0
            for _ in range(depth):
                for index in range(len(roots)):
                    at[index] = _child(nodes[unsigned(roots[index]) + at[index]], bins, start + row)
            total = totals[row]
            for index in range(len(roots)):
                total += rate * nodes[unsigned(roots[index]) + at[index]].output
            totals[row] = total


@part
def add_tree(
    tree: np.ndarray,
    rate: float,
    bins: np.ndarray,
    start: int,
    totals: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Add `rate` times the tree's output to `totals`, for the rows of `bins` from `start` on."""
    n_rows = len(totals)
    narrow, wide = positions[0].view(np.uint8)[:n_rows], positions[1, :n_rows]
    for row in range(n_rows):
        narrow[row] = 0
    n_routed = _route_top_nodes(tree, bins, start, narrow) if n_rows >= _VECTOR_ROWS else 0
    if n_routed == len(tree):
        for row in range(n_rows):
            totals[row] += rate * tree[narrow[row]].output
        return
    for row in range(n_rows):
        wide[row] = narrow[row]
    for _ in range(tree[n_routed].depth, tree[-1].depth):
        for row in range(n_rows):
            wide[row] = _child(tree[wide[row]], bins, start + row)
    for row in range(n_rows):
        totals[row] += rate * tree[wide[row]].output


@inlined
def _route_top_nodes(tree: np.ndarray, bins: np.ndarray, start: int, positions: np.ndarray) -> int:
    """Put each node's test to all rows, as far as positions fit in a byte; return the nodes done.

    A vector instruction tests dozens of rows, which beats following each row down the top levels.
    """
    for index in range(len(tree)):
        node = tree[index]
        if node.left == index:
            continue
        if node.left >= 255:
            return index
        here, left, right = np.uint8(index), np.uint8(node.left), np.uint8(node.left + 1)
        column = bins[node.column, start:]
        if node.unordered:
            if not _route_by_set(node, here, column, positions):
                return index
            continue
        # Subtracting 1 wraps the blanks' bin round to the far right.
        shift, limit = node.blanks_right, np.uint8(node.last_left_bin - node.blanks_right)
        for row in range(len(positions)):
            child = right if np.uint8(column[row] - shift) > limit else left
            at = positions[row]
            positions[row] = child if at == here else at
    return len(tree)


@inlined
def _count_ones(word: np.uint64) -> int:
    count = 0
    while word:  # the compiler makes one instruction of this
        word &= word - unsigned(1)
        count += 1
    return count


@inlined
def _route_by_set(node: Any, here: np.uint8, column: np.ndarray, positions: np.ndarray) -> bool:
    """Make a pass for each bin on the side that has fewer, unless that takes too long."""
    n_right = 0
    for word in range(4):
        n_right += _count_ones(node.right_bins[word])
    if min(n_right, 256 - n_right) << node.depth > _MOST_PASSES:
        return False
    few_right = n_right < 128
    few, many = np.uint8(node.left + few_right), np.uint8(node.left + 1 - few_right)
    for word in range(4):
        listed = node.right_bins[word] if few_right else ~node.right_bins[word]
        while listed:
            below = listed - unsigned(1)
            bin_ = np.uint8(64 * word + _count_ones(below & ~listed))
            listed &= below
            for row in range(len(positions)):
                at = positions[row]
                positions[row] = few if (at == here) & (column[row] == bin_) else at
    for row in range(len(positions)):
        at = positions[row]
        positions[row] = many if at == here else at
    return True
