"""Boosting's contributions against LightGBM's and XGBoost's own: time and memory."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import xgboost

from benchmarks.boosting_inputs import fit_gradlab, fit_lightgbm, fit_xgboost, generated
from benchmarks.harness import Result, best_times, speed_up

TRAIN_ROWS, N_COLUMNS = 50_000, 20


def measure(quick: bool) -> Iterator[Result]:
    rows, train = generated(TRAIN_ROWS + 100_000, N_COLUMNS).split(TRAIN_ROWS)
    # Rows, trees and depth. The rivals would take many minutes for 100 deep trees on 100,000 rows.
    cases = [(1000, 100, depth) for depth in ((4, 8) if quick else (4, 6, 8, 10))]
    cases += [] if quick else [(100_000, 100, 4), (100_000, 20, 7), (100_000, 5, 10)]
    for n_rows, n_trees, depth in cases:
        ours, lightgbm, theirs = (
            fit(train, n_trees, depth).__self__ for fit in (fit_gradlab, fit_lightgbm, fit_xgboost)
        )
        X = rows.X[:n_rows]
        ours.contributions(X[:1])
        contenders = {
            "gradlab": partial(ours.contributions, X),
            "LightGBM": partial(lightgbm.predict, X, pred_contrib=True),
            "XGBoost": partial(theirs.predict, xgboost.DMatrix(X), pred_contribs=True),
        }
        times = best_times(contenders, repeats=1 if quick or n_rows > 1000 else 3)
        yield speed_up(
            f"contributions, {n_rows:,} rows, {n_trees} trees of depth {depth}", times, 15
        )

    X = rows.X[: 10_000 if quick else None]
    tracemalloc.start()
    _, values = ours.contributions(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    work = f"contributions' memory, {len(X):,} rows"
    yield Result(work, peak / values.nbytes, 1.5, at_most=True, detail="of the result's size")
