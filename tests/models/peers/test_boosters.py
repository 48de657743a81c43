import io
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from gradlab import DivergenceError, NormalEquationRegressor
from gradlab.models.contract import TrainingData
from gradlab.models.peers.catboost import CatBoostRegressor
from gradlab.models.peers.hist_gb import HistGBRegressor
from gradlab.models.peers.lightgbm import LightGBMRegressor
from gradlab.models.peers.ridge import RidgeRegressor
from gradlab.models.peers.xgboost import XGBoostRegressor
from gradlab.models.stopping import stopping_point


@pytest.fixture(params=[LightGBMRegressor, XGBoostRegressor, CatBoostRegressor, HistGBRegressor])
def booster(request):
    pytest.importorskip(request.param._module)
    return request.param


def frame(n_rows, seed):
    rng = np.random.default_rng(seed)
    price, kind = rng.normal(size=n_rows), rng.integers(3, size=n_rows)
    X = pd.DataFrame(
        {
            "Price ($), net": np.where(rng.random(n_rows) < 0.05, np.nan, price),
            "größe [m]": pd.Categorical(np.array(["s", "m", None])[kind]),
            "shop": pd.Categorical(rng.integers(2000, size=n_rows)),
            "blank": np.nan,
        }
    )
    return X, 50 + 3 * price + 4 * (kind == 1) + rng.normal(size=n_rows)


DATA = TrainingData(*frame(600, 0), *frame(200, 1))


def half_mse(model, X, y):
    return np.mean((model.predict(X) - y) ** 2) / 2


def test_history_is_in_our_units_and_stops_by_our_rule(booster, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    model = booster(learning_rate=0.3, max_depth=3, patience=4, tol=1e-3).fit(*DATA)
    history, val_loss = model.history_, model.history_.curves["val_loss"]

    assert history.outcome == "stopped_early"
    assert history.curves["train_loss"][0] == pytest.approx(DATA.y.var() / 2)
    expected = stopping_point(val_loss, 1e-3 * DATA.y.var() / 2, 4)
    assert (history.best_step, len(val_loss) - 1) == expected
    close = 1e-2 if booster is CatBoostRegressor else 1e-4  # on the shops' rare levels
    assert half_mse(model, DATA.X_val, DATA.y_val) == pytest.approx(val_loss.min(), rel=close)
    assert model.score(DATA.X_val, DATA.y_val) > 0.4
    if booster is not HistGBRegressor:
        price, size, _, blank = model.feature_importances_
        assert price > size > blank == 0
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_without_validation_rows_every_tree_is_kept(booster):
    X = DATA.X[["Price ($), net"]]
    model = booster(n_trees=8, patience=1).fit(X, DATA.y)
    assert (model.history_.outcome, model.history_.best_step) == ("capped", 8)
    assert list(model.history_.curves) == ["train_loss"]
    last = model.history_.curves["train_loss"][8]
    assert half_mse(model, X, DATA.y) == pytest.approx(last, rel=1e-4)


def test_settings_cut_from_one_fit_equal_their_own_fits(booster):
    changes = [{"n_trees": 5}, {"patience": 2}, {"patience": None}, {"tol": 0.05}]
    base = booster(n_trees=30, learning_rate=0.5, max_depth=3, patience=5)
    models = [clone(base).set_params(**c) for c in changes if set(c) <= booster.free_params]
    models.append(base)
    booster.fit_together(models, DATA, base.prepare(DATA))
    for model, predicted in zip(models, booster.predict_together(models, DATA.X_val), strict=True):
        alone = clone(model).fit(*DATA)
        np.testing.assert_array_equal(predicted, alone.predict(DATA.X_val))
        np.testing.assert_equal(vars(model.history_), vars(alone.history_))


def test_stored_arrays_predict_the_same_whatever_the_order_of_levels(booster):
    model = booster(n_trees=10).fit(*DATA)
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **model.to_arrays())
    file.seek(0)
    arrays = dict(np.load(file))
    restored = booster().restore(arrays)
    reordered = DATA.X_val.astype({"größe [m]": pd.CategoricalDtype(["xl", "s", "m"])})
    np.testing.assert_array_equal(restored.predict(reordered), model.predict(DATA.X_val))
    np.testing.assert_array_equal(restored.predict(reordered[:1]), model.predict(DATA.X_val)[:1])
    with pytest.raises(ValueError, match="damaged"):
        booster().restore(arrays | {"model": np.frombuffer(b"not a model", np.uint8)})


def test_a_constant_target_or_no_useful_tree_predicts_the_mean(booster):
    assert (booster().fit(DATA.X, np.full(600, 0.1)).predict(DATA.X_val) == 0.1).all()
    model = booster(patience=2).fit(DATA.X, DATA.y, DATA.X_val, 100 - DATA.y_val)
    restored = booster().restore(model.to_arrays())
    np.testing.assert_allclose(restored.predict(DATA.X_val), DATA.y.mean())


@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (1, 1e9)])
def test_the_units_of_the_target_hardly_matter(booster, factor, offset):
    X, y = DATA.X.iloc[:, :2], DATA.y * factor + offset
    model = booster(n_trees=10).fit(X, y)
    r2 = booster(n_trees=10).fit(X, DATA.y).score(X, DATA.y)
    assert booster().restore(model.to_arrays()).score(X, y) == pytest.approx(r2, abs=0.01)
    assert model.history_.curves["train_loss"][-1] / (y.var() / 2) == pytest.approx(
        1 - r2, abs=0.05
    )


