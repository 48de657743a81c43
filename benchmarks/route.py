"""What the default route costs, what a notebook saves, and two real targets."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance

import gradlab
from benchmarks.commands import Workspace
from benchmarks.harness import Result, best_times, public_data
from benchmarks.sweeps import train, write_table

# What `experiment=models` was in 0.1.0, but for the blend that these models now get too.
FIRST_MODELS = (
    "model=mean,batch_gd,sgd,normal_equation,boosting",
    *("model.n_trees=600", "model.patience=50", "refit=false"),
)
GRID = {"model.max_depth": [2, 4, 6], "model.learning_rate": [0.05, 0.1, 0.2, 0.4]}


def measure(quick: bool) -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch, "gradlab"))
        yield _all_models(workspace, 1 if quick else 2)
        yield _second_call(workspace)
        if folder := public_data():
            yield _rich_features(workspace, folder)
            yield from _claims(workspace, folder)


def _all_models(workspace: Workspace, repeats: int) -> Result:
    words = [f"dataset.path={write_table(workspace.folder, 20_000, 20)}", "dataset.target=y"]
    contenders = {
        "now": partial(train, workspace, ["experiment=models", *words]),
        "five": partial(train, workspace, ["-m", *FIRST_MODELS, *words]),
    }
    contenders["now"]()  # compiles the kernels
    times = best_times(contenders, repeats)
    work = "experiment=models on 20,000 × 20, over five models"
    detail = f"{times['now']:.3g} s and {times['five']:.3g} s"
    return Result(work, times["now"] / times["five"], 3, at_most=True, detail=detail)


def _second_call(workspace: Workspace) -> Result:
    table = write_table(workspace.folder, 5_000)
    axes = [f"{key}={','.join(map(str, values))}" for key, values in GRID.items()]

    def call() -> None:
        workspace.empty_cache()
        gradlab.train(table, "y", settings={"force": True}, grid=GRID, root=workspace.folder)

    command = partial(train, workspace, ["-m", f"dataset.path={table}", "dataset.target=y", *axes])
    times = best_times({"call": call, "command": command})
    detail = f"{times['call']:.3g} s and {times['command']:.3g} s"
    work = "12 trials on 5,000 rows: a second call over the command"
    return Result(work, times["call"] / times["command"], 0.333, "", True, detail)


def _rich_features(workspace: Workspace, folder: Path) -> Result:
    settings = {"experiment": "rich_features"}
    result = gradlab.train(folder / "transactions", settings=settings, root=workspace.folder)
    score = result.verdict.result["test_log_r2"].mean
    return Result("rich_features: test_log_r2", score, 0.68, "", detail=result.verdict.headline)


def _claims(workspace: Workspace, folder: Path) -> Iterator[Result]:
    """Poisson's loss with an exposure, against LightGBM on the same rate and weights."""
    from lightgbm import LGBMRegressor, early_stopping

    rows = pd.read_csv(folder / "suite/fremtpl2_freq.csv.gz")
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    known, fresh, target = rows[:150_000], rows[150_000:], rows.columns[-1]
    settings = {"model.loss": "poisson", "dataset.exposure": "Exposure"}
    ours = gradlab.train(known, target, settings=settings, root=workspace.folder).model.predict(
        fresh
    )

    X, rate, years = (
        rows.drop(columns=[target, "Exposure"]),
        rows[target] / rows.Exposure,
        rows.Exposure,
    )
    fit, stop = slice(125_000), slice(125_000, 150_000)
    peer = LGBMRegressor(objective="poisson", n_estimators=2000, learning_rate=0.05, verbose=-1)
    stopping = {"eval_X": X[stop], "eval_y": rate[stop], "eval_sample_weight": [years[stop]]}
    peer.fit(
        X[fit], rate[fit], years[fit], **stopping, callbacks=[early_stopping(50, verbose=False)]
    )
    theirs = peer.predict(X[150_000:]) * fresh.Exposure

    share = mean_poisson_deviance(fresh[target], ours) / mean_poisson_deviance(
        fresh[target], theirs
    )
    yield Result("fremtpl2_freq: Poisson deviance over LightGBM's", share, 1, "", True)
    # The total that the model learned from has a sampling error of its own.
    error = np.std(fresh[target] - ours) * np.sqrt(len(fresh) * (1 + len(fresh) / len(known)))
    missed = abs(ours.sum() - fresh[target].sum()) / error
    detail = f"predicted over actual {ours.sum() / fresh[target].sum():.3f}"
    yield Result("fremtpl2_freq: the total's miss, in standard errors", missed, 2, "", True, detail)
