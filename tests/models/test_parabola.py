import numpy as np
import pytest

from gradlab.models.parabola import descend, parabola


@pytest.mark.parametrize(("rate", "steps"), [(0.1, 64), (0.3, 17), (0.8, 32), (0.9, 74)])
def test_published_step_counts(rate, steps):
    path = descend(rate)
    assert (path[0], len(path) - 1) == (9, steps)
    assert path[-1] == pytest.approx(2, abs=1e-5)
    assert parabola(path[-1]) == pytest.approx(-3)


@pytest.mark.parametrize("rate", [1, 1.1, 1e6, 1e308])
def test_rates_from_one_up_never_settle_and_stay_finite(rate):
    path = descend(rate)
    assert abs(path[-1] - 2) >= 7
    assert np.isfinite(parabola(path)).all()


@pytest.mark.parametrize("rate", [0, -0.1, np.nan])
def test_a_rate_must_be_positive(rate):
    with pytest.raises(ValueError, match="positive"):
        descend(rate)
