"""Each column's part in a prediction, by DeepLIFT's rescale rule (Shrikumar et al. 2017).

A row is compared with a reference whose embeddings are the training rows' means. Between the two,
each unit's activation function is replaced by its chord, which makes the network linear there.
"""

import numpy as np

from gradlab.models.blas import serial_blas
from gradlab.models.network.ensemble import Ensemble
from gradlab.models.network.layout import Layout
from gradlab.models.network.passes import activate
from gradlab.models.network.vectors import SLOT

_CELLS_AT_ONCE = 1 << 15


def mean_embeddings(ensemble: Ensemble, positions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The reference of each member."""
    embedded = (_embed(positions, member, ensemble.layout) for member in ensemble.members)
    return np.array([np.average(inputs, axis=0, weights=weights) for inputs in embedded])


@serial_blas
def split_by_column(
    ensemble: Ensemble, references: np.ndarray, positions: np.ndarray
) -> tuple[float, np.ndarray]:
    """The reference's raw prediction, and the parts that lead from it to each row's."""
    layout, factor = ensemble.layout, ensemble.scale / len(references)
    size = max(16, _CELLS_AT_ONCE // int(layout.layers["inputs"].max()))
    start, parts = ensemble.start, np.zeros(positions.shape)
    first_slots = np.flatnonzero(np.diff(layout.slots["column"], prepend=-1))
    columns = layout.slots["column"][first_slots]
    for member, reference in zip(ensemble.members.astype(np.float64), references, strict=True):
        at_reference = _units(reference, member, layout)
        start += factor * float(at_reference[-1][0])
        for first in range(0, len(positions), size):
            inputs = _embed(positions[first : first + size], member, layout)
            shares = (inputs - reference) * _chord_slopes(inputs, at_reference, member, layout)
            by_column = np.add.reduceat(shares, first_slots * SLOT, axis=1)
            parts[first : first + size, columns] += factor * by_column
    # What clipping and float32 rounding took from the sum is shared out by size.
    missing = ensemble.raw(positions) - start - parts.sum(axis=1)
    sizes = np.abs(parts)
    sizes[~sizes.any(axis=1)] = 1
    return start, parts + sizes * (missing / sizes.sum(axis=1))[:, None]


def _embed(positions: np.ndarray, member: np.ndarray, layout: Layout) -> np.ndarray:
    table = member[: layout.scales].reshape(-1, SLOT)
    share, whole = np.modf(positions[:, layout.slots["column"]])
    rows = layout.slots["first"] + whole.astype(np.intp)
    below, above = table.take(rows, axis=0), table.take(rows + 1, axis=0)
    return (below + share[..., None] * (above - below)).reshape(len(positions), -1)


def _units(inputs: np.ndarray, member: np.ndarray, layout: Layout) -> list[np.ndarray]:
    """Each layer's values before the activation function; the last is the output."""
    units: list[np.ndarray] = []
    for index in range(len(layout.layers)):
        below = activate(units[-1])[0] if units else inputs
        weights = layout.weights(member, index)[: below.shape[-1]]
        units.append(below @ weights + layout.biases(member, index))
    return units


def _chord_slopes(
    inputs: np.ndarray, at_reference: list[np.ndarray], member: np.ndarray, layout: Layout
) -> np.ndarray:
    """How much the output changes with each input, between the reference and each row."""
    units = _units(inputs, member, layout)
    slopes = layout.weights(member, -1).T
    for index in reversed(range(len(units) - 1)):
        value, tangent = activate(at_reference[index])
        rise, run = activate(units[index])[0] - value, units[index] - at_reference[index]
        chords = np.divide(rise, run, out=np.tile(tangent, (len(run), 1)), where=np.abs(run) > 1e-7)
        slopes = (slopes * chords) @ layout.weights(member, index).T
    return slopes[:, : inputs.shape[1]]
