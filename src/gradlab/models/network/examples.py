"""The rows that a network trains on: coded, in an order of their own, and bounded in number."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from gradlab.models.contract import TrainingData
from gradlab.models.hashing import splitmix64
from gradlab.models.levels import Levels, learn_levels
from gradlab.models.losses import Weights
from gradlab.models.network.inputs import Coding, learn_coding, level_positions
from gradlab.models.table import InputTable

_MOST_ROWS = 1 << 21
_MOST_VALIDATION_ROWS = 1 << 15
_MOST_LEVELS = 1 << 13  # of a column: each step updates them all


class Examples(NamedTuple):
    positions: np.ndarray
    y: np.ndarray
    weights: np.ndarray  # with a mean of 1


class CodedData(NamedTuple):
    coding: Coding
    training: Examples
    validation: Examples | None


def code_data(data: TrainingData) -> CodedData:
    X, y, weights = _at_most(_MOST_ROWS, data.X, data.y, data.sample_weight)
    table = InputTable(X, learn_levels(X))
    rows, weights = _distinct_rows(table, y, weights)
    coding = learn_coding(X, _commonest_levels(table, rows), rows)
    # A heavy row is shown several times, since one outsized gradient would upset its step.
    copies = np.maximum(weights / weights.mean(), 1).astype(np.intp)
    rows, weights = np.repeat(rows, copies), np.repeat(weights / copies, copies)
    training = Examples(coding.positions(X)[rows], y[rows], weights / weights.mean())
    if data.y_val is None:
        return CodedData(coding, training, None)
    X, y, weights = _at_most(_MOST_VALIDATION_ROWS, data.X_val, data.y_val, data.sample_weight_val)
    return CodedData(coding, training, Examples(coding.positions(X), y, weights / weights.mean()))


def _at_most(n_rows: int, X: Any, y: np.ndarray, weights: Weights) -> tuple[Any, Any, np.ndarray]:
    if len(y) > n_rows:
        rows = np.sort(np.random.default_rng(0).choice(len(y), n_rows, replace=False))
        X, y, weights = _safe_indexing(X, rows), y[rows], None if weights is None else weights[rows]
    return X, y, np.ones(len(y)) if weights is None else weights


def _distinct_rows(table: InputTable, y: np.ndarray, weights: np.ndarray) -> tuple[Any, np.ndarray]:
    """One of each set of equal rows, with the set's weight, in the order of their hashes.

    So the order of the rows does not matter, and a weight of 2 is exactly a row given twice.
    """
    hashes = splitmix64(np.ascontiguousarray(y).view(np.uint64), 0)
    for rows in table.batches(at_least=1):
        for numbers in table.numbers(rows).T:
            hashes[rows] = splitmix64(hashes[rows] ^ numbers.view(np.uint64), 0)
    for column in table.levels:
        hashes = splitmix64(hashes ^ level_positions(table.codes(column)).astype(np.uint64), 0)
    _, firsts, sets = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts, np.bincount(sets, weights)


def _commonest_levels(table: InputTable, rows: np.ndarray) -> Levels:
    kept = dict(table.levels)
    for column, levels in kept.items():
        if len(levels) > _MOST_LEVELS:
            codes = table.codes(column)[rows]
            counts = np.bincount(codes[codes >= 0], minlength=len(levels))
            kept[column] = levels[np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])]
    return kept
