import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradlab import BoostingRegressor
from tests.models.trees.examples import mixed

X, Y = mixed(1500)


@pytest.fixture(scope="module")
def model():
    return BoostingRegressor(12, max_depth=9).fit(X, Y)


def test_a_restored_model_predicts_and_explains_alike(model):
    file = io.BytesIO()
    np.savez(file, **model.to_arrays())
    file.seek(0)
    restored = BoostingRegressor().restore(np.load(file, allow_pickle=False))
    rows, _ = mixed(500, seed=9)
    np.testing.assert_array_equal(restored.predict(rows), model.predict(rows))
    np.testing.assert_array_equal(restored.forest_.nodes, model.forest_.nodes)
    np.testing.assert_array_equal(restored.feature_importances_, model.feature_importances_)
    assert restored.tree_text(11) == model.tree_text(11)
    assert restored.trace(rows[:1]).equals(model.trace(rows[:1]))


def test_a_missing_or_cut_array_is_refused(model):
    arrays = model.to_arrays()
    for name, array in arrays.items():
        with pytest.raises(ValueError):
            BoostingRegressor().restore(arrays | {name: np.atleast_1d(array)[:-1]})
        if name != "feature_names":
            with pytest.raises(ValueError, match="damaged"):
                BoostingRegressor().restore({key: arrays[key] for key in arrays.keys() - {name}})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("node_column", 6),
        ("node_column", -1),
        ("node_column", -2),
        ("tree_sizes", 2**62),
        ("node_output", np.nan),
        ("edges", np.nan),
        ("category_features", 9),
    ],
)
def test_an_unsound_value_is_refused(model, name, value):
    arrays = {key: array.copy() for key, array in model.to_arrays().items()}
    arrays[name][0] = value
    with pytest.raises(ValueError, match="damaged"):
        BoostingRegressor().restore(arrays)


@settings(max_examples=150)
@given(st.data())
def test_a_changed_byte_is_refused_or_harmless(model, data):
    arrays = {key: array.copy() for key, array in model.to_arrays().items()}
    name = data.draw(st.sampled_from(sorted(arrays.keys() - {"feature_names"})))
    raw = arrays[name].reshape(-1).view(np.uint8)
    raw[data.draw(st.integers(0, len(raw) - 1))] = data.draw(st.integers(0, 255))
    try:
        restored = BoostingRegressor().restore(arrays)
    except ValueError:
        return
    assert restored.predict(X[:200]).shape == (200,)
    assert restored.tree_text(0)
