"""One network in training: where it starts, and the rules that it descends by."""

from typing import NamedTuple

import numpy as np

from gradlab.models.compiled_losses import code_of
from gradlab.models.compiling import aligned_zeros, read_only
from gradlab.models.losses import Loss, weighted_quantile
from gradlab.models.network.budget import epoch_rows
from gradlab.models.network.descent import (
    Rules,
    ScaledLoss,
    Schedule,
    State,
    descend,
)
from gradlab.models.network.embeddings import make_basis
from gradlab.models.network.examples import CodedData, Examples
from gradlab.models.network.layout import Layout, lay_out
from gradlab.models.network.passes import new_batch
from gradlab.models.network.vectors import SLOT

# As multiples of the learning rate. Embeddings move at the rate itself.
_SCALE_SPEED, _HIDDEN_SPEED, _OUTPUT_SPEED = 4.0, 0.7, 0.3
_USUAL_INPUTS = 64  # a layer with more of them moves more slowly, since their steps add up
_LEVEL_PENALTY = 10.0  # as a multiple of l2_penalty: levels are the first to overfit
_EMBEDDING_SPREAD = 0.7  # the standard deviation of slopes and levels at the start
_HIDDEN_ROWS = 10  # a level is hidden in about this many of its rows each pass


class TrainingRules(NamedTuple):
    loss: Loss
    n_members: int
    width: int
    depth: int
    batch_size: int
    learning_rate: float
    l2_penalty: float
    seed: int


class Learner:
    """One network in training, with its own random start and order of rows."""

    def __init__(self, rules: Rules, recipe: TrainingRules, examples: Examples, index: int) -> None:
        self.rules, self.examples = rules, Examples(*map(read_only, examples))
        self.random = np.random.default_rng([recipe.seed, index])
        self.waiting = np.empty(0, np.int64)  # the rest of the current pass
        self.loss = 0.0  # summed over the rows of this epoch
        n_rows, n_columns = examples.positions.shape
        batch_size = min(recipe.batch_size, epoch_rows(n_rows))
        like_parameters = aligned_zeros(6, rules.layout.size, np.float32)
        positions = np.zeros((batch_size, n_columns), np.float32)
        self.state = State._make([*like_parameters, positions, new_batch(rules.layout, batch_size)])
        self._draw_parameters(recipe.width)

    def take_steps(self, schedule: Schedule) -> None:
        n_rows = schedule.edges[-1]
        if len(self.waiting) < n_rows:
            self.waiting = np.append(self.waiting, self.random.permutation(len(self.examples.y)))
        order, self.waiting = self.waiting[:n_rows], self.waiting[n_rows:]
        seed = int(self.random.integers(2**62))
        self.loss += descend(self.state, self.examples, order, schedule, self.rules, seed)

    def averaged(self) -> np.ndarray:
        """Its average parameters so far, as an ensemble keeps them."""
        end = self.rules.layout.scales
        return np.append(self.state.table[:end], self.state.average[end:])

    def _draw_parameters(self, width: int) -> None:
        """Ramps start flat, and the output at 0. Padding is 0 and gets no gradient."""
        layout, parameters, normal = self.rules.layout, self.state.parameters, self.random.normal
        table = parameters[: layout.scales].reshape(-1, SLOT)
        for _, first, end, _, n_knots in layout.slots.tolist():
            if n_knots:
                table[end - 1] = _EMBEDDING_SPREAD * normal(size=SLOT)
            else:  # a rare level gets too few steps to undo a random start
                sizes = _EMBEDDING_SPREAD * (1 - self.rules.hiding[first:end, None]) ** 5
                table[first:end] = sizes * normal(size=(end - first, SLOT))
        n_inputs = len(layout.slots) * SLOT
        for index in range(len(layout.layers) - 1):
            weights = normal(scale=n_inputs**-0.5, size=(n_inputs, width))
            layout.weights(parameters, index)[:n_inputs, :width] = weights
            layout.biases(parameters, index)[:width] = normal(size=width)
            n_inputs = width


def make_rules(data: CodedData, recipe: TrainingRules) -> Rules:
    layout = lay_out(data.coding, recipe.width, recipe.depth)
    first_level = SLOT * layout.slots["end"][: len(data.coding.knots)].max(initial=0)
    groups = [(0, 1, 1), (first_level, 1, _LEVEL_PENALTY), (layout.scales, _SCALE_SPEED, 1)]
    for start, _, n_inputs, n_units in layout.layers.tolist():
        speed = _OUTPUT_SPEED if n_units == 1 else _HIDDEN_SPEED
        groups.append((start, speed * min(1, _USUAL_INPUTS / n_inputs), 1))
    starts, speeds, penalties = zip(*groups, strict=True)
    return Rules(
        layout,
        make_basis(data.coding, layout),
        _objective(recipe.loss, data.training),
        np.array([*starts, layout.size], np.int64),
        np.array(speeds, float),
        recipe.l2_penalty * np.array(penalties),
        _hiding(layout, data.training.positions),
    )


def _objective(loss: Loss, examples: Examples) -> ScaledLoss:
    _, y, weights = examples
    if y.min() == y.max():
        return ScaledLoss(code_of(loss), loss.parameter, float(loss.to_raw(y[0])), 0.0, 1.0)
    start = loss.best_constant(y, weights)
    with np.errstate(over="ignore"):  # the loss curves refuse such a target
        errors = np.abs(y - loss.to_prediction(start))
        scale = float(np.sqrt(np.average(errors**2, weights=weights)))
    if loss.resists_outliers:  # then they should not set the scale either
        scale = weighted_quantile(errors, 0.9, weights) or scale
    if loss.link == "log":
        scale = min(scale / float(np.exp(start)), 1.0)
    gradients, _ = loss.derivatives(y, start, loss.parameter)
    usual_gradient = float(np.average(np.abs(gradients), weights=weights))
    return ScaledLoss(code_of(loss), loss.parameter, start, scale, usual_gradient)


def _hiding(layout: Layout, positions: np.ndarray) -> np.ndarray:
    chances = np.zeros(layout.scales // SLOT)
    for column, first, end, _, n_knots in layout.slots.tolist():
        if not n_knots:
            counts = np.bincount(positions[:, column].astype(np.intp), minlength=end - first)
            chances[first:end] = _HIDDEN_ROWS / (_HIDDEN_ROWS + counts)
    return chances
