import numpy as np
import pandas as pd
import polars as pl
import pytest

from gradlab import BoostingRegressor, TreeRegressor
from gradlab.models.trees.edges import find_edges
from tests.models.trees.examples import mixed, numbers


@pytest.mark.parametrize("like", [0.0, 9.0])
def test_blanks_go_the_way_that_fits(like):
    x = np.tile(np.arange(10.0), 20)
    y = (x > 6).astype(float)
    x[np.flatnonzero(x == like)[:10]] = np.nan
    model = TreeRegressor(1).fit(x[:, None], y)
    assert model.predict([[np.nan]]) == model.predict([[like]]) == pytest.approx(float(like > 6))


@pytest.mark.parametrize(("threshold", "expected"), [(2, 1.0), (6, 0.0)])
def test_a_first_blank_follows_the_most_rows(threshold, expected):
    X = np.tile(np.arange(10.0), 20)[:, None]
    model = TreeRegressor(1).fit(X, X[:, 0] > threshold)
    assert model.predict([[np.nan]]) == pytest.approx(expected)


def test_a_common_value_wastes_few_bins():
    values = np.concatenate([np.zeros(9000), np.random.default_rng(0).random(1000)])
    assert 240 <= len(find_edges(values, 255)) <= 254


def test_one_split_separates_any_set_of_levels():
    letters = np.tile(list("abcdefgh"), 20)
    X, y = pd.DataFrame({"letter": letters}), np.isin(letters, list("adg")).astype(float)
    model = TreeRegressor(1).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-12)
    unseen_and_blank = pd.DataFrame({"letter": ["z", None]})
    np.testing.assert_allclose(model.predict(unseen_and_blank), 0, atol=1e-12)


def test_a_blank_is_a_level_apart_from_unseen_ones():
    X = pd.DataFrame({"state": ["CA", "NY", None] * 20})
    model = TreeRegressor().fit(X, X["state"].isna())
    np.testing.assert_allclose(
        model.predict(pd.DataFrame({"state": [None, "TX"]})), [1, 0], atol=1e-12
    )
    assert model.predict(pd.DataFrame({"state": [np.nan]})) == pytest.approx(1)


@pytest.mark.parametrize(
    "respell",
    [
        lambda X: X.astype({"colour": object}),
        lambda X: X.astype({"colour": pd.CategoricalDtype(["red", "pink", "blue", "grün"])}),
        lambda X: X.assign(shop=X["shop"].cat.reorder_categories(X["shop"].cat.categories[::-1])),
        lambda X: X.assign(shop=X["shop"].astype(float).astype("category")),
        lambda X: X.astype({"a": "Float64", "b": object}),
    ],
)
def test_levels_are_matched_by_value(respell):
    X, y = mixed(2000)
    model = BoostingRegressor(20).fit(X, y)
    expected = model.predict(X)
    np.testing.assert_array_equal(model.predict(respell(X)), expected)
    np.testing.assert_array_equal(BoostingRegressor(20).fit(respell(X), y).predict(X), expected)
    np.testing.assert_array_equal(model.predict(X.astype({"shop": int})[:1]), expected[:1])


def test_a_polars_frame_with_text_gives_the_same_model():
    X, y = mixed(500)
    X = X.astype({"shop": str})
    frame = pl.from_pandas(X)
    expected = BoostingRegressor(5).fit(X, y, X, y).predict(X)
    model = BoostingRegressor(5).fit(frame, y, frame, y)
    np.testing.assert_array_equal(model.predict(frame), expected)


def test_a_number_and_its_text_are_one_level():
    X = pd.DataFrame({"code": [1, "1", "a", 2] * 20})
    model = TreeRegressor().fit(X, [0, 2, 5, 9] * 20)
    np.testing.assert_allclose(model.predict(X[:4]), [1, 1, 5, 9])


def test_levels_that_only_other_rows_have_change_nothing():
    X, y = mixed(600)
    seen = X[:300].assign(shop=X["shop"][:300].cat.remove_unused_categories())
    np.testing.assert_equal(
        BoostingRegressor(5).fit(X[:300], y[:300]).to_arrays(),
        BoostingRegressor(5).fit(seen, y[:300]).to_arrays(),
    )


def test_a_column_that_changes_kind_is_named():
    X, y = mixed(200)
    model = BoostingRegressor(2).fit(X, y)
    with pytest.raises(ValueError, match="'shop' must hold numbers"):
        model.predict(X.assign(shop="corner"))
    with pytest.raises(ValueError, match="'colour' must hold text"):
        model.predict(X.assign(colour=1))
    with pytest.raises(ValueError, match=r"\['a'\] must hold numbers"):
        model.predict(X.assign(a="many"))
    with pytest.raises(ValueError, match="'when' has the type datetime"):
        model.fit(X.assign(when=pd.Timestamp("2020-01-01")), y)


def test_tens_of_thousands_of_levels_are_learned():
    random = np.random.default_rng(0)
    ids = random.integers(20_000, size=220_000)
    y = random.normal(size=20_000)[ids] + random.normal(0, 0.5, len(ids))
    X = pd.DataFrame({"id": pd.Categorical(ids)})
    model = BoostingRegressor(40, learning_rate=0.2, max_depth=4).fit(X[20_000:], y[20_000:])
    assert model.score(X[:20_000], y[:20_000]) > 0.74  # the true effects reach 0.8


@pytest.mark.parametrize("n_levels", [200, 3000, 10**9])
def test_a_meaningless_id_neither_leaks_nor_harms(n_levels):
    X, y = numbers(12_000, 3)
    X = pd.DataFrame(X)
    with_id = X.copy()
    with_id[3] = pd.Categorical(np.random.default_rng(1).integers(n_levels, size=len(y)))

    def fitted(X):
        return BoostingRegressor(100, learning_rate=0.1, max_depth=5).fit(X[:6000], y[:6000])

    model = fitted(with_id)
    assert model.score(with_id[6000:], y[6000:]) > fitted(X).score(X[6000:], y[6000:]) - 0.015
    assert model.feature_importances_[3] < 0.06
