"""One boosting run, from which fits with different stopping settings are cut."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gradlab.models.contract import DivergenceError, History, OnProgress, Outcome
from gradlab.models.stopping import stopping_point
from gradlab.models.trees.binning import BinnedData
from gradlab.models.trees.forest import Forest
from gradlab.models.trees.nodes import NODE
from gradlab.models.trees.rounds import boost
from gradlab.models.trees.team import LEADER, assembled
from gradlab.models.trees.workspace import Growth, Workspace, new_workspace

_SECONDS_PER_CALL = 0.1  # between calls Python reports progress and sees Ctrl-C
_FIRST_CALL_CELLS = 1_000_000
_NODES_PER_CALL = 1 << 15
_MAX_STABLE_RATE = 2.0  # above it, a step leaves a leaf further off than it found it
_DIVERGED = 100  # times the mean predictor's loss


class Stopping(NamedTuple):
    n_trees: int
    patience: int | None = None
    tol: float = 0.0


def train(
    data: BinnedData,
    y: np.ndarray,
    y_val: np.ndarray,
    growth: Growth,
    stoppings: Sequence[Stopping],
    on_progress: OnProgress | None,
) -> list[tuple[Forest, History] | DivergenceError]:
    """Grow trees until every stopping rule is met. Without validation rows `y_val` is empty."""
    work = new_workspace(data, growth)
    start = _start_from_the_mean(work, y, y_val)
    room = np.empty(len(work.nodes) + _NODES_PER_CALL, NODE)
    nodes, sizes = [room[:0]], [np.zeros(1, np.int64)]
    losses = np.empty((1, 2))  # a line per step: training, validation
    no_trees = (room, np.empty(0, np.int64), losses)
    boost(work, LEADER, *no_trees)
    if not np.isfinite(losses).all():
        raise ValueError("The target is too large to square; rescale it.")
    limit = work.rules["loss_limit"] = _DIVERGED * losses[0, 0]
    if not len(y_val):
        stoppings = [stopping._replace(patience=None) for stopping in stoppings]

    most = max(stopping.n_trees for stopping in stoppings)
    pace = 1 + _FIRST_CALL_CELLS // data.by_column.size  # trees per call
    with assembled(work.board, len(work.counted), lambda member: boost(work, member, *no_trees)):
        while losses[-1, 0] <= limit and (wanted := max(_to_go(s, losses) for s in stoppings)):
            began, n_trees = time.perf_counter(), min(wanted, pace)
            new_sizes, new_losses = np.empty(n_trees, np.int64), np.empty((n_trees + 1, 2))
            n_trees = boost(work, LEADER, room, new_sizes, new_losses)
            pace = 1 + int(n_trees * _SECONDS_PER_CALL / (time.perf_counter() - began))
            sizes.append(new_sizes[:n_trees])
            nodes.append(_copied(room[: sizes[-1].sum()]))
            losses = np.concatenate([losses, new_losses[1 : n_trees + 1]])
            if on_progress:
                on_progress(len(losses) - 1, most)

    bounds = np.cumsum(np.concatenate(sizes))
    forest = Forest(data.binner, start, growth.learning_rate, _copied(*nodes), bounds)
    curves = {"train_loss": losses[:, 0]} | ({"val_loss": losses[:, 1]} if len(y_val) else {})
    return [_cut(forest, curves, limit, stopping) for stopping in stoppings]


def _copied(*nodes: np.ndarray) -> np.ndarray:
    # As bytes, since NumPy copies records field by field.
    return np.concatenate([some.view(np.uint8) for some in nodes]).view(NODE)


def _start_from_the_mean(work: Workspace, y: np.ndarray, y_val: np.ndarray) -> float:
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks the loss
        start = float(np.clip(y.mean(), y.min(), y.max()))  # exact for a constant target
        np.subtract(y, start, out=work.residuals[: len(y)])
        np.subtract(y_val, start, out=work.residuals[len(y) :])
    return start


def _judge(
    stopping: Stopping, train_loss: np.ndarray, val_loss: np.ndarray
) -> tuple[int, int | None]:
    val_loss = np.ascontiguousarray(val_loss[: stopping.n_trees + 1])
    if stopping.patience is None:
        return len(val_loss) - 1, None
    return stopping_point(val_loss, stopping.tol * train_loss[0], stopping.patience)


def _to_go(stopping: Stopping, losses: np.ndarray) -> int:
    """How many more trees to grow before this rule is consulted again."""
    best, stop = _judge(stopping, losses[:, 0], losses[:, 1])
    grown = len(losses) - 1
    if stop is not None or grown >= stopping.n_trees:
        return 0
    horizon = stopping.n_trees if stopping.patience is None else best + stopping.patience
    return min(horizon, stopping.n_trees) - grown


def _cut(
    forest: Forest, curves: dict[str, np.ndarray], limit: float, stopping: Stopping
) -> tuple[Forest, History] | DivergenceError:
    train_loss = curves["train_loss"]
    best, stop = _judge(stopping, train_loss, curves.get("val_loss", train_loss))
    last = min(len(forest), stopping.n_trees) if stop is None else stop
    curves = {name: curve[: last + 1].copy() for name, curve in curves.items()}
    # At such a rate, stopping early before the limit is reached is no success.
    overshoots = forest.learning_rate > _MAX_STABLE_RATE
    if (overshoots and train_loss[last] > train_loss[0]) or not train_loss[last] <= limit:
        finite = np.isfinite(list(curves.values())).all(axis=0)
        history = History(
            "diverged",
            {name: curve[finite] for name, curve in curves.items()},
            diagnostics={"max_stable_rate": _MAX_STABLE_RATE} if overshoots else {},
        )
        return DivergenceError(
            f"Boosting diverged at tree {last} with learning_rate={forest.learning_rate:g}. "
            "Rates above 2 overshoot, and with subsampling so can lower ones; try 0.1.",
            history,
        )
    outcome: Outcome = "capped" if stop is None else "stopped_early"
    return forest.first(best), History(outcome, curves, best)
