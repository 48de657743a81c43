import io
from itertools import combinations

import pytest

from gradlab import TreeRegressor
from gradlab.reports.tree import draw_tree
from tests.models.trees.examples import mixed


def boxes(figure):
    figure.savefig(io.BytesIO(), format="png")
    texts = [text for text in figure.axes[0].texts if text.get_bbox_patch()]
    return {text.get_text(): text.get_window_extent() for text in texts}


def test_boxes_lie_apart_and_within_the_figure():
    X, y = mixed(2000)
    X = X.rename(columns={"a": r"Price in $, \net of $ " + "tax " * 40})
    figure = draw_tree(TreeRegressor(6).fit(X, y).tree_nodes(), levels=3)
    drawn = boxes(figure)
    assert len(drawn) == 15
    assert sum("splits further" in label for label in drawn) == 8
    assert any("Price in $" in label for label in drawn)
    assert not any(one.overlaps(other) for one, other in combinations(drawn.values(), 2))
    assert all(figure.bbox.contains(*corner) for box in drawn.values() for corner in box.corners())


def test_a_tree_without_a_split():
    nodes = TreeRegressor().fit([[0], [1]], [2, 2]).tree_nodes()
    assert list(boxes(draw_tree(nodes))) == ["[0] leaf\n+0, 2 rows"]
    with pytest.raises(ValueError, match="1 to 6 levels"):
        draw_tree(nodes, levels=7)
