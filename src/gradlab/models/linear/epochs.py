"""The compiled loop of stochastic descent: shuffle, update block by block, and keep a log."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from gradlab.models.compiling import inlined, kernel
from gradlab.models.linear.rows import Rows, row_add, row_dot
from gradlab.models.linear.updates import Block, Lanes, update_on_rows, update_on_short_rows


class Stream(NamedTuple):
    """The training rows, in blocks that are whole batches and stay in the cache for all lanes."""

    rows: Rows
    short_rows: np.ndarray  # the same if `update_on_short_rows` can take them; otherwise empty
    y: np.ndarray
    order: np.ndarray
    seed: int
    batch_size: int
    block_size: int


class Log(NamedTuple):
    """Of some consecutive epochs."""

    first_epoch: int
    points: np.ndarray  # by lane and epoch
    updates: np.ndarray  # those whose loss is wanted, in rising order
    losses: np.ndarray  # by lane and wanted update


@kernel(allocates=True)
def run_blocks(
    stream: Stream, lanes: Lanes, schedule: np.ndarray, log: Log, start: int, stop: int
) -> None:
    """Blocks count from the log's first epoch. `schedule` holds the rates by epoch and lane."""
    n_rows, batch_size, n_lanes = len(stream.y), stream.batch_size, len(lanes.rates)
    errors = np.empty((n_lanes, stream.block_size))
    wanted = 0
    for number in range(start, stop):
        epoch, nth = divmod(number, -(-n_rows // stream.block_size))
        first, last = nth * stream.block_size, min((nth + 1) * stream.block_size, n_rows)
        if first == 0:
            shuffle(stream.order, stream.seed, log.first_epoch + epoch)
            for lane in range(n_lanes):
                lanes.rates[lane] = schedule[epoch, lane]

        block = Block(stream.y, stream.order, first, last, errors)
        if stream.short_rows.size:
            update_on_short_rows(stream.short_rows, block, lanes)
        else:
            update_on_rows(stream.rows, block, batch_size, lanes)

        before = (log.first_epoch + epoch) * -(-n_rows // batch_size)
        while wanted < len(log.updates):
            place = (log.updates[wanted] - before) * batch_size
            if place >= last:
                break
            if place >= first:
                _log_loss(block, place, min(place + batch_size, last), log.losses, wanted)
            wanted += 1

        if last == n_rows:
            for lane in range(n_lanes):
                for column in range(len(lanes.penalty_factors)):
                    weight = lanes.shrinkage[lane] * lanes.vectors[lane, column]
                    log.points[lane, epoch, column] = weight
                log.points[lane, epoch, -1] = lanes.biases[lane]


@inlined
def _log_loss(block: Block, first: int, last: int, losses: np.ndarray, slot: int) -> None:
    for lane in range(len(losses)):
        squares = 0.0
        for place in range(first, last):
            squares += block.errors[lane, place - block.first] ** 2
        losses[lane, slot] = squares / (2 * (last - first))


@kernel(allocates=True)
def shuffle(order: np.ndarray, seed: int, epoch: int) -> None:
    """Fisher-Yates on SplitMix64, several times faster than calling NumPy's generator."""
    step = uint64(0x9E3779B97F4A7C15)
    state = (uint64(seed) << uint64(32)) + uint64(epoch) * uint64(len(order)) * step
    for last in range(uint64(1), uint64(len(order))):
        state += step
        bits = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
        other = ((bits >> uint64(32)) * (last + uint64(1))) >> uint64(32)
        order[last], order[other] = order[other], order[last]


@kernel(allocates=True)
def largest_squared_norm(rows: Rows, n_rows: int, scratch: np.ndarray) -> float:
    """Over all rows. `scratch` is one padded row of zeros."""
    largest = 0.0
    for row in range(n_rows):
        row_add(rows, row, 1.0, scratch, 0, row + 1)
        largest = max(largest, row_dot(rows, row, scratch, 0))
        row_add(rows, row, -1.0, scratch, 0, row + 1)
    return largest
