"""A sequence of trees, and its predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numba import from_dtype, types

from gradlab.models.compiling import kernel, readable
from gradlab.models.losses import Link
from gradlab.models.table import InputTable
from gradlab.models.trees.binning import BINS, INTEGERS, NUMBERS, SEARCH, Binner, bin_numbers
from gradlab.models.trees.nodes import BLOCK_ROWS, NODE, add_trees, new_positions
from gradlab.models.workers import for_each, worker_count

_STEPS_PER_THREAD = 40_000  # of a row through a tree: as long as a thread takes to wake
_VECTOR_BYTES = 64
_NODES, _POSITIONS = readable(from_dtype(NODE), 1), types.uint32[:, ::1]


@dataclass(frozen=True)
class Forest:
    """On the link's scale, prediction = start + learning_rate × the trees' outputs, in order."""

    binner: Binner
    start: float
    learning_rate: float
    nodes: np.ndarray  # all trees, end to end
    bounds: np.ndarray  # tree t is nodes[bounds[t]:bounds[t + 1]]
    link: Link

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def tree(self, index: int) -> np.ndarray:
        if not 0 <= index < len(self):
            raise IndexError(f"There is no tree {index}: the model has {len(self)}, from 0.")
        return self.nodes[self.bounds[index] : self.bounds[index + 1]]

    def first(self, n_trees: int) -> Self:
        bounds = self.bounds[: n_trees + 1]
        return replace(self, nodes=self.nodes[: bounds[-1]], bounds=bounds)

    @cached_property
    def _numeric_columns_used(self) -> np.ndarray:
        used = np.bincount(self.nodes["column"], minlength=len(self.binner.edges))
        return np.flatnonzero(used[: len(self.binner.edges)])

    @cached_property
    def _search(self) -> np.ndarray:
        return self.binner.search_for(self.nodes["column"], self.nodes["last_left_bin"])

    def predict(self, table: InputTable, tree_counts: Sequence[int]) -> np.ndarray:
        """A row of predictions for each of these rising numbers of trees, from one walk."""
        binner, used, n_rows = self.binner, self._numeric_columns_used, len(table)
        predictions = np.empty((len(tree_counts), n_rows))
        codes, counts = binner.codes(table), np.array(tree_counts, np.int64)

        def fill(rows: slice) -> None:
            numbers = table.numbers(rows)
            bins = np.empty((len(binner.features), len(numbers)), np.uint8)
            binner.bin_categories(codes, rows, bins)
            _predict(
                numbers,
                self._search,
                used,
                bins,
                self.nodes,
                self.bounds,
                self.start,
                self.learning_rate,
                counts,
                predictions,
                rows.start,
                new_positions(),
            )

        steps_per_row = tree_counts[-1] + len(used) + 1
        n_threads = worker_count(n_rows * steps_per_row, _STEPS_PER_THREAD)
        if n_threads == 1 and n_rows <= BLOCK_ROWS:
            fill(slice(0, n_rows))
        else:
            for_each(
                fill, _batches(table, n_threads, _STEPS_PER_THREAD // steps_per_row), n_threads
            )
        return self.to_prediction(predictions)

    def to_prediction(self, raw: np.ndarray) -> np.ndarray:
        return np.exp(raw) if self.link == "log" else raw

    def outputs(self, table: InputTable) -> Iterator[np.ndarray]:
        """Each tree's output for every row."""
        bins = self.binner.bin_table(table)
        nothing_to_bin = np.empty((0, 0)), self._search, np.empty(0, np.int64), bins
        for index in range(len(self)):
            output = np.empty((1, len(table)))
            tree = self.nodes, self.bounds[index:], 0.0, 1.0, np.ones(1, np.int64)
            _predict(*nothing_to_bin, *tree, output, 0, new_positions())
            yield output[0]


def _batches(table: InputTable, n_threads: int, head_start: int) -> list[slice]:
    """With one batch a thread, the caller's is the longer, so that it need not sleep and wake."""
    batches = table.batches(n_threads)
    size = (len(table) - head_start) // n_threads // _VECTOR_BYTES * _VECTOR_BYTES
    if len(batches) > n_threads or size < 4 * _VECTOR_BYTES:
        return batches
    ends = range(len(table) - (n_threads - 1) * size, len(table) + 1, size)
    return [slice(start, stop) for start, stop in pairwise([0, *ends])]


@kernel(
    *(NUMBERS, SEARCH, INTEGERS, BINS),
    *(_NODES, INTEGERS, types.float64, types.float64),
    *(INTEGERS, types.float64[:, ::1], types.int64, _POSITIONS),
)
def _predict(
    numbers: np.ndarray,
    search: np.ndarray,
    columns: np.ndarray,
    bins: np.ndarray,
    nodes: np.ndarray,
    bounds: np.ndarray,
    start: float,
    rate: float,
    tree_counts: np.ndarray,
    predictions: np.ndarray,
    first_row: int,
    positions: np.ndarray,
) -> None:
    """Bin the numbers, then walk the trees: in one call, since a call costs as much as a row."""
    bin_numbers(numbers, search, columns, bins, np.int64(0))
    for block in range(0, bins.shape[1], BLOCK_ROWS):
        rows = slice(first_row + block, first_row + min(block + BLOCK_ROWS, bins.shape[1]))
        for stage in range(len(tree_counts)):
            totals, before = predictions[stage, rows], predictions[stage - 1, rows]
            for row in range(len(totals)):
                totals[row] = before[row] if stage else start
            first = tree_counts[stage - 1] if stage else 0
            add_trees(
                nodes, bounds[first : tree_counts[stage] + 1], rate, bins, block, totals, positions
            )
