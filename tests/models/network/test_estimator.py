import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.utils.estimator_checks import check_estimator

from gradlab import DivergenceError, NetworkRegressor
from gradlab.models.contract import TrainingData
from gradlab.models.losses import make_loss
from gradlab.models.network import budget, ensemble, examples, training


def small(**settings):
    return NetworkRegressor(**{"n_iterations": 20, "n_members": 2, "width": 32} | settings)


def shop(n_rows, seed):
    """A blank size means +3, a blank colour -2, and `noise` nothing."""
    rng = np.random.default_rng(seed)
    size = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows))
    colour, branch = rng.integers(4, size=n_rows), rng.integers(60, size=n_rows)
    X = pd.DataFrame(
        {
            "colour": np.array(["red", "green", "blue", None])[colour],
            "size": size,
            "branch": pd.Categorical(branch),
            "noise": rng.normal(size=n_rows),
        }
    )
    y = np.where(np.isnan(size), 3, 2 * size) + np.array([0, 1, 2, -2])[colour] + np.sin(branch)
    return X, y + rng.normal(0, 0.1, n_rows)


X, Y = shop(2000, 0)
X_VAL, Y_VAL = shop(500, 1)


@pytest.fixture(scope="module")
def fitted():
    return small().fit(X, Y, X_VAL, Y_VAL)


def test_scikit_learns_checks():
    check_estimator(small(n_iterations=30), on_skip=None)


def test_the_defaults_beat_boosting_on_a_smooth_target():
    X, y = make_friedman1(2000, noise=0.5, random_state=0)
    models = (
        NetworkRegressor().fit(X[:800], y[:800], X[800:1000], y[800:1000]),
        HistGradientBoostingRegressor().fit(X[:1000], y[:1000]),
    )
    ours, theirs = (np.std(model.predict(X[1000:]) - y[1000:]) for model in models)
    assert ours < 0.7 * theirs


def test_it_learns_blanks_and_categories(fitted):
    assert fitted.score(X_VAL, Y_VAL) > 0.98


def test_an_unseen_level_is_an_average_one(fitted):
    unseen = fitted.predict(X_VAL.assign(branch=pd.Categorical([99] * len(X_VAL))))
    assert np.abs(unseen - (Y_VAL - np.sin(X_VAL["branch"].astype(int)))).mean() < 0.35


def test_a_blank_that_training_never_had_is_the_median(fitted):
    blank, median = (X_VAL.assign(noise=value) for value in (np.nan, X["noise"].median()))
    np.testing.assert_allclose(fitted.predict(blank), fitted.predict(median), atol=0.01)


@pytest.mark.parametrize("far", [1e3, 1e308, np.inf])
def test_a_far_out_number_counts_as_the_furthest_one_seen(fitted, far):
    for value, furthest in ((far, X["size"].max()), (-far, X["size"].min())):
        predictions = fitted.predict(X_VAL.assign(size=value))
        np.testing.assert_array_equal(predictions, fitted.predict(X_VAL.assign(size=furthest)))
        assert Y.min() <= predictions.min() <= predictions.max() <= Y.max()


def test_awkward_columns_do_no_harm():
    def awkward(X):
        return X.assign(same=7.0, empty=np.nan, size=X["size"] * 1e-9 + 1, code=X.index.astype(str))

    train = awkward(X)
    train.loc[:2, "noise"] = [np.inf, -1e300, 1e300]
    assert small().fit(train, Y).score(awkward(X_VAL), Y_VAL) > 0.95


def test_a_table_of_only_categories_works_from_pandas_and_polars():
    rows = X.astype({"branch": str})[["colour", "branch"]]
    y = np.sin(X["branch"].astype(int)) + rows["colour"].isna()
    model = small().fit(pl.from_pandas(rows), y)
    assert NetworkRegressor().restore(model.to_arrays()).score(rows, y) > 0.98


def test_the_default_rate_suits_a_wide_table():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(900, 3))
    X = causes @ rng.normal(size=(3, 600)) + rng.normal(size=(900, 600))
    y = causes[:, 0] * causes[:, 1] + causes[:, 2]
    assert small(n_members=1).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.9


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-12), (0, 1e30)])
def test_the_targets_units_do_not_matter(shift, factor):
    assert small().fit(X, shift + factor * Y).score(X_VAL, shift + factor * Y_VAL) > 0.98


def test_a_target_too_large_to_square_is_refused():
    with pytest.raises(ValueError, match="too large"):
        small().fit(X, 1e200 * Y)


@pytest.mark.parametrize("loss", ["squared", "huber", "gamma"])
def test_a_constant_target_needs_no_training(loss):
    model = small(loss=loss).fit(X, np.full(len(X), 0.1))
    np.testing.assert_allclose(model.predict(X_VAL), 0.1)
    assert (model.history_.outcome, model.history_.best_step) == ("converged", 0)


