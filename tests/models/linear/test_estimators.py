"""What holds for every linear solver."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

from gradlab import (
    BatchGDRegressor,
    DivergenceError,
    NormalEquationRegressor,
    StochasticGDRegressor,
)
from gradlab.models.contract import TrainingData
from gradlab.models.stopping import stopping_point
from tests.models.linear.cases import as_sparse, table

DESCENTS = [BatchGDRegressor, StochasticGDRegressor]
every_descent = pytest.mark.parametrize("solver", DESCENTS)
every_solver = pytest.mark.parametrize("solver", [*DESCENTS, NormalEquationRegressor])


def fit_or_error(model, data):
    try:
        return model.fit(*data)
    except DivergenceError as error:
        return error


def assert_same_fit(one, other):
    assert type(one) is type(other)
    if isinstance(one, DivergenceError):
        np.testing.assert_equal(vars(one.history), vars(other.history))
    else:
        np.testing.assert_equal(vars(one.history_), vars(other.history_))
        np.testing.assert_equal(one.to_arrays(), other.to_arrays())


@every_solver
def test_scikit_learn_conventions(solver):
    # As for SGDRegressor: a repeated row is shuffled apart, so the fits agree only roughly.
    inexact = {
        f"check_sample_weight_equivalence_on_{kind}_data": "" for kind in ("dense", "sparse")
    }
    excused = inexact if solver is StochasticGDRegressor else None
    check_estimator(solver(), on_skip=None, expected_failed_checks=excused)


@every_descent
@pytest.mark.parametrize(
    "data",
    [table(1500, 5), table(90, 140), as_sparse(table(15, 2100))],
    ids=["narrow", "wide", "sparse"],
)
def test_settings_fitted_together_equal_their_own_fits(solver, data, tmp_path):
    limits = [(3, None, 0), (60, 2, 0.01), (60, 5, 1e-6)]
    models = [
        solver(rate, l2_penalty, n_iterations=cap, patience=patience, tol=tol)
        for rate, l2_penalty, (cap, patience, tol) in product(["auto", 2e-4, 3], [0, 0.1], limits)
    ]
    joblib.dump(solver().prepare(data), tmp_path / "prepared")
    results = solver.fit_together(models, data, joblib.load(tmp_path / "prepared", mmap_mode="c"))
    for model, result in zip(models, results, strict=True):
        assert_same_fit(result, fit_or_error(clone(model), data))
    fitted = [result for result in results if not isinstance(result, DivergenceError)]
    assert len(fitted) == 12
    for model, predicted in zip(fitted, solver.predict_together(fitted, data.X_val), strict=True):
        np.testing.assert_array_equal(predicted, model.predict(data.X_val))


@every_descent
def test_reporting_progress_more_often_changes_nothing(solver, monkeypatch):
    data, reports = table(3000), []
    expected = solver(0.001, 0.1, 20, patience=None).fit(*data)
    for module in "descent", "stochastic":
        monkeypatch.setattr(f"gradlab.models.linear.{module}.WORK_BETWEEN_REPORTS", 1)
    (result,) = solver.fit_together([clone(expected)], data, None, lambda *r: reports.append(r))
    assert_same_fit(result, expected)
    assert reports == sorted(reports)
    assert set(reports) >= {(step, 20) for step in range(1, 21)}


@every_solver
def test_any_thread_count_gives_the_same_digits(solver):
    data = table(12_000, 100)
    model = solver() if solver is NormalEquationRegressor else solver(n_iterations=3)
    fits = []
    for n_threads in 1, 3:
        with threadpool_limits(n_threads, "blas"):
            fits.append(clone(model).fit(*data))
    assert_same_fit(*fits)


@every_solver
def test_fits_from_several_threads_leave_blas_as_they_found_it(solver):
    data = table()
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        list(pool.map(lambda _: solver().fit(*data), range(24)))
        assert threadpool_info() == before


@every_descent
@pytest.mark.parametrize(("cap", "outcome"), [(500, "stopped_early"), (25, "capped")])
def test_early_stopping_keeps_the_best_step(solver, cap, outcome):
    data = table(30, 20, noise=2)
    rate = 0.1 if solver is BatchGDRegressor else 0.004
    whole = solver(rate, n_iterations=cap, patience=None).fit(*data).history_.curves["val_loss"]
    model = solver(rate, n_iterations=cap, patience=25, tol=1e-3).fit(*data)
    best, stop = stopping_point(whole, 1e-3 * data.y.var() / 2, 25)
    assert (model.history_.outcome, model.history_.best_step) == (outcome, best)
    assert best < model.n_iter_ == (stop or cap)
    np.testing.assert_array_equal(model.history_.curves["val_loss"], whole[: model.n_iter_ + 1])
    assert np.mean((model.predict(data.X_val) - data.y_val) ** 2) / 2 == pytest.approx(whole[best])


@every_descent
@pytest.mark.parametrize("rate", [2.0, 1e300])
def test_divergence_leaves_a_finite_history_and_no_model(solver, rate):
    model = solver().fit(*table())
    error = pickle.loads(pickle.dumps(fit_or_error(model.set_params(learning_rate=rate), table())))
    assert error.history.outcome == "diverged"
    for values in (
        error.history.curves | error.history.traces | error.history.diagnostics
    ).values():
        assert np.isfinite(values).all()
    assert not hasattr(model, "coef_")


@every_solver
@pytest.mark.parametrize(("factor", "offset"), [(1e6, 0), (1e-6, 0), (1, 1e9)])
def test_the_units_of_the_target_leave_r2_unchanged(solver, factor, offset):
    data = table()
    moved = data._replace(y=data.y * factor + offset, y_val=data.y_val * factor + offset)
    r2 = solver().fit(*data).score(*data[2:4])
    assert solver().fit(*moved).score(*moved[2:4]) == pytest.approx(r2, abs=1e-6)
    assert r2 > NormalEquationRegressor().fit(*data).score(*data[2:4]) - 0.005


@every_solver
@pytest.mark.filterwarnings("error")
def test_degenerate_tables(solver):
    X, y, *_ = table()
    assert (solver().fit(X, np.full(300, 0.1)).predict(X) == 0.1).all()
    for constant in 0.0, 1.0, 0.1:
        predicted = solver().fit(np.full((300, 2), constant), y).predict([[constant, 5]])
        assert predicted == pytest.approx(y.mean(), rel=0.01)
    assert solver().fit(X[:1], y[:1]).predict(X[:2]) == pytest.approx(y[0])
    assert solver().fit(X[:2], y[:2]).predict(X[:2]) == pytest.approx(y[:2], abs=0.02)
    y[0] *= 1e6
    assert solver().fit(X, y).score(X, y) >= -1e-12
    with pytest.raises(ValueError, match="too large"):
        solver().fit(X * 1e200, y)


@every_solver
def test_layout_does_not_matter_and_a_row_predicts_alike_alone(solver):
    X, y, *_ = table(width=11)
    expected = solver().fit(X, y).predict(X)
    for form in np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], pd.DataFrame(X), X.tolist():
        np.testing.assert_allclose(solver().fit(form, pd.Series(y)).predict(form), expected)
    model = solver().fit(X, y)
    assert [model.predict(X[i : i + 1])[0] for i in range(20)] == expected[:20].tolist()


@every_solver
def test_stored_arrays(solver):
    X, y, *_ = table()
    X = pd.DataFrame(X, columns=list("abcd"))
    model = solver().fit(X, y)
    arrays = model.to_arrays()
    assert not any(array.dtype.hasobject for array in arrays.values())
    np.testing.assert_array_equal(solver().restore(arrays).predict(X), model.predict(X))
    with pytest.raises(ValueError, match="same order"):
        solver().restore(arrays).predict(X[list("dcba")])
    for damage in {"coef": np.full(4, np.nan)}, {"coef": np.ones(3)}, {"intercept": np.ones(2)}:
        with pytest.raises(ValueError, match="stored"):
            solver().restore(arrays | damage)


@pytest.mark.parametrize(
    "setting",
    [{"learning_rate": -1}, {"learning_rate": np.nan}, {"l2_penalty": np.inf}, {"patience": 0}],
)
@every_descent
def test_bad_settings_are_named(solver, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        solver(**setting).fit(*table())


def test_validation_rows_come_with_their_targets():
    with pytest.raises(ValueError, match="both X_val and y_val"):
        BatchGDRegressor().fit(*TrainingData(*table()[:3]))


def test_importing_the_models_imports_none_of_the_pipeline():
    heavy = "{'mlflow', 'hydra', 'matplotlib'}"
    script = f"import sys, gradlab.models.linear; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
