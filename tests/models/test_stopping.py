import numpy as np
import pytest

from gradlab.models.stopping import stopping_point


@pytest.mark.parametrize(
    ("losses", "min_gain", "patience", "expected"),
    [
        ([5, 4, 3, 2], 0, 1, (3, None)),
        ([5, 4, 4, 4, 1], 0, 2, (1, 3)),  # an equal loss is no improvement; the 1 comes too late
        ([5, 4, 6, 7], 0, 3, (1, None)),  # the best step is kept when the cap comes first
        ([5, 6, 7], 0, 2, (0, 2)),
        ([5, 4, 3.9, 3.95], 0.5, 2, (2, 3)),  # too small a gain to go on for, yet the best
        ([5, 4.7, 4.4, 4.1, 3.8], 0.5, 2, (4, None)),  # small gains add up
        ([5, 4, 6, 7], 0, None, (3, None)),
        ([5], 0, 1, (0, None)),
    ],
)
def test_best_step_and_stop(losses, min_gain, patience, expected):
    assert stopping_point(np.array(losses, float), float(min_gain), patience) == expected
