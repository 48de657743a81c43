"""The settings of a fit, as one record that kernels can read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gradlab.models.compiled_losses import code_of
from gradlab.models.trees.binning import BinnedData
from gradlab.models.trees.objective import LossOnTarget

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


def new_rules(
    binned: BinnedData, objective: LossOnTarget, growth: Growth, n_workers: int, n_chunks: int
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
