"""Trains an ensemble's members side by side, an epoch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gradlab.models.compiling import aligned_zeros
from gradlab.models.contract import DivergenceError, History, OnProgress
from gradlab.models.curves import LossCurves, Stopping
from gradlab.models.network.budget import epoch_rows
from gradlab.models.network.descent import (
    Schedule,
    adam_corrections,
)
from gradlab.models.network.ensemble import Ensemble
from gradlab.models.network.examples import CodedData
from gradlab.models.network.member import Learner, TrainingRules, make_rules
from gradlab.models.workers import for_each, worker_count

_WARM_UP_STEPS = 30
_RECENCY = 3  # step t's weight in the average grows as t to this power
_WORK_PER_CALL = 1 << 29  # forward multiplications between two reports of progress
_WORK_PER_THREAD = 1 << 23


def train(
    data: CodedData, recipe: TrainingRules, stoppings: Sequence[Stopping], on_progress: OnProgress
) -> list[tuple[Ensemble, History] | DivergenceError]:
    """One run, as long as any stopping needs, and what each of them keeps of it."""
    loss, examples, held_out = recipe.loss, data.training, data.validation
    rules = make_rules(data, recipe)
    members = [Learner(rules, recipe, examples, index) for index in range(recipe.n_members)]
    start, scale = rules.objective.start, rules.objective.scale
    bounds = (float(loss.to_raw(y)) for y in (examples.y.min(), examples.y.max()))
    ensemble = Ensemble(rules.layout, _averaged(members), start, scale, *bounds)

    def val_loss() -> float | None:
        if held_out is None:
            return None
        return loss.mean(held_out.y, ensemble.raw(held_out.positions), held_out.weights)

    with np.errstate(over="ignore"):  # the curves refuse such a target
        curves = LossCurves(max(loss.mean(examples.y, start, examples.weights), 0), val_loss())
    kept, results = {0: ensemble}, [curves.result(each, recipe.learning_rate) for each in stoppings]
    most = max(stopping.max_steps for stopping in stoppings)
    while scale > 0 and curves.start > 0 and any(map(curves.steps_to_go, stoppings)):
        report = partial(on_progress, curves.n_steps, most)
        train_loss = _run_epoch(members, recipe, curves.n_steps, report)
        ensemble = kept[curves.n_steps + 1] = replace(ensemble, members=_averaged(members))
        if np.isfinite(ensemble.members).all():
            curves.extend(train_loss, val_loss() or 0.0)
        else:  # the last step overflowed
            curves.extend(np.inf, np.inf)
        results = [curves.result(stopping, recipe.learning_rate) for stopping in stoppings]
        kept = {r.best_step: kept[r.best_step] for r in results if isinstance(r, History)}
        on_progress(curves.n_steps, most)
    return [(kept[r.best_step], r) if isinstance(r, History) else r for r in results]


def _averaged(members: list[Learner]) -> np.ndarray:
    result = aligned_zeros(len(members), members[0].rules.layout.size, np.float32)
    return np.stack([member.averaged() for member in members], out=result)


def _run_epoch(
    members: list[Learner], recipe: TrainingRules, epoch: int, report: Callable[[], None]
) -> float:
    """Returns the mean loss that the members met on the way."""
    n_rows = epoch_rows(len(members[0].examples.y))
    n_steps = -(-n_rows // recipe.batch_size)
    edges = n_rows * np.arange(n_steps + 1) // n_steps  # a small last batch would be a noisy one
    layout = members[0].rules.layout
    # Updating a parameter costs about as much as 20 of a forward pass's multiplications.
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
        for_each(partial(Learner.take_steps, schedule=schedule), members, n_threads)
        report()
    return sum(member.loss for member in members) / (len(members) * n_rows)
