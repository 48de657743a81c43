"""Stochastic updates on one block of shuffled rows. The models are settings that share them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint64

from gradlab.models.compiling import inlined, prefetch
from gradlab.models.linear.rows import Rows, row_add, row_dot, row_prefetch
from gradlab.models.linear.simd import LINE, loader, store, total

SHORT_ROW = 32  # up to this many weights fit in registers
_ROWS_AHEAD = 24  # how early a row is prefetched; without that, fits take up to 1.6 times as long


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
    row_weights: np.ndarray  # with a mean of 1; empty if there are none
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
        _prefetch_target(block, later)
        row = _row_at(block, place)
        error = shrinkage * row_dot(rows, row, vectors, model) + (bias - block.y[row])
        block.errors[slot, uint64(place - block.first)] = error
        error_sum += error * row_weight(block, row)

    decay = rate * size * models.l2_penalties[slot]
    if decay:
        kept = 1 - decay if decay != 1 else 1e-16  # zero could not be divided out again
        for column in models.rescaled_columns:
            vectors[model, column] *= (1 - decay * models.penalty_factors[column]) / kept
        shrinkage *= kept
        if abs(shrinkage) < 1e-50:
            for column in range(vectors.shape[1]):
                vectors[model, column] *= shrinkage
            shrinkage = 1.0

    for place in range(first, first + size):
        row, upcoming = _row_at(block, place), _row_at(block, place + size + 1)
        error = error_sum
        if size > 1:
            error = block.errors[slot, uint64(place - block.first)] * row_weight(block, row)
        row_add(rows, row, -rate / shrinkage * error, vectors, model, upcoming)
    models.shrinkage[slot], models.biases[slot] = shrinkage, bias - rate * error_sum


@inlined
def update_on_short_rows(rows: np.ndarray, block: Block, models: Models) -> None:
    """For single dense rows up to `SHORT_ROW` wide. Leaves the shrinkage at one."""
    for model in range(len(models.rates)):
        if rows.shape[1] <= 8:
            _update_in_8(rows, block, models, model)
        elif rows.shape[1] <= 16:
            _update_in_16(rows, block, models, model)
        else:
            _update_in_32(rows, block, models, model)


def _updater_in_registers(size: int) -> Callable:
    load = loader(size)

    @inlined
    def update(rows: np.ndarray, block: Block, models: Models, model: int) -> None:
        # A short row is little work; the time goes on waiting for the previous update. So the
        # error is found from the weights before that update, and then corrected for it:
        #     (w + step · previous) · x = w · x + step · (previous · x)
        width, rate, bias = rows.shape[1], models.rates[model], models.biases[model]
        kept = load(models.penalty_factors, 0, width) * (-rate * models.l2_penalties[model]) + 1.0
        weights = load(models.vectors, model * models.vectors.shape[1], size)
        previous, step = load(rows, 0, 0), 0.0
        for place in range(block.first, block.last):
            later = _row_at(block, place + _ROWS_AHEAD)
            _prefetch_target(block, later)
            for at in range(0, size + 1, LINE):
                prefetch(rows, later * width + min(at, width - 1))
            row = _row_at(block, place)
            x = load(rows, row * width, width)
            error = total(weights * x) + (bias - block.y[row]) + step * (total(previous * x) + 1)
            block.errors[uint64(model), uint64(place - block.first)] = error
            weights, bias = (weights + previous * step) * kept, bias + step
            previous, step = x, -rate * row_weight(block, row) * error
        store(models.vectors, model * models.vectors.shape[1], weights + previous * step)
        models.biases[model] = bias + step

    update.py_func.__qualname__ += f"_{size}"
    return update


_update_in_8, _update_in_16, _update_in_32 = map(_updater_in_registers, (8, 16, SHORT_ROW))


@inlined
def row_weight(block: Block, row: int) -> float:
    return block.row_weights[row] if block.row_weights.size else 1.0


@inlined
def _prefetch_target(block: Block, row: int) -> None:
    prefetch(block.y, row)
    if block.row_weights.size:
        prefetch(block.row_weights, row)


@inlined
def _row_at(block: Block, place: int) -> int:
    """Past the end of the epoch, its last row."""
    return block.order[uint64(min(place, len(block.order) - 1))]
