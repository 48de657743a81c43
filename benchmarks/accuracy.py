"""The README's route on rows that it has never seen, against default CatBoost and FLAML.

Each table of the public suite loses a random 25% of its rows. gradlab gets the rest as a file,
through `train experiment=models` and `predict`, and the peers get the same rows as a frame.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, geometric_mean, median
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

from benchmarks.commands import GRADLAB, Workspace
from benchmarks.harness import Result, public_data

MAX_ROWS = 60_000
SMALL_TABLE, SMALL_SPLITS = 5_000, 3  # a table with fewer rows is split several times
LEVEL = 0.9
FLAML_TIME = 5  # times gradlab's


@dataclass
class Outcome:
    seconds: float
    rmse: float
    catboost: float
    flaml: float | None
    coverage: float
    interval_score: float  # as a share of that of an interval of constant width


def measure(quick: bool) -> Iterator[Result]:
    if (folder := public_data()) is None:
        return
    tables: dict[str, list[Outcome]] = {}
    with TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch, "gradlab"))
        workspace.run(*GRADLAB, "train", "experiment=models", "dataset=diabetes")  # the kernels
        for path in sorted(folder.glob("suite/*.csv.gz")):
            rows = pd.read_csv(path, nrows=MAX_ROWS, keep_default_na=False, na_values=[""])
            n_splits = SMALL_SPLITS if len(rows) < SMALL_TABLE and not quick else 1
            races_flaml = not quick and find_spec("flaml") is not None
            name = path.name.partition(".")[0]
            tables[name] = outcomes = [
                _outcome(workspace, rows, seed, races_flaml and seed == 0)
                for seed in range(n_splits)
            ]
            first = outcomes[0]
            detail = (
                f"{first.seconds:.1f} s; coverage {fmean(o.coverage for o in outcomes):.3f},"
                f" interval score {geometric_mean(o.interval_score for o in outcomes):.2f}"
                + (f"; {first.rmse / first.flaml:.3f} of FLAML's" if first.flaml else "")
            )
            yield Result(f"{name}: RMSE over CatBoost's", _share(outcomes), 1.02, "", True, detail)
    yield from _summary(list(tables.values()))


def _share(outcomes: list[Outcome]) -> float:
    return geometric_mean(one.rmse / one.catboost for one in outcomes)


def _summary(tables: list[list[Outcome]]) -> Iterator[Result]:
    shares = [_share(outcomes) for outcomes in tables]
    yield Result("RMSE over CatBoost's, geometric mean", geometric_mean(shares), 0.91, "", True)
    yield Result("RMSE over CatBoost's, median", median(shares), 0.97, "", True)
    if over_flaml := [first.rmse / first.flaml for first, *_ in tables if first.flaml]:
        yield Result(
            "RMSE over FLAML's, geometric mean", geometric_mean(over_flaml), 0.97, "", True
        )
        yield Result("tables on which it beats FLAML", sum(one < 1 for one in over_flaml), 9, "")
    coverages = [fmean(one.coverage for one in outcomes) for outcomes in tables]
    yield Result(f"lowest coverage at {LEVEL}", min(coverages), 0.87, "")
    yield Result(f"highest coverage at {LEVEL}", max(coverages), 0.95, "", True)
    scores = [geometric_mean(one.interval_score for one in outcomes) for outcomes in tables]
    yield Result("interval score over a constant width's", geometric_mean(scores), 0.85, "", True)


def _outcome(workspace: Workspace, rows: pd.DataFrame, seed: int, races_flaml: bool) -> Outcome:
    shuffled = rows.sample(frac=1, random_state=seed)
    train, test = shuffled[: len(rows) * 3 // 4], shuffled[len(rows) * 3 // 4 :]
    target = rows.columns[-1]
    train.to_csv(workspace.folder / "train.csv", index=False)
    test.drop(columns=target).to_csv(workspace.folder / "new.csv", index=False)

    data = "dataset=table", "dataset.path=train.csv", "dataset.target=-1"
    start = time.perf_counter()
    workspace.run(*GRADLAB, "train", "experiment=models", *data)
    seconds = time.perf_counter() - start
    workspace.run(*GRADLAB, "predict", "input=new.csv", "output=out.csv", f"interval={LEVEL}")
    out, actual = pd.read_csv(workspace.folder / "out.csv"), test[target].to_numpy()

    held_out = _validation_rows(workspace)
    width = np.quantile((held_out.prediction - held_out.actual).abs(), LEVEL, method="higher")
    constant = _interval_score(actual, out.prediction - width, out.prediction + width)
    flaml = _flaml(train, test, FLAML_TIME * seconds) if races_flaml else None
    return Outcome(
        seconds,
        root_mean_squared_error(actual, out.prediction),
        root_mean_squared_error(actual, _catboost(train, test)),
        None if flaml is None else root_mean_squared_error(actual, flaml),
        float(((out.lower <= actual) & (actual <= out.upper)).mean()),
        _interval_score(actual, out.lower, out.upper) / constant,
    )


def _validation_rows(workspace: Workspace) -> pd.DataFrame:
    """Those of the recommended trial, on which a plain conformal interval would be calibrated."""
    stored = pd.read_parquet(workspace.recommended_artifact("predictions.parquet"))
    return stored[stored.split == "val"]


def _interval_score(actual: np.ndarray, lower: pd.Series, upper: pd.Series) -> float:
    """Gneiting and Raftery 2007: the width, and a penalty for each miss by its distance."""
    missed = np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
    return float((upper - lower + 2 / (1 - LEVEL) * missed).mean())


def _catboost(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    from catboost import CatBoostRegressor

    texts = list(train.select_dtypes(exclude="number"))
    X, X_test = (rows.iloc[:, :-1].fillna(dict.fromkeys(texts, "")) for rows in (train, test))
    model = CatBoostRegressor(cat_features=texts, verbose=False, allow_writing_files=False)
    return model.fit(X, train.iloc[:, -1]).predict(X_test)


def _flaml(train: pd.DataFrame, test: pd.DataFrame, seconds: float) -> np.ndarray:
    from flaml import AutoML

    texts = dict.fromkeys(train.select_dtypes(exclude="number"), object)
    X, X_test = (rows.iloc[:, :-1].astype(texts) for rows in (train, test))
    search = AutoML(task="regression", metric="rmse", time_budget=seconds, verbose=0, seed=0)
    # One trial at a time, on all cores: parallel trials would need Ray.
    search.fit(X, train.iloc[:, -1], n_jobs=joblib.cpu_count(), mlflow_logging=False)
    return search.predict(X_test)
