import pickle

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1

from gradlab import BoostingRegressor, DivergenceError
from gradlab.models.contract import TrainingData
from gradlab.models.stopping import stopping_point
from gradlab.models.trees import estimators
from tests.models.trees.examples import mixed, plain

DATA = TrainingData(*mixed(800), *mixed(300, seed=3))


def test_curves_are_the_losses_of_the_staged_predictions():
    X, y, X_val, y_val = DATA[:4]
    X, X_val = X.drop(columns="shop"), X_val.drop(columns="shop")
    model = BoostingRegressor(15, patience=None).fit(X, y, X_val, y_val)
    for name, rows, target in (("train_loss", X, y), ("val_loss", X_val, y_val)):
        stages = [y.mean(), *model.staged_predict(rows)]
        expected = [np.mean((stage - target) ** 2) / 2 for stage in stages]
        np.testing.assert_allclose(model.history_.curves[name], expected)
        np.testing.assert_array_equal(stages[-1], model.predict(rows))


@pytest.mark.parametrize(("patience", "tol"), [(1, 0), (8, 0), (8, 0.02)])
def test_early_stopping_keeps_the_best_tree(patience, tol):
    full = BoostingRegressor(200, learning_rate=0.3, patience=None).fit(*DATA)
    train_loss, val_loss = full.history_.curves.values()
    best, stop = stopping_point(val_loss, tol * train_loss[0], patience)
    model = clone(full).set_params(patience=patience, tol=tol).fit(*DATA)
    assert (full.history_.outcome, full.n_trees_) == ("capped", 200)
    assert model.history_.outcome == "stopped_early"
    assert model.n_trees_ == model.history_.best_step == best
    np.testing.assert_array_equal(model.history_.curves["val_loss"], val_loss[: stop + 1])
    assert np.mean((model.predict(DATA.X_val) - DATA.y_val) ** 2) / 2 == pytest.approx(
        val_loss[best]
    )


@pytest.mark.parametrize("noise", [0.01, 5])
def test_the_defaults_finish_the_job(noise):
    X, y = make_friedman1(4000, noise=noise, random_state=0)
    model = BoostingRegressor().fit(X[1000:], y[1000:], X[:1000], y[:1000])
    assert model.history_.outcome == "stopped_early"
    assert (model.n_trees_ > 600) == (noise < 1)
    assert clone(model).fit(X, y).n_trees_ == 600


def test_a_large_table_gets_a_lower_cap(monkeypatch):
    monkeypatch.setattr(estimators, "_CELL_BUDGET", 700 * DATA.X.size)
    assert BoostingRegressor(patience=1000).fit(*DATA).history_.curves["val_loss"].size == 701


def test_fixed_steps_train_as_long_without_validation_rows():
    model = BoostingRegressor(learning_rate=0.3).fit(*DATA)
    fixed = clone(model).set_params(**model.fixed_steps(model.history_.best_step, 1.0))
    assert model.stops_early
    assert not fixed.stops_early
    np.testing.assert_equal(fixed.fit(DATA.X, DATA.y).to_arrays(), model.to_arrays())
    assert model.fixed_steps(100, 1.25)["n_trees"] == 114


def test_no_tree_is_kept_if_none_helps():
    model = BoostingRegressor(20).fit(DATA.X, DATA.y, DATA.X, -DATA.y)
    assert (model.n_trees_, model.history_.outcome) == (0, "capped")
    restored = BoostingRegressor().restore(model.to_arrays())
    assert (restored.predict(DATA.X) == DATA.y.mean()).all()
    assert len(model.trace(DATA.X[:1])) == 1


@pytest.mark.parametrize("data", [DATA, TrainingData(DATA.X, DATA.y)])
def test_each_shared_fit_equals_its_own(data, tmp_path):
    settings = [(40, 3, 0), (5, None, 0), (90, None, 0), (200, 10, 0.01), (5, 50, 0)]
    models = [BoostingRegressor(n, learning_rate=0.3, patience=p, tol=t) for n, p, t in settings]
    joblib.dump(models[0].prepare(data), tmp_path / "bins")
    prepared = joblib.load(tmp_path / "bins", mmap_mode="r")
    shared = BoostingRegressor.fit_together(models, data, prepared)
    predictions = BoostingRegressor.predict_together(shared, DATA.X_val)
    for model, prediction in zip(shared, predictions, strict=True):
        alone = clone(model).fit(*data)
        np.testing.assert_equal(model.to_arrays(), alone.to_arrays())
        np.testing.assert_equal(vars(model.history_), vars(alone.history_))
        np.testing.assert_array_equal(prediction, alone.predict(DATA.X_val))


@pytest.mark.parametrize("rate", [2.05, 5, 1e300])
@pytest.mark.parametrize("patience", [None, 2])
def test_a_diverging_fit_is_an_error_with_a_finite_history(rate, patience):
    model = (
        plain(n_trees=3).fit(*DATA).set_params(n_trees=600, learning_rate=rate, patience=patience)
    )
    with pytest.raises(DivergenceError, match="Rates above 2") as caught:
        model.fit(*DATA)
    history = pickle.loads(pickle.dumps(caught.value)).history
    assert history.outcome == "diverged"
    assert np.isfinite(list(history.curves.values())).all()
    assert not hasattr(model, "n_trees_")


def test_progress_is_reported_and_may_interrupt():
    data, reports = TrainingData(*mixed(20_000)), []
    model = BoostingRegressor(30)
    prepared = model.prepare(data)
    model.fit_together([model], data, prepared, lambda *report: reports.append(report))
    assert reports == sorted(reports)
    assert reports[-1] == (30, 30)

    def interrupt(done, most):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit_together([model.set_params(n_trees=10**9)], data, prepared, interrupt)
