import numpy as np
import pandas as pd
import pytest

from gradlab import BoostingRegressor, TreeRegressor
from tests.models.trees.examples import mixed


@pytest.fixture(scope="module")
def tree():
    X = pd.DataFrame({"size": [1, 1, 1, 3] * 10, "colour": ["red", "blue", "green", "red"] * 10})
    return TreeRegressor().fit(X, [0, 3, 0, 9] * 10)


def test_a_tree_as_text(tree):
    assert tree.tree_text(0).splitlines() == [
        "[0] size <= 2 or blank? yes [1], no [2]; output 0, rows 40",
        "  [1] colour not in {blue}? yes [3], no [4]; output -2, rows 30",
        "    [3] leaf: output -3, rows 20",
        "    [4] leaf: output 0, rows 10",
        "  [2] leaf: output 6, rows 10",
    ]
    assert tree.tree_text(0, node=2) == "[2] leaf: output 6, rows 10"


def test_a_split_on_blanks_alone_says_so():
    model = TreeRegressor().fit([[np.nan], [1], [2]] * 10, [5, 0, 0] * 10)
    assert model.tree_nodes()[0].question == "x0 is blank"


def test_a_tree_or_node_that_is_not_there(tree):
    with pytest.raises(IndexError, match="no tree 1"):
        tree.tree_text(1)
    with pytest.raises(IndexError, match="no node 5"):
        tree.tree_text(0, node=5)


def test_a_trace_adds_up_to_the_prediction():
    X, y = mixed(1000)
    model = BoostingRegressor(30).fit(X, y)
    trace = model.trace(X[7:8])
    assert list(trace["tree"]) == ["start", *range(30)]
    np.testing.assert_array_equal(trace["step"], model.learning_rate * trace["output"])
    staged = [stage[7] for stage in model.staged_predict(X)]
    assert list(trace["prediction"]) == [y.mean(), *staged]
    assert staged[-1] == model.predict(X)[7]
    with pytest.raises(ValueError, match="one row"):
        model.trace(X)


def test_importance_goes_to_the_input_column():
    X, _ = mixed(3000)
    for position, y in (
        (1, X["colour"] == "red"),
        (2, X["b"] > 0),
        (4, np.sin(X["shop"].astype(int))),
    ):
        importances = BoostingRegressor(20).fit(X, y).feature_importances_
        assert importances.argmax() == position
        assert importances.sum() == pytest.approx(1)
