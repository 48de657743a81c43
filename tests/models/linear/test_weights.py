"""Sample weights, contributions and fixed step counts."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from gradlab import BatchGDRegressor, NormalEquationRegressor, StochasticGDRegressor
from gradlab.models.peers.ridge import RidgeRegressor
from tests.models.linear.cases import as_sparse, naive_stochastic, table

DESCENTS = [BatchGDRegressor, StochasticGDRegressor]
every_model = pytest.mark.parametrize("model", [*DESCENTS, NormalEquationRegressor, RidgeRegressor])


def weighted_table(n_rows=300, width=4):
    """The heavy rows follow another line, so ignoring the weights shows."""
    data = table(n_rows, width)
    weights, weights_val = (
        np.random.default_rng(1).gamma(2, 5, len(y)) for y in (data.y, data.y_val)
    )
    y = data.y + (weights > 10) * 2 * data.X[:, 0]
    return data._replace(y=y, sample_weight=weights, sample_weight_val=weights_val)


def ridge(data, l2_penalty):
    alpha = l2_penalty * data.sample_weight.sum()
    return Ridge(alpha, solver="svd").fit(data.X, data.y, data.sample_weight)


@pytest.mark.parametrize("model", [NormalEquationRegressor, BatchGDRegressor])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(300, 4), (40, 150), (15, 2100)])
def test_the_weighted_optimum_is_ridges(model, form, shape):
    data = weighted_table(*shape)
    data.X[:, 1] += 1000
    fitted = model(l2_penalty=1).fit(form(data.X), data.y, sample_weight=data.sample_weight)
    np.testing.assert_allclose(fitted.coef_, ridge(data, 1).coef_, atol=1e-6)


def test_nearly_collinear_columns_are_refined_with_the_weights():
    data = weighted_table()
    data.X[:, 1] = data.X[:, 0] + 1e-4 * data.X[:, 1]
    np.testing.assert_allclose(NormalEquationRegressor().fit(*data).coef_, ridge(data, 0).coef_)


@pytest.mark.parametrize(
    ("model", "close"), [(RidgeRegressor, 1e-9), (StochasticGDRegressor, 0.05)]
)
def test_the_other_solvers_reach_it_too(model, close):
    data = weighted_table(3000)
    fitted = model(l2_penalty=0.1).fit(data.X, data.y, sample_weight=data.sample_weight)
    np.testing.assert_allclose(fitted.coef_, ridge(data, 0.1).coef_, atol=close)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("width", "batch_size"), [(4, 1), (40, 1), (4, 7)])
def test_weighted_updates_equal_the_naive_loop(width, batch_size, is_sparse):
    data = weighted_table(90, width)
    model = StochasticGDRegressor(0.002, 0.1, 2, patience=None, batch_size=batch_size)
    model.fit(*(as_sparse(data) if is_sparse else data))
    weights = data.sample_weight / data.sample_weight.mean()
    points, losses = naive_stochastic(data.X, data.y, [0.002] * 2, 0.1, batch_size, 0, weights)
    np.testing.assert_allclose([*model.coef_, model.intercept_], points[-1])
    np.testing.assert_allclose(model.history_.traces["update_loss"], losses)


@pytest.mark.parametrize("model", DESCENTS)
@pytest.mark.parametrize("width", [4, 400])
def test_both_curves_are_weighted(model, width):
    data = weighted_table(width=width)
    fitted = model(n_iterations=20).fit(*data)
    kept = {name: at[fitted.history_.best_step] for name, at in fitted.history_.curves.items()}
    for name, X, y, weights in [
        ("train_loss", data.X, data.y, data.sample_weight),
        ("val_loss", data.X_val, data.y_val, data.sample_weight_val),
    ]:
        loss = np.average((fitted.predict(X) - y) ** 2, weights=weights) / 2
        assert kept[name] == pytest.approx(loss)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_weights_are_refused(bad):
    data = weighted_table()
    data.sample_weight_val[3] = bad
    with pytest.raises(ValueError, match="sample_weight"):
        BatchGDRegressor().fit(*data)


@every_model
def test_contributions_add_up_from_the_mean_prediction(model):
    data = weighted_table()
    fitted = model().restore(model().fit(*data).to_arrays())
    start, parts = fitted.contributions(data.X)
    np.testing.assert_allclose(start + parts.sum(axis=1), fitted.predict(data.X))
    np.testing.assert_allclose(np.average(parts, 0, data.sample_weight), 0, atol=1e-12)

    start, parts = fitted.contributions(sparse.csr_array(data.X))
    np.testing.assert_allclose(start + parts.sum(axis=1), fitted.predict(data.X))


def test_a_model_stored_without_means_measures_contributions_from_zero():
    stored = {"coef": np.array([2.0, 3.0]), "intercept": np.array(1.0)}
    model = NormalEquationRegressor().restore(stored)
    start, parts = model.contributions([[1, 2]])
    assert (start, parts.tolist()) == (1, [[2, 6]])


@pytest.mark.parametrize("model", DESCENTS)
def test_fixed_steps_retrace_the_best_step_without_validation_rows(model):
    data = table(60, 20, noise=2)
    stopped = model(tol=0.01).fit(*data)
    fixed = model(tol=0.01, **stopped.fixed_steps(stopped.history_.best_step, 1))
    assert stopped.stops_early
    assert not fixed.stops_early
    np.testing.assert_array_equal(fixed.fit(data.X, data.y).coef_, stopped.coef_)
    model(**stopped.fixed_steps(0, 1.25)).fit(data.X, data.y)
