"""Sweeps as whole commands, against the Hydra and MLflow script in peers/train.py.

Both sides start with a store that exists and code that is compiled. gradlab's stage cache is
emptied before every command, and its time includes the verdict and the report.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import polars as pl
from sklearn.datasets import make_friedman1

from benchmarks.commands import GRADLAB, PLAIN_BOOSTING, Workspace, peer
from benchmarks.harness import Result, best_times, speed_up

Grid = dict[str, list[float]]

PLAIN_SGD = ("model=sgd", "model.n_iterations=20", "model.patience=null")
BOOSTING_GRID: Grid = {
    "learning_rate": [0.03, 0.1, 0.2, 0.3],
    "n_trees": [50, 100, 200, 400],
    "max_depth": [2, 4, 6],
}
SGD_GRID: Grid = {
    "learning_rate": [1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 2e-3, 5e-3, 1e-2],
    "l2_penalty": [1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0],
}
ONE_BOOSTER: Grid = {"learning_rate": [0.1], "n_trees": [200], "max_depth": [6]}
ONE_SGD: Grid = {"learning_rate": [1e-3], "l2_penalty": [1e-3]}

# Either one process with all the threads, or a process for each core with one thread.
LAUNCHERS = {
    "basic": (f"threads={joblib.cpu_count()}",),
    "joblib": ("threads=1", "hydra/launcher=joblib", f"hydra.launcher.n_jobs={joblib.cpu_count()}"),
}
FLAT = 1.25  # the most that a time may grow and still count as flat


def measure(quick: bool) -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, theirs = Workspace(folder / "gradlab"), Workspace(folder / "peer")
        seconds = best_times({"help": partial(ours.run, *GRADLAB, "--help")}, 5)["help"]
        yield Result("gradlab --help", seconds, 0.3, " s", at_most=True)

        tiny, small = write_table(folder, 2_000), write_table(folder, 50_000)
        for model, grid in [(PLAIN_BOOSTING, ONE_BOOSTER), (PLAIN_SGD, ONE_SGD)]:
            train(ours, overrides(small, model, grid))
        theirs.run(*peer("train"), *overrides(tiny, PLAIN_BOOSTING, ONE_BOOSTER))

        race = partial(_race, ours, theirs, repeats=1 if quick else 2)
        launchers = ["joblib"] if quick else list(LAUNCHERS)
        work = "one run, 50,000 × 10"
        yield race(work, small, PLAIN_BOOSTING, ONE_BOOSTER, ["basic"], 2, repeats=3)
        yield race(
            "48 boosting trials, 50,000 × 10", small, PLAIN_BOOSTING, BOOSTING_GRID, launchers, 5
        )
        yield race("48 SGD trials, 50,000 × 10", small, PLAIN_SGD, SGD_GRID, launchers, 3)
        many, stored = (150, 150) if quick else (1_000, 5_000)
        yield from _growth(Workspace(folder / "growing"), tiny, many, stored)
        if not quick:
            large = write_table(folder, 1_000_000)
            work = "48 boosting trials, 1,000,000 × 10"
            yield race(work, large, PLAIN_BOOSTING, BOOSTING_GRID, launchers, 5, repeats=1)


def write_table(folder: Path, rows: int, columns: int = 10) -> Path:
    X, y = make_friedman1(rows, columns, noise=1, random_state=0)
    path = folder / f"{rows}.csv"
    table = pl.DataFrame(X, [f"x{j}" for j in range(columns)], orient="row").with_columns(y=y)
    table.write_csv(path, float_precision=6)
    return path


def overrides(table: Path, model: tuple[str, ...], grid: Grid) -> list[str]:
    """The words that both sides are given."""
    swept = {f"model.{key}": ",".join(map(str, values)) for key, values in grid.items()}
    fixed = [word for word in model if word.partition("=")[0] not in swept]
    words = [f"dataset.path={table}", "dataset.target=y", *fixed]
    words += [f"{key}={values}" for key, values in swept.items()]
    return ["-m", *words] if _trials(grid) > 1 else words


def train(workspace: Workspace, words: list[str]) -> None:
    workspace.empty_cache()
    workspace.run(*GRADLAB, "train", *words, "dataset=table", "split=random", "force=true")


def _trials(grid: Grid) -> int:
    return prod(map(len, grid.values()))


def _race(
    ours: Workspace,
    theirs: Workspace,
    work: str,
    table: Path,
    model: tuple[str, ...],
    grid: Grid,
    launchers: list[str],
    target: float,
    repeats: int,
) -> Result:
    words = overrides(table, model, grid)
    contenders = {"gradlab": partial(train, ours, words)} | {
        f"script ({name})": partial(theirs.run, *peer("train"), *words, *LAUNCHERS[name])
        for name in launchers
    }
    earlier = [len(side.metric("val_rmse")) for side in (ours, theirs)]
    result = speed_up(work, best_times(contenders, repeats), target)

    our_scores, their_scores = (
        ours.metric("val_rmse")[earlier[0] :],
        theirs.metric("val_rmse")[earlier[1] :],
    )
    if len(our_scores) != repeats * _trials(grid):
        raise RuntimeError(f"{work}: {repeats} commands logged {len(our_scores)} trials.")
    quality = f"best RMSE {min(our_scores):.3f} and {min(their_scores):.3f}"
    return replace(result, detail=f"{result.detail}; {quality}")


def _growth(workspace: Workspace, table: Path, many: int, stored: int) -> Iterator[Result]:
    """Whether a trial costs more in a long sweep, or in a full store. No trials share a fit."""

    def seconds(trials: int, repeats: int = 1) -> float:
        rates = np.geomspace(0.01, 0.3, min(trials, 50)).round(5).tolist()
        penalties = [float(step) for step in range(trials // len(rates))]
        grid = {"learning_rate": rates, "l2_penalty": penalties, "n_trees": [20], "max_depth": [3]}
        sweep = partial(train, workspace, overrides(table, PLAIN_BOOSTING, grid))
        return best_times({"sweep": sweep}, repeats)["sweep"]

    # Start-up is taken off, or it would make the short sweep's trials look dear.
    start_up, short = seconds(2, repeats=3), seconds(50, repeats=2)
    few, lots = (short - start_up) / 48, (seconds(many) - start_up) / (many - 2)
    if min(few, lots) <= 0:
        raise RuntimeError("More trials took less time: the machine is too busy to measure on.")
    detail = f"{1000 * lots:.0f} ms and {1000 * few:.0f} ms a trial"
    yield Result(
        f"time per trial, {many:,} trials over 50", lots / few, FLAT, at_most=True, detail=detail
    )

    for _ in range(stored // many - 1):
        seconds(many)
    crowded = seconds(50, repeats=2)
    work = f"50 trials, in a store of {stored:,} runs over a new one"
    yield Result(
        work, crowded / short, FLAT, at_most=True, detail=f"{crowded:.3g} s and {short:.3g} s"
    )
