"""The linear solvers against scikit-learn and NumPy, on the same number of steps."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge, SGDRegressor

from benchmarks.harness import Result, best_times, speed_up
from gradlab import BatchGDRegressor, NormalEquationRegressor, StochasticGDRegressor
from gradlab.models.contract import TrainingData

# Rows, columns, epochs.
QUICK_SGD_SHAPES = [(50_000, 5, 20), (20_000, 20, 20), (5_000, 500, 20)]
MORE_SGD_SHAPES = [
    (2_000, 10, 200),
    (1_000_000, 5, 10),
    (100_000, 50, 20),
    (50_000, 120, 20),
    (50_000, 200, 20),
    (10_000, 2_000, 20),
]


def measure(quick: bool) -> Iterator[Result]:
    yield _batch_descent()
    yield from _normal_equation()
    for n_rows, width, epochs in QUICK_SGD_SHAPES + ([] if quick else MORE_SGD_SHAPES):
        yield _sgd(f"{n_rows:,} × {width:,}", *_table(n_rows, width), epochs)
    yield _sgd("sparse 100,000 × 50,005", *_one_hot_table(100_000, 50_000), epochs=20)
    yield _sgd_sweep()


def _table(n_rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, width))
    return X, X @ rng.standard_normal(width) / np.sqrt(width) + rng.standard_normal(n_rows)


def _one_hot_table(n_rows: int, n_levels: int) -> tuple[Any, np.ndarray]:
    X, y = _table(n_rows, 5)
    levels = np.random.default_rng(1).integers(n_levels, size=n_rows)
    one_hot = sparse.eye_array(n_levels, format="csr")[levels]
    return sparse.csr_matrix(sparse.hstack([X, one_hot])), y + np.sin(levels)


def _batch_descent() -> Result:
    X, y = _table(50_000, 5)

    def numpy_loop() -> list[tuple]:
        weights, bias, history = np.zeros(5), 0.0, []
        for _ in range(10_000):
            errors = X @ weights + bias - y
            gradient = errors @ X / len(y)
            history.append((errors @ errors / (2 * len(y)), gradient @ gradient, bias, weights))
            weights, bias = weights - 0.001 * gradient, bias - 0.001 * errors.mean()
        return history

    ours = BatchGDRegressor(0.001, n_iterations=10_000, patience=None).fit(X, y)
    times = best_times({"NumPy": numpy_loop}, 2) | best_times(
        {"gradlab": lambda: ours.fit(X, y)}, 9
    )
    return speed_up("batch descent, 10,000 steps on 50,000 × 5", times, 300)


def _normal_equation() -> Iterator[Result]:
    X, y = _table(1_000_000, 50)
    ours = NormalEquationRegressor()
    times = best_times({"gradlab": lambda: ours.fit(X, y), "Ridge": lambda: Ridge().fit(X, y)})
    times |= best_times({"LinearRegression": lambda: LinearRegression().fit(X, y)}, repeats=1)
    yield speed_up("normal equation, 1,000,000 × 50", times, 1.5)

    tracemalloc.start()
    ours.fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    yield Result("normal equation, extra memory", 100 * peak / X.nbytes, 10, "% of X", at_most=True)


def _sgd_pair(rate: float, l2_penalty: float, epochs: int) -> tuple[Any, Any]:
    peer = SGDRegressor(
        learning_rate="constant", eta0=rate, alpha=l2_penalty, max_iter=epochs, tol=None
    )
    return StochasticGDRegressor(rate, l2_penalty, epochs, patience=None), peer


def _sgd(shape: str, X: Any, y: np.ndarray, epochs: int) -> Result:
    ours, peer = _sgd_pair(1e-4, 1e-4, epochs)
    times = best_times({"gradlab": lambda: ours.fit(X, y), "SGDRegressor": lambda: peer.fit(X, y)})
    return speed_up(f"SGD, {shape}, {epochs} epochs", times, 2.5)


def _sgd_sweep() -> Result:
    data = TrainingData(*_table(50_000, 10))
    rates, penalties = np.geomspace(1e-5, 1e-2, 8), np.geomspace(1e-5, 1, 6)
    ours, peers = zip(*(_sgd_pair(r, p, 10) for r in rates for p in penalties), strict=True)
    contenders = {
        "gradlab": lambda: StochasticGDRegressor.fit_together(ours, data, ours[0].prepare(data)),
        "SGDRegressor": lambda: [peer.fit(data.X, data.y) for peer in peers],
    }
    return speed_up("SGD, 48 settings together, 50,000 × 10", best_times(contenders, 2), 2.5)
