"""What a stage has to log, as plain values."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Record:
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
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
            self.tags | other.tags,
            self.histories | other.histories,
            self.files | other.files,
            self.notes + other.notes,
        )
