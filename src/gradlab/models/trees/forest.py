"""A sequence of trees, and its predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gradlab.models.trees.binning import Binner
from gradlab.models.trees.machine import kernel, read_only
from gradlab.models.trees.nodes import BLOCK_ROWS, add_tree
from gradlab.models.trees.table import Table
from gradlab.models.trees.team import for_each, team_size

_STEPS_PER_THREAD = 150_000  # of a row through a tree


@dataclass(frozen=True)
class Forest:
    """prediction = start + learning_rate × the trees' outputs, added in order."""

    binner: Binner
    start: float
    learning_rate: float
    nodes: np.ndarray  # all trees, end to end
    bounds: np.ndarray  # tree t is nodes[bounds[t]:bounds[t + 1]]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def tree(self, index: int) -> np.ndarray:
        if not 0 <= index < len(self):
            raise IndexError(f"There is no tree {index}: the model has {len(self)}, from 0.")
        return self.nodes[self.bounds[index] : self.bounds[index + 1]]

    def first(self, n_trees: int) -> Self:
        bounds = self.bounds[: n_trees + 1]
        return replace(self, nodes=self.nodes[: bounds[-1]], bounds=bounds)

    def predict(self, table: Table, tree_counts: Sequence[int]) -> list[np.ndarray]:
        """The predictions after each of these rising numbers of trees, from one walk."""
        predictions = [np.empty(len(table)) for _ in tree_counts]
        codes = self.binner.codes(table)

        def fill(rows: slice) -> None:
            bins = self.binner.bin_rows(table, codes, rows)
            so_far: float | np.ndarray = self.start
            done = 0
            for prediction, n_trees in zip(predictions, tree_counts, strict=True):
                prediction[rows] = so_far
                so_far = prediction[rows]
                self._add(done, n_trees, self.learning_rate, bins, so_far)
                done = n_trees

        steps = len(table) * (tree_counts[-1] + 2 * len(self.binner.features))
        n_threads = team_size(steps, _STEPS_PER_THREAD)
        for_each(fill, table.batches(n_threads), n_threads)
        return predictions

    def outputs(self, table: Table) -> Iterator[np.ndarray]:
        """Each tree's output for every row."""
        bins = self.binner.bin_table(table, self.binner.codes(table))
        for index in range(len(self)):
            output = np.zeros(len(table))
            self._add(index, index + 1, 1.0, bins, output)
            yield output

    def _add(self, first: int, stop: int, rate: float, bins: np.ndarray, to: np.ndarray) -> None:
        nodes, bounds = read_only(self.nodes), read_only(self.bounds[first : stop + 1])
        _add_trees(nodes, bounds, rate, bins, to, np.empty((2, BLOCK_ROWS), np.uint32))


@kernel
def _add_trees(
    nodes: np.ndarray,
    bounds: np.ndarray,
    rate: float,
    bins: np.ndarray,
    totals: np.ndarray,
    places: np.ndarray,
) -> None:
    for start in range(0, len(totals), BLOCK_ROWS):
        block = totals[start : start + BLOCK_ROWS]
        for index in range(len(bounds) - 1):
            add_tree(nodes[bounds[index] : bounds[index + 1]], rate, bins, start, block, places)
