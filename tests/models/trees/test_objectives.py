"""Losses, weights and monotone columns."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.tree import DecisionTreeRegressor

from gradlab import BoostingRegressor, TreeRegressor
from gradlab.models import workers
from gradlab.models.losses import LOSS_NAMES, make_loss
from gradlab.models.trees import workspace
from tests.models.trees import naive
from tests.models.trees.examples import mixed, numbers, plain

each_loss = pytest.mark.parametrize("loss", LOSS_NAMES)


def amounts(n_rows, seed=0):
    """A positive target, on columns whose every value has a bin, and relative weights."""
    X, y = numbers(n_rows, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, n_rows)
    return X.round(1), np.exp(np.tanh(y)), weights


@each_loss
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("l2_penalty", [0, 3])
def test_equals_a_naive_loop(loss, weighted, l2_penalty):
    X, y, weights = amounts(150)
    X[::7, 0] = np.nan
    weights = weights if weighted else None
    shape = {"learning_rate": 0.4, "max_depth": 3, "min_samples_leaf": 8, "l2_penalty": l2_penalty}
    model = plain(n_trees=4, loss=loss, quantile=0.75, **shape).fit(X, y, sample_weight=weights)
    expected = naive.boosted_for_loss(X, y, weights, make_loss(loss, 0.75), 4, *shape.values())
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-9)


@pytest.mark.parametrize("loss", ["squared", "poisson", "gamma"])
def test_newton_steps_equal_scikit_learn(loss):
    X, y, weights = amounts(2000)
    shape = {"learning_rate": 0.2, "max_depth": 4, "min_samples_leaf": 20}
    theirs = HistGradientBoostingRegressor(
        loss=loss.replace("squared", "squared_error"), max_iter=10, max_leaf_nodes=None, **shape
    )
    np.testing.assert_allclose(
        plain(n_trees=10, loss=loss, **shape).fit(X, y, sample_weight=weights).predict(X),
        theirs.fit(X, y, sample_weight=weights).predict(X),
        rtol=1e-5,  # its gradients are float32
    )


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("absolute", GradientBoostingRegressor(loss="absolute_error", random_state=0)),
        ("quantile", GradientBoostingRegressor(loss="quantile", alpha=0.8, random_state=0)),
        ("huber", GradientBoostingRegressor(loss="huber", random_state=0)),
        ("tweedie", lightgbm.LGBMRegressor(objective="tweedie", verbosity=-1, n_jobs=1)),
    ],
)
def test_other_losses_do_as_well_as_a_peer(loss, peer):
    (X, y, weights), (X_new, y_new, _) = amounts(2000), amounts(4000, seed=1)
    shape = {"learning_rate": 0.1, "max_depth": 3, "min_samples_leaf": 20}
    ours = plain(n_trees=100, loss=loss, quantile=0.8, **shape)
    theirs = clone(peer).set_params(**shape)
    measure = make_loss(loss, 0.8).for_target(y).of_predictions
    found, expected = (
        measure(y_new, model.fit(X, y, sample_weight=weights).predict(X_new)).mean()
        for model in (ours, theirs)
    )
    assert found < 1.1 * expected


def test_a_weighted_tree_equals_scikit_learn():
    X, y, weights = amounts(2000)
    np.testing.assert_allclose(
        TreeRegressor(5).fit(X, y, sample_weight=weights).predict(X),
        DecisionTreeRegressor(max_depth=5, min_samples_leaf=10).fit(X, y, weights).predict(X),
    )


@each_loss
def test_curves_are_the_weighted_losses_of_the_stages(loss):
    (X, y, weights), (X_val, y_val, weights_val) = amounts(2500), amounts(300, seed=1)
    for train, val in (weights, weights_val), (None, weights_val), (weights, None):
        model = BoostingRegressor(5, loss=loss, patience=None).fit(X, y, X_val, y_val, train, val)
        measure = make_loss(loss).for_target(y, train).of_predictions
        for name, rows, target, by in ("train_loss", X, y, train), ("val_loss", X_val, y_val, val):
            stages = list(model.staged_predict(rows))
            expected = [np.average(measure(target, stage), weights=by) for stage in stages]
            np.testing.assert_allclose(model.history_.curves[name][1:], expected)
    restored = BoostingRegressor().restore(model.to_arrays())
    np.testing.assert_array_equal(restored.predict(X_val), stages[-1])
    assert restored.link == model.link == make_loss(loss).link
    assert restored.trace(X_val[:1])["prediction"].iloc[-1] == pytest.approx(stages[-1][0])


@each_loss
def test_whole_weights_repeat_rows_and_others_are_relative(loss):
    X, y, weights = amounts(400)
    frame, counts = pd.DataFrame(X).astype({0: "category"}), weights.astype(int)
    # Shallow, since small nodes have splits of equal gain, among which rounding chooses.
    model = BoostingRegressor(5, loss=loss, subsample=1.0, max_depth=3)

    def predicted(*data, **weights):
        return model.fit(*data, **weights).predict(frame[counts > 0])

    repeated = predicted(frame.loc[frame.index.repeat(counts)], y.repeat(counts))
    np.testing.assert_allclose(predicted(frame, y, sample_weight=counts), repeated)
    tiny = predicted(frame, y, sample_weight=1e-9 * weights)
    np.testing.assert_allclose(predicted(frame, y, sample_weight=1e9 * weights), tiny)


@each_loss
def test_neither_threads_nor_the_targets_units_matter(loss, monkeypatch):
    X, y = mixed(5000)
    y, weights = np.exp(np.tanh(y)), amounts(5000)[2]
    monkeypatch.setattr(workspace, "_CELLS_PER_THREAD", 1)
    for depth, by in (1, None), (8, None), (8, weights):
        model = BoostingRegressor(4, loss=loss, max_depth=depth, monotone={"a": 1})
        results = []
        for n_threads in (3, 1):
            monkeypatch.setattr(workers, "thread_count", lambda n=n_threads: n)
            model.fit(X, y, sample_weight=by)
            results.append([model.to_arrays(), model.history_.curves])
        np.testing.assert_equal(*results)
    expected = model.predict(X)
    for unit in (2.0**-30, 2.0**30):
        found = model.fit(X, unit * y, sample_weight=by).predict(X)
        np.testing.assert_allclose(found / unit, expected, rtol=1e-6)


@each_loss
@pytest.mark.parametrize("constant", [0.1, np.e, 1e6])
def test_a_constant_target_is_learned(loss, constant):
    X, _, weights = amounts(100)
    model = BoostingRegressor(20, loss=loss).fit(X, np.full(100, constant), sample_weight=weights)
    np.testing.assert_allclose(model.predict(X), constant)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_a_log_link_survives_targets_of_very_unlike_sizes(loss):
    X, _ = numbers(3000)
    y = np.where(X[:, 0] > 2.5, 1e6, np.where(X[:, 0] > 0, 1.0, 1e-6))
    predicted = (
        plain(n_trees=100, learning_rate=1.0, loss=loss).fit(X.round(0), y).predict(X.round(0))
    )
    assert (predicted > 0).all()
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.01)


def test_a_target_outside_the_range_is_refused():
    X, y, _ = amounts(20)
    with pytest.raises(ValueError, match="0 or more"):
        BoostingRegressor(loss="poisson").fit(X, -y)
    with pytest.raises(ValueError, match="above 0"):
        BoostingRegressor(loss="gamma").fit(X, y, X, 0 * y)


def test_claim_frequencies_have_right_totals_and_lightgbms_deviance(public_data):
    X = pd.read_csv(public_data / "suite/fremtpl2_freq.csv.gz")
    claims, exposure = X.pop(X.columns[-1]).to_numpy(), X.pop("Exposure").to_numpy()
    X, rate = (
        X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")),
        claims / exposure,
    )
    fit, val, new = slice(120_000), slice(120_000, 150_000), slice(150_000, None)
    ours = BoostingRegressor(loss="poisson")
    ours.fit(X[fit], rate[fit], X[val], rate[val], exposure[fit], exposure[val])
    theirs = lightgbm.train(
        {"objective": "poisson", "early_stopping_round": 20, "verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(X[fit], rate[fit], weight=exposure[fit]),
        1000,
        lightgbm.Dataset(X[val], rate[val], weight=exposure[val]),
    )
    found, expected = (exposure[new] * model.predict(X[new]) for model in (ours, theirs))
    assert mean_poisson_deviance(claims[new], found) <= mean_poisson_deviance(claims[new], expected)
    assert abs(found.sum() - claims[new].sum()) < 2.5 * np.sqrt(claims[new].sum())


@each_loss
def test_monotone_columns_hold_exactly_on_a_grid(loss):
    X, y = mixed(3000)
    y = np.exp(np.tanh(y))
    free = BoostingRegressor(30, learning_rate=0.3, loss=loss)
    held = clone(free).set_params(monotone={"a": 1, 2: -1}).fit(X, y)
    free.fit(X, y)
    grid = np.linspace(-4, 4, 300)
    for column, direction in ("a", 1), ("b", -1):
        rows = X.loc[X.index[:40].repeat(len(grid))].assign(**{column: np.tile(grid, 40)})
        held_steps, free_steps = (
            direction * np.diff(model.predict(rows).reshape(40, -1)) for model in (held, free)
        )
        assert free_steps.min() < 0 == held_steps.min() < held_steps.max()


@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson"])
def test_a_true_direction_costs_no_accuracy(loss):
    X, noise = numbers(6000)
    y = 20 + 3 * np.tanh(X[:, 1]) - X[:, 3] + noise
    free = BoostingRegressor(200, learning_rate=0.1, max_depth=4, loss=loss)
    held = clone(free).set_params(monotone={1: 1, 3: -1})
    free_r2, held_r2 = (m.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) for m in (free, held))
    assert held_r2 > free_r2 - 0.01


@pytest.mark.parametrize(
    ("monotone", "message"),
    [
        ({"colour": 1}, "'colour', whose categories have no order"),
        ({"size": 1}, "'size', which is not a feature"),
        ({5: 1}, "names 5"),
        ({"a": 2}, "'a' the direction 1 or -1"),
        ([1, 0], "monotone"),
    ],
)
def test_a_bad_monotone_setting_is_named(monotone, message):
    with pytest.raises(ValueError, match=message):
        BoostingRegressor(monotone=monotone).fit(*mixed(50))
