"""Boosting's fit against the fastest rival on each shape: time, test error and memory."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from statistics import fmean, geometric_mean
from typing import NamedTuple

from benchmarks.boosting_inputs import (
    Rows,
    boosters,
    fit_gradlab,
    generated,
    public_tables,
    rmse,
)
from benchmarks.harness import Result, best_times_and_results, public_data, speed_up

TEST_ROWS = 50_000


class Shape(NamedTuple):
    n_rows: int
    n_columns: int
    n_trees: int
    depth: int
    blanks: float = 0
    levels: tuple[int, ...] = ()

    def __str__(self) -> str:
        extras = ", blanks" * bool(self.blanks) + ", categories" * bool(self.levels)
        return f"{self.n_rows:,} × {self.n_columns}{extras}"


QUICK = [
    Shape(10_000, 5, 200, 2),
    Shape(10_000, 10, 100, 8, 0.1, (5, 30, 200)),
    Shape(200_000, 20, 50, 6),
]
FULL = [
    *QUICK,
    Shape(10_000, 5, 100, 10),
    Shape(10_000, 200, 100, 2),
    Shape(10_000, 200, 50, 10),
    Shape(50_000, 200, 100, 6),
    Shape(100_000, 50, 100, 8, 0.2),
    Shape(200_000, 20, 50, 10),
    Shape(200_000, 10, 100, 6, 0, (12, 1000, 30_000)),
    Shape(500_000, 200, 50, 4),
    Shape(1_000_000, 20, 100, 6),
    Shape(1_000_000, 15, 50, 8, 0.1, (5, 30, 200)),
    Shape(5_000_000, 5, 50, 2),
    Shape(5_000_000, 10, 50, 10),
]


def measure(quick: bool) -> Iterator[Result]:
    warm_up = generated(500, 5)
    for fit in boosters(warm_up).values():
        fit(warm_up, 2, 2)(warm_up.X)
    ratios, excesses = [], {}
    for name, (train, test), n_trees, depth in _work(quick):
        contenders = {
            key: partial(fit, train, n_trees, depth) for key, fit in boosters(train).items()
        }
        repeats = 1 if train.X.size > 5e6 else 2 if quick else 3
        times, fitted = best_times_and_results(contenders, repeats)
        work = f"{name}, {n_trees} trees of depth {depth}"
        excesses[work] = 100 * (rmse(fitted["gradlab"], test) / rmse(fitted["LightGBM"], test) - 1)
        result = speed_up(f"fit {work}", times, 2)
        ratios.append(result.value)
        yield result
    yield Result("fit, geometric mean", geometric_mean(ratios), 3)
    worst = max(excesses, key=excesses.__getitem__)
    yield Result("test RMSE above LightGBM's, worst", excesses[worst], 2, "%", True, worst)
    yield Result("test RMSE above LightGBM's, mean", fmean(excesses.values()), 0.5, "%", True)
    for shape in [(1_000_000, 20)] if quick else [(5_000_000, 5), (1_000_000, 20), (200_000, 200)]:
        yield _memory(*shape)


def _work(quick: bool) -> Iterator[tuple[str, tuple[Rows, Rows], int, int]]:
    for shape in QUICK if quick else FULL:
        rows = generated(shape.n_rows + TEST_ROWS, shape.n_columns, shape.blanks, shape.levels)
        yield str(shape), rows.split(TEST_ROWS), shape.n_trees, shape.depth
    if folder := public_data():
        tables = public_tables(folder)
        for name in ("housing",) if quick else ("housing", "hour"):
            yield name, tables[name].split(len(tables[name].y) // 5, seed=0), 300, 6


def _memory(n_rows: int, n_columns: int) -> Result:
    rows = generated(n_rows, n_columns)
    tracemalloc.start()  # it sees everything: the kernels allocate nothing of their own
    fit_gradlab(rows, 10, 8)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    work = f"fit's extra memory, {n_rows:,} × {n_columns}"
    return Result(work, 100 * peak / rows.X.nbytes, 50, "%", True, "of the float64 input")
