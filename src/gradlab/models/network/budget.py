"""The settings that follow from a table's size when none are given."""

import numpy as np

from gradlab.models.network.inputs import Coding
from gradlab.models.network.layout import lay_out

_MOST_EPOCH_ROWS = 1 << 16
_MOST_ROWS_SEEN = 12_000_000  # by one member, on a table of usual width


def epoch_rows(n_rows: int) -> int:
    """A long pass counts as several epochs, so that stopping need not wait for its end."""
    return min(n_rows, _MOST_EPOCH_ROWS)


def usual_batch_size(n_rows: int) -> int:
    """A small table needs many steps, and a large one gains more from steady ones."""
    return int(np.clip(8 * round(1.25 * n_rows**0.5 / 8), 16, 512))


def affordable_epochs(n_rows: int, coding: Coding) -> int:
    """The rows that a member sees grow as the square root of the table's, up to a limit.

    Many columns or levels make each row dearer. The other settings have no say, so that a sweep
    over them compares like with like.
    """
    slots = lay_out(coding, width=1, depth=1).slots
    # Measured: the hidden layers cost as much as 30 slots, and a step as much as one for every
    # 4 rows of the table of embeddings.
    per_row = 30 + len(slots) + slots["end"][-1] / 4 / usual_batch_size(n_rows)
    dearer = max(1, per_row / 50)
    seen = min(10_000 * (n_rows / dearer) ** 0.5, _MOST_ROWS_SEEN / dearer)
    return int(np.clip(seen / epoch_rows(n_rows), 3, 400))
