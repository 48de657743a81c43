"""Validation errors summed over resampling units: all that a bootstrap needs, at a bounded size."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gradlab.config.objective import Objective
from gradlab.metrics import Errors, Metric, terms_of
from gradlab.models.hashing import splitmix64

# Stored sums name their units by slot, so this number and `_slot_of` may never change.
SLOTS = 1024
# Few, long blocks keep neighbours nearly independent even when errors drift slowly.
FEWEST_BLOCKS, MOST_BLOCKS = 6, 20

# The terms of a run of format 1, which did not name them.
_FIRST_TERMS = ["squared_error", "absolute_error", "hit", "target", "squared_target"]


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
    counts: np.ndarray  # of rows, or the sum of their weights
    sums: dict[str, np.ndarray]  # by term, and by `log_` and a term for a log target

    def to_arrays(self) -> dict[str, np.ndarray]:
        stacked = {"terms": list(self.sums), "sums": list(self.sums.values())}
        return {name: np.asarray(value) for name, value in (vars(self) | stacked).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        terms = list(map(str, arrays.get("terms", _FIRST_TERMS)))
        sums = dict(zip(terms, arrays["sums"], strict=True))
        sums |= zip((f"log_{term}" for term in terms), arrays.get("log_sums", ()), strict=False)
        kind, fingerprint = str(arrays["kind"]), str(arrays["fingerprint"])
        return cls(kind, fingerprint, arrays["slots"], arrays["counts"], sums)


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
    units: Units, errors: Mapping[bool, Errors], metrics: Mapping[bool, Mapping[str, Metric]]
) -> ErrorSums:
    """Both mappings go by whether they are in log units."""
    sums, weights = {}, errors[False].weights
    for in_logs, its_errors in errors.items():
        for term in terms_of(metrics[in_logs].values()):
            values = its_errors.term(term) if weights is None else its_errors.term(term) * weights
            sums["log_" * in_logs + term] = np.bincount(units.unit_of_row, values)
    counts, fingerprint = np.bincount(units.unit_of_row, weights), units.fingerprint
    if weights is not None:  # scores with other weights answer another question
        fingerprint += hashlib.sha256(counts.tobytes()).hexdigest()[:8]
    return ErrorSums(units.kind, fingerprint, units.slots, counts, sums)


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
    goal, weights = Objective(objective), weights[runs[0].slots]
    prefix, n_rows = "log_" if goal.in_log_units else "", runs[0].counts @ weights
    sums = {term: np.array([run.sums[prefix + term] for run in runs]) for term in goal.metric.terms}
    return goal.metric.of({term: table @ weights / n_rows for term, table in sums.items()})
