"""The network's fit against PyTorch and scikit-learn, and its time on a very large table.

PyTorch is no dependency of the project. To include it, install its CPU build beside gradlab.
"""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from benchmarks.harness import Result, best_times, speed_up
from gradlab import NetworkRegressor
from gradlab.models.network.vectors import SLOT

N_ROWS, BATCH_SIZE, RATE = 12_800, 128, 0.003


class Shape(NamedTuple):
    n_columns: int
    width: int
    depth: int
    n_epochs: int

    def __str__(self) -> str:
        layers = "-".join(map(str, [SLOT * self.n_columns, *[self.width] * self.depth, 1]))
        return f"{self.n_columns} columns, {layers}, {self.n_epochs * N_ROWS // BATCH_SIZE:,} steps"


QUICK = [Shape(10, 64, 3, 20), Shape(40, 128, 2, 20)]
FULL = [*QUICK, Shape(3, 128, 2, 20), Shape(150, 128, 2, 20), Shape(20, 512, 2, 10)]


def measure(quick: bool) -> Iterator[Result]:
    peers = {"MLPRegressor": _fit_sklearn} | ({"PyTorch": _fit_torch} if find_spec("torch") else {})
    for fit in (_fit_gradlab, *peers.values()):
        fit(*_generated(500, 3), Shape(3, 32, 1, 1))
    for shape in QUICK if quick else FULL:
        X, y = _generated(N_ROWS, shape.n_columns)
        # The peers get inputs as wide as our embeddings, and need not learn them.
        embedded = np.hstack([np.sin(X * (1 + lane)) for lane in range(SLOT)])
        contenders = {name: partial(fit, embedded, y, shape) for name, fit in peers.items()}
        times = best_times(contenders | {"gradlab": partial(_fit_gradlab, X, y, shape)})
        yield speed_up(f"fit {shape}{'' if 'PyTorch' in peers else ' (no PyTorch)'}", times, 2.5)
    if not quick:
        X, y = _generated(13_000_000, 15)
        start = time.perf_counter()
        NetworkRegressor().fit(X, y)
        yield Result("default fit, 13,000,000 × 15", time.perf_counter() - start, 60, " s", True)


def _generated(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.standard_normal(n_rows, np.float32) / 2


def _fit_gradlab(X: np.ndarray, y: np.ndarray, shape: Shape) -> None:
    NetworkRegressor(
        learning_rate=RATE,
        n_iterations=shape.n_epochs,
        batch_size=BATCH_SIZE,
        width=shape.width,
        depth=shape.depth,
        n_members=1,
    ).fit(X, y)


def _fit_sklearn(X: np.ndarray, y: np.ndarray, shape: Shape) -> None:
    model = MLPRegressor(
        hidden_layer_sizes=(shape.width,) * shape.depth,
        learning_rate_init=RATE,
        batch_size=BATCH_SIZE,
        max_iter=shape.n_epochs,
        n_iter_no_change=shape.n_epochs,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, y)


def _fit_torch(X: np.ndarray, y: np.ndarray, shape: Shape) -> None:
    import torch

    inputs, targets = torch.from_numpy(X), torch.from_numpy(y)[:, None]
    layers = []
    for n_inputs in [X.shape[1]] + [shape.width] * (shape.depth - 1):
        layers += [torch.nn.Linear(n_inputs, shape.width), torch.nn.SiLU()]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(shape.width, 1))
    optimiser = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    for _ in range(shape.n_epochs):
        for rows in torch.randperm(len(y)).split(BATCH_SIZE):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(model(inputs[rows]), targets[rows]).backward()
            optimiser.step()
