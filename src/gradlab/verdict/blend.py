"""The weights of a blend, by greedy selection with replacement (Caruana et al. 2004)."""

from collections.abc import Callable

import numpy as np

WEIGHT = "weight/"  # and a member's name, as a metric of the blend's run
ROUNDS = 20  # so a weight is a multiple of 5% or a little more
PARTS = 5
MOST_ROWS = 20_000

# Given some rows, a function from predictions of those to a score, of which lower is better.
Scorer = Callable[[np.ndarray], Callable[[np.ndarray], float]]


def blend_weights(predictions: np.ndarray, rows: np.ndarray, scorer: Scorer) -> np.ndarray:
    """Non-negative, with a sum of 1. `predictions` has a line for each member."""
    rows = rows[:: -(-len(rows) // MOST_ROWS)]
    predictions, badness = predictions[:, rows], scorer(rows)
    picks, total = np.zeros(len(predictions)), np.zeros(len(rows))
    least, weights = np.inf, np.full(len(picks), 1 / len(picks))
    for n_picks in range(1, ROUNDS + 1):
        tried = np.nan_to_num([badness((total + one) / n_picks) for one in predictions], nan=np.inf)
        picks[pick := tried.argmin()] += 1
        total += predictions[pick]
        if tried[pick] < least:
            least, weights = tried[pick], picks / n_picks
    return weights


def honest_predictions(
    predictions: np.ndarray, unit_of_row: np.ndarray, scorer: Scorer
) -> np.ndarray:
    """Each row's blend, with weights that were set by the rows of other resampling units."""
    blended, part_of_row = predictions.mean(axis=0), unit_of_row % PARTS
    for part in range(PARTS):
        held = part_of_row == part
        if held.any() and not held.all():
            weights = blend_weights(predictions, np.flatnonzero(~held), scorer)
            blended[held] = weights @ predictions[:, held]
    return blended
