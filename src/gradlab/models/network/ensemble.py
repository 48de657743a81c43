"""Trained networks, whose mean output is the model."""

from dataclasses import dataclass

import numpy as np

from gradlab.models.compiling import kernel
from gradlab.models.network.layout import Layout
from gradlab.models.network.passes import Batch, forward, new_batch
from gradlab.models.workers import for_each, worker_count

_BATCH_ROWS = 64  # few enough for a layer's values to stay in the nearest cache
_WORK_PER_TASK = 1 << 27  # multiplications: a few milliseconds


@dataclass(frozen=True)
class Ensemble:
    """raw = start + scale · the members' mean output, kept between `lowest` and `highest`."""

    layout: Layout
    members: np.ndarray  # the parameters of each, with its filled table in the table's place
    start: float
    scale: float
    lowest: float
    highest: float

    def raw(self, positions: np.ndarray) -> np.ndarray:
        # Other kinds of array, such as mapped files, would each be compiled for anew.
        positions, members = (np.require(a, None, ["C", "W"]) for a in (positions, self.members))
        totals = np.zeros(len(positions))

        def add_up(rows: slice) -> None:
            batch = new_batch(self.layout, _BATCH_ROWS)
            _add_outputs(totals[rows], positions[rows], members, self.layout, batch)

        work_per_row = len(members) * self.layout.work_per_row()
        size = max(_BATCH_ROWS, _WORK_PER_TASK // work_per_row)
        tasks = [slice(start, start + size) for start in range(0, len(positions), size)]
        for_each(add_up, tasks, worker_count(len(tasks), least_each=1))
        return np.clip(self.start + self.scale / len(members) * totals, self.lowest, self.highest)


@kernel()
def _add_outputs(
    totals: np.ndarray, positions: np.ndarray, members: np.ndarray, layout: Layout, batch: Batch
) -> None:
    for member in range(len(members)):
        for start in range(0, len(positions), _BATCH_ROWS):
            rows = positions[start : start + _BATCH_ROWS]
            forward(batch, rows, members[member], members[member], layout)
            for row in range(len(rows)):
                totals[start + row] += batch.outputs[row]
