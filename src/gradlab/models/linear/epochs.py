"""The compiled loop of stochastic descent: shuffle, update block by block, and keep a log."""

from math import ceil
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from gradlab.models.compiling import inlined, kernel, splitmix64
from gradlab.models.linear.rows import Rows, SparseRows, row_add, row_dot
from gradlab.models.linear.updates import (
    Block,
    Models,
    row_weight,
    update_on_rows,
    update_on_short_rows,
)
from gradlab.models.losses import Weights


class EpochRows(NamedTuple):
    """The training rows, in blocks that are whole batches and stay in the cache for all models."""

    rows: Rows
    # The same rows in two parts, for `update_on_short_rows`. Empty if that cannot take them.
    short_rows: np.ndarray
    rest: SparseRows | None
    y: np.ndarray
    row_weights: Weights
    order: np.ndarray
    seed: int
    batch_size: int
    block_size: int


class Log(NamedTuple):
    """Of some consecutive epochs."""

    first_epoch: int
    points: np.ndarray  # by model and epoch
    updates: np.ndarray  # those whose loss is wanted, in rising order
    losses: np.ndarray  # by model and wanted update


@kernel(allocates=True)
def run_blocks(
    data: EpochRows, models: Models, schedule: np.ndarray, log: Log, start: int, stop: int
) -> None:
    """Blocks count from the log's first epoch. `schedule` holds the rates by epoch and model."""
    n_rows, batch_size, n_models = len(data.y), data.batch_size, len(models.rates)
    errors = np.empty((n_models, data.block_size))
    n_blocks, n_updates = ceil(n_rows / data.block_size), ceil(n_rows / batch_size)  # per epoch
    wanted = 0
    for number in range(start, stop):
        epoch, nth = divmod(number, n_blocks)
        first, last = nth * data.block_size, min((nth + 1) * data.block_size, n_rows)
        if first == 0:
            shuffle(data.order, data.seed, log.first_epoch + epoch)
            for model in range(n_models):
                models.rates[model] = schedule[epoch, model]

        block = Block(data.y, data.row_weights, data.order, first, last, errors)
        if data.short_rows.size:
            update_on_short_rows(data.short_rows, data.rest, block, models)
        else:
            update_on_rows(data.rows, block, batch_size, models)

        before = (log.first_epoch + epoch) * n_updates
        while wanted < len(log.updates):
            place = (log.updates[wanted] - before) * batch_size
            if place >= last:
                break
            if place >= first:
                _log_loss(block, place, min(place + batch_size, last), log.losses, wanted)
            wanted += 1

        if last == n_rows:
            for model in range(n_models):
                for column in range(len(models.penalty_factors)):
                    weight = models.shrinkage[model] * models.vectors[model, column]
                    log.points[model, epoch, column] = weight
                log.points[model, epoch, -1] = models.biases[model]


@inlined
def _log_loss(block: Block, first: int, last: int, losses: np.ndarray, slot: int) -> None:
    for model in range(len(losses)):
        squares = 0.0
        for place in range(first, last):
            error = block.errors[model, place - block.first]
            squares += row_weight(block.row_weights, block.order[place]) * error**2
        losses[model, slot] = squares / (2 * (last - first))


@kernel()
def shuffle(order: np.ndarray, seed: int, epoch: int) -> None:
    """Fisher-Yates on SplitMix64, several times faster than calling NumPy's generator."""
    stream, drawn = uint64(seed) << uint64(32), epoch * len(order)
    for last in range(uint64(1), uint64(len(order))):
        bits = splitmix64(stream, drawn + int64(last) - 1) >> uint64(32)
        bits ^= bits >> uint64(31)  # a seed keeps the order that the studies' figures rest on
        other = (bits * (last + uint64(1))) >> uint64(32)  # from 0 to last
        order[last], order[other] = order[other], order[last]


@kernel()
def squared_lengths(rows: Rows, scratch: np.ndarray, out: np.ndarray) -> None:
    """Of each row. `scratch` is one padded row of zeros."""
    for row in range(len(out)):
        row_add(rows, row, 1.0, scratch, 0, row + 1)
        out[row] = row_dot(rows, row, scratch, 0)
        row_add(rows, row, -1.0, scratch, 0, row + 1)
