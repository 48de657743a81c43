"""What cross-validation gains over one split, by table size: where `split=auto` should turn."""

import time
from collections.abc import Iterator
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.metrics import root_mean_squared_error

import gradlab
from benchmarks.harness import Result, public_data

TABLES = "cps88wages", "elevators", "king_county", "protein"
FRESH_ROWS = 8_000


def measure(quick: bool) -> Iterator[Result]:
    if (folder := public_data()) is None:
        return
    tables = [
        pd.read_csv(folder / f"suite/{name}.csv.gz") for name in TABLES[: 1 if quick else None]
    ]
    with TemporaryDirectory() as root:
        for n_rows, n_samples in (500, 3), (2_000, 2), (4_000, 1), (8_000, 1):
            errors, times = [], []
            for table in tables:
                for start in range(FRESH_ROWS, FRESH_ROWS + n_rows * n_samples, n_rows):
                    known, fresh = table[start : start + n_rows], table[:FRESH_ROWS]
                    folds, one = (
                        _route(known, fresh, split, root) for split in ("kfold", "random")
                    )
                    errors.append(folds[0] / one[0])
                    times.append(folds[1] / one[1])
            work = f"{n_rows:,} rows: RMSE after folds over one split"
            detail = f"at best {min(errors):.3f}; {geometric_mean(times):.1f} times as long"
            yield Result(work, geometric_mean(errors), 1, "", True, detail)


def _route(known: pd.DataFrame, fresh: pd.DataFrame, split: str, root: str) -> tuple[float, float]:
    """The final model's RMSE on the fresh rows, and the seconds that it took."""
    start = time.perf_counter()
    result = gradlab.train(known, -1, settings={"experiment": "models", "split": split}, root=root)
    seconds = time.perf_counter() - start
    return root_mean_squared_error(fresh.iloc[:, -1], result.model.predict(fresh)), seconds
