"""The kernels of stochastic descent. Each setting is a lane, and all lanes see a row together."""

from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from gradlab.models.linear.rows import Rows, prefetch, row_add, row_dot, row_prefetch

_ROWS_AHEAD = 12  # how early a shuffled row is asked for from memory


class Lanes(NamedTuple):
    """A lane's weights are its vector times its shrinkage, so the penalty costs no pass over them."""

    vectors: np.ndarray
    shrinkage: np.ndarray
    biases: np.ndarray
    rates: np.ndarray  # by epoch and lane
    l2_penalties: np.ndarray
    # Rescaled columns feel the penalty more or less strongly, by the square of their scale.
    rescaled_columns: np.ndarray
    penalty_factors: np.ndarray


class Log(NamedTuple):
    points: np.ndarray  # by lane and epoch
    updates: np.ndarray  # the updates whose loss is wanted, rising, then one that never comes
    losses: np.ndarray  # by lane and wanted update


@njit(cache=True, nogil=True)
def shuffle(order: np.ndarray, seed: int, epoch: int) -> None:
    """Fisher-Yates with SplitMix64, which is several times faster than calling NumPy's generator."""
    step = uint64(0x9E3779B97F4A7C15)
    state = (uint64(seed) << uint64(32)) + uint64(epoch) * uint64(len(order)) * step
    for last in range(uint64(1), uint64(len(order))):
        state += step
        bits = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
        other = ((bits >> uint64(32)) * (last + uint64(1))) >> uint64(32)
        order[last], order[other] = order[other], order[last]


@njit(cache=True, nogil=True)
def largest_squared_norm(rows: Rows, n_rows: int, scratch: np.ndarray) -> float:
    """Over all rows. `scratch` is one row of zeros."""
    largest = 0.0
    for row in range(n_rows):
        row_add(rows, row, 1.0, scratch, 0)
        largest = max(largest, row_dot(rows, row, scratch, 0))
        row_add(rows, row, -1.0, scratch, 0)
    return largest


@njit(cache=True, nogil=True, error_model="numpy")
def run_updates(
    rows: Rows,
    y: np.ndarray,
    order: np.ndarray,
    seed: int,
    batch_size: int,
    lanes: Lanes,
    log: Log,
    first_epoch: int,
    start: int,
    stop: int,
) -> None:
    """Make updates `start` to `stop`, counted from the start of `first_epoch`."""
    vectors, shrinkage, biases, rates, l2_penalties, rescaled_columns, penalty_factors = lanes
    n_rows, (n_lanes, width) = len(y), vectors.shape
    errors = np.empty(batch_size)
    per_row = 1 / batch_size  # so a short last batch makes a short step
    epoch, batch = divmod(start, -(-n_rows // batch_size))
    first = batch * batch_size
    wanted = np.searchsorted(log.updates, start)

    for update in range(start, stop):
        if first == 0:
            shuffle(order, seed, first_epoch + epoch)
        size = min(batch_size, n_rows - first)
        for place in range(first + _ROWS_AHEAD, min(first + _ROWS_AHEAD + size, n_rows)):
            row_prefetch(rows, order[uint64(place)])
            prefetch(y, order[uint64(place)])
        logged = update == log.updates[uint64(wanted)]

        for lane in range(uint64(n_lanes)):
            rate, shrink = rates[uint64(epoch), lane] * per_row, shrinkage[lane]
            error_sum = 0.0
            for member in range(uint64(size)):
                row = order[uint64(first) + member]
                errors[member] = shrink * row_dot(rows, row, vectors, lane) + (
                    biases[lane] - y[row]
                )
                error_sum += errors[member]
            if logged:
                log.losses[lane, wanted] = (errors[:size] ** 2).sum() / (2 * size)

            decay = rate * size * l2_penalties[lane]
            if decay:
                kept = (1 - decay) or 1e-16  # exactly zero could not be divided out again
                for place in range(len(rescaled_columns)):
                    own = (1 - decay * penalty_factors[place]) / kept
                    vectors[lane, rescaled_columns[place]] *= own
                shrink *= kept
                if abs(shrink) < 1e-50:
                    for column in range(width):
                        vectors[lane, column] *= shrink
                    shrink = 1.0
            for member in range(uint64(size)):
                row = order[uint64(first) + member]
                row_add(rows, row, -rate / shrink * errors[member], vectors, lane)
            biases[lane] -= rate * error_sum
            shrinkage[lane] = shrink

        wanted += logged
        first += size
        if first == n_rows:
            for lane in range(n_lanes):
                for column in range(width):
                    log.points[lane, epoch, column] = shrinkage[lane] * vectors[lane, column]
                log.points[lane, epoch, width] = biases[lane]
            epoch, first = epoch + 1, 0
