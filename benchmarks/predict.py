"""Raw CSV rows to CSV predictions as a whole command, against peers/predict.py."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.commands import GRADLAB, PLAIN_BOOSTING, Workspace, peer
from benchmarks.harness import Result, best_times, speed_up

TREES, DEPTH, RATE = 200, 6, 0.1
ROWS = 1_000_000
TOWNS = pl.Series([f"Town {number}" for number in range(40)])
GRADES = pl.Series(["low", "middle", "high"])
# Memory counts as bounded if many times the rows take no more than this many times as much.
BOUNDED = 1.5


def measure(quick: bool) -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, theirs = Workspace(folder / "gradlab"), Workspace(folder / "peer")
        training, new = folder / "training.csv", folder / "new.csv"
        draw_rows(50_000, seed=0).write_csv(training)
        rows = draw_rows(ROWS, seed=1)
        truth = rows.drop_in_place("y")
        rows.write_csv(new)

        data = ["dataset=table", f"dataset.path={training}", "dataset.target=y"]
        size = [f"model.n_trees={TREES}", f"model.max_depth={DEPTH}", f"model.learning_rate={RATE}"]
        ours.run(*GRADLAB, "train", *data, *PLAIN_BOOSTING, *size)
        theirs.run(*peer("fit_pipeline"), str(training), str(TREES), str(DEPTH), str(RATE))
        predict = (*GRADLAB, "predict", "run=best", "output=out.csv")
        ours.run(*predict, f"input={training}")  # compiles the kernels

        contenders = {
            "gradlab": partial(ours.run, *predict, f"input={new}"),
            "script": partial(theirs.run, *peer("predict"), str(new), "out.csv"),
        }
        with_intervals = partial(ours.run, *predict, f"input={new}", "interval=0.9")
        times = best_times({"intervals": with_intervals} | contenders, 1 if quick else 3)
        longer = times.pop("intervals") / times["gradlab"]
        yield Result("the time with intervals, over that without", longer, 1.5, at_most=True)
        result = speed_up(f"predict {ROWS:,} raw rows, CSV to CSV", times, 2)
        quality = f"RMSE {_rmse(ours, truth):.3f} and {_rmse(theirs, truth):.3f}"
        yield replace(result, detail=f"{result.detail}; {quality}")

        copies = 3 if quick else 10
        before = ours.watch(*predict, f"input={new}")
        with new.open("ab") as file:
            for _ in range(copies - 1):
                rows.write_csv(file, include_header=False)
        after = ours.watch(*predict, f"input={new}")
        yield Result(
            f"peak memory, {copies * ROWS:,} rows over {ROWS:,}",
            after.gigabytes / before.gigabytes,
            BOUNDED,
            at_most=True,
            detail=f"{after.gigabytes:.2f} GB and {before.gigabytes:.2f} GB",
        )


def draw_rows(count: int, seed: int) -> pl.DataFrame:
    """Eight columns of numbers, one with blanks, two of text, and the target."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(8, count)).round(4)
    town, grade = rng.integers(len(TOWNS), size=count), rng.integers(len(GRADES), size=count)
    y = x[0] * x[1] + 2 * np.sin(x[2]) + grade * x[3] + np.cos(town) + rng.normal(size=count)
    x[3, rng.random(count) < 0.05] = np.nan
    numbers = {f"x{j}": values for j, values in enumerate(x)}
    columns = {**numbers, "town": TOWNS[town], "grade": GRADES[grade], "y": y.round(4)}
    return pl.DataFrame(columns, nan_to_null=True)


def _rmse(workspace: Workspace, truth: pl.Series) -> float:
    predictions = pl.read_csv(workspace.folder / "out.csv", columns=["prediction"]).to_series()
    return float(np.sqrt(np.mean((predictions - truth).to_numpy() ** 2)))
