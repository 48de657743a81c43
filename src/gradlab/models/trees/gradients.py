"""After each tree: the new residuals, the loss, and the gradients for the next tree."""

from typing import Any

import numpy as np

from gradlab.models.compiled_losses import evaluate
from gradlab.models.compiling import inlined, part, spliced, summing
from gradlab.models.trees.nodes import BLOCK_ROWS, add_tree
from gradlab.models.trees.workspace import Workspace

_TRAINING, _VALIDATION = range(2)


@part
def update(work: Workspace, worker: int, task: int) -> None:
    """Take the new tree's step off one share of the training and validation rows."""
    tree, n_tasks = work.nodes[: work.n_nodes[0]], work.spans.shape[1]
    positions = work.scratch[worker].view(np.uint32)
    for split in (_TRAINING, _VALIDATION):
        bins = work.samples.by_column if split == _TRAINING else work.validation
        offset, n_rows = split * len(work.order), bins.shape[1]
        n_blocks = (n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS
        for block in range(n_blocks * task // n_tasks, n_blocks * (task + 1) // n_tasks):
            start = block * BLOCK_ROWS
            rows = slice(offset + start, offset + min(start + BLOCK_ROWS, n_rows))
            add_tree(tree, -work.rules.learning_rate, bins, start, work.residuals[rows], positions)
            if work.rules.has_gradients or len(work.samples.weights):
                _differentiate(work, worker, rows, work.block_sums[split, block])
            else:
                _sum_residuals(work.residuals[rows], work.block_sums[split, block])


@summing
def _sum_residuals(residuals: np.ndarray, sums: Any) -> None:
    absolute = squared = 0.0
    for row in range(len(residuals)):
        absolute += abs(residuals[row])
        squared += residuals[row] * residuals[row]
    sums.absolute_gradient, sums.objective = absolute, squared / 2


@spliced
def _differentiate(work: Workspace, worker: int, rows: slice, sums: Any) -> None:
    rules, residuals = work.rules, work.residuals[rows]
    space = work.scratch[worker].reshape(-1, BLOCK_ROWS).view(np.float64)
    terms, raw, zeros, ones = space[:3], space[3, : len(residuals)], space[4], space[5]
    # Without a link, a loss depends only on the residual, so the target may as well be 0.
    for row in range(len(raw)):
        raw[row], zeros[row], ones[row] = -residuals[row], 0.0, 1.0
    y = work.targets[rows] if len(work.targets) else zeros
    weights = work.samples.weights[rows] if len(work.samples.weights) else ones[: len(raw)]
    evaluate(rules.loss, y, raw, rules.loss_parameter, terms)
    _sum_terms(terms, weights, sums)

    # For validation rows these slices are empty.
    if rules.has_hessians:
        out = work.samples.gradients[2 * rows.start : 2 * rows.stop]
        for row in range(len(out) // 2):
            out[2 * row] = -weights[row] * terms[1, row]
            out[2 * row + 1] = weights[row] * terms[2, row]
    else:
        out = work.samples.gradients[rows]
        for row in range(len(out)):
            out[row] = -terms[1, row]


@summing
def _sum_terms(terms: np.ndarray, weights: np.ndarray, sums: Any) -> None:
    objective = absolute = hessian = 0.0
    for row in range(len(weights)):
        objective += weights[row] * terms[0, row]
        absolute += weights[row] * abs(terms[1, row])
        hessian += weights[row] * terms[2, row]
    sums.objective, sums.absolute_gradient, sums.hessian = objective, absolute, hessian


@inlined
def measure(work: Workspace, objectives: np.ndarray) -> tuple[float, float]:
    """Write both mean objectives; return the training rows' absolute gradient and hessian."""
    # Blocks do not depend on the number of threads, so neither does the rounding.
    training = validation = absolute = hessian = 0.0
    for block in range(work.block_sums.shape[1]):
        sums = work.block_sums[_TRAINING, block]
        training += sums.objective
        absolute += sums.absolute_gradient
        hessian += sums.hessian
        validation += work.block_sums[_VALIDATION, block].objective
    objectives[_TRAINING] = training / work.rules.n_counted
    objectives[_VALIDATION] = validation / max(work.validation.shape[1], 1)
    return absolute, hessian
