"""Gradient descent in one dimension, on J(x) = x² − 4x + 1, which is lowest at x = 2."""

import math
from typing import TypeVar

import numpy as np

Points = TypeVar("Points", float, np.ndarray)

# Past this the path has made its point, and J is still far from overflowing in a figure.
_FARTHEST = 1e100


def parabola(x: Points) -> Points:
    return x * x - 4 * x + 1


def descend(
    learning_rate: float, start: float = 9.0, max_steps: int = 100, min_step: float = 1e-6
) -> np.ndarray:
    """The path of x, start included. It ends before a step smaller than `min_step`."""
    if not 0 < learning_rate < math.inf:
        raise ValueError(f"The learning rate must be a positive number, not {learning_rate}.")
    if not abs(start) <= _FARTHEST:
        raise ValueError(f"The start must lie within ±{_FARTHEST:g}, not at {start}.")
    path = [float(start)]
    for _ in range(max_steps):
        step = learning_rate * (2 * path[-1] - 4)
        if abs(step) < min_step or abs(path[-1] - step) > _FARTHEST:
            break
        path.append(path[-1] - step)
    return np.array(path)
