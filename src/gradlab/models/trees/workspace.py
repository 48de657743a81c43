"""All the memory that growing trees needs, set aside once per fit."""

from typing import Any, NamedTuple

import numpy as np

from gradlab.models.compiling import aligned_zeros, read_only
from gradlab.models.trees.binning import BinnedData
from gradlab.models.trees.histograms import STRIDE
from gradlab.models.trees.nodes import BLOCK_ROWS, NODE
from gradlab.models.trees.workers import new_queue, worker_count

_CELLS_PER_THREAD = 15_000
_CHUNK_ROWS = 1 << 16  # rows are indexed within chunks, which makes an index two bytes

RULES = np.dtype(
    [
        ("learning_rate", np.float64),
        ("l2_penalty", np.float64),
        ("subsample", np.float64),
        ("loss_limit", np.float64),
        ("max_depth", np.int64),
        ("min_samples_split", np.int64),
        ("min_samples_leaf", np.int64),
        ("columns_per_node", np.int64),
        ("count_bits", np.int64),
        ("chunk_rows", np.int64),
        ("shared_slots", np.int64),
        ("stack_slots", np.int64),
        ("has_categories", np.int64),
        ("square_unit", np.float64),  # sums of squared fixed-point residuals count in these
        ("seed", np.uint64),  # changes from tree to tree
    ]
)

# A node that may yet be split occupies a slot, here and in `histograms`, `spans` and `scores`.
SLOT = np.dtype(
    [
        ("node", np.int64),
        ("parent", np.int64),
        ("tally", np.int64),
        ("squares", np.int64),
        # A residual r counts as (r - centre) * scale fixed-point units.
        ("centre", np.float64),
        ("scale", np.float64),
        ("seed", np.uint64),
        ("open", np.bool_),
    ],
    align=True,
)

# What the workers are doing together, and to which slots.
JOB = np.dtype([("kind", np.int64), ("large", np.int64), ("small", np.int64)])


class Growth(NamedTuple):
    """The settings that shape each tree."""

    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    l2_penalty: float = 0.0
    learning_rate: float = 1.0
    subsample: float = 1.0
    max_features: float = 1.0
    seed: int = 0


class Workspace(NamedTuple):
    rules: Any
    by_row: np.ndarray
    by_column: np.ndarray
    validation: np.ndarray
    n_bins: np.ndarray
    unordered: np.ndarray
    residuals: np.ndarray  # of the training rows, then of the validation rows
    block_sums: np.ndarray  # of absolute and squared residuals: [split, block, which]
    order: np.ndarray  # each chunk's rows, grouped by node
    # The tree being grown, in order of creation, and how many nodes it has.
    nodes: np.ndarray
    n_nodes: np.ndarray
    # By slot.
    slots: np.ndarray
    histograms: np.ndarray
    spans: np.ndarray  # where the node's rows are in `order`: [slot, chunk, start or stop]
    scores: np.ndarray
    # By worker.
    counted: np.ndarray  # a histogram in the making; all zero between nodes
    counted_squares: np.ndarray  # its sum of squares, on a cache line of its own
    scratch: np.ndarray
    # Shared by the workers.
    queue: np.ndarray
    job: Any
    subtrees: np.ndarray  # the slots whose subtrees are handed out as tasks


def new_workspace(data: BinnedData, growth: Growth) -> Workspace:
    n_columns, n_rows = data.by_column.shape
    n_held_out = data.validation.shape[1]
    n_workers = worker_count(n_rows * n_columns, _CELLS_PER_THREAD)
    n_chunks = n_workers * -(-n_rows // (n_workers * _CHUNK_ROWS))
    chunk_rows = -(-n_rows // n_chunks)
    most_leaves = max(min(2**growth.max_depth, n_rows // growth.min_samples_leaf), 1)
    # A worker turns to the smaller child first, so its stack is no deeper than log2(rows).
    stack_slots = min(growth.max_depth, n_rows.bit_length()) + 1
    shared_slots = 4 * n_workers
    n_slots = shared_slots + n_workers * stack_slots

    rules = np.zeros(1, RULES)[0]
    for name in set(Growth._fields) & set(RULES.names or ()):
        rules[name] = getattr(growth, name)
    rules["min_samples_split"] = max(growth.min_samples_split, 2 * growth.min_samples_leaf)
    rules["columns_per_node"] = np.ceil(growth.max_features * n_columns)
    rules["has_categories"] = data.binner.unordered.any()
    rules["count_bits"] = n_rows.bit_length()
    rules["square_unit"] = 4.0 ** (62 - n_rows.bit_length()) / 2.0**60
    rules["chunk_rows"], rules["shared_slots"], rules["stack_slots"] = (
        chunk_rows,
        shared_slots,
        stack_slots,
    )
    return Workspace(
        rules=rules,
        by_row=read_only(data.by_row),
        by_column=read_only(data.by_column),
        validation=read_only(data.validation),
        n_bins=(data.by_column.max(axis=1).astype(np.int64) | 7) + 1,  # whole vectors
        unordered=data.binner.unordered.copy(),
        residuals=np.empty(n_rows + n_held_out),
        block_sums=np.zeros((2, -(-max(n_rows, n_held_out) // BLOCK_ROWS), 2)),
        order=np.empty(n_rows, np.uint16),
        nodes=np.zeros(2 * most_leaves - 1, NODE),
        n_nodes=np.zeros(1, np.int64),
        slots=np.zeros(n_slots, SLOT),
        histograms=aligned_zeros(n_slots, n_columns * STRIDE, np.int64),
        spans=np.zeros((n_slots, n_chunks, 2), np.int64),
        scores=np.zeros((n_slots, n_columns), np.int64),
        counted=aligned_zeros(n_workers, n_columns * STRIDE, np.int64),
        counted_squares=aligned_zeros(n_workers, 8, np.int64),
        scratch=aligned_zeros(n_workers, _CHUNK_ROWS // 4, np.int64).reshape(
            n_workers, -1, BLOCK_ROWS // 2
        ),
        queue=new_queue(n_workers),
        job=np.zeros(1, JOB)[0],
        subtrees=np.zeros(shared_slots, np.int64),
    )
