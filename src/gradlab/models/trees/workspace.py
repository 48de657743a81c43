"""All the memory that growing trees needs, set aside once per fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gradlab.models.compiling import aligned_zeros, read_only
from gradlab.models.contract import TrainingData
from gradlab.models.trees.binning import BinnedData
from gradlab.models.trees.histograms import STRIDE, Samples
from gradlab.models.trees.nodes import BLOCK_ROWS, NODE
from gradlab.models.trees.objective import LossOnTarget
from gradlab.models.trees.rules import Growth, new_rules
from gradlab.models.workers import new_queue, worker_count

_CELLS_PER_THREAD = 15_000
_CHUNK_ROWS = 1 << 16  # rows are indexed within chunks, which makes an index two bytes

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


class GainSpace(NamedTuple):
    """The part of the workspace that turns counted rows into scores."""

    rules: Any
    # By column.
    n_bins: np.ndarray
    unordered: np.ndarray
    directions: np.ndarray  # 1 or -1 for a monotone column, and else 0
    # By slot.
    slots: np.ndarray
    histograms: np.ndarray  # running totals of tallies
    hessians: np.ndarray  # running totals of hessians, if there are any
    scores: np.ndarray
    # By worker.
    counted: np.ndarray  # a histogram in the making, hessians interleaved; zero between nodes
    scratch: np.ndarray


class Workspace(NamedTuple):
    """A call copies all these fields, so what runs for each node is inlined or takes only some."""

    scoring: GainSpace
    samples: Samples
    validation: np.ndarray
    # Of the training rows, then of the validation rows.
    residuals: np.ndarray  # target minus prediction; under a log link, 0 minus its logarithm
    targets: np.ndarray  # only under a log link
    block_sums: np.ndarray  # [training or validation, block]
    # Of the training rows.
    order: np.ndarray  # each chunk's rows, grouped by node
    spans: np.ndarray  # where a slot's rows are in `order`: [slot, chunk, start or stop]
    leaf_rows: np.ndarray  # residuals and weights, grouped by leaf, where leaves are refitted
    # The tree being grown, in order of creation, and how many nodes it has.
    nodes: np.ndarray
    n_nodes: np.ndarray
    node_bounds: np.ndarray
    # For the workers.
    counted_squares: np.ndarray  # of the gradients in `counted`, each on a cache line of its own
    queue: np.ndarray
    job: Any
    subtrees: np.ndarray  # the slots whose subtrees are handed out as tasks
    # The same as in `scoring`.
    rules: Any
    slots: np.ndarray
    scratch: np.ndarray


def new_workspace(
    binned: BinnedData, data: TrainingData, objective: LossOnTarget, growth: Growth
) -> Workspace:
    n_columns, n_rows = binned.by_column.shape
    n_workers = worker_count(n_rows * n_columns, _CELLS_PER_THREAD)
    n_chunks = n_workers * -(-n_rows // (n_workers * _CHUNK_ROWS))
    rules = new_rules(binned, objective, growth, n_workers, n_chunks)
    most_leaves = min(2**growth.max_depth, n_rows, objective.n_counted // growth.min_samples_leaf)
    most_nodes = 2 * max(most_leaves, 1) - 1

    y = [data.y] if data.y_val is None else [data.y, data.y_val]
    residuals, targets = np.concatenate(y), np.empty(0)
    if objective.loss.link == "log":
        residuals, targets = np.zeros_like(residuals), residuals
    residuals -= objective.start
    width = 2 if rules["has_hessians"] else 1
    gradients = (
        aligned_zeros(1, width * n_rows)[0] if rules["has_gradients"] else residuals[:n_rows]
    )

    scoring = _new_scoring(binned, rules, growth.monotone, n_workers)
    by_row, by_column = read_only(binned.by_row), read_only(binned.by_column)
    return Workspace(
        scoring=scoring,
        samples=Samples(by_row, by_column, gradients, _all_weights(data, objective)),
        validation=read_only(binned.validation),
        residuals=residuals,
        targets=targets,
        block_sums=np.zeros((2, -(-max(map(len, y)) // BLOCK_ROWS)), BLOCK_SUMS),
        order=np.empty(n_rows, np.uint16),
        spans=np.zeros((len(scoring.slots), n_chunks, 2), np.int64),
        leaf_rows=np.empty((2, n_rows if rules["refits_leaves"] else 0)),
        nodes=np.zeros(most_nodes, NODE),
        n_nodes=np.zeros(1, np.int64),
        node_bounds=np.empty((2, most_nodes)),
        counted_squares=aligned_zeros(n_workers, 8, np.int64),
        queue=new_queue(n_workers),
        job=np.zeros(1, JOB)[0],
        subtrees=np.zeros(rules["shared_slots"], np.int64),
        rules=rules,
        slots=scoring.slots,
        scratch=scoring.scratch,
    )


def _new_scoring(
    binned: BinnedData, rules: Any, monotone: Sequence[int], n_workers: int
) -> GainSpace:
    features, width = binned.binner.features, 2 if rules["has_hessians"] else 1
    n_slots = rules["shared_slots"] + n_workers * rules["stack_slots"]
    histograms = aligned_zeros(width * n_slots, len(features) * STRIDE, np.int64)
    scratch = aligned_zeros(n_workers, _CHUNK_ROWS // 4, np.int64)
    return GainSpace(
        rules=rules,
        n_bins=(binned.by_column.max(axis=1).astype(np.int64) | 7) + 1,  # whole vectors
        unordered=binned.binner.unordered.copy(),
        directions=np.array([monotone[at] if monotone else 0 for at in features], np.int64),
        slots=np.zeros(n_slots, SLOT),
        histograms=histograms[:n_slots],
        hessians=histograms[-n_slots:],
        scores=np.zeros((n_slots, len(features)), np.int64),
        counted=aligned_zeros(n_workers, width * len(features) * STRIDE, np.int64),
        scratch=scratch.reshape(n_workers, -1, BLOCK_ROWS // 2),
    )


def _all_weights(data: TrainingData, objective: LossOnTarget) -> np.ndarray:
    held_out = data.sample_weight_val
    if objective.weights is None and held_out is None:
        return np.empty(0)
    weights = np.ones(len(data.y) + (0 if data.y_val is None else len(data.y_val)))
    if objective.weights is not None:
        weights[: len(data.y)] = objective.weights
    if held_out is not None:
        weights[len(data.y) :] = held_out / held_out.mean()
    return weights
