"""The table of embeddings: how parameters make it, and how rows look their inputs up in it.

A number's embedding is a slope times its squashed value, plus one ramp for each gap between
knots from the median to it (piecewise-linear encoding: Gorishniy, Rubachev and Babenko 2022).
With the ramps summed up at each knot, that is an interpolation between two rows of the table.
"""

from typing import Any, NamedTuple

import numpy as np

from gradlab.models.compiling import inlined, part, summing, unsigned
from gradlab.models.network.inputs import Coding
from gradlab.models.network.layout import Layout
from gradlab.models.network.vectors import SLOT, mix

_ONE = np.float32(1)


class Basis(NamedTuple):
    """What is fixed about the table."""

    gains: np.ndarray  # of each parameter
    heights: np.ndarray  # of each row: its knot's squashed value


def make_basis(coding: Coding, layout: Layout) -> Basis:
    gains = np.ones((layout.scales // SLOT, SLOT), np.float32)
    heights = np.zeros(len(gains), np.float32)
    for slot, knots in zip(layout.slots, coding.knots, strict=False):
        rows = slice(slot["first"], slot["first"] + slot["knots"])
        heights[rows] = knots[: slot["knots"]]
        # Together, many ramps should bend a curve no faster than few.
        gains[rows] = max(slot["knots"] - 1, 1) ** -0.5
        gains[slot["centre"]] = 0
    return Basis(gains.ravel(), heights)


@part
def fill_table(table: np.ndarray, parameters: np.ndarray, layout: Layout, basis: Basis) -> None:
    for index in range(len(layout.slots)):
        slot = layout.slots[index]
        _scale(table, parameters, slot, basis, np.exp(parameters[layout.scales + index]))
        last_knot, slope = slot.first + slot.knots - 1, (table, (slot.end - 1) * SLOT)
        for row in range(slot.centre + 1, last_knot + 1):
            _add(table, row, row - 1)
        for row in range(slot.centre - 1, slot.first - 1, -1):
            _add(table, row, row + 1)
        for row in range(slot.first, last_knot + 1):
            knot = table, row * SLOT
            mix(knot, _ONE, knot, basis.heights[row], slope)


@part
def unfill_table(
    gradient: np.ndarray, table: np.ndarray, parameters: np.ndarray, layout: Layout, basis: Basis
) -> None:
    """Turn the gradient of the table into that of the parameters that filled it."""
    for index in range(len(layout.slots)):
        slot = layout.slots[index]
        start, stop = slot.first * SLOT, slot.end * SLOT
        gradient[layout.scales + index] = dot(gradient[start:stop], table[start:stop])
        last_knot, slope = slot.first + slot.knots - 1, (gradient, stop - SLOT)
        for row in range(slot.first, last_knot + 1):
            mix(slope, _ONE, slope, basis.heights[row], (gradient, row * SLOT))
        for row in range(last_knot, slot.centre, -1):
            _add(gradient, row - 1, row)
        for row in range(slot.first, slot.centre):
            _add(gradient, row + 1, row)
        _scale(gradient, gradient, slot, basis, np.exp(parameters[layout.scales + index]))


@part
def look_up(inputs: np.ndarray, table: np.ndarray, positions: np.ndarray, layout: Layout) -> None:
    width = layout.layers[0].inputs
    for index in range(len(layout.slots)):
        column, first = layout.slots[index].column, layout.slots[index].first
        for row in range(len(positions)):
            at, share = _between(positions[unsigned(row), unsigned(column)], first)
            result = inputs, row * width + index * SLOT
            mix(result, _ONE - share, (table, at), share, (table, at + SLOT))


@part
def hand_back(
    gradient: np.ndarray, of_inputs: np.ndarray, positions: np.ndarray, layout: Layout
) -> None:
    """Set the gradient of the table, from that of the inputs which were looked up in it."""
    for index in range(layout.scales):
        gradient[unsigned(index)] = 0
    width = layout.layers[0].inputs
    for row in range(len(positions)):
        for index in range(len(layout.slots)):
            slot = layout.slots[unsigned(index)]
            at, share = _between(positions[unsigned(row), unsigned(slot.column)], slot.first)
            below, above = (gradient, at), (gradient, at + SLOT)
            source = of_inputs, row * width + index * SLOT
            mix(below, _ONE, below, _ONE - share, source)
            mix(above, _ONE, above, share, source)


@summing
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@inlined
def _between(position: np.float32, first: int) -> tuple[Any, np.float32]:
    """Where the row at or before a position starts, and the share that the next row has."""
    whole = np.int32(position)
    return (first + whole) * SLOT, position - np.float32(whole)


@inlined
def _add(table: np.ndarray, row: int, other: int) -> None:
    target = table, row * SLOT
    mix(target, _ONE, target, _ONE, (table, other * SLOT))


@inlined
def _scale(result: np.ndarray, values: np.ndarray, slot: Any, basis: Basis, scale: float) -> None:
    for index in range(unsigned(slot.first * SLOT), unsigned(slot.end * SLOT)):
        result[index] = scale * basis.gains[index] * values[index]
