import colorsys
import io

import msgspec
import numpy as np
import pytest
from PIL import Image, ImageColor

from gradlab.reports.drivers import Drivers
from gradlab.reports.parabola import parabola_figure
from gradlab.reports.style import BLUE, GREEN, ORANGE, RED, ordered_colours
from gradlab.reports.trial import (
    drivers_figure,
    effects_figure,
    intervals_figure,
    loss_figure,
    predictions_figure,
    residuals_figure,
    weights_figure,
)
from tests.reports.examples import DRIVERS

pytestmark = pytest.mark.filterwarnings("error")

STEPS = np.arange(101)
HEADER, FOOTER = 45, 30  # pixels of title, and of legend


def where(png, colour):
    """The x and the height of each pixel of the plot that has about this colour."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)[-FOOTER:HEADER:-1]
    heights, xs = np.nonzero(np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) < 45)
    return xs, heights


def slope(png, colour):
    return np.corrcoef(*where(png, colour))[0, 1]


def test_each_loss_and_the_kept_step_are_drawn_where_they_belong():
    curves = {"train_loss": (STEPS, 2 - STEPS / 100), "val_loss": (STEPS, 2 + STEPS / 100)}
    png = loss_figure(curves, 25, "tree", "amount")
    assert slope(png, BLUE) < -0.99
    assert slope(png, ORANGE) > 0.99
    xs = where(png, BLUE)[0]
    assert (where(png, GREEN)[0].mean() - xs.min()) / np.ptp(xs) == pytest.approx(0.25, abs=0.01)


def test_one_spike_in_a_long_curve_survives():
    losses = np.ones(100_000)
    losses[54_321] = 5
    _, heights = where(
        loss_figure({"train_loss": (np.arange(100_000), losses)}, 0, "step", "y"), BLUE
    )
    assert np.ptp(heights) > 220


@pytest.mark.parametrize(
    "losses", [[1.0], [0.0, 0.0], [1, 1e-300, 0], [1, 1e100, 1.7e308], [1, 9, np.inf, np.nan]]
)
def test_degenerate_and_diverging_curves_are_drawn(losses):
    curve = np.arange(len(losses)), np.array(losses)
    assert len(where(loss_figure({"train_loss": curve}, 0, "step", "y", curve), BLUE)[0]) > 10


def test_bars_are_in_proportion_with_the_largest_on_top():
    png = weights_figure(["small", "large"], np.array([-1.0, 3.0]), "weight")
    (positive, high), (negative, low) = where(png, BLUE), where(png, ORANGE)
    assert np.ptp(positive) / np.ptp(negative) == pytest.approx(3, rel=0.03)
    assert negative.max() <= positive.min()
    assert low.max() < high.min()


def test_of_many_features_only_the_largest_are_shown():
    values = np.r_[np.full(49_970, -0.5), np.ones(30)]
    png = weights_figure([f"city={n}" for n in range(50_000)], values, "weight")
    assert len(where(png, BLUE)[0]) > 0
    assert len(where(png, ORANGE)[0]) == 0


@pytest.mark.parametrize(
    "name", ["Price ($), net $", r"$\frac{$", "größe", "价格", "a\nb", "x" * 5000]
)
def test_any_name_is_written_as_text(name):
    assert weights_figure([name], np.ones(1), "importance") != weights_figure(
        [""], np.ones(1), "importance"
    )


@pytest.mark.parametrize("n_rows", [200, 1_000_000])
def test_scatter_plots_show_the_rows_at_a_bounded_size(n_rows):
    actual = np.linspace(0, 100, n_rows)
    too_steep = predictions_figure(actual, 2 * actual, "y", "val")
    assert np.polyfit(*where(too_steep, "#7099f2"), 1)[0] > 0.8  # perfect would be 0.5
    assert slope(residuals_figure(actual, 2 * actual, "y", "val"), "#7099f2") < -0.7
    assert len(too_steep) < 60_000


@pytest.mark.parametrize("draw", [predictions_figure, residuals_figure])
def test_a_figure_does_not_depend_on_what_was_drawn_before(draw):
    first = draw(np.ones(1), np.ones(1), "y", "test")
    assert draw(STEPS, np.where(STEPS < 99, -STEPS, np.inf), "other", "train") != first
    assert draw(np.ones(1), np.ones(1), "y", "test") == first


def test_the_parabola_marks_a_runaway_path_in_its_own_panel():
    paths = {rate: 2 + 7 * (1 - 2 * rate) ** STEPS for rate in (30.0, 0.1)}
    png = parabola_figure(paths, lambda x: x**2 - 4 * x + 1)
    middle = Image.open(io.BytesIO(png)).width / 2
    assert where(png, GREEN)[0].max() < middle < where(png, RED)[0].min()


def test_rows_outside_their_intervals_stand_out():
    predicted = np.linspace(100, 0, 100)
    actual = predicted + 30 * (predicted > 80)
    png = intervals_figure(actual, predicted, predicted - 10, predicted + 10, 0.9, "y", "test")
    assert slope(png, BLUE) > 0.98
    assert where(png, BLUE)[0].max() < np.percentile(where(png, ORANGE)[0], 5)


def test_drivers_come_back_from_json_and_are_drawn():
    drivers = msgspec.json.decode(msgspec.json.encode(DRIVERS), type=Drivers)
    assert drivers == DRIVERS
    xs, heights = where(drivers_figure(drivers), BLUE)
    top, bottom = (np.ptp(xs[heights == row]) for row in (heights.max() - 2, heights.min() + 2))
    assert top / bottom == pytest.approx(4, rel=0.05)
    xs, heights = where(effects_figure(drivers), BLUE)
    for panel in xs < 420, xs > 420:
        assert np.corrcoef(xs[panel], heights[panel])[0, 1] > 0.9


@pytest.mark.parametrize("n", [1, 2, 8, 48])
def test_ordered_colours_differ_turn_one_way_and_keep_clear_of_red(n):
    colours = ordered_colours(n)
    hues = [360 * colorsys.rgb_to_hsv(*ImageColor.getrgb(colour))[0] for colour in colours]
    assert len(set(colours)) == n
    assert hues == sorted(hues)
    assert all(35 < hue < 290 for hue in hues)
