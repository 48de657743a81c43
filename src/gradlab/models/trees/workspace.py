"""All the memory that growing trees needs, set aside once per fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gradlab.models.compiled_losses import code_of
from gradlab.models.compiling import aligned_zeros, read_only
from gradlab.models.contract import TrainingData
from gradlab.models.trees.binning import BinnedData
from gradlab.models.trees.histograms import STRIDE
from gradlab.models.trees.nodes import BLOCK_ROWS, NODE
from gradlab.models.trees.objective import Objective
from gradlab.models.trees.workers import new_queue, worker_count

_CELLS_PER_THREAD = 15_000
_CHUNK_ROWS = 1 << 16  # rows are indexed within chunks, which makes an index two bytes
_FEWEST_TO_SAMPLE = 64  # fewer rows are all used, so their fit does not depend on their order

RULES = np.dtype(
    [
        ("learning_rate", np.float64),
        ("l2_penalty", np.float64),
        ("subsample", np.float64),
        ("max_depth", np.int64),
        ("min_samples_split", np.int64),
        ("min_samples_leaf", np.int64),
        ("columns_per_node", np.int64),
        ("loss", np.int64),
        ("loss_parameter", np.float64),
        ("loss_limit", np.float64),
        ("leaf_quantile", np.float64),
        ("largest_output", np.float64),
        ("has_gradients", np.bool_),  # other than the residuals themselves
        ("has_hessians", np.bool_),  # other than 1
        ("has_categories", np.bool_),
        ("is_monotone", np.bool_),
        ("refits_leaves", np.bool_),
        ("weights_are_counts", np.bool_),
        ("n_counted", np.int64),
        ("count_bits", np.int64),
        ("square_unit", np.float64),  # sums of squared fixed-point gradients count in these
        ("chunk_rows", np.int64),
        ("shared_slots", np.int64),
        ("stack_slots", np.int64),
        # These change from tree to tree.
        ("seed", np.uint64),
        ("hessian_unit", np.float64),
    ],
    align=True,
)

# A node that may yet be split occupies a slot, here and in `histograms`, `spans` and `scores`.
SLOT = np.dtype(
    [
        ("node", np.int64),
        ("parent", np.int64),
        ("tally", np.int64),
        ("hessian", np.int64),
        ("squares", np.int64),
        # A row counts as (gradient - centre * hessian) * scale fixed-point units.
        ("centre", np.float64),
        ("scale", np.float64),
        # The bounds of the node's output, and so of all outputs below it.
        ("lower", np.float64),
        ("upper", np.float64),
        ("seed", np.uint64),
        ("open", np.bool_),
    ],
    align=True,
)

# Over a block of rows, and weighted.
BLOCK_SUMS = np.dtype(
    [("objective", np.float64), ("absolute_gradient", np.float64), ("hessian", np.float64)]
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
    monotone: Sequence[int] = ()  # 1, -1 or 0 for each feature


class Workspace(NamedTuple):
    rules: Any
    by_row: np.ndarray
    by_column: np.ndarray
    validation: np.ndarray
    n_bins: np.ndarray
    unordered: np.ndarray
    directions: np.ndarray  # 1 or -1 for a monotone column, and else 0
    # Of the training rows, then of the validation rows.
    residuals: np.ndarray  # target minus prediction; under a log link, 0 minus its logarithm
    targets: np.ndarray  # only under a log link
    weights: np.ndarray  # empty if there are none
    block_sums: np.ndarray  # [training or validation, block]
    # Of the training rows.
    gradients: np.ndarray  # [row, negative gradient or hessian], both weighted
    order: np.ndarray  # each chunk's rows, grouped by node
    leaf_rows: np.ndarray  # residuals and weights, grouped by leaf, where leaves are refitted
    # The tree being grown, in order of creation, and how many nodes it has.
    nodes: np.ndarray
    n_nodes: np.ndarray
    node_bounds: np.ndarray
    # By slot.
    slots: np.ndarray
    histograms: np.ndarray  # running totals of tallies
    hessians: np.ndarray  # running totals of hessians, if there are any
    spans: np.ndarray  # where the node's rows are in `order`: [slot, chunk, start or stop]
    scores: np.ndarray
    # By worker.
    counted: np.ndarray  # a histogram in the making, hessians interleaved; zero between nodes
    counted_squares: np.ndarray  # its sum of squares, on a cache line of its own
    scratch: np.ndarray
    # Shared by the workers.
    queue: np.ndarray
    job: Any
    subtrees: np.ndarray  # the slots whose subtrees are handed out as tasks


def new_workspace(
    binned: BinnedData, data: TrainingData, objective: Objective, growth: Growth
) -> Workspace:
    n_columns, n_rows = binned.by_column.shape
    n_workers = worker_count(n_rows * n_columns, _CELLS_PER_THREAD)
    n_chunks = n_workers * -(-n_rows // (n_workers * _CHUNK_ROWS))
    rules = _rules(binned, objective, growth, n_workers, n_chunks)
    n_slots = rules["shared_slots"] + n_workers * rules["stack_slots"]
    most_leaves = min(2**growth.max_depth, n_rows, objective.n_counted // growth.min_samples_leaf)
    most_nodes = 2 * max(most_leaves, 1) - 1

    y = [data.y] if data.y_val is None else [data.y, data.y_val]
    residuals, targets = np.concatenate(y), np.empty(0)
    if objective.loss.link == "log":
        residuals, targets = np.zeros_like(residuals), residuals
    residuals -= objective.start
    width = 2 if rules["has_hessians"] else 1
    gradients = aligned_zeros(n_rows, width) if rules["has_gradients"] else residuals[:n_rows]

    histograms = aligned_zeros(width * n_slots, n_columns * STRIDE, np.int64)
    directions = np.zeros(n_columns, np.int64)
    if growth.monotone:
        directions[:] = np.take(growth.monotone, binned.binner.features)
    scratch = aligned_zeros(n_workers, _CHUNK_ROWS // 4, np.int64)
    return Workspace(
        rules=rules,
        by_row=read_only(binned.by_row),
        by_column=read_only(binned.by_column),
        validation=read_only(binned.validation),
        n_bins=(binned.by_column.max(axis=1).astype(np.int64) | 7) + 1,  # whole vectors
        unordered=binned.binner.unordered.copy(),
        directions=directions,
        residuals=residuals,
        targets=targets,
        weights=_all_weights(data, objective),
        block_sums=np.zeros((2, -(-max(map(len, y)) // BLOCK_ROWS)), BLOCK_SUMS),
        gradients=gradients.reshape(n_rows, width),
        order=np.empty(n_rows, np.uint16),
        leaf_rows=np.empty((2, n_rows if rules["refits_leaves"] else 0)),
        nodes=np.zeros(most_nodes, NODE),
        n_nodes=np.zeros(1, np.int64),
        node_bounds=np.empty((2, most_nodes)),
        slots=np.zeros(n_slots, SLOT),
        histograms=histograms[:n_slots],
        hessians=histograms[-n_slots:],
        spans=np.zeros((n_slots, n_chunks, 2), np.int64),
        scores=np.zeros((n_slots, n_columns), np.int64),
        counted=aligned_zeros(n_workers, width * n_columns * STRIDE, np.int64),
        counted_squares=aligned_zeros(n_workers, 8, np.int64),
        scratch=scratch.reshape(n_workers, -1, BLOCK_ROWS // 2),
        queue=new_queue(n_workers),
        job=np.zeros(1, JOB)[0],
        subtrees=np.zeros(rules["shared_slots"], np.int64),
    )


def _rules(
    binned: BinnedData, objective: Objective, growth: Growth, n_workers: int, n_chunks: int
) -> Any:
    n_columns, n_rows = binned.by_column.shape
    loss, count_bits = objective.loss, objective.n_counted.bit_length()
    has_hessians = objective.weights is not None or not loss.constant_hessian
    rules = np.zeros(1, RULES)[0]
    rules["learning_rate"] = growth.learning_rate
    rules["l2_penalty"] = growth.l2_penalty * objective.dispersion
    rules["subsample"] = growth.subsample if objective.n_counted >= _FEWEST_TO_SAMPLE else 1.0
    rules["max_depth"] = growth.max_depth
    rules["min_samples_split"] = max(growth.min_samples_split, 2 * growth.min_samples_leaf)
    rules["min_samples_leaf"] = growth.min_samples_leaf
    rules["columns_per_node"] = np.ceil(growth.max_features * n_columns)
    rules["seed"] = growth.seed
    rules["loss"] = code_of(loss)
    rules["loss_parameter"] = loss.parameter
    rules["leaf_quantile"] = loss.parameter if loss.name == "quantile" else 0.5
    # Under a log link Newton's step can be far too long: no tree may change a prediction e-fold.
    rules["largest_output"] = 1 / growth.learning_rate if loss.link == "log" else np.inf
    rules["has_gradients"] = has_hessians or loss.name != "squared"
    rules["has_hessians"] = has_hessians
    rules["has_categories"] = binned.binner.unordered.any()
    rules["is_monotone"] = any(growth.monotone)
    rules["refits_leaves"] = loss.refits_leaves
    rules["weights_are_counts"] = objective.weights_are_counts
    rules["n_counted"] = objective.n_counted
    rules["count_bits"] = count_bits
    rules["square_unit"] = 4.0 ** (62 - count_bits) / 2.0**60
    rules["chunk_rows"] = -(-n_rows // n_chunks)
    rules["shared_slots"] = 4 * n_workers
    # A worker turns to the smaller child first, so its stack is no deeper than log2(rows).
    rules["stack_slots"] = min(growth.max_depth, count_bits) + 1
    return rules


def _all_weights(data: TrainingData, objective: Objective) -> np.ndarray:
    held_out = data.sample_weight_val
    if objective.weights is None and held_out is None:
        return np.empty(0)
    weights = np.ones(len(data.y) + (0 if data.y_val is None else len(data.y_val)))
    if objective.weights is not None:
        weights[: len(data.y)] = objective.weights
    if held_out is not None:
        weights[len(data.y) :] = held_out / held_out.mean()
    return weights