def test_results_depend_on_the_seed_but_not_on_threads_or_the_order_of_rows(fitted, monkeypatch):
    expected = fitted.predict(X_VAL)
    for n_threads in (1, 5):
        for module in (training, ensemble):
            monkeypatch.setattr(module, "worker_count", lambda *_, n=n_threads, **__: n)
        monkeypatch.setattr(ensemble, "_WORK_PER_TASK", 1)
        model = small().fit(X[::-1], Y[::-1], X_VAL, Y_VAL)
        np.testing.assert_array_equal(model.predict(X_VAL), expected)
    assert (small(random_state=1).fit(X, Y, X_VAL, Y_VAL).predict(X_VAL) != expected).any()


def test_a_rows_prediction_does_not_depend_on_the_other_rows(fitted):
    alone = [fitted.predict(X_VAL[row : row + 1])[0] for row in range(70)]
    np.testing.assert_array_equal(alone, fitted.predict(X_VAL)[:70])


def test_validation_rows_only_choose_the_epoch(fitted):
    fixed = clone(fitted).set_params(**fitted.fixed_steps(fitted.history_.best_step, 1))
    assert fitted.stops_early and not fixed.stops_early
    np.testing.assert_array_equal(fixed.fit(X, Y).predict(X_VAL), fitted.predict(X_VAL))


def test_the_curves_start_at_the_best_constant_and_the_best_epoch_is_kept():
    rng = np.random.default_rng(0)
    y, y_val, weights = Y + rng.normal(0, 5, 2000), Y_VAL + rng.normal(0, 5, 500), rng.random(500)
    model = small(n_iterations=500, patience=7).fit(X, y, X_VAL, y_val, sample_weight_val=weights)
    history, val_loss = model.history_, model.history_.curves["val_loss"]
    assert (history.outcome, history.best_step) == ("stopped_early", val_loss.argmin())
    assert len(val_loss) - 1 == history.best_step + 7
    assert history.curves["train_loss"][0] == pytest.approx(y.var() / 2)
    for step, prediction in ((0, y.mean()), (history.best_step, model.predict(X_VAL))):
        assert val_loss[step] == pytest.approx(
            np.average((prediction - y_val) ** 2, None, weights) / 2
        )


def test_shared_fits_equal_separate_ones():
    data = TrainingData(X[:200], Y[:200], X_VAL, Y_VAL)
    grid = itertools.product([3, 60], [None, 1, 10], [0, 0.01])
    models = [small(n_iterations=n, patience=patience, tol=tol) for n, patience, tol in grid]
    prepared = pickle.loads(pickle.dumps(models[0].prepare(data)))
    NetworkRegressor.fit_together(models, data, prepared)
    assert len({model.history_.best_step for model in models}) > 2
    for model in models:
        alone = clone(model).fit(*data)
        np.testing.assert_array_equal(model.predict(X_VAL), alone.predict(X_VAL))
        np.testing.assert_equal(vars(model.history_), vars(alone.history_))


@pytest.mark.parametrize("rate", [3, 1e30])
def test_a_large_rate_diverges(rate):
    model = small(learning_rate=rate)
    with pytest.raises(DivergenceError, match="lower rate") as caught:
        model.fit(X, Y, X_VAL, Y_VAL)
    assert np.isfinite(list(caught.value.history.curves.values())).all()
    assert not hasattr(model, "network_")


def test_a_large_penalty_leaves_only_the_mean():
    assert np.abs(small(l2_penalty=1000).fit(X, Y).predict(X_VAL) - Y.mean()).max() < 0.05


def test_progress_is_reported_within_an_epoch_and_can_interrupt(monkeypatch):
    monkeypatch.setattr(training, "_WORK_PER_CALL", 1)
    model, calls = small(), []

    def on_progress(done, total):
        calls.append((done, total))
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit_together([model], TrainingData(X, Y), None, on_progress)
    assert calls.count((0, 20)) > 5
    assert not hasattr(model, "n_features_in_")


def test_a_table_beyond_the_limits_is_sampled(monkeypatch):
    for name, limit in (("_MOST_ROWS", 1500), ("_MOST_VALIDATION_ROWS", 99), ("_MOST_LEVELS", 50)):
        monkeypatch.setattr(examples, name, limit)
    monkeypatch.setattr(budget, "_MOST_EPOCH_ROWS", 700)
    model = small(n_iterations=60)
    coding, train, validation = model.prepare(TrainingData(X, Y, X_VAL, Y_VAL))
    assert (len(train.y), len(validation.y), len(coding.levels[2])) == (1500, 99, 50)
    assert model.fit(X, Y, X_VAL, Y_VAL).score(X_VAL, Y_VAL) > 0.95


