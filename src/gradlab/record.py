"""What a stage has to log, as plain values."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

UNSCORED = "diverged", "failed"  # the outcomes, and the standings, of a trial without scores


@dataclass
class Record:
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    # Step metrics, as (steps, values).
    histories: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    # Artifacts by path, already encoded: trials that share a stage share that work too.
    files: dict[str, bytes] = field(default_factory=dict)
    # Sentences that the user should see; they are printed once and kept with the run.
    notes: list[str] = field(default_factory=list)

    def __or__(self, other: "Record") -> "Record":
        return Record(
            self.params | other.params,
            self.metrics | other.metrics,
            self.histories | other.histories,
            self.files | other.files,
            self.notes + other.notes,
        )


class PackedModel(NamedTuple):
    """A model as it is stored, which can be logged without importing what it is made of."""

    archive: bytes
    example: str  # a few raw rows, as JSON
    libraries: tuple[str, ...]  # the optional ones that it needs


@dataclass
class Evaluation:
    """All that there is to log of one trial."""

    outcome: str  # converged, stopped_early, capped, diverged or failed
    record: Record
    message: str = ""  # why it has no model
    subject: str = ""  # such as "price in houses.csv"
    model: PackedModel | None = None
    cached: tuple[str, ...] = ()  # the stages that did not have to run
    shared_by: int = 1  # how many trials shared its fit
