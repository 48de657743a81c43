"""One regression tree as a figure."""

import textwrap
from collections.abc import Sequence
from typing import Protocol

from matplotlib.figure import Figure

from gradlab.data.names import counted
from gradlab.reports.style import BLUE, INK, MUTED, ORANGE, blend, shortened

MOST_LEVELS = 6  # of questions; 64 boxes down the page are the most that can be read

_LEVEL_INCHES, _LINE_INCHES, _TITLE_INCHES = 2.7, 0.62, 0.75
_LINE_LETTERS = 28


class Node(Protocol):
    """What `tree_nodes` of the tree models returns a list of."""

    @property
    def depth(self) -> int: ...
    @property
    def rows(self) -> int: ...
    @property
    def output(self) -> float: ...
    @property
    def question(self) -> str | None: ...
    @property
    def children(self) -> tuple[int, ...]: ...


def draw_tree(nodes: Sequence[Node], title: str = "Tree", levels: int = 4) -> Figure:
    """The first `levels` questions on each path, from left to right, with yes above no."""
    if not 1 <= levels <= MOST_LEVELS:
        raise ValueError(f"A figure shows 1 to {MOST_LEVELS} levels, not {levels}.")
    heights, n_lines = _heights(nodes, levels)
    n_columns = max(nodes[number].depth for number in heights) + 1
    width, height = max(n_columns * _LEVEL_INCHES, 7), n_lines * _LINE_INCHES + _TITLE_INCHES + 0.1
    figure = Figure((width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    key = "Outputs are in the target's units: blue raises the prediction, orange lowers it."
    axes.text(0.15, 0.3, shortened(title, 60), size=13, weight="bold", color=INK, parse_math=False)
    axes.text(0.15, 0.55, key, size=9, color=MUTED)

    places = {
        number: ((nodes[number].depth + 0.5) * _LEVEL_INCHES, _TITLE_INCHES + line * _LINE_INCHES)
        for number, line in heights.items()
    }
    largest = max(abs(nodes[number].output) for number in places) or 1.0
    for number, (x, y) in places.items():
        node = nodes[number]
        opened = node.depth < levels
        for answer, child in zip(("yes", "no"), node.children if opened else (), strict=False):
            child_x, child_y = places[child]
            turn = x + _LEVEL_INCHES / 2 - 0.15
            axes.plot([x, turn, turn, child_x], [y, y, child_y, child_y], color=MUTED, lw=1)
            axes.text(turn + 0.03, child_y - 0.04, answer, size=8, color=MUTED)
        colour = blend((ORANGE, "#ffffff", BLUE), 0.5 + 0.2 * node.output / largest)
        box = {"boxstyle": "round,pad=0.35", "facecolor": colour, "edgecolor": MUTED}
        label = _label(number, node, opened)
        axes.text(x, y, label, size=8, ha="center", va="center", bbox=box, parse_math=False)
    return figure


def _heights(nodes: Sequence[Node], levels: int) -> tuple[dict[int, float], int]:
    """Each end of a path has a line of its own, and a question sits midway between its answers."""
    heights: dict[int, float] = {}
    n_lines = 0

    def place(number: int) -> float:
        nonlocal n_lines
        node = nodes[number]
        if node.children and node.depth < levels:
            heights[number] = sum(map(place, node.children)) / 2
        else:
            heights[number], n_lines = n_lines + 0.5, n_lines + 1
        return heights[number]

    place(0)
    return heights, n_lines


def _label(number: int, node: Node, opened: bool) -> str:
    facts = f"{node.output:+,.6g}, {counted(node.rows, 'row')}"
    if node.question and opened:
        question = shortened(f"[{number}] {node.question}?", 3 * _LINE_LETTERS - 10)
        return f"{textwrap.fill(question, _LINE_LETTERS)}\n{facts}"
    return f"[{number}] {'splits further' if node.children else 'leaf'}\n{facts}"
