import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

from gradlab import NormalEquationRegressor
from tests.models.linear.cases import gradient, one_hot_table, table


def shortest_weights(X, y):
    return np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-11)[0]


@given(st.integers(2, 60), st.sampled_from([1, 7, 40, 200]), st.floats(1e-4, 100), st.booleans())
def test_equals_ridge(n_rows, width, l2_penalty, is_sparse):
    X, y, *_ = table(n_rows, width)
    ridge = Ridge(alpha=n_rows * l2_penalty).fit(X, y)
    ours = NormalEquationRegressor(l2_penalty).fit(sparse.csr_array(X) if is_sparse else X, y)
    np.testing.assert_allclose(ours.coef_, ridge.coef_, atol=1e-8)
    assert ours.intercept_ == pytest.approx(ridge.intercept_)


@pytest.mark.parametrize(("n_rows", "width"), [(100, 5), (10, 30), (20, 300)])
def test_collinear_and_wide_tables_get_the_shortest_weights(n_rows, width):
    X, y, *_ = table(n_rows, width)
    X = np.column_stack([X, 10 * X[:, 0], np.eye(3)[np.arange(n_rows) % 3], np.full(n_rows, 0.1)])
    ours = NormalEquationRegressor().fit(X, y)
    np.testing.assert_allclose(ours.coef_, shortest_weights(X, y), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_units_and_offsets_of_columns_do_not_matter(form):
    X, y = one_hot_table(200, 4)
    X = X.toarray()
    odd = form(X * [1e-9, 1e4, 1, 1, 1, 1] + [0, 2e9, 0, 0, 0, 0])
    expected = NormalEquationRegressor().fit(X, y).predict(X)
    np.testing.assert_allclose(NormalEquationRegressor().fit(odd, y).predict(odd), expected)


def test_nearly_collinear_columns_keep_their_digits():
    X = np.linspace(0, 1, 500)[:, None] ** np.arange(1, 9)
    np.testing.assert_allclose(NormalEquationRegressor().fit(X, X.sum(axis=1)).coef_, 1, rtol=1e-8)


@pytest.mark.parametrize("l2_penalty", [0, 1e-3])
def test_one_hot_column_with_50000_values(l2_penalty):
    X, y = one_hot_table(60_000, 50_000)
    model = NormalEquationRegressor(l2_penalty).fit(X, y)
    point = np.append(model.coef_, model.intercept_)
    assert np.abs(gradient(X, y, point, l2_penalty)).max() < 1e-10
    # Adding one number to every level changes no prediction, so the shortest weights sum to zero.
    assert model.coef_[2:].mean() == pytest.approx(0, abs=1e-8)


def test_wide_sparse_rows_give_the_dense_result():
    X = sparse.random_array((80, 3000), density=0.05, rng=0, format="csr")
    y = table(80).y
    expected = shortest_weights(X.toarray(), y)
    np.testing.assert_allclose(NormalEquationRegressor().fit(X, y).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, np.float32])
def test_makes_no_copy_of_the_table(form):
    X, y, *_ = table(60_000, 50)
    X = form(X + 1000)
    tracemalloc.start()
    NormalEquationRegressor().fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 2
