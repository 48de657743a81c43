"""Where each of a network's parameters lies in one flat array.

First comes the table of embeddings, SLOT floats a row; then the logarithm of each slot's scale;
then each layer's weights (inputs × units) and biases. The last layer is the one output unit.
Stored models rest on this layout: changing it makes a new format.
"""

from typing import NamedTuple

import numpy as np

from gradlab.models.compiling import aligned_zeros
from gradlab.models.network.inputs import Coding
from gradlab.models.network.vectors import SLOT, padded

MAX_WIDTH, MAX_DEPTH = 4096, 16

# A slot is SLOT inputs of the first layer, looked up by one column's position in the table's rows
# from `first` to `end`. A number's rows are its knots (`centre` is the median's), one for blanks,
# and one for its slope. A category has no knots.
SLOT_FIELDS = np.dtype([(name, np.int64) for name in ("column", "first", "end", "centre", "knots")])
LAYER_FIELDS = np.dtype([(name, np.int64) for name in ("weights", "biases", "inputs", "units")])


class Layout(NamedTuple):
    slots: np.ndarray
    layers: np.ndarray  # with padded sizes
    scales: int
    size: int

    def weights(self, parameters: np.ndarray, index: int) -> np.ndarray:
        layer = self.layers[index]
        return parameters[layer["weights"] : layer["biases"]].reshape(layer["inputs"], -1)

    def biases(self, parameters: np.ndarray, index: int) -> np.ndarray:
        layer = self.layers[index]
        return parameters[layer["biases"] :][: layer["units"]]

    def work_per_row(self) -> int:
        """The multiplications of one forward pass."""
        return int((self.layers["inputs"] * self.layers["units"]).sum())

    def per_unit(self, n_rows: int) -> np.ndarray:
        """Room for a value for each row and unit: of the embeddings, then of each hidden layer."""
        size = padded(n_rows) * int(self.layers["inputs"].max())
        return aligned_zeros(len(self.layers), size, np.float32)


def lay_out(coding: Coding, width: int, depth: int) -> Layout:
    slots, n_rows = [], 0
    for column, knots in zip(coding.numeric, coding.knots, strict=True):
        n_knots = np.isfinite(knots).sum()
        slots.append((column, n_rows, n_rows + n_knots + 2, n_rows + (knots < 0).sum(), n_knots))
        n_rows += n_knots + 2
    for column in sorted(coding.levels):
        n_positions = coding.n_positions(column)
        for _ in range(_slots_for(n_positions)):
            slots.append((column, n_rows, n_rows + n_positions, n_rows, 0))
            n_rows += n_positions
    scales = padded(int(n_rows + 1) * SLOT)  # a look-up also touches the row after its own
    size, inputs, layers = scales + padded(len(slots)), padded(len(slots) * SLOT), []
    for units in [padded(width)] * depth + [1]:
        layers.append((size, size + inputs * units, inputs, units))
        size, inputs = size + inputs * units + padded(units), units
    return Layout(np.array(slots, SLOT_FIELDS), np.array(layers, LAYER_FIELDS), scales, size)


def _slots_for(n_positions: int) -> int:
    return 1 if n_positions <= 12 else 2 if n_positions <= 48 else 4
