"""Losses, weights, exposure, expected values and intervals, scored on fresh rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import gradlab
from tests.project import artifact

QUICK = {"split": "random", "model.learning_rate": 0.1, "model.max_depth": 3}


def claims(n_rows, seed):
    random = np.random.default_rng(seed)
    age, years = random.uniform(18, 80, n_rows), random.uniform(0.1, 1, n_rows)
    region = random.choice(["north", "south"], n_rows)
    rate = np.exp(1 - age / 40 + (region == "south"))
    return pd.DataFrame(
        {"age": age, "region": region, "years": years, "y": random.poisson(rate * years)}
    )


def amounts(n_rows, seed):
    """Skewed, and noisier as x grows."""
    random = np.random.default_rng(seed)
    x, other = random.uniform(0, 1, (2, n_rows))
    y = np.exp(3 + 2 * other + random.normal(0, 0.2 + x))
    return pd.DataFrame({"x": x, "other": other, "y": y})


def train(project, rows, settings, **grid):
    return gradlab.train(rows, "y", settings=settings, grid=grid, root=project.folder)


def test_poisson_with_exposure_is_proportional_and_totals_right(project):
    settings = QUICK | {"model.loss": "poisson", "dataset.exposure": "years"}
    rows, fresh = claims(6000, 0), claims(50_000, 1)
    result = train(project, rows, settings, model=["normal_equation", "boosting"])
    assert result.verdict.objective == "val_poisson_deviance"
    assert "stay least squares: normal_equation" in " ".join(result.findings)
    assert result.leaderboard.gap_low.notna().any()

    predicted = result.model.predict(fresh)
    assert predicted.sum() / fresh.y.sum() == pytest.approx(1, abs=0.04)
    np.testing.assert_allclose(result.model.predict(fresh.eval("years = 2 * years")), 2 * predicted)
    parts = result.model.predict(fresh[:100], contributions=True, interval=0.9)
    np.testing.assert_allclose(
        parts.filter(like="contribution.").sum(axis=1), np.log(predicted[:100])
    )
    assert parts.lower.min() == 0
    longer = fresh.assign(
        years=10.0, y=np.random.default_rng(2).poisson(10 * predicted / fresh.years)
    )
    bounds = result.model.predict(longer, interval=0.9)
    assert longer.y.between(bounds.lower, bounds.upper).mean() > 0.9

    stored = pd.read_parquet(artifact(result.chosen.run, "predictions.parquet")).query(
        "split == 'val'"
    )
    deviance = metrics.mean_poisson_deviance(stored.actual, stored.prediction)
    assert result.chosen.metrics["val_poisson_deviance"] == pytest.approx(deviance)


def test_a_sweep_over_losses_is_ranked_on_one_objective(project):
    rows, losses = amounts(3000, 0), {"model.loss": ["squared", "quantile"]}
    settings = QUICK | {"model.quantile": 0.9}
    assert "all are ranked on val_rmse" in train(project, rows, settings, **losses).findings[0]

    result = train(project, rows, settings | {"objective": "val_pinball_0.9"}, **losses)
    assert result.recommendation.settings == {"model.loss": "quantile"}
    assert result.verdict.baseline_name == "quantile baseline"
    fresh = amounts(20_000, 1)
    assert (fresh.y <= result.model.predict(fresh)).mean() == pytest.approx(0.9, abs=0.03)


def test_weights_weigh_the_fit_and_every_score(project):
    rows = amounts(500, 0).assign(w=np.arange(500) % 4)
    settings = {"model": "normal_equation", "preprocessing": "standard", "split": "random"}
    result = train(project, rows, settings | {"dataset.weight": "w"})
    reference = LinearRegression().fit(rows[["x", "other"]], rows.y, rows.w)
    np.testing.assert_allclose(result.model.predict(rows), reference.predict(rows[["x", "other"]]))

    stored = pd.read_parquet(artifact(result.chosen.run, "predictions.parquet"))
    for split, part in stored.groupby("split"):
        r2 = metrics.r2_score(part.actual, part.prediction, sample_weight=rows.w[part.row - 1])
        assert result.chosen.metrics[f"{split}_r2"] == pytest.approx(r2)
    assert result.chosen.metrics["clean/zero_weight"] == 125
    sums = result.chosen.result.errors
    assert sums.sums["squared_error"].sum() / sums.counts.sum() == pytest.approx(
        result.chosen.metrics["val_mse"]
    )


@pytest.mark.parametrize("split", ["random", "kfold"])
def test_a_log_targets_expected_total_and_intervals_hold_on_fresh_rows(project, split):
    settings = QUICK | {"dataset.log_target": True, "split": split}
    result, fresh = train(project, amounts(8000, 0), settings), amounts(100_000, 1)
    made = result.model.predict(fresh, expected=True, interval=0.9)
    assert made.prediction.sum() / fresh.y.sum() < 0.8
    assert made.expected.sum() / fresh.y.sum() == pytest.approx(1, abs=0.06)

    covered = fresh.y.between(made.lower, made.upper)
    for rows in fresh.x < 0.3, fresh.x > 0.7:  # an interval of one width would miss one of these
        assert covered[rows].mean() == pytest.approx(0.9, abs=0.05)
    assert result.chosen.metrics["test_interval_coverage"] == pytest.approx(0.9, abs=0.04)
    half = result.model.predict(fresh, interval=0.5)
    assert fresh.y.between(half.lower, half.upper).mean() == pytest.approx(0.5, abs=0.04)


def test_derived_features_are_swept_and_stored(project):
    rows = amounts(600, 0).eval("y = other / (x + 0.1) + y / 1000")
    settings = {"model": "normal_equation", "split": "random"}
    ratios = {"dataset.derive.ratio": ["x * other", "other / (x + 0.1)"]}
    result = train(project, rows, settings, **ratios)
    assert result.recommendation.settings == {"dataset.derive.ratio": "other / (x + 0.1)"}
    assert metrics.r2_score(rows.y, result.model.predict(rows.drop(columns="y"))) > 0.95
    assert "polars==" in artifact(result.final.run, "model/requirements.txt").read_text()
