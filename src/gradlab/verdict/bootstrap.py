"""A paired bootstrap over the validation rows, with intervals that hold for all pairs at once."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from gradlab.verdict.resampling import SLOTS, ErrorSums, reweighted_scores

RESAMPLES = 2000
# With fewer independent units than this, their scatter says too little about the error.
FEWEST_UNITS = 5
# Past this many candidates, Bonferroni's bound stands in for a search through every pair.
MOST_SEARCHED = 200


class Bootstrap:
    """Random weights for the units of the given runs, shared by all that is compared on them.

    The weights are exponential (Rubin's Bayesian bootstrap). Unlike drawing with replacement,
    that never leaves a small fold with no rows at all.
    """

    def __init__(self, runs: Sequence[ErrorSums]) -> None:
        rows_in_slot = np.zeros(SLOTS)
        for run in runs:
            rows_in_slot[run.slots] += run.counts
        # Kish's count: units of uneven size are worth fewer than their number.
        self.n_units = float(rows_in_slot.sum() ** 2 / np.square(rows_in_slot).sum())
        self.has_enough_units = round(self.n_units) >= FEWEST_UNITS
        self.weights, random = np.zeros((SLOTS, RESAMPLES)), np.random.default_rng(0)
        for slot in np.flatnonzero(rows_in_slot):
            random.standard_exponential(out=self.weights[slot])

    def deviations(self, candidates: Sequence[Sequence[ErrorSums]], metric: str) -> np.ndarray:
        """How far each candidate's mean score (rows) moves in each resample (columns)."""
        sizes = np.array([len(runs) for runs in candidates])
        runs = [run for runs in candidates for run in runs]
        scores = reweighted_scores(runs, metric, self.weights)
        means = np.add.reduceat(scores, np.cumsum(sizes) - sizes) / sizes[:, None]
        # Reweighting n units understates a variance by the factor (n − 1) / (n + 1).
        correction = math.sqrt((self.n_units + 1) / (self.n_units - 1))
        return (means - means.mean(axis=1, keepdims=True)) * correction

    def critical_value(self, deviations: np.ndarray, level: float) -> float:
        """How many standard errors wide intervals must be to hold for every pair at once.

        The leader is only known after looking, so any pair might have been the one in question.
        """
        n_pairs = math.comb(len(deviations), 2)
        normal = -ndtri((1 - level) / 2 / max(n_pairs, 1))
        if n_pairs > 1 and len(deviations) <= MOST_SEARCHED:
            # A quantile of so many resamples is itself uncertain: take its upper bound.
            safe_level = min(1, level + 2 * math.sqrt(level * (1 - level) / RESAMPLES))
            searched = np.quantile(_largest_standardised_gaps(deviations), safe_level)
            normal = np.clip(searched, -ndtri((1 - level) / 2), normal)
        # The standard errors are themselves estimates, and rough ones when units are few.
        # One more degree of freedom than usual is given up, as squared errors are far from normal.
        return float(-stdtrit(self.n_units - 2, ndtr(-normal)))


def standard_errors(deviations: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", deviations, deviations) / deviations.shape[1])


def _largest_standardised_gaps(deviations: np.ndarray) -> np.ndarray:
    largest = np.zeros(deviations.shape[1])
    for first in range(len(deviations) - 1):
        gaps = deviations[first + 1 :] - deviations[first]
        errors = standard_errors(gaps)
        gaps /= np.where(errors > 0, errors, np.inf)[:, None]
        largest = np.fmax(largest, np.abs(gaps, out=gaps).max(axis=0))
    return largest
