"""Single-table datasets. Each writer yields the rows written so far."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

CHUNK_ROWS = 250_000


def write_synthetic(path: Path, rows: int, seed: int) -> Iterator[int]:
    """Five uniform inputs through a random 5-10-1 network (tanh, then sigmoid), plus noise."""
    rng = np.random.default_rng(seed)
    hidden_weights, hidden_bias = rng.uniform(-1, 1, (5, 10)), rng.uniform(-1, 1, 10)
    output_weights, output_bias = rng.uniform(-1, 1, 10), rng.uniform(-1, 1)
    with path.open("wb") as file:
        for start in range(0, rows, CHUNK_ROWS):
            inputs = rng.uniform(-1, 1, (min(CHUNK_ROWS, rows - start), 5)).round(4)
            output = np.tanh(inputs @ hidden_weights + hidden_bias) @ output_weights + output_bias
            target = 1 / (1 + np.exp(-output)) + rng.normal(0, 0.01, len(inputs))
            table = pl.DataFrame(
                np.column_stack([inputs, target]), ["x0", "x1", "x2", "x3", "x4", "y"], orient="row"
            )
            table.write_csv(file, include_header=start == 0, float_precision=4)
            yield start + len(inputs)


def write_diabetes(path: Path, rows: int) -> Iterator[int]:
    """The table of Efron, Hastie, Johnstone and Tibshirani (2004) that scikit-learn bundles."""
    from sklearn.datasets import load_diabetes  # slow to import, and only needed here

    load_diabetes(as_frame=True, scaled=False).frame.head(rows).to_csv(path, index=False)
    yield rows
