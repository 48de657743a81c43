"""One network's mini-batch descent: AdamW, and a running average of where it has been."""

from typing import NamedTuple

import numpy as np

from gradlab.models.compiled_losses import loss_derivatives, loss_value
from gradlab.models.compiling import inlined, kernel, part, splitmix64, unsigned
from gradlab.models.network.embeddings import Basis, fill_table, unfill_table
from gradlab.models.network.examples import Examples
from gradlab.models.network.inputs import UNKNOWN
from gradlab.models.network.layout import Layout
from gradlab.models.network.passes import Batch, backward, forward

_MOMENTUM, _MEMORY = np.float32(0.9), np.float32(0.999)  # Adam's β₁ and β₂
_ONE, _NEGLIGIBLE = np.float32(1), np.float32(1e-18)


class ScaledLoss(NamedTuple):
    """The loss of a row is that of raw = start + scale · the network's output."""

    code: int
    parameter: float
    start: float
    scale: float
    usual_gradient: float  # counts as 1, so that float32 suits a target in any units


class Schedule(NamedTuple):
    """An entry for each of the coming steps."""

    edges: np.ndarray  # of their batches, so with one more entry
    rates: np.ndarray
    corrections: np.ndarray  # of Adam's moments, for having started at 0
    shares: np.ndarray  # that the new parameters get in the average


class Rules(NamedTuple):
    """What is the same for all members and steps."""

    layout: Layout
    basis: Basis
    objective: ScaledLoss
    group_edges: np.ndarray  # of the parameters that share a speed and a penalty
    speeds: np.ndarray  # as multiples of the learning rate
    penalties: np.ndarray
    hiding: np.ndarray  # by table row, the chance that a level is shown as unknown


class State(NamedTuple):
    parameters: np.ndarray
    gradient: np.ndarray
    mean_gradient: np.ndarray
    mean_square: np.ndarray
    average: np.ndarray
    table: np.ndarray
    positions: np.ndarray  # of a batch
    batch: Batch


@kernel()
def descend(
    state: State, examples: Examples, order: np.ndarray, schedule: Schedule, rules: Rules, seed: int
) -> float:
    """Take the steps, and return the sum of the losses that their rows had before them."""
    total = 0.0
    for step in range(len(schedule.rates)):
        rows = order[schedule.edges[step] : schedule.edges[step + 1]]
        positions = state.positions[: len(rows)]
        _gather(positions, examples.positions, rows, rules, splitmix64(unsigned(seed), step))
        fill_table(state.table, state.parameters, rules.layout, rules.basis)
        forward(state.batch, positions, state.table, state.parameters, rules.layout)
        total += _judge(state.batch.outputs, examples, rows, rules.objective)
        backward(state.gradient, state.batch, positions, state.parameters, rules.layout)
        unfill_table(state.gradient, state.table, state.parameters, rules.layout, rules.basis)
        rate, share = schedule.rates[step], np.float32(schedule.shares[step])
        for group in range(len(rules.speeds)):
            start, stop = rules.group_edges[group], rules.group_edges[group + 1]
            stride = np.float32(rate * schedule.corrections[step] * rules.speeds[group])
            kept = np.float32(1 / (1 + rate * rules.penalties[group]))
            _update(state, start, stop, stride, kept, share)
    fill_table(state.table, state.average, rules.layout, rules.basis)
    return total


@part
def _gather(
    batch: np.ndarray, source: np.ndarray, rows: np.ndarray, rules: Rules, seed: int
) -> None:
    """Hiding levels keeps rare ones from being learned by heart, and trains the unknown one."""
    for row in range(len(rows)):
        for column in range(batch.shape[1]):
            batch[row, column] = source[unsigned(rows[row]), column]
    previous = -1
    for index in range(len(rules.layout.slots)):
        slot = rules.layout.slots[index]
        if slot.knots == 0 and slot.column != previous:
            previous = slot.column
            for row in range(len(rows)):
                draw = (splitmix64(seed, index * len(rows) + row) >> unsigned(40)) / 2**24
                if draw < rules.hiding[slot.first + int(batch[row, slot.column])]:
                    batch[row, slot.column] = UNKNOWN


@part
def _judge(
    outputs: np.ndarray, examples: Examples, rows: np.ndarray, objective: ScaledLoss
) -> float:
    """Replace each output with the gradient of the batch's mean loss there, up to a factor."""
    total, factor = 0.0, 1 / (objective.usual_gradient * len(rows))
    for index in range(len(rows)):
        y, weight = examples.y[rows[index]], examples.weights[rows[index]]
        raw = objective.start + objective.scale * outputs[index]
        total += weight * loss_value(objective.code, y, raw, objective.parameter)
        gradient, _ = loss_derivatives(objective.code, y, raw, objective.parameter)
        outputs[index] = factor * weight * gradient
    return total


@part
def _update(state: State, start: int, stop: int, stride: float, kept: float, share: float) -> None:
    for index in range(unsigned(start), unsigned(stop)):
        gradient = state.gradient[index]
        mean = _MOMENTUM * state.mean_gradient[index] + (_ONE - _MOMENTUM) * gradient
        square = _MEMORY * state.mean_square[index] + (_ONE - _MEMORY) * gradient * gradient
        square = max(square, _NEGLIGIBLE)
        parameter = _flushed(kept * state.parameters[index] - stride * mean / np.sqrt(square))
        state.mean_gradient[index], state.mean_square[index] = _flushed(mean), square
        state.parameters[index] = parameter
        state.average[index] += share * (parameter - state.average[index])


@inlined
def _flushed(value: np.float32) -> np.float32:
    """What keeps decaying would become subnormal, and many processors crawl on such floats."""
    return np.float32(0) if abs(value) < _NEGLIGIBLE else value


def adam_corrections(steps: np.ndarray) -> np.ndarray:
    return np.sqrt(1 - float(_MEMORY) ** steps) / (1 - float(_MOMENTUM) ** steps)
