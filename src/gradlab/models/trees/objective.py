"""What a fit minimises: a loss, on rows that may have weights."""

from typing import NamedTuple

import numpy as np

from gradlab.models.contract import TrainingData
from gradlab.models.losses import Loss, Weights

MAX_ROWS = 2**27  # past it, a tally has too few bits left for the gradients

# Larger whole numbers, such as populations, would leave `min_samples_leaf` with nothing to do.
_MOST_MEAN_COUNT = 10
_ROUNDING = 1e-12


class LossOnTarget(NamedTuple):
    loss: Loss
    start: float  # the best constant, on the link's scale
    weights: Weights  # of the training rows
    weights_are_counts: bool
    n_counted: int  # training rows, with each as often as it counts
    dispersion: float  # multiplies the penalty
    # For the training and the validation rows, each on average.
    constant_terms: np.ndarray
    rounding: float  # a smaller loss is 0

    def mean_losses(self, objectives: np.ndarray) -> np.ndarray:
        losses = objectives + self.constant_terms
        return np.where(losses < self.rounding, 0.0, losses)


def objective_for(loss: Loss, data: TrainingData) -> LossOnTarget:
    y, (weights, are_counts) = data.y, scaled_weights(data.sample_weight)
    loss = loss.for_target(y, weights)
    start = loss.best_constant(y, weights)
    # Rounding must not move a constant target.
    start = float(np.clip(start, loss.to_raw(y.min()), loss.to_raw(y.max())))
    constant_terms, dispersion, rounding = np.zeros(2), 1.0, 0.0
    if loss.link == "log":
        constant_terms[0] = np.average(loss.constant_term(y, loss.parameter), weights=weights)
        if data.y_val is not None:
            loss.check_target(data.y_val)
            terms = loss.constant_term(data.y_val, loss.parameter)
            constant_terms[1] = np.average(terms, weights=data.sample_weight_val)
        # The hessians are in units of the target, and the penalty has to be so too.
        gradients, hessians = np.broadcast_arrays(*loss.derivatives(y, start, loss.parameter))
        mean_hessian = np.average(hessians, weights=weights)
        squares = gradients**2 * (1.0 if weights is None or are_counts else weights)
        dispersion = np.average(squares, weights=weights) / mean_hessian
        rounding = _ROUNDING * mean_hessian
    n_counted = int(weights.sum()) if weights is not None and are_counts else len(y)
    return LossOnTarget(
        loss, start, weights, are_counts, n_counted, dispersion, constant_terms, rounding
    )


def scaled_weights(weights: Weights) -> tuple[Weights, bool]:
    """Small whole numbers count repeats of a row. Any others are relative, so get a mean of 1."""
    if weights is None or (weights == 1).all():
        return None, False
    few_enough = weights.sum() <= min(_MOST_MEAN_COUNT * len(weights), MAX_ROWS)
    if few_enough and (weights == np.rint(weights)).all():
        return weights, True
    return weights / weights.mean(), False
