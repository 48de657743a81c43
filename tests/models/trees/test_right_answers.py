import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from gradlab import BoostingRegressor, TreeRegressor
from gradlab.models import workers
from gradlab.models.table import InputTable
from gradlab.models.trees import workspace
from tests.models.trees import naive
from tests.models.trees.examples import mixed, numbers, plain


def test_the_published_demo(public_data):
    train, test = (
        np.loadtxt(public_data / "boosting-demo" / name, delimiter=",")
        for name in ("synthetic_train_200.txt", "synthetic_test_40.txt")
    )
    model = plain(n_trees=200, max_depth=2, learning_rate=0.05).fit(train[:, :5], train[:, 5])

    def accuracy(rows):
        return np.mean(np.abs(model.predict(rows[:, :5]) - rows[:, 5]) < 0.15 * np.abs(rows[:, 5]))

    assert (accuracy(train), accuracy(test)) == (0.95, 0.825)
    trace = model.trace(train[:1, :5]).round(4)
    assert list(trace["prediction"][:6]) == [0.3493, 0.3470, 0.3449, 0.3448, 0.3428, 0.3434]
    assert list(-trace["output"][1:6]) == [0.0462, 0.0427, 0.0021, 0.0390, -0.0124]
    assert trace["prediction"].iloc[-1] == 0.4746


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "depth", "min_split", "min_leaf"),
    [(300, 1, 2, 2, 1), (500, 7, 9, 30, 1), (3000, 15, 5, 2, 7), (70_000, 2, 3, 2, 1)],
)
def test_equals_scikit_learn_where_bins_cover_every_value(
    n_rows, n_columns, depth, min_split, min_leaf
):
    X, y = numbers(n_rows, n_columns)
    X = X.round(1)
    shape = {"max_depth": depth, "min_samples_split": min_split, "min_samples_leaf": min_leaf}
    ours = plain(n_trees=8, learning_rate=0.3, **shape).fit(X, y)
    theirs = GradientBoostingRegressor(n_estimators=8, learning_rate=0.3, **shape).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)
    np.testing.assert_allclose(2 * ours.history_.curves["train_loss"][1:], theirs.train_score_)
    tree = DecisionTreeRegressor(**shape).fit(X, y)
    np.testing.assert_allclose(
        TreeRegressor(**shape).fit(X, y).predict(X), tree.predict(X), atol=1e-7
    )


def test_importances_equal_scikit_learn():
    X, y = numbers(2000)
    X, shape = X.round(1), {"max_depth": 3, "min_samples_leaf": 30}
    np.testing.assert_allclose(
        plain(n_trees=20, learning_rate=0.1, **shape).fit(X, y).feature_importances_,
        GradientBoostingRegressor(n_estimators=20, **shape).fit(X, y).feature_importances_,
        atol=1e-8,
    )


@given(
    seed=st.integers(0, 999),
    depth=st.integers(1, 4),
    min_leaf=st.integers(1, 6),
    l2_penalty=st.sampled_from([0, 0.5, 10]),
)
def test_equals_a_naive_loop_with_blanks_and_categories(seed, depth, min_leaf, l2_penalty):
    X, y = numbers(80, 4, seed)
    X = np.round(2 * X)
    X[:, :2][np.random.default_rng(seed).random((80, 2)) < 0.2] = np.nan
    frame = pd.DataFrame(X).astype({3: "category"})
    model = plain(
        n_trees=3,
        learning_rate=0.5,
        max_depth=depth,
        min_samples_leaf=min_leaf,
        l2_penalty=l2_penalty,
    )
    expected = naive.boosted_predictions(X, y, 3, 0.5, depth, min_leaf, l2_penalty, {3})
    np.testing.assert_allclose(model.fit(frame, y).predict(frame), expected, atol=1e-9)


@pytest.mark.parametrize("depth", [3, 7, 12])
def test_a_row_gets_the_naive_prediction_in_a_batch_of_any_size(depth):
    X, y = mixed(5000)
    model = plain(n_trees=5, max_depth=depth, max_features=0.5).fit(X, y)
    X, _ = mixed(5000, seed=5)
    binner = model.forest_.binner
    bins = binner.bin_table(InputTable(X, binner.levels))
    np.testing.assert_array_equal(bins[0], naive.bins_of(X["a"], binner.edges[0]))
    expected = [naive.walk(model.forest_, row) for row in bins.T[-300:]]
    for size in (1, 3, 50, 300, 5000):
        np.testing.assert_array_equal(model.predict(X[-size:])[-300:], expected[-size:])


@pytest.mark.parametrize("n_rows", [9, 3000, 70_000])
def test_results_are_identical_for_any_thread_count(n_rows, monkeypatch):
    (X, y), (X_val, y_val) = mixed(n_rows), mixed(5000, seed=3)
    monkeypatch.setattr(workspace, "_CELLS_PER_THREAD", 1)
    results = []
    for n_threads in (1, 2, 3, 7, 32):
        monkeypatch.setattr(workers, "thread_count", lambda n=n_threads: n)
        model = BoostingRegressor(10, min_samples_leaf=1).fit(X, y, X_val, y_val)
        results.append([model.to_arrays(), model.history_.curves, model.predict(X)])
    for result in results[1:]:
        np.testing.assert_equal(result, results[0])


