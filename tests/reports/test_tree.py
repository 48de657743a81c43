import io
from itertools import combinations

import numpy as np
import pytest
from matplotlib.transforms import Bbox
from PIL import Image

from gradlab import TreeRegressor
from gradlab.reports.drawing import Text
from gradlab.reports.tree import draw_tree, tree_drawing
from tests.models.trees.examples import mixed


def test_boxes_lie_apart_and_within_the_figure():
    X, y = mixed(2000)
    X = X.rename(columns={"a": r"Price in $, \net of $ " + "tax " * 40})
    drawing = tree_drawing(TreeRegressor(6).fit(X, y).tree_nodes(), "Tree", levels=3)
    texts = [mark.text for mark in drawing.marks if isinstance(mark, Text)]
    filled = [mark for mark in drawing.marks if getattr(mark, "fill", None)]
    boxes = [Bbox.from_extents(min(m.x), min(m.y), max(m.x), max(m.y)) for m in filled]
    assert len(boxes) == 15
    assert sum("splits further" in text for text in texts) == 8
    assert any("Price in $" in text for text in texts)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(box.x1 < drawing.width and box.y1 < drawing.height for box in boxes)


def test_a_tree_without_a_split_is_saved_whole_at_any_resolution():
    nodes = TreeRegressor().fit([[0], [1]], [2, 2]).tree_nodes()
    inked = []
    for options in {"dpi": 100}, {"dpi": 300, "bbox_inches": "tight"}:
        draw_tree(nodes).savefig(file := io.BytesIO(), **options)
        inked.append(np.ptp(np.nonzero(np.asarray(Image.open(file).convert("L")) < 200), axis=1))
    assert inked[1] == pytest.approx(3 * inked[0], rel=0.03)
    with pytest.raises(ValueError, match="1 to 6 levels"):
        draw_tree(nodes, levels=7)
