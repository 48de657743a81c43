"""Validation errors summed over resampling units: all that a bootstrap needs, at a bounded size."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gradlab.models.hashing import splitmix64

# Stored sums name their units by slot, so this number and `_slot_of` may never change.
SLOTS = 1024
# Few, long blocks keep neighbours nearly independent even when errors drift slowly.
FEWEST_BLOCKS, MOST_BLOCKS = 6, 20

# The rows of a table of sums. Targets are centred first, or R² would cancel badly.
SQUARED_ERROR, ABSOLUTE_ERROR, HITS, TARGET, SQUARED_TARGET = range(5)


@dataclass(frozen=True)
class Units:
    """The sets of validation rows that are resampled together."""

    kind: str  # "rows", "groups" or "blocks"
    fingerprint: str  # equal for two splits exactly when their runs can be paired
    slots: np.ndarray  # of each unit; a row keeps its slot under every seed
    unit_of_row: np.ndarray


@dataclass(frozen=True)
class ErrorSums:
    """One run's errors, with a column for each unit."""

    kind: str
    fingerprint: str
    slots: np.ndarray
    counts: np.ndarray
    sums: np.ndarray
    log_sums: np.ndarray | None

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            str(arrays["kind"]),
            str(arrays["fingerprint"]),
            arrays["slots"],
            arrays["counts"],
            arrays["sums"],
            arrays.get("log_sums"),
        )


def resampling_units(
    row_ids: np.ndarray,
    actual: np.ndarray,
    groups: np.ndarray | None = None,
    in_time_order: bool = False,
) -> Units:
    """Deal the rows into units. With `in_time_order` they are cut into blocks as they come."""
    row_ids = np.asarray(row_ids).astype("<i8")
    n_rows = len(row_ids)
    if in_time_order:
        n_blocks = min(MOST_BLOCKS, max(FEWEST_BLOCKS, round(n_rows ** (1 / 3))))
        kind, slot_of_row = "blocks", np.arange(n_rows) * n_blocks // max(n_rows, 1)
    elif groups is None:
        kind, slot_of_row = "rows", _slot_of(row_ids)
    else:
        kind, slot_of_row = "groups", _slot_of(np.asarray(groups))

    by_id = np.argsort(row_ids, kind="stable")
    digest = hashlib.sha256()
    for column in row_ids, np.asarray(actual, "<f8"), slot_of_row.astype("<i2"):
        digest.update(column[by_id].tobytes())

    occupied = np.bincount(slot_of_row, minlength=SLOTS) > 0
    slots = np.flatnonzero(occupied).astype(np.int16)
    return Units(kind, digest.hexdigest()[:32], slots, (np.cumsum(occupied) - 1)[slot_of_row])


def _slot_of(labels: np.ndarray) -> np.ndarray:
    """SplitMix64's mixing, so that ids in any regular pattern still spread evenly."""
    return (splitmix64(labels.astype(np.uint64), 0) % np.uint64(SLOTS)).astype(np.intp)


def error_sums(
    units: Units,
    actual: np.ndarray,
    predicted: np.ndarray,
    log_actual: np.ndarray | None,
    log_predicted: np.ndarray | None,
    accuracy_tolerance: float,
) -> ErrorSums:
    def table(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        actual = np.asarray(actual, np.float64)
        miss = np.abs(predicted - actual)
        centred = actual - actual.mean()
        with np.errstate(over="ignore"):
            terms = miss**2, miss, miss < accuracy_tolerance * np.abs(actual), centred, centred**2
        return np.array([np.bincount(units.unit_of_row, term) for term in terms])

    return ErrorSums(
        units.kind,
        units.fingerprint,
        units.slots,
        np.bincount(units.unit_of_row),
        table(actual, predicted),
        None if log_actual is None or log_predicted is None else table(log_actual, log_predicted),
    )


def reweighted_scores(runs: Sequence[ErrorSums], objective: str, weights: np.ndarray) -> np.ndarray:
    """The objective of each run (rows) under each column of `weights`, which has a row per slot."""
    on_same_rows = defaultdict(list)
    for position, run in enumerate(runs):
        on_same_rows[run.fingerprint].append(position)
    scores = np.empty((len(runs), weights.shape[1]))
    for positions in on_same_rows.values():
        scores[positions] = _scores([runs[position] for position in positions], objective, weights)
    return scores


def _scores(runs: Sequence[ErrorSums], objective: str, weights: np.ndarray) -> np.ndarray:
    """As `reweighted_scores`, in one matrix product, for runs that share their rows."""
    tables = np.array([run.log_sums if "_log_" in objective else run.sums for run in runs])
    weights = weights[runs[0].slots]
    n_rows = runs[0].counts @ weights

    def mean(term: int) -> np.ndarray:
        return np.ascontiguousarray(tables[:, term]) @ weights / n_rows

    match objective.rpartition("_")[2]:
        case "mse":
            return mean(SQUARED_ERROR)
        case "rmse":
            return np.sqrt(mean(SQUARED_ERROR))
        case "mae":
            return mean(ABSOLUTE_ERROR)
        case "accuracy":
            return mean(HITS)
        case "r2":
            variance = mean(SQUARED_TARGET) - mean(TARGET) ** 2
            # A constant target has no variance to explain: its R² counts as 0.
            return np.where(
                variance > 0, 1 - mean(SQUARED_ERROR) / np.where(variance > 0, variance, 1), 0
            )
    raise ValueError(f"'{objective}' cannot be computed from error sums")
