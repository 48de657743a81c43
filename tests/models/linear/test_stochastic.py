from collections import Counter

import numpy as np
import pytest
from scipy import sparse, stats

from gradlab import DivergenceError, NormalEquationRegressor, StochasticGDRegressor
from gradlab.models.linear.epochs import shuffle
from tests.models.linear.cases import (
    as_sparse,
    assert_history_follows,
    naive_stochastic,
    one_hot_table,
    table,
)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    ("n_rows", "width", "batch_size", "schedule"),
    [
        *((60, width, 1, "constant") for width in (1, 8, 9, 16, 17, 32, 33, 150)),
        (1100, 3, 1, "decaying"),
        (1100, 3, 7, "constant"),
        (60, 40, 16, "decaying"),
        (60, 3, 60, "constant"),
    ],
)
def test_equals_the_naive_loop(n_rows, width, batch_size, schedule, is_sparse):
    data = table(n_rows, width)
    data.X[np.abs(data.X) < 0.5] = 0
    rate = 0.05 / width
    model = StochasticGDRegressor(
        rate, 0.1, 3, patience=None, batch_size=batch_size, schedule=schedule, random_state=7
    ).fit(*(as_sparse(data) if is_sparse else data))
    rates = rate / np.array([1, 1.25, 1.5] if schedule == "decaying" else [1, 1, 1])
    points, losses = naive_stochastic(data.X, data.y, rates, 0.1, batch_size, seed=7)
    assert_history_follows(model, points, data)
    traces = model.history_.traces
    assert len(traces["update_steps"]) >= min(len(losses), 1000)
    np.testing.assert_allclose(traces["update_loss"], losses[traces["update_steps"]], atol=1e-10)


@pytest.mark.parametrize("n_numbers", [0, 3, 12, 40])
@pytest.mark.parametrize("l2_penalty", [0.1, 300])
def test_numbers_before_sparse_columns_equal_the_naive_loop(n_numbers, l2_penalty):
    data = table(1100, 60)
    data.X[:, n_numbers:] *= np.abs(data.X[:, n_numbers:]) > 2.5
    model = StochasticGDRegressor(0.001, l2_penalty, 2, patience=None).fit(*as_sparse(data))
    points, _ = naive_stochastic(data.X, data.y, [0.001] * 2, l2_penalty, 1, seed=0)
    assert_history_follows(model, points, data)


def test_the_automatic_rate_treats_sparse_columns_as_dense_ones():
    X, y, *_ = table(1100, 20)
    X[:, 3:] *= np.abs(X[:, 3:]) > 2
    X *= np.geomspace(0.01, 100, 20)
    model = StochasticGDRegressor(l2_penalty=0.1, n_iterations=3)
    np.testing.assert_allclose(model.fit(sparse.csr_array(X), y).coef_, model.fit(X, y).coef_)


@pytest.mark.parametrize("l2_penalty", [50, 100])
def test_a_penalty_that_wipes_out_the_weights_at_each_update(l2_penalty):
    data = table()
    model = StochasticGDRegressor(0.01, l2_penalty, 2, patience=None).fit(*as_sparse(data))
    points, _ = naive_stochastic(data.X, data.y, [0.01, 0.01], l2_penalty, 1, seed=0)
    assert_history_follows(model, points, data)


@pytest.mark.parametrize("by", ["seed", "epoch"])
def test_every_order_of_the_rows_is_equally_likely(by):
    def shuffled(number):
        order = np.arange(4, dtype=np.uint32)
        shuffle(order, *((number, 0) if by == "seed" else (0, number)))
        return tuple(order)

    counts = Counter(map(shuffled, range(4800)))
    assert len(counts) == 24
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("batch_size", [1, 16])
@pytest.mark.parametrize("l2_penalty", [0, 0.3])
def test_the_automatic_rate_reaches_the_optimum_in_any_units(l2_penalty, batch_size, form):
    X, y, *_ = table(2000)
    X = form(X * [0.3, 1, 30, 1e6] + [0, 2020, 0, 0])
    model = StochasticGDRegressor(l2_penalty=l2_penalty, batch_size=batch_size).fit(X, y)
    exact = NormalEquationRegressor(l2_penalty).fit(X, y)
    assert model.history_.outcome == "converged"
    assert np.abs(model.predict(X) - exact.predict(X)).mean() < 0.02 * y.std()


def test_the_trace_of_updates_is_even_and_bounded():
    model = StochasticGDRegressor(0.01, n_iterations=700).fit(*table()[:2])
    assert model.history_.traces["update_steps"].tolist() == list(range(0, 700 * 300, 128))


def test_one_hot_column_with_50000_values():
    X, y = one_hot_table(60_000, 50_000)
    assert StochasticGDRegressor(0.05, n_iterations=20).fit(X, y).score(X, y) > 0.8


def test_a_blow_up_in_the_first_epoch_leaves_a_trace_and_names_a_safe_rate():
    data = table()
    limit = 2 / (1 + (data.X**2).sum(axis=1).max())
    with pytest.raises(DivergenceError, match=f"below {limit:.4g} are safe") as caught:
        StochasticGDRegressor(5.0).fit(*data)
    assert caught.value.history.diagnostics["safe_rate"] == pytest.approx(limit)
    assert caught.value.history.traces["update_loss"].max() > 1e20
    assert StochasticGDRegressor(limit * 0.99).fit(*data).score(*data[2:4]) > 0


@pytest.mark.parametrize("seed", range(5))
def test_a_fit_that_oscillates_is_unstable_though_its_loss_stays_bounded(seed):
    with pytest.raises(DivergenceError, match="unstable") as caught:
        StochasticGDRegressor(0.1, 15).fit(*table(seed=seed, width=3))
    assert caught.value.history.outcome == "diverged"


@pytest.mark.parametrize("noise", [0.5, 50])
def test_a_rate_above_the_safe_one_that_trains_well_is_kept(noise):
    data = table(2000, noise=noise)
    data.X[0, 0] = 40
    model = StochasticGDRegressor(0.004).fit(*data)
    assert model.history_.diagnostics["safe_rate"] < 0.002
    assert model.score(*data[2:4]) > NormalEquationRegressor().fit(*data).score(*data[2:4]) - 0.2


def test_a_spike_after_an_outlying_row_does_not_make_a_good_fit_unstable():
    data = table(200)
    data.X[0, 0] = 40
    data.y[0] += 40 * NormalEquationRegressor().fit(data.X[1:], data.y[1:]).coef_[0] + 5
    model = StochasticGDRegressor(0.02, n_iterations=100, patience=100).fit(*data)
    after_best = model.history_.curves["train_loss"][model.history_.best_step :]
    assert after_best.max() > data.y.var()
    assert model.score(*data[2:4]) > 0.5