@pytest.mark.parametrize(("factor", "offset"), [(1e6, 0), (1e-6, 0), (1, 1e9), (1e-100, 0)])
def test_the_targets_units_do_not_matter(factor, offset):
    (X, y), (X_val, y_val) = mixed(1500), mixed(500, seed=3)

    def r2(y, y_val):
        return BoostingRegressor().fit(X, y, X_val, y_val).score(X_val, y_val)

    moved = r2(y * factor + offset, y_val * factor + offset)
    assert moved == pytest.approx(r2(y, y_val), abs=1e-6)


@pytest.mark.parametrize(
    "pair",
    [
        (1.0, np.nextafter(1.0, 2)),
        (np.nextafter(1.0, 0), 1.0),
        (0.0, 1e-7),
        (0.0, 5e-324),
        (2**24, 2**24 + 1),
        (1.6e308, 1.7e308),
        (-np.inf, np.inf),
        (1.0, np.inf),
        (np.nan, np.inf),
    ],
)
def test_close_and_extreme_values_are_told_apart(pair):
    X, y = np.tile(pair, 100)[:, None], np.tile([0.0, 1.0], 100)
    model = TreeRegressor().fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-12)
    np.testing.assert_allclose(model.predict(X[:2]), y[:2], atol=1e-12)


def test_constant_columns_give_the_mean():
    _, y = numbers(50)
    X = np.column_stack([np.ones(50), np.full(50, np.nan)])
    model = plain().fit(X, y)
    np.testing.assert_allclose(model.predict(X), y.mean())
    assert not model.feature_importances_.any()


def test_a_constant_target_is_predicted_exactly():
    X, _ = numbers(70)
    assert (BoostingRegressor().fit(X, np.full(70, 0.1)).predict(X) == 0.1).all()


def test_two_rows():
    X, y = [[0.0], [1.0]], [3.0, 5.0]
    np.testing.assert_allclose(plain(learning_rate=0.5).fit(X, y).predict(X), y)
    np.testing.assert_allclose(BoostingRegressor().fit(X, y).predict(X), 4, atol=0.5)


def test_one_huge_target_does_not_drown_the_rest():
    X, y = numbers(20_000)
    X, y[0] = X.round(1), 1e6
    X[0, 1] = 99
    ours = plain(n_trees=5, max_depth=4, learning_rate=0.5).fit(X, y)
    theirs = GradientBoostingRegressor(n_estimators=5, max_depth=4, learning_rate=0.5).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)
    assert np.isfinite(BoostingRegressor(50).fit(X, y).predict(X)).all()


@pytest.mark.parametrize("raised_by", [1e6, 1e12, 1e15])
@pytest.mark.parametrize("model", [TreeRegressor(), plain(n_trees=3, min_samples_leaf=10)])
def test_far_out_targets_cost_the_other_rows_no_precision(model, raised_by, monkeypatch):
    X, y = numbers(20_000)
    flag = np.arange(len(y)) % 1000 == 0
    X, y = np.column_stack([X.round(1), flag]), y + raised_by * flag
    model.set_params(**{"learning_rate": 1.0} if isinstance(model, BoostingRegressor) else {})
    found = model.fit(X, y).predict(X)
    # The flag takes one level, so the reference is a tree on the other rows alone.
    alone = DecisionTreeRegressor(max_depth=7, min_samples_leaf=10).fit(X[~flag], y[~flag])
    if isinstance(model, TreeRegressor):
        gaps = np.abs(found - alone.predict(X))[~flag]
        assert np.median(gaps) < 1e-18 * raised_by + 1e-8
    assert np.std((found - y)[~flag]) < 1.001 * np.std((alone.predict(X) - y)[~flag])
    monkeypatch.setattr(workers, "thread_count", lambda: 3)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), found)


def test_a_pure_node_is_not_split():
    X = np.arange(200.0)[:, None]
    model = TreeRegressor(min_samples_leaf=1).fit(X, np.where(X[:, 0] < 70, 0.1, 0.7))
    assert len(model.tree_nodes()) == 3


def test_the_deepest_tree_splits_until_it_runs_out_of_rows_or_depth():
    X, y = numbers(3000)
    X = np.column_stack([X, *divmod(np.arange(3000), 100)])  # no two rows share all bins
    nodes = TreeRegressor(32, min_samples_leaf=1).fit(X, y).tree_nodes()
    leaves = [node for node in nodes if not node.children]
    assert sum(leaf.rows for leaf in leaves) == 3000
    assert {leaf.depth for leaf in leaves if leaf.rows > 1} == {32}


def test_subsampling_draws_the_stated_shares_and_follows_the_seed():
    X, _ = numbers(4000, 4)
    settings = {"n_trees": 200, "max_depth": 1, "learning_rate": 1e-4}

    def fit(seed):
        return plain(**settings, subsample=0.3, max_features=0.25, random_state=seed).fit(
            X, X[:, 0]
        )

    model = fit(1)
    roots = [model.tree_nodes(index)[0] for index in range(200)]
    assert np.mean([root.rows for root in roots]) == pytest.approx(1200, rel=0.01)
    assert np.mean([root.question.startswith("x0") for root in roots]) == pytest.approx(
        0.25, abs=0.1
    )
    assert (model.predict(X) == fit(1).predict(X)).all()
    assert (model.predict(X) != fit(2).predict(X)).all()