@pytest.mark.parametrize("name", ["absolute", "huber", "quantile", "poisson", "gamma", "tweedie"])
def test_each_loss_is_minimised_as_well_as_scikit_learn_does(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    y = rng.gamma(2, 50 * np.exp(X[:, 0] / 2 + np.sin(X[:, 1])))
    theirs = {"absolute": "absolute_error", "huber": "absolute_error", "tweedie": "gamma"}
    peer = HistGradientBoostingRegressor(loss=theirs.get(name, name), quantile=0.9, max_depth=3)
    ours, theirs = (
        model.fit(X[:3000], y[:3000]).predict(X[3000:])
        for model in (small(loss=name, quantile=0.9, n_iterations=10), peer)
    )
    loss = make_loss(name, 0.9).for_target(y)
    assert loss.of_predictions(y[3000:], ours).mean() < loss.of_predictions(y[3000:], theirs).mean()
    assert ours.min() > 0


def test_rates_weighted_by_exposure_give_the_right_total():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(20_000, 2)), rng.uniform(0.01, 1, 20_000)
    rate = 0.2 * np.exp(X[:, 0] / 2)
    claims = rng.poisson(rate * exposure)
    model = small(loss="poisson", n_iterations=5).fit(X, claims / exposure, sample_weight=exposure)
    assert model.predict(X) @ exposure == pytest.approx(claims.sum(), rel=0.02)
    assert np.corrcoef(model.predict(X), rate)[0, 1] > 0.95


def test_weights_decide_between_rows_that_disagree():
    x = np.random.default_rng(0).normal(size=(2000, 1))
    y = np.tile([0.0, 1.0], 1000)
    predictions = small(n_iterations=5).fit(x, y, sample_weight=1 + 8 * y).predict(x)
    assert np.abs(predictions - 0.9).mean() < 0.02


def test_a_target_outside_the_losss_range_is_refused_with_its_position():
    y = np.abs(Y)
    with pytest.raises(ValueError, match="position 7 is -1"):
        small(loss="poisson").fit(X, np.where(np.arange(len(y)) == 7, -1, y))
    with pytest.raises(ValueError, match="above 0"):
        small(loss="gamma").fit(X, y, X_VAL, 0 * Y_VAL)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_contributions_add_up_on_the_links_scale(loss):
    model = small(loss=loss).fit(X, np.exp(Y / 3))
    rows = pd.concat([X_VAL, X_VAL.assign(size=100.0)])
    start, parts = model.contributions(rows)
    assert model.link == make_loss(loss).link
    np.testing.assert_allclose(
        make_loss(loss).to_prediction(start + parts.sum(1)), model.predict(rows)
    )


def test_contributions_recover_the_terms_of_a_sum(fitted):
    _, parts = fitted.contributions(X_VAL)
    colour = X_VAL["colour"].map({"red": 0, "green": 1, "blue": 2}).fillna(-2)
    terms = np.column_stack(
        [colour, (2 * X_VAL["size"]).fillna(3), np.sin(X_VAL["branch"].astype(int)), np.zeros(500)]
    )
    assert np.std(parts - terms, axis=0).max() < 0.25
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert np.argsort(fitted.feature_importances_).tolist() == [3, 2, 0, 1]


def test_the_stored_form_predicts_and_explains_the_same(fitted, tmp_path):
    np.savez(tmp_path / "model.npz", **fitted.to_arrays())
    restored = NetworkRegressor().restore(dict(np.load(tmp_path / "model.npz", allow_pickle=False)))
    np.testing.assert_array_equal(restored.predict(X_VAL), fitted.predict(X_VAL))
    np.testing.assert_equal(restored.contributions(X_VAL), fitted.contributions(X_VAL))
    np.testing.assert_array_equal(restored.feature_importances_, fitted.feature_importances_)


def test_a_damaged_stored_form_is_refused(fitted):
    arrays = fitted.to_arrays()
    del arrays["feature_names"]
    for name, array in arrays.items():
        damaged = [{key: each for key, each in arrays.items() if key != name}]
        if array.ndim and not name.startswith("levels"):
            damaged.append(arrays | {name: array[..., :-1]})
        if array.dtype.kind == "f":
            damaged.append(arrays | {name: array * np.nan})
        for each in damaged:
            with pytest.raises(ValueError, match="damaged"):
                NetworkRegressor().restore(each)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_wild_targets_do_not_sway_a_robust_loss(loss):
    y = np.where(np.arange(len(Y)) % 50 == 0, 1e12, Y)
    assert small(loss=loss).fit(X, y).score(X_VAL, Y_VAL) > 0.97


@pytest.mark.parametrize("n_rows", [10**5, 13 * 10**6])
def test_the_default_work_is_bounded_and_falls_for_wide_tables(n_rows):
    codings = (small().prepare(TrainingData(np.eye(n), np.arange(n))).coding for n in (20, 500))
    narrow, wide = (budget.affordable_epochs(n_rows, coding) for coding in codings)
    assert 2 * wide < narrow <= 12e6 / budget.epoch_rows(n_rows)
