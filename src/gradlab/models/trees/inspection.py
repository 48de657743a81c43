"""A tree in words and plain values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gradlab.models.trees.binning import Binner
from gradlab.models.trees.forest import Forest

_LEVELS_SHOWN = 5
_ROUNDING = 1e-9


class TreeNode(NamedTuple):
    """One node; its number is its position in the tree's list."""

    depth: int
    rows: int  # the training rows that the tree was fitted to and that came here
    output: float  # their mean residual, shrunk by the penalty
    question: str | None  # rows that answer yes go left; None in a leaf
    children: tuple[int, ...]  # left and right, or none


def describe_tree(forest: Forest, index: int, names: Sequence[str]) -> list[TreeNode]:
    tree, described = forest.tree(index), []
    # What is left of zero after rounding would otherwise be shown as, say, 4.163e-16.
    negligible = _ROUNDING * np.abs(tree["output"]).max()
    for number, node in enumerate(tree):
        output = float(node["output"]) if abs(node["output"]) > negligible else 0.0
        left = int(node["left"])
        question = None if left == number else _question(node, forest.binner, names)
        children = () if left == number else (left, left + 1)
        described.append(
            TreeNode(int(node["depth"]), int(node["rows"]), output, question, children)
        )
    return described


def tree_as_text(nodes: Sequence[TreeNode], only: int | None) -> str:
    def line(number: int) -> str:
        node = nodes[number]
        facts = f"output {node.output:,.6g}, rows {node.rows:,}"
        if not node.children:
            return f"[{number}] leaf: {facts}"
        yes, no = node.children
        return f"[{number}] {node.question}? yes [{yes}], no [{no}]; {facts}"

    def branch(number: int) -> list[str]:
        below = [text for child in nodes[number].children for text in branch(child)]
        return ["  " * nodes[number].depth + line(number), *below]

    if only is None:
        return "\n".join(branch(0))
    if not 0 <= only < len(nodes):
        raise IndexError(f"There is no node {only}: the tree has {len(nodes)}, from 0.")
    return line(only)


def _question(node: Any, binner: Binner, names: Sequence[str]) -> str:
    column = int(node["column"])
    name = names[binner.features[column]]
    if column < len(binner.edges):
        if node["last_left_bin"] == 0:
            return f"{name} is blank"
        threshold = binner.edges[column, node["last_left_bin"] - 1]
        return f"{name} <= {threshold:.10g}{'' if node['blanks_right'] else ' or blank'}"

    category = binner.category_columns[column - len(binner.edges)]
    right = np.unpackbits(node["right_bins"].astype("<u8").view(np.uint8), bitorder="little")
    sides = right[category.bins]
    # List the side that unseen levels do not take, so that the words hold for them too.
    unseen_side = sides[-2]
    labels = np.array([*binner.levels[category.feature], "unseen", "blank"], object)
    listed = labels[sides != unseen_side]
    more = f", and {len(listed) - _LEVELS_SHOWN:,} more" if len(listed) > _LEVELS_SHOWN else ""
    shown = ", ".join(map(str, listed[:_LEVELS_SHOWN]))
    return f"{name} {'in' if unseen_side else 'not in'} {{{shown}{more}}}"
