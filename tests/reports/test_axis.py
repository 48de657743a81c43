import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradlab.reports.axis import Axis


@given(st.lists(st.floats(), max_size=4), st.booleans())
def test_any_values_get_a_drawable_axis_with_distinct_true_labels(values, log):
    axis = Axis.spanning(values, "", log)
    ordinary = [v for v in values if 1e-200 < (v if log else abs(v)) < 1e200]
    assert np.all((axis.place(ordinary) >= 0) & (axis.place(ordinary) <= 1))
    assert 2 <= len({label for _, label in axis.ticks}) == len(axis.ticks) <= 10
    for value, label in axis.ticks:
        assert axis.place(float(label.replace(",", ""))) == pytest.approx(
            axis.place(value), abs=0.01
        )


@pytest.mark.parametrize(
    ("values", "log", "labels"),
    [
        ([0, 1], False, ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]),
        ([-900, 4000], False, ["-1,000", "0", "1,000", "2,000", "3,000", "4,000"]),
        ([1e-4, 10], True, ["0.0001", "0.001", "0.01", "0.1", "1", "10"]),
        ([4e6, 6e7], True, ["5e6", "1e7", "2e7", "5e7"]),
    ],
)
def test_ticks_are_round(values, log, labels):
    assert [label for _, label in Axis.spanning(values, "", log).ticks] == labels
