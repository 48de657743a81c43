"""The form of a tree, and how binned rows pass through it.

A tree is an array of nodes in breadth-first order. The right child follows the left one, and a
leaf is its own left child, so a row that has arrived stays put.
"""

from typing import Any

import numpy as np

from gradlab.models.trees.machine import inlined, part, unsigned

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

BLOCK_ROWS = 2048  # routed together; their places and bins stay in the cache
_SWEEP_ROWS = 128  # fewer rows do not fill the vector registers


@inlined
def goes_right(node: Any, bin_: int) -> np.uint64:
    word = node.right_bins[unsigned(bin_) >> unsigned(6)]
    return (word >> (unsigned(bin_) & unsigned(63))) & unsigned(1)


@part
def add_tree(
    tree: np.ndarray,
    rate: float,
    bins: np.ndarray,
    start: int,
    totals: np.ndarray,
    places: np.ndarray,
) -> None:
    """Add `rate` times the tree's output to `totals`, for the rows of `bins` from `start` on.

    `places` is scratch space: two lines of BLOCK_ROWS uint32.
    """
    n_rows = len(totals)
    near, far = places[0].view(np.uint8)[:n_rows], places[1, :n_rows]
    for row in range(n_rows):
        near[row] = 0
    swept = _sweep(tree, bins, start, near) if n_rows >= _SWEEP_ROWS else 0
    if swept == len(tree):
        for row in range(n_rows):
            totals[row] += rate * tree[near[row]].output
        return
    for row in range(n_rows):
        far[row] = near[row]
    for _ in range(tree[swept].depth, tree[-1].depth):
        for row in range(n_rows):
            node = tree[far[row]]
            far[row] = node.left + goes_right(node, bins[node.column, unsigned(start + row)])
    for row in range(n_rows):
        totals[row] += rate * tree[far[row]].output


@inlined
def _sweep(tree: np.ndarray, bins: np.ndarray, start: int, places: np.ndarray) -> int:
    """Put each node's test to all rows, as far as places fit in a byte; return the nodes done.

    A vector instruction tests dozens of rows, which beats following each row down the top levels.
    """
    for index in range(len(tree)):
        node = tree[index]
        if node.left == index:
            continue
        if node.unordered or node.left >= 255:
            return index
        here, left, right = np.uint8(index), np.uint8(node.left), np.uint8(node.left + 1)
        # Subtracting 1 wraps the blanks' bin round to the far right.
        shift, limit = node.blanks_right, np.uint8(node.last_left_bin - node.blanks_right)
        column = bins[node.column, start:]
        for row in range(len(places)):
            child = right if np.uint8(column[row] - shift) > limit else left
            place = places[row]
            places[row] = child if place == here else place
    return len(tree)