def test_divergence_is_reported(booster):
    with pytest.raises(DivergenceError, match="learning_rate=5") as caught:
        booster(n_trees=30, learning_rate=5).fit(*DATA)
    assert np.isfinite(caught.value.history.curves["val_loss"]).all()


def test_bad_settings_are_refused_before_any_work(booster):
    with pytest.raises(ValueError, match="n_trees"):
        booster(n_trees=0)._validate_params()
    with pytest.raises(ValueError, match="'learning_rate' cannot be set through options"):
        booster(options={"learning_rate": 1})._validate_params()


@pytest.mark.parametrize(
    ("peer", "options"),
    [
        *((LightGBMRegressor, {key: "quantile"}) for key in ("objective", "loss", "metrics")),
        *((LightGBMRegressor, {key: "dart"}) for key in ("boosting", "boosting_type")),
        (LightGBMRegressor, {"boost": "rf"}),
        (LightGBMRegressor, {"eta": 0.5}),
        (LightGBMRegressor, {"boost_from_average": False}),
        (LightGBMRegressor, {"num_leaves": 3, "max_leaves": 4}),
        (XGBoostRegressor, {"objective": "reg:absoluteerror"}),
        (XGBoostRegressor, {"booster": "dart"}),
        (XGBoostRegressor, {"base_score": 0}),
        (XGBoostRegressor, {"subsamples": 0.5}),
        (CatBoostRegressor, {"loss_function": "Quantile:alpha=0.9"}),
        (CatBoostRegressor, {"posterior_sampling": True}),
        (CatBoostRegressor, {"early_stopping_rounds": 3}),
        (CatBoostRegressor, {"num_trees": 3}),
        (CatBoostRegressor, {"grow_policy": "Lossguide"}),
        (HistGBRegressor, {"quantile": 0.9}),
        (HistGBRegressor, {"validation_fraction": 0.5}),
        (RidgeRegressor, {"alpha": 1}),
        (RidgeRegressor, {"copy_X": False}),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(peer, options):
    pytest.importorskip(getattr(peer, "_module", "sklearn"))
    with pytest.raises(ValueError, match="options"):
        peer(options=options)._validate_params()


@pytest.mark.parametrize(
    ("peer", "options"),
    [
        (LightGBMRegressor, {"max_leaves": 2}),
        (LightGBMRegressor, {"subsample": 0.5}),
        (LightGBMRegressor, {"boosting": "goss"}),
        (LightGBMRegressor, {"linear_tree": True}),
        (LightGBMRegressor, {"feature_fraction": 0.1, "min_gain_to_split": 150}),
        (XGBoostRegressor, {"tree_method": "approx", "max_bin": 8}),
        (XGBoostRegressor, {"num_parallel_tree": 3, "subsample": 0.5}),
        (XGBoostRegressor, {"monotone_constraints": [-1, 0]}),
        (XGBoostRegressor, {"interaction_constraints": [[0], [1]]}),
        (CatBoostRegressor, {"monotone_constraints": [-1, 0]}),
        (CatBoostRegressor, {"boosting_type": "Ordered"}),
        (HistGBRegressor, {"max_bins": 4}),
    ],
)
def test_an_option_changes_the_model_and_its_curve_stays_true(peer, options):
    pytest.importorskip(peer._module)
    data = DATA._replace(X=DATA.X.iloc[:, :2], X_val=DATA.X_val.iloc[:, :2])
    plain = peer(n_trees=40, learning_rate=0.3, max_depth=3, patience=3).fit(*data)
    model = clone(plain).set_params(options=options).fit(*data)
    assert (model.predict(data.X) != plain.predict(data.X)).any()
    kept = model.history_.curves["val_loss"][model.history_.best_step]
    assert half_mse(model, data.X_val, data.y_val) == pytest.approx(kept, rel=1e-5)


def test_a_blank_category_is_a_level_of_its_own(booster):
    X = pd.DataFrame({"kind": ["a", "b", "c", None] * 100})
    y = np.tile([0.0, 0, 9, 9], 100)
    model = booster(n_trees=40, learning_rate=0.5).fit(X, y)
    np.testing.assert_allclose(model.predict(X[:4]), y[:4], atol=0.05)
    assert X["kind"][0] == "a"


def test_a_missing_library_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(ImportError, match=r"pip install '\.\[boosters\]'"):
        XGBoostRegressor().fit(*DATA)


@pytest.mark.parametrize("l2_penalty", [0, 0.3])
def test_ridge_gives_the_penalty_our_meaning(l2_penalty):
    X = pd.get_dummies(DATA.X.iloc[:, :2], dummy_na=True, dtype=float).fillna(0)
    peer = RidgeRegressor(l2_penalty).fit(X, DATA.y)
    ours = NormalEquationRegressor(l2_penalty).fit(X, DATA.y)
    np.testing.assert_allclose(peer.coef_, ours.coef_)
    np.testing.assert_allclose(
        RidgeRegressor().restore(peer.to_arrays()).predict(X), ours.predict(X)
    )


def test_scikit_learn_conventions(booster):
    # CatBoost draws at random by row, so a repeated row is not quite a heavier one.
    inexact = {"check_sample_weight_equivalence_on_dense_data": ""}
    excused = inexact if booster is CatBoostRegressor else None
    model = booster(n_trees=5, learning_rate=0.9, max_depth=3)
    check_estimator(model, on_skip=None, expected_failed_checks=excused)


def test_ridge_follows_scikit_learn_conventions():
    check_estimator(RidgeRegressor(), on_skip=None)
