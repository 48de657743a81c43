"""The sweep script that a careful person writes without gradlab.

It avoids the usual waste: metrics go in batches, requirements are pinned rather than inferred,
the CSV reader is the fast one, scatter plots show a sample, and only the library in use is
imported.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import hydra
import mlflow
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from mlflow.entities import Metric
from omegaconf import DictConfig

Splits = dict[str, tuple[np.ndarray, np.ndarray]]
PLOTTED_ROWS = 2_000


@dataclass
class Fit:
    predict: Callable[[np.ndarray], np.ndarray]
    losses: dict[str, list[float]]
    weights: np.ndarray


@hydra.main(config_path="conf", config_name="train", version_base="1.3")
def main(config: DictConfig) -> float:
    Path("mlruns").mkdir(exist_ok=True)
    mlflow.set_tracking_uri("sqlite:///mlruns/mlflow.db")
    features = pd.read_csv(config.dataset.path, engine="pyarrow")
    y, X = features.pop(config.dataset.target).to_numpy(), features.to_numpy()
    order = np.random.default_rng(config.seed).permutation(len(y))
    parts = np.split(order, [int(0.7 * len(y)), int(0.85 * len(y))])
    splits = {
        name: (X[rows], y[rows]) for name, rows in zip(("train", "val", "test"), parts, strict=True)
    }

    with mlflow.start_run() as run:
        mlflow.log_params({f"model.{key}": value for key, value in config.model.items()})
        fit = {"boosting": fit_boosting, "sgd": fit_sgd}[config.model.name](config, splits)
        predictions = {name: fit.predict(X) for name, (X, _) in splits.items()}
        scores = {
            f"{name}_{key}": value
            for name, (_, y) in splits.items()
            for key, value in score(y, predictions[name]).items()
        }
        now = int(1000 * time.time())
        metrics = [Metric(key, value, now, 0) for key, value in scores.items()] + [
            Metric(f"{name}_loss", loss, now, step)
            for name, losses in fit.losses.items()
            for step, loss in enumerate(losses)
        ]
        mlflow.MlflowClient().log_batch(run.info.run_id, metrics)
        for name, figure in plots(fit, list(features), splits["val"][1], predictions["val"]):
            mlflow.log_figure(figure, f"{name}.png")
    return scores["val_rmse"]


def fit_boosting(config: DictConfig, splits: Splits) -> Fit:
    import lightgbm

    model, history = config.model, {}
    settings = {
        "objective": "l2",
        "learning_rate": model.learning_rate,
        "max_depth": model.max_depth,
        "num_leaves": 2**model.max_depth,
        "min_data_in_leaf": model.min_samples_leaf,
        "lambda_l2": model.l2_penalty,
        "max_bin": model.max_bins,
        "bagging_fraction": model.subsample,
        "bagging_freq": int(model.subsample < 1),
        "feature_fraction": model.max_features,
        "early_stopping_round": model.patience or 0,
        "num_threads": config.threads,
        "verbosity": -1,
    }
    train = lightgbm.Dataset(*splits["train"])
    booster = lightgbm.train(
        settings,
        train,
        model.n_trees,
        valid_sets=[train, train.create_valid(*splits["val"])],
        valid_names=["train", "val"],
        callbacks=[lightgbm.record_evaluation(history)],
    )
    mlflow.lightgbm.log_model(booster, name="model", pip_requirements=pinned("lightgbm"))
    return Fit(
        lambda X: booster.predict(X, num_threads=config.threads),
        {name: curves["l2"] for name, curves in history.items()},
        booster.feature_importance("gain"),
    )


def fit_sgd(config: DictConfig, splits: Splits) -> Fit:
    from sklearn.linear_model import SGDRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(splits["train"][0])
    scaled = {name: (scaler.transform(X), y) for name, (X, y) in splits.items() if name != "test"}
    sgd = SGDRegressor(
        learning_rate="constant",
        eta0=config.model.learning_rate,
        alpha=config.model.l2_penalty,
        random_state=np.random.RandomState(config.seed),  # an integer would repeat one shuffle
    )
    losses: dict[str, list[float]] = {name: [] for name in scaled}
    for _ in range(config.model.n_iterations):
        sgd.partial_fit(*scaled["train"])
        for name, (X, y) in scaled.items():
            losses[name].append(float(np.mean((X @ sgd.coef_ + sgd.intercept_ - y) ** 2)))
    pipeline = make_pipeline(scaler, sgd)
    mlflow.sklearn.log_model(
        pipeline,
        name="model",
        pip_requirements=pinned("scikit-learn"),
        serialization_format="cloudpickle",  # quicker than the default, skops
    )
    return Fit(pipeline.predict, losses, sgd.coef_)


def pinned(library: str) -> list[str]:
    return [f"{name}=={version(name)}" for name in ("mlflow", "numpy", library)]


def score(y: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    errors = np.abs(predicted - y)
    mse = float(np.mean(errors**2))
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": float(errors.mean()),
        "r2": float(1 - mse / y.var()),
        "accuracy": float(np.mean(errors < 0.15 * np.abs(y))),
    }


def plots(
    fit: Fit, columns: list[str], y: np.ndarray, predicted: np.ndarray
) -> Iterator[tuple[str, Figure]]:
    y, predicted = y[:PLOTTED_ROWS], predicted[:PLOTTED_ROWS]
    loss = Figure().add_subplot(title="Loss", xlabel="step", ylabel="MSE")
    for name, losses in fit.losses.items():
        loss.plot(losses, label=name)
    loss.legend(loc="upper right")
    weights = Figure().add_subplot(title="Weights")
    weights.barh(columns, fit.weights)
    predictions = Figure().add_subplot(title="Predictions", xlabel="actual", ylabel="predicted")
    predictions.plot(y, predicted, ".")
    residuals = Figure().add_subplot(title="Residuals", xlabel="predicted", ylabel="residual")
    residuals.plot(predicted, y - predicted, ".")
    for axes in (loss, weights, predictions, residuals):
        yield axes.get_title().lower(), axes.figure


if __name__ == "__main__":
    main()
