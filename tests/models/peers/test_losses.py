"""Losses, weights, monotone constraints and contributions, in every boosting peer."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from gradlab.models.contract import TrainingData
from gradlab.models.losses import LOSS_NAMES, make_loss
from gradlab.models.peers.catboost import CatBoostRegressor
from gradlab.models.peers.hist_gb import HistGBRegressor
from gradlab.models.peers.lightgbm import LightGBMRegressor
from gradlab.models.peers.xgboost import XGBoostRegressor

LACKS = {
    LightGBMRegressor: [],
    XGBoostRegressor: ["huber"],
    CatBoostRegressor: ["gamma"],
    HistGBRegressor: ["huber", "tweedie"],
}
PAIRS = [(peer, loss) for peer in LACKS for loss in LOSS_NAMES if loss not in LACKS[peer]]
SETTINGS = {"n_trees": 25, "learning_rate": 0.2, "max_depth": 3, "quantile": 0.8, "power": 1.3}

# Each loss as a multiple of a scikit-learn metric.
REFERENCES = {
    "squared": (0.5, metrics.mean_squared_error, {}),
    "absolute": (1, metrics.mean_absolute_error, {}),
    "quantile": (1, metrics.mean_pinball_loss, {"alpha": 0.8}),
    "poisson": (0.5, metrics.mean_poisson_deviance, {}),
    "gamma": (0.5, metrics.mean_gamma_deviance, {}),
    "tweedie": (0.5, metrics.mean_tweedie_deviance, {"power": 1.3}),
}


def installed(peer):
    pytest.importorskip(peer._module)
    return peer


def amounts(unit=1000.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=800), "age": rng.normal(size=800)})
    X["kind"] = rng.choice(["a", "b"], 800)
    y = unit * rng.gamma(8, np.exp(0.6 * X["size"] + 0.5 * (X["kind"] == "a")) / 8)
    weights = rng.dirichlet(np.full(800, 2))
    return TrainingData(X[:600], y[:600], X[600:], y[600:], weights[:600], weights[600:])


def mean_loss(name, data, y, predicted, weights):
    if name == "huber":
        huber = make_loss(name).for_target(data.y, data.sample_weight)
        return huber.mean(y, predicted, weights)
    share, metric, settings = REFERENCES[name]
    return share * metric(y, predicted, sample_weight=weights, **settings)


@pytest.mark.parametrize("unit", [1e-4, 1000])
@pytest.mark.parametrize(("peer", "loss"), PAIRS)
def test_curves_hold_our_weighted_loss_and_contributions_add_up(peer, loss, unit):
    data = amounts(unit)
    model = installed(peer)(loss=loss, **SETTINGS).fit(*data)
    restored = peer(loss=loss, **SETTINGS).restore(model.to_arrays())
    curves, best = model.history_.curves, model.history_.best_step
    for name, X, y, weights in [
        ("train_loss", data.X, data.y, data.sample_weight),
        ("val_loss", data.X_val, data.y_val, data.sample_weight_val),
    ]:
        start = mean_loss(loss, data, y, np.full(len(y), model.intercept_), weights)
        kept = mean_loss(loss, data, y, restored.predict(X), weights)
        assert curves[name][[0, best]] == pytest.approx([start, kept], rel=1e-3)
        assert kept < 0.65 * start

    if peer is not HistGBRegressor:
        start, parts = restored.contributions(data.X_val)
        total = start + parts.sum(axis=1)
        total = np.exp(total) if restored.link == "log" else total
        np.testing.assert_allclose(total, model.predict(data.X_val), atol=1e-4 * unit)
        size, age, kind = np.abs(parts).mean(axis=0)
        assert size > kind > age


@pytest.mark.parametrize("peer", LACKS)
def test_the_quantile_loss_predicts_that_quantile(peer):
    data = amounts()
    model = installed(peer)(loss="quantile", quantile=0.9, max_depth=2, patience=10)
    model.fit(*data[:4])
    assert np.mean(data.y_val <= model.predict(data.X_val)) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("peer", LACKS)
def test_weights_decide_between_rows_that_disagree(peer):
    X = np.repeat([[0.0], [1.0]], 100, axis=0)
    y, weights = np.tile([0.0, 10.0], 100), np.r_[np.tile([9, 1], 50), np.tile([1, 9], 50)]
    model = installed(peer)(n_trees=40, learning_rate=0.3).fit(X, y, sample_weight=weights)
    assert model.predict([[0], [1]]) == pytest.approx([1, 9], abs=0.1)


@pytest.mark.parametrize(
    ("peer", "loss"), [pair for pair in PAIRS if pair[1] not in ("absolute", "quantile")]
)
def test_monotone_holds_against_the_data(peer, loss):
    data = amounts()
    model = installed(peer)(loss=loss, monotone={"age": -1}, **SETTINGS)
    model.fit(data.X, data.y * np.exp(np.sin(3 * data.X["age"])))
    grid = data.X[:20].loc[np.repeat(range(20), 30)].assign(age=np.tile(np.linspace(-3, 3, 30), 20))
    steps = np.diff(model.predict(grid).reshape(20, 30))
    assert steps.min() < 0
    assert steps.max() <= 1e-9


@pytest.mark.parametrize("peer", LACKS)
def test_what_a_library_cannot_do_is_refused(peer):
    for loss in LACKS[installed(peer)]:
        with pytest.raises(ValueError, match=f"has no {loss} loss"):
            peer(loss=loss)._validate_params()
    with pytest.raises(ValueError, match="monotone"):
        peer(loss="quantile", monotone={"age": 1})._validate_params()
    with pytest.raises(ValueError, match="1 or -1"):
        peer(monotone={"age": 2})._validate_params()
    data = amounts()
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        peer(monotone={"agee": 1}).fit(*data)
    with pytest.raises(ValueError, match="no order"):
        peer(monotone={"kind": 1}).fit(*data)
    with pytest.raises(ValueError, match="0 or more"):
        peer(loss="poisson").fit(*data._replace(y_val=-data.y_val))


@pytest.mark.parametrize(
    "model", [HistGBRegressor(n_trees=2), LightGBMRegressor(2, options={"linear_tree": True})]
)
def test_contributions_that_a_library_lacks_are_refused(model):
    data = amounts()
    with pytest.raises(NotImplementedError, match="by column"):
        installed(model).fit(*data).contributions(data.X)
