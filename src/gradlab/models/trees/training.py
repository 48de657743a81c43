"""One boosting run, from which fits with different stopping settings are cut."""

import time
from collections.abc import Sequence

import numpy as np

from gradlab.models.contract import OnProgress, TrainingData
from gradlab.models.curves import LossCurves, Stopping
from gradlab.models.losses import Loss
from gradlab.models.trees.binning import BinnedData
from gradlab.models.trees.forest import Forest
from gradlab.models.trees.nodes import NODE
from gradlab.models.trees.objective import objective_for
from gradlab.models.trees.rounds import boost
from gradlab.models.trees.rules import Growth
from gradlab.models.trees.workspace import new_workspace
from gradlab.models.workers import LEADER, running

_SECONDS_PER_CALL = 0.1  # between calls Python reports progress and sees Ctrl-C
_FIRST_CALL_CELLS = 1_000_000
_NODES_PER_CALL = 1 << 15


def train(
    binned: BinnedData,
    data: TrainingData,
    loss: Loss,
    growth: Growth,
    stoppings: Sequence[Stopping],
    on_progress: OnProgress,
) -> tuple[Forest, LossCurves]:
    """Grow trees until every stopping rule is met."""
    with np.errstate(over="ignore", invalid="ignore"):  # `LossCurves` refuses such a target
        objective = objective_for(loss, data)
        work = new_workspace(binned, data, objective, growth)
    room = np.empty(len(work.nodes) + _NODES_PER_CALL, NODE)
    nodes, sizes = [room[:0]], [np.zeros(1, np.int64)]
    objectives = np.empty((1, 2))  # a row per step: training, validation
    no_trees = (room, np.empty(0, np.int64), objectives)
    boost(work, LEADER, *no_trees)
    train_loss, val_loss = objective.mean_losses(objectives[0])
    curves = LossCurves(train_loss, None if data.y_val is None else val_loss)
    work.rules["loss_limit"] = curves.limit + objective.rounding - objective.constant_terms[0]

    most = max(stopping.max_steps for stopping in stoppings)
    pace = 1 + _FIRST_CALL_CELLS // binned.by_column.size  # trees per call
    with running(work.queue, lambda worker: boost(work, worker, *no_trees)):
        while wanted := max(map(curves.steps_to_go, stoppings)):
            began, n_trees = time.perf_counter(), min(wanted, pace)
            new_sizes, objectives = np.empty(n_trees, np.int64), np.empty((n_trees + 1, 2))
            n_trees = boost(work, LEADER, room, new_sizes, objectives)
            pace = 1 + int(n_trees * _SECONDS_PER_CALL / (time.perf_counter() - began))
            sizes.append(new_sizes[:n_trees])
            nodes.append(_copied(room[: sizes[-1].sum()]))
            curves.extend(*objective.mean_losses(objectives[1 : n_trees + 1]).T)
            on_progress(curves.n_steps, most)

    bounds = np.cumsum(np.concatenate(sizes))
    forest = Forest(
        binned.binner, objective.start, growth.learning_rate, _copied(*nodes), bounds, loss.link
    )
    return forest, curves


def _copied(*nodes: np.ndarray) -> np.ndarray:
    # As bytes, since NumPy copies records field by field.
    return np.concatenate([some.view(np.uint8) for some in nodes]).view(NODE)
