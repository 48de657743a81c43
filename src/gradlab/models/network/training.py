"""Trains an ensemble's members side by side, an epoch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gradlab.models.compiled_losses import code_of
from gradlab.models.compiling import aligned_zeros, read_only
from gradlab.models.contract import DivergenceError, History, OnProgress
from gradlab.models.curves import LossCurves, Stopping
from gradlab.models.losses import Loss
from gradlab.models.network.descent import (
    Objective,
    Rules,
    Schedule,
    State,
    adam_corrections,
    descend,
)
from gradlab.models.network.embeddings import make_basis
from gradlab.models.network.ensemble import Ensemble
from gradlab.models.network.examples import CodedData, Examples
from gradlab.models.network.layout import Layout, lay_out
from gradlab.models.network.passes import new_batch
from gradlab.models.network.vectors import SLOT
from gradlab.models.trees.workers import for_each, worker_count

MOST_EPOCH_ROWS = 1 << 16  # a longer pass counts as several epochs
_WARM_UP_STEPS = 30
_RECENCY = 3  # step t's weight in the average grows as t to this power
_SPEEDS = (1.0, 3.0, 1.0, 0.3)  # of the embeddings, their scales, hidden layers and output
_BIAS_SPREAD, _LEVEL_SPREAD = 0.5, 0.5  # at the start
_HIDDEN_ROWS = 10  # a level is hidden in about this many of its rows each pass
_WORK_PER_CALL = 1 << 29  # forward multiplications between two reports of progress
_WORK_PER_THREAD = 1 << 23


class Recipe(NamedTuple):
    loss: Loss
    n_members: int
    width: int
    depth: int
    batch_size: int
    learning_rate: float
    l2_penalty: float
    seed: int


class Member:
    """One network in training, with its own random start and order of rows."""

    def __init__(self, rules: Rules, recipe: Recipe, examples: Examples, index: int) -> None:
        self.rules, self.examples = rules, Examples(*map(read_only, examples))
        self.random = np.random.default_rng([recipe.seed, index])
        self.waiting = np.empty(0, np.int64)  # the rest of the current pass
        self.loss = 0.0  # summed over the rows of this epoch
        n_rows, n_columns = examples.positions.shape
        batch_size = min(recipe.batch_size, n_rows)
        self.state = State(
            *aligned_zeros(6, rules.layout.size, np.float32),
            np.zeros((batch_size, n_columns), np.float32),
            new_batch(rules.layout, batch_size),
        )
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
                table[end - 1] = normal(size=SLOT)
            else:  # a rare level gets too few steps to undo a random start
                sizes = _LEVEL_SPREAD * (1 - self.rules.hiding[first:end, None]) ** 5
                table[first:end] = sizes * normal(size=(end - first, SLOT))
        n_inputs = len(layout.slots) * SLOT
        for index in range(len(layout.layers) - 1):
            weights = normal(scale=n_inputs**-0.5, size=(n_inputs, width))
            layout.weights(parameters, index)[:n_inputs, :width] = weights
            layout.biases(parameters, index)[:width] = normal(scale=_BIAS_SPREAD, size=width)
            n_inputs = width


def train(
    data: CodedData, recipe: Recipe, stoppings: Sequence[Stopping], on_progress: OnProgress
) -> list[tuple[Ensemble, History] | DivergenceError]:
    """One run, as long as any stopping needs, and what each of them keeps of it."""
    loss, examples, held_out = recipe.loss, data.training, data.validation
    rules = make_rules(data, recipe)
    members = [Member(rules, recipe, examples, index) for index in range(recipe.n_members)]
    start, scale = rules.objective.start, rules.objective.scale
    bounds = (float(loss.to_raw(y)) for y in (examples.y.min(), examples.y.max()))
    ensemble = Ensemble(rules.layout, _averaged(members), start, scale, *bounds)

    def val_loss() -> float | None:
        return held_out and loss.mean(
            held_out.y, ensemble.raw(held_out.positions), held_out.weights
        )

    curves = LossCurves(max(loss.mean(examples.y, start, examples.weights), 0), val_loss())
    kept, results = {0: ensemble}, [curves.result(each, recipe.learning_rate) for each in stoppings]
    most = max(stopping.max_steps for stopping in stoppings)
    while scale > 0 and any(map(curves.steps_to_go, stoppings)):
        report = partial(on_progress, curves.n_steps, most)
        train_loss = _run_epoch(members, recipe, curves.n_steps, report)
        ensemble = kept[curves.n_steps + 1] = replace(ensemble, members=_averaged(members))
        with np.errstate(over="ignore", invalid="ignore"):
            curves.extend(train_loss if np.isfinite(ensemble.members).all() else np.inf, val_loss())
        results = [curves.result(stopping, recipe.learning_rate) for stopping in stoppings]
        kept = {r.best_step: kept[r.best_step] for r in results if isinstance(r, History)}
        on_progress(curves.n_steps, most)
    return [(kept[r.best_step], r) if isinstance(r, History) else r for r in results]


def make_rules(data: CodedData, recipe: Recipe) -> Rules:
    layout = lay_out(data.coding, recipe.width, recipe.depth)
    edges = [0, layout.scales, *layout.layers["weights"][[0, -1]], layout.size]
    return Rules(
        layout,
        make_basis(data.coding, layout),
        _objective(recipe.loss, data.training),
        recipe.l2_penalty,
        np.array(edges, np.int64),
        np.array(_SPEEDS),
        _hiding(layout, data.training.positions),
    )


def _objective(loss: Loss, examples: Examples) -> Objective:
    _, y, weights = examples
    if y.min() == y.max():
        return Objective(code_of(loss), loss.parameter, float(loss.to_raw(y[0])), 0.0, 1.0)
    start = loss.best_constant(y, weights)
    with np.errstate(over="ignore"):  # the loss curves refuse such a target
        errors = np.abs(y - loss.to_prediction(start))
        # A loss that outliers do not sway should not get its scale from them.
        power = 1 if loss.resists_outliers else 2
        scale = float(np.average(errors**power, weights=weights) ** (1 / power))
        unit = loss.mean(y, start, weights)
    if loss.link == "log":
        scale = min(scale / float(np.exp(start)), 1.0)
    return Objective(code_of(loss), loss.parameter, start, scale if unit > 0 else 0.0, unit)


def _hiding(layout: Layout, positions: np.ndarray) -> np.ndarray:
    chances = np.zeros(layout.scales // SLOT)
    for column, first, end, _, n_knots in layout.slots.tolist():
        if not n_knots:
            counts = np.bincount(positions[:, column].astype(np.intp), minlength=end - first)
            chances[first:end] = _HIDDEN_ROWS / (_HIDDEN_ROWS + counts)
    return chances


def _averaged(members: list[Member]) -> np.ndarray:
    result = aligned_zeros(len(members), members[0].rules.layout.size, np.float32)
    return np.stack([member.averaged() for member in members], out=result)


def _run_epoch(
    members: list[Member], recipe: Recipe, epoch: int, report: Callable[[], None]
) -> float:
    """Returns the mean loss that the members met on the way."""
    n_rows = min(len(members[0].examples.y), MOST_EPOCH_ROWS)
    n_steps = -(-n_rows // recipe.batch_size)
    edges = n_rows * np.arange(n_steps + 1) // n_steps  # a small last batch would be a noisy one
    layout = members[0].rules.layout
    step_work = len(members) * (int(edges[1]) * layout.work_per_row() + 20 * layout.size)
    at_once = max(1, _WORK_PER_CALL // step_work)
    for member in members:
        member.loss = 0.0
    for first in range(0, n_steps, at_once):
        last = min(first + at_once, n_steps)
        steps = epoch * n_steps + np.arange(first, last) + 1.0
        schedule = Schedule(
            edges[first : last + 1] - edges[first],
            recipe.learning_rate * np.minimum(steps / _WARM_UP_STEPS, 1),
            adam_corrections(steps),
            (_RECENCY + 1) / (steps + _RECENCY),
        )
        n_threads = min(len(members), worker_count(len(steps) * step_work, _WORK_PER_THREAD))
        for_each(partial(Member.take_steps, schedule=schedule), members, n_threads)
        report()
    return sum(member.loss for member in members) / (len(members) * n_rows)
