"""One regression tree as a figure."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from gradlab.models.trees.inspection import TreeNode
from gradlab.reports.canvas import figure
from gradlab.reports.drawing import LINE_HEIGHT, Drawing, Line, Text, box, wrapped
from gradlab.reports.style import BLUE, MUTED, ORANGE, colour_along, shortened
from gradlab.wording import counted

MOST_LEVELS = 6  # of questions; 64 boxes down the page are the most that can be read
BOX_WIDTH, LEVEL_WIDTH, ROW_HEIGHT = 230, 280, 66


def draw_tree(nodes: Sequence[TreeNode], title: str = "Tree", levels: int = 4) -> Figure:
    """The first `levels` questions on each path, from left to right, with yes above no."""
    if not 1 <= levels <= MOST_LEVELS:
        raise ValueError(f"A figure shows 1 to {MOST_LEVELS} levels, not {levels}.")
    return figure(tree_drawing(nodes, title, levels))


def tree_drawing(nodes: Sequence[TreeNode], title: str, levels: int) -> Drawing:
    shown = [node for node in nodes if node.depth <= levels]
    largest = max(abs(node.output) for node in shown) or 1.0
    drawing = Drawing(max(2, *(node.depth + 1 for node in shown)) * LEVEL_WIDTH)
    drawing.add_paragraph(title, bold=True)
    key = "Outputs are in the target's units: blue raises the prediction, orange lowers it."
    drawing.add_paragraph(key, MUTED)
    drawing.height += LINE_HEIGHT

    def draw(number: int) -> float:
        """Each end of a path has a row of its own, and a question sits between its answers."""
        node = nodes[number]
        left = 10 + node.depth * LEVEL_WIDTH
        right = left + BOX_WIDTH
        if node.children and node.depth < levels:
            ends = [draw(child) for child in node.children]
            y, words = sum(ends) / 2, f"{node.question}?"
            for answer, end in zip(("yes", "no"), ends, strict=True):
                x = [right, right + 15, right + 15, left + LEVEL_WIDTH]
                drawing.marks.append(Line(x, [y, y, end, end], MUTED, 1))
                drawing.marks.append(Text(right + 32, end - 10, answer, MUTED))
        else:
            y = drawing.height + ROW_HEIGHT / 2
            words = "splits further" if node.children else "leaf"
            drawing.height += ROW_HEIGHT
        facts = f"{node.output:+,.6g}, {counted(node.rows, 'row')}"
        lines = [*wrapped(shortened(f"[{number}] {words}", 74), BOX_WIDTH - 10), facts]
        half = len(lines) * LINE_HEIGHT / 2 + 4
        colour = colour_along((ORANGE, "#ffffff", BLUE), 0.5 + 0.2 * node.output / largest)
        drawing.marks.append(box(left, y - half, right, y + half, colour, MUTED))
        for row, line in enumerate(lines):
            drawing.marks.append(Text((left + right) / 2, y - half + 13 + row * LINE_HEIGHT, line))
        return y

    draw(0)
    return drawing
