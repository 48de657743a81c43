"""Boosting's predict against the fastest rival, each through its quickest call."""

from collections.abc import Iterator
from functools import partial

from benchmarks.boosting_inputs import Predict, boosters, generated
from benchmarks.harness import Result, best_times, speed_up

TRAIN_ROWS = 20_000
# Columns, trees, depth, the share of blanks, and the levels of the category columns.
MODELS = [
    (20, 100, 6, 0, ()),
    (5, 200, 2, 0, ()),
    (20, 100, 10, 0, ()),
    (200, 100, 6, 0, ()),
    (10, 100, 6, 0.1, (5, 30, 200)),
]


def measure(quick: bool) -> Iterator[Result]:
    sizes = (1, 100, 10_000, 200_000) if quick else (1, 10, 100, 1000, 10_000, 1_000_000)
    for n_columns, n_trees, depth, blanks, levels in MODELS[::4] if quick else MODELS:
        test, train = generated(TRAIN_ROWS + sizes[-1], n_columns, blanks, levels).split(TRAIN_ROWS)
        predictors = {name: fit(train, n_trees, depth) for name, fit in boosters(train).items()}
        model = f"{n_columns}{' mixed' * bool(levels)}, {n_trees} trees of depth {depth}"
        for n_rows in sizes:
            # Other rows at each call, so that no branch predictor learns them by heart.
            n_calls = min(max(sizes[-1] // 10 // n_rows, 1), 200 if n_rows <= 10 else 30)
            batches = [test.X[call * n_rows : (call + 1) * n_rows] for call in range(n_calls)]
            contenders = {name: partial(_predict, p, batches) for name, p in predictors.items()}
            times = best_times(contenders, repeats=1 if n_rows > 10_000 else 3)
            per_call = {name: seconds / n_calls for name, seconds in times.items()}
            yield speed_up(f"predict {n_rows:,} × {model}", per_call, 2)


def _predict(predict: Predict, batches: list) -> None:
    for batch in batches:
        predict(batch)
