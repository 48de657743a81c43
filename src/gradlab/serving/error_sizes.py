"""How far off a prediction is likely to be.

A straight line gives the size of the error from that of the prediction and from how far a blend's
members disagree. A small booster then corrects the line by a factor, from the features too. Trees
alone would learn the line in steps, and could not follow it beyond the rows that they saw.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from gradlab.data.encoding import Encoder
from gradlab.models.trees import BoostingRegressor
from gradlab.serving.member import Member

# As shares of their means. Without these an interval could shrink to nothing.
_LEAST_LINE, _LEAST_FACTOR = 0.2, 0.1


class Clues(NamedTuple):
    """What is known of each row before its target is."""

    terms: np.ndarray  # of the line: 1, the prediction's size, and the members' spread
    table: pd.DataFrame  # for the booster

    @classmethod
    def of(
        cls,
        features: pd.DataFrame,
        predicted: np.ndarray,
        spread: np.ndarray,
        exposure: np.ndarray | None,
    ) -> Self:
        own = [predicted, spread] if exposure is None else [predicted / exposure, spread, exposure]
        columns = [*own, *(column.values for _, column in features.items())]
        # Named by position, so that no name of the user's can clash.
        table = pd.DataFrame({str(at): column for at, column in enumerate(columns)}, copy=False)
        return cls(np.column_stack([np.ones(len(spread)), np.abs(own[0]), spread]), table)


@dataclass(frozen=True)
class ErrorSizes:
    line: np.ndarray  # a weight of 0 or more for each term
    factor: Member

    @classmethod
    def fit(
        cls, clues: Clues, misses: np.ndarray, part_of_row: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Also each row's size, as it is learned from the rows of the other parts."""
        encoder = Encoder.fit(clues.table, "native", None, False)
        terms, X, sizes = clues.terms, encoder.transform(clues.table), np.empty(len(misses))
        for part in np.unique(part_of_row):
            held = part_of_row == part
            line, booster = _learn(terms[~held], X[~held], misses[~held])
            sizes[held] = (terms[held] @ line) * booster.predict(X[held])
        line, booster = _learn(terms, X, misses)
        return cls(line, Member(encoder, booster)), sizes

    def predict(self, clues: Clues) -> np.ndarray:
        return (clues.terms * self.line).sum(axis=1) * self.factor.predict(clues.table)


def _learn(
    terms: np.ndarray, X: pd.DataFrame, misses: np.ndarray
) -> tuple[np.ndarray, BoostingRegressor]:
    from scipy.optimize import nnls  # predicting need not import it

    usual_miss = misses.mean() or 1e-100  # a perfect model has none
    usual_terms = np.where(terms.any(axis=0), terms.mean(axis=0), 1)
    line = nnls(terms / usual_terms, misses / usual_miss, maxiter=100)[0]
    line[0] += _LEAST_LINE
    line *= usual_miss / usual_terms
    booster = BoostingRegressor(
        40,
        loss="poisson",
        learning_rate=min(0.2, math.sqrt(len(misses)) / 600),  # few rows bear little correction
        max_depth=4,
        min_samples_leaf=20,
        subsample=0.4,
        max_features=0.4,
        max_bins=32,
        patience=None,
    )
    return line, booster.fit(X, misses / (terms @ line) + _LEAST_FACTOR)
