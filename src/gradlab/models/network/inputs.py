"""From a table's cells to positions in each column's look-up table.

A number between knots k and k + 1 has a position between k and k + 1, and a blank the position
after the last knot. A category's position is 0 if it is unknown, 1 if blank, and then its level's.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import types

from gradlab.models.compiling import inlined, kernel, readable
from gradlab.models.levels import UNSEEN, Levels
from gradlab.models.table import InputTable

MAX_KNOTS = 33
UNKNOWN = 0
_FIRST_LEVEL = UNKNOWN - UNSEEN  # the codes UNSEEN and BLANK come just before the levels
_ROWS_FOR_KNOTS = 1 << 15
_SQUASHED_BEYOND = 3.0  # interquartile ranges from the median


@dataclass(frozen=True)
class Coding:
    """`centres`, `spreads` and `knots` have a row for each numeric column, in order."""

    levels: Levels
    centres: np.ndarray
    spreads: np.ndarray
    knots: np.ndarray  # squashed and ascending; infinity after a column's last

    @property
    def n_columns(self) -> int:
        return len(self.levels) + len(self.knots)

    @property
    def numeric(self) -> list[int]:
        return [column for column in range(self.n_columns) if column not in self.levels]

    def n_positions(self, column: int) -> int:
        """Of a category column."""
        return _FIRST_LEVEL + len(self.levels[column])

    def positions(self, X: np.ndarray | pd.DataFrame) -> np.ndarray:
        table = InputTable(X, self.levels)
        positions = np.empty((len(table), self.n_columns), np.float32)
        numeric = np.array(self.numeric, np.int64)
        for rows in table.batches(at_least=1):
            numbers = table.numbers(rows)
            _locate(numbers, numeric, self.centres, self.spreads, self.knots, positions[rows])
        for column in self.levels:
            positions[:, column] = level_positions(table.codes(column))
        return positions


def level_positions(codes: np.ndarray) -> np.ndarray:
    return codes.astype(np.int32) + _FIRST_LEVEL


def learn_coding(X: np.ndarray | pd.DataFrame, levels: Levels, rows: np.ndarray) -> Coding:
    """Put knots at the quantiles of those rows, which come in random order."""
    table = InputTable(X, levels)
    n_numeric = len(table.numeric)
    centres, spreads = np.zeros(n_numeric), np.ones(n_numeric)
    knots = np.full((n_numeric, MAX_KNOTS), np.inf)
    knots[:, 0] = 0
    for index in range(n_numeric):
        values = table.sample(rows, slice(index, index + 1))[:, 0]
        values = values[np.isfinite(values)]
        if len(values):
            ordered = np.sort(np.append(values[:_ROWS_FOR_KNOTS], [values.min(), values.max()]))
            quantiles = ordered[np.linspace(0, len(ordered) - 1, MAX_KNOTS).round().astype(int)]
            lowest, low, centre, high, highest = quantiles[:: MAX_KNOTS // 4]
            centres[index], spreads[index] = centre, (high - low) or (highest - lowest) / 2 or 1
            distinct = np.unique(ordered)
            chosen = distinct if len(distinct) <= MAX_KNOTS else quantiles
            found = np.unique(_squash((chosen - centre) / spreads[index]))
            knots[index, : len(found)] = found
    return Coding(levels, centres, spreads, knots)


def _squash(z: np.ndarray) -> np.ndarray:
    """Nearly z close to 0, and never beyond ±_SQUASHED_BEYOND."""
    z = np.minimum(np.maximum(z, -1e6), 1e6)
    return z / np.sqrt(1 + (z / _SQUASHED_BEYOND) ** 2)


_squash_one = inlined(_squash)


@kernel(
    readable(types.float64, 2, "A"),
    readable(types.int64, 1),
    readable(types.float64, 1),
    readable(types.float64, 1),
    readable(types.float64, 2),
    types.float32[:, ::1],
)
def _locate(
    numbers: np.ndarray,
    columns: np.ndarray,
    centres: np.ndarray,
    spreads: np.ndarray,
    all_knots: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Beyond its first or last knot, a number counts as that knot."""
    for index in range(len(columns)):
        knots, last = all_knots[index], MAX_KNOTS - 1
        while knots[last] == np.inf:
            last -= 1
        for row in range(len(numbers)):
            number = numbers[row, index]
            z = max(_squash_one((number - centres[index]) / spreads[index]), knots[0])
            below = 0
            for knot in range(1, MAX_KNOTS):
                below += knots[knot] <= z
            if np.isnan(number):
                position = last + 1.0
            elif below == last:
                position = last
            else:
                position = below + (z - knots[below]) / (knots[below + 1] - knots[below])
            positions[row, columns[index]] = position
