"""Stochastic updates on one block of shuffled rows. The models are settings that share them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint64

from gradlab.models.compiling import inlined, prefetch
from gradlab.models.linear.rows import Rows, SparseRows, row_add, row_dot, row_prefetch
from gradlab.models.linear.simd import LINE, loader, store, total
from gradlab.models.losses import Weights

SHORT_ROW = 32  # up to this many weights fit in registers
_ROWS_AHEAD = 48  # how early a row is prefetched; without that, fits take up to 1.6 times as long


class Models(NamedTuple):
    # The weights are vector times shrinkage, so the penalty needs no pass over them.
    vectors: np.ndarray
    shrinkage: np.ndarray
    biases: np.ndarray
    rates: np.ndarray
    l2_penalties: np.ndarray
    # The weight of a rescaled column feels the penalty by the square of its scale.
    penalty_factors: np.ndarray
    rescaled_columns: np.ndarray


class Block(NamedTuple):
    """The rows order[first:last]."""

    y: np.ndarray
    row_weights: Weights  # with a mean of 1
    order: np.ndarray
    first: int
    last: int
    errors: np.ndarray  # by model: where to put each row's error before its update


@inlined
def update_on_rows(rows: Rows, block: Block, batch_size: int, models: Models) -> None:
    """For any rows and batch size. All models read a batch while it is in the cache."""
    for first in range(block.first, block.last, batch_size):
        size = min(batch_size, block.last - first)
        for model in range(len(models.rates)):
            rate = models.rates[model] / batch_size  # so a short batch makes a short step
            if size == 1:  # the same call, which then compiles without its loops
                _update(rows, block, first, 1, models, model, rate)
            else:
                _update(rows, block, first, size, models, model, rate)


@inlined
def _update(
    rows: Rows, block: Block, first: int, size: int, models: Models, model: int, rate: float
) -> None:
    slot, vectors = uint64(model), models.vectors  # unsigned, so numba adds no wraparound
    shrinkage, bias = models.shrinkage[slot], models.biases[slot]
    error_sum = 0.0
    for place in range(first, first + size):
        later = _row_at(block, place + _ROWS_AHEAD)
        row_prefetch(rows, later, _row_at(block, place + _ROWS_AHEAD // 2))
        _prefetch_target(block.y, block.row_weights, later)
        row = _row_at(block, place)
        error = shrinkage * row_dot(rows, row, vectors, model) + (bias - block.y[row])
        block.errors[slot, uint64(place - block.first)] = error
        error_sum += error * row_weight(block.row_weights, row)

    shrinkage = _penalise(models, model, shrinkage, rate * size * models.l2_penalties[slot])
    for place in range(first, first + size):
        row, upcoming = _row_at(block, place), _row_at(block, place + size + 1)
        error = error_sum
        if size > 1:
            error = block.errors[slot, uint64(place - block.first)] * row_weight(
                block.row_weights, row
            )
        row_add(rows, row, -rate / shrinkage * error, vectors, model, upcoming)
    models.shrinkage[slot], models.biases[slot] = shrinkage, bias - rate * error_sum


@inlined
def _penalise(models: Models, model: int, shrinkage: float, decay: float) -> float:
    """Multiply the weights by 1 − decay, and return their new shrinkage."""
    if decay:
        kept = 1 - decay if decay != 1 else 1e-16  # zero could not be divided out again
        for column in models.rescaled_columns:
            models.vectors[model, column] *= (1 - decay * models.penalty_factors[column]) / kept
        shrinkage *= kept
        if abs(shrinkage) < 1e-50:
            for column in range(models.vectors.shape[1]):
                models.vectors[model, column] *= shrinkage
            shrinkage = 1.0
    return shrinkage


@inlined
def update_on_short_rows(
    rows: np.ndarray, rest: SparseRows | None, block: Block, models: Models
) -> None:
    """For single rows of up to `SHORT_ROW` dense columns, which sparse ones may follow."""
    for model in range(len(models.rates)):
        if rows.shape[1] <= 8:
            _update_in_8(rows, rest, block, models, model)
        elif rows.shape[1] <= 16:
            _update_in_16(rows, rest, block, models, model)
        else:
            _update_in_32(rows, rest, block, models, model)


def _updater_in_registers(size: int) -> Callable:
    load = loader(size)

    @inlined
    def update(
        rows: np.ndarray, rest: SparseRows | None, block: Block, models: Models, model: int
    ) -> None:
        # A short row is little work; the time goes on waiting for the previous update. So the
        # error is found from the weights before that update, and then corrected for it:
        #     (w + step · previous) · x = w · x + step · (previous · x)
        width, rate, bias = rows.shape[1], models.rates[model], models.biases[model]
        decay, shrinkage = rate * models.l2_penalties[model], models.shrinkage[model]
        kept = load(models.penalty_factors, 0, width) * -decay + 1.0
        vectors, first_weight = models.vectors, model * models.vectors.shape[1]
        weights = load(vectors, first_weight, width) * shrinkage
        previous, step = load(rows, 0, 0), 0.0
        for place in range(block.first, block.last):
            later = _row_at(block, place + _ROWS_AHEAD)
            _prefetch_target(block.y, block.row_weights, later)
            for at in range(0, size + 1, LINE):
                prefetch(rows, later * width + min(at, width - 1))
            row = _row_at(block, place)
            x = load(rows, row * width, width)
            error = bias - block.y[row]
            if rest is not None:
                row_prefetch(rest, later, _row_at(block, place + _ROWS_AHEAD // 2))
                # For an empty row this reads a spare entry, which does no harm.
                soon = rest.starts[_row_at(block, place + _ROWS_AHEAD // 4)]
                prefetch(vectors, first_weight + rest.columns[soon])
                error += shrinkage * row_dot(rest, row, vectors, model)
            error = total(weights * x) + error + step * (total(previous * x) + 1)
            block.errors[uint64(model), uint64(place - block.first)] = error
            weights, bias = (weights + previous * step) * kept, bias + step
            previous, step = x, -rate * row_weight(block.row_weights, row) * error
            if rest is not None:
                shrinkage = _penalise(models, model, shrinkage, decay)
                row_add(rest, row, step / shrinkage, vectors, model, row)
        store(vectors, first_weight, (weights + previous * step) * (1 / shrinkage), width)
        models.shrinkage[model], models.biases[model] = shrinkage, bias + step

    update.py_func.__qualname__ += f"_{size}"
    return update


_update_in_8, _update_in_16, _update_in_32 = map(_updater_in_registers, (8, 16, SHORT_ROW))


@inlined
def row_weight(weights: Weights, row: int) -> float:
    if weights is None:  # decided when compiling
        return 1.0
    return weights[row]


@inlined
def _prefetch_target(y: np.ndarray, weights: Weights, row: int) -> None:
    prefetch(y, row)
    if weights is not None:
        prefetch(weights, row)


@inlined
def _row_at(block: Block, place: int) -> int:
    """Past the end of the epoch, its last row."""
    return block.order[uint64(min(place, len(block.order) - 1))]
