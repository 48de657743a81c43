import numpy as np
import pytest

from gradlab import BatchGDRegressor, DivergenceError, NormalEquationRegressor
from tests.models.linear.cases import (
    as_sparse,
    assert_history_follows,
    naive_batch,
    one_hot_table,
    table,
)


def stable_rate(X, l2_penalty=0):
    with_ones = np.column_stack([X, np.ones(len(X))])
    hessian = with_ones.T @ with_ones / len(X) + np.diag([l2_penalty] * X.shape[1] + [0])
    return 2 / np.linalg.eigvalsh(hessian)[-1]


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("n_rows", "width"), [(90, 1), (90, 21), (30, 150), (12, 2100)])
def test_equals_the_naive_loop(n_rows, width, is_sparse):
    data = table(n_rows, width)
    rate = 0.3 / width
    model = BatchGDRegressor(rate, 0.1, n_iterations=40, patience=None)
    model.fit(*(as_sparse(data) if is_sparse else data))
    assert_history_follows(model, naive_batch(data.X, data.y, rate, 0.1, 40), data)
    assert model.history_.outcome == "capped"


@pytest.mark.parametrize("width", [4, 100])
def test_diagnostics(width):
    X, y, *_ = table(width=width)
    model = BatchGDRegressor(0.01, 0.2, n_iterations=10).fit(X, y)
    exact = NormalEquationRegressor(0.2).fit(X, y)
    distance = np.linalg.norm([*(model.coef_ - exact.coef_), model.intercept_ - exact.intercept_])
    assert model.history_.diagnostics == pytest.approx(
        {
            "learning_rate_used": 0.01,
            "max_stable_rate": stable_rate(X, 0.2),
            "distance_to_optimum": distance,
        }
    )


@pytest.mark.parametrize("l2_penalty", [0, 0.5])
@pytest.mark.parametrize(("rate", "units"), [(0.2, 1), ("auto", 1), ("auto", [1e-5, 1, 30, 1e6])])
def test_converges_to_the_normal_equation(rate, units, l2_penalty):
    X, y, *_ = table()
    model = BatchGDRegressor(rate, l2_penalty).fit(X * units, y)
    exact = NormalEquationRegressor(l2_penalty).fit(X * units, y)
    assert model.history_.outcome == "converged"
    np.testing.assert_allclose(model.coef_, exact.coef_, rtol=1e-7, atol=1e-10)
    assert model.intercept_ == pytest.approx(exact.intercept_)


def test_any_minimiser_of_a_one_hot_table_is_at_distance_zero():
    model = BatchGDRegressor(0.3).fit(*one_hot_table(200, 4))
    assert model.history_.diagnostics["distance_to_optimum"] < 1e-8


@pytest.mark.parametrize("excess", [1.0001, 1.1, 1e200])
def test_any_rate_past_the_limit_diverges_and_the_message_gives_the_limit(excess):
    data = table()
    limit = stable_rate(data.X)
    BatchGDRegressor(limit * 0.999).fit(*data)
    with pytest.raises(DivergenceError, match=f"{limit:.4g}") as caught:
        BatchGDRegressor(limit * excess).fit(*data)
    assert caught.value.history.curves["train_loss"].max() < 1e4


def test_the_trace_of_weights_is_thinned_evenly():
    X, y, *_ = table(200, 100)
    traces = BatchGDRegressor(0.01, n_iterations=6000, patience=None).fit(X, y).history_.traces
    assert traces["weight_steps"].tolist() == list(range(0, 6001, 4))
    np.testing.assert_allclose(traces["weights"], naive_batch(X, y, 0.01, 0, 6000)[::4, :-1])
