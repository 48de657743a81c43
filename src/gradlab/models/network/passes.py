"""A batch's way forward through the layers, and its gradient's way back."""

from typing import Any, NamedTuple

import numpy as np

from gradlab.models.compiling import aligned_zeros, inlined, part, unsigned
from gradlab.models.network.embeddings import dot, hand_back, look_up
from gradlab.models.network.layout import Layout
from gradlab.models.network.vectors import multiply

_0, _HALF, _1, _2, _3, _6 = np.array([0, 0.5, 1, 2, 3, 6], np.float32)
_STEEPNESS = np.float32(0.2)  # the gate opens between -2.5 and 2.5
_NEXT = np.int64(1)  # a stride; for a literal 1, numba would compile `multiply` again


class Batch(NamedTuple):
    """Room for a batch. Each layer's values are flat, a row's padded units side by side."""

    activations: np.ndarray
    slopes: np.ndarray  # of the activation function; on the way back, the units' gradients
    outputs: np.ndarray  # before the way back, replace each with the loss's gradient there
    transposed: np.ndarray  # one layer's weights
    zeros: np.ndarray


def new_batch(layout: Layout, n_rows: int) -> Batch:
    inputs, units = layout.layers["inputs"], layout.layers["units"]
    flat = (
        aligned_zeros(1, int(size), np.float32)[0]
        for size in (n_rows, (inputs * units).max(), inputs.max())
    )
    return Batch(layout.per_unit(n_rows), layout.per_unit(n_rows), *flat)


def activate(z: Any) -> tuple[Any, Any]:
    """z times a smooth step from 0 to 1, and its slope: much like SiLU, with no exponential."""
    along = np.minimum(np.maximum(z * _STEEPNESS + _HALF, _0), _1)
    gate = along * along * (_3 - _2 * along)
    return z * gate, gate + z * (_6 * _STEEPNESS) * along * (_1 - along)


_activate_one = inlined(activate)


@part
def forward(
    batch: Batch, positions: np.ndarray, table: np.ndarray, parameters: np.ndarray, layout: Layout
) -> None:
    n_rows, depth = len(positions), len(layout.layers) - 1
    look_up(batch.activations[0], table, positions, layout)
    for index in range(depth):
        layer, below = layout.layers[index], batch.activations[index]
        values, slopes = batch.activations[index + 1], batch.slopes[index + 1]
        weights, biases = parameters[layer.weights :], parameters[layer.biases :]
        n_terms = layer.inputs
        multiply(values, biases, below, layer.inputs, _NEXT, weights, n_rows, n_terms, layer.units)
        for unit in range(unsigned(n_rows * layer.units)):
            values[unit], slopes[unit] = _activate_one(values[unit])
    last = layout.layers[depth]
    weights, bias = parameters[last.weights : last.biases], parameters[last.biases]
    for row in range(n_rows):
        batch.outputs[row] = dot(weights, batch.activations[depth, row * last.inputs :]) + bias


@part
def backward(
    gradient: np.ndarray,
    batch: Batch,
    positions: np.ndarray,
    parameters: np.ndarray,
    layout: Layout,
) -> None:
    """Set the gradient of the layers and of the table. It uses up what `forward` left."""
    n_rows, depth = len(positions), len(layout.layers) - 1
    _back_from_output(gradient, batch, n_rows, parameters, layout.layers[depth], depth)
    for index in range(depth - 1, -1, -1):
        layer, below, above = (
            layout.layers[index],
            batch.activations[index],
            batch.slopes[index + 1],
        )
        inputs, units, zeros = layer.inputs, layer.units, batch.zeros
        multiply(
            gradient[layer.weights :], zeros, below, _NEXT, inputs, above, inputs, n_rows, units
        )
        _sum_rows(gradient[layer.biases :], above, n_rows, units)
        _transpose(batch.transposed, parameters[layer.weights :], inputs, units)
        multiply(below, zeros, above, units, _NEXT, batch.transposed, n_rows, units, inputs)
        if index > 0:
            slopes = batch.slopes[index]
            for unit in range(unsigned(n_rows * inputs)):
                slopes[unit] *= below[unit]
    hand_back(gradient, batch.activations[0], positions, layout)


@part
def _back_from_output(
    gradient: np.ndarray, batch: Batch, n_rows: int, parameters: np.ndarray, layer: Any, depth: int
) -> None:
    weights, of_weights = parameters[layer.weights :], gradient[layer.weights :]
    for index in range(layer.inputs + 1):  # the bias comes after the weights
        of_weights[index] = 0
    for row in range(n_rows):
        pull, start = batch.outputs[row], row * layer.inputs
        values, slopes = batch.activations[depth, start:], batch.slopes[depth, start:]
        gradient[layer.biases] += pull
        for unit in range(layer.inputs):
            of_weights[unit] += pull * values[unit]
            slopes[unit] *= pull * weights[unit]


@part
def _sum_rows(sums: np.ndarray, matrix: np.ndarray, n_rows: int, n_columns: int) -> None:
    for column in range(n_columns):
        sums[column] = 0
    for row in range(n_rows):
        values = matrix[row * n_columns :]
        for column in range(n_columns):
            sums[column] += values[column]


@part
def _transpose(result: np.ndarray, matrix: np.ndarray, n_rows: int, n_columns: int) -> None:
    for first in range(0, n_rows, 8):  # a few rows at a time, which then stay in the cache
        for column in range(n_columns):
            for offset in range(8):
                row = first + offset
                result[unsigned(column * n_rows + row)] = matrix[unsigned(row * n_columns + column)]
