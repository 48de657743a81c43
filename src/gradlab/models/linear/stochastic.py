"""Gradient descent on one row, or a few, at a time."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from gradlab.models.linear.descent import WORK_BETWEEN_REPORTS, Descent, Path, Walker
from gradlab.models.linear.moments import shifted
from gradlab.models.linear.rows import Rows, as_rows, frozen
from gradlab.models.linear.surface import largest_curvature, products_at, standardising
from gradlab.models.linear.trial import Trial
from gradlab.models.linear.updates import Lanes, Log, largest_squared_norm, run_updates

_TRACED_UPDATES = 1000  # to twice as many


@dataclass(eq=False)
class _Feed:
    """The shuffled rows (X − shift) · scale, for all the paths that read them."""

    rows: Rows
    y: np.ndarray  # less y_shift
    shift: np.ndarray
    scale: np.ndarray
    y_shift: float
    seed: int
    batch_size: int

    @cached_property
    def order(self) -> np.ndarray:
        return np.arange(len(self.y), dtype=np.uint32)

    @cached_property
    def longest_row(self) -> float:
        """Its squared length, counting the intercept's column of ones."""
        return 1 + largest_squared_norm(self.rows, len(self.y), np.zeros((1, len(self.scale))))

    @property
    def updates_per_epoch(self) -> int:
        return -(-len(self.y) // self.batch_size)


@dataclass(eq=False)
class _StochasticPath(Path):
    feed: _Feed
    decaying: bool
    state: tuple[np.ndarray, float, float]  # its vector, shrinkage and bias in `Lanes`
    logs: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)


class _StochasticWalker(Walker):
    flat_slope = 1e-9

    @cached_property
    def _feeds(self) -> dict[Hashable, _Feed]:
        return {}

    @property
    def step_work(self) -> int:
        return self.data.X.size + 20 * len(self.data.y) + self.train.cost

    def start(self, estimator: "StochasticGDRegressor") -> _StochasticPath:
        auto, l2_penalty = estimator.learning_rate == "auto", float(estimator.l2_penalty)
        feed = self._feed(estimator)
        # One row's loss curves most along that row; a batch's curvature tends to J's own.
        curvature = feed.longest_row + l2_penalty * max(feed.scale.max() ** 2, not auto)
        if feed.batch_size > 1:
            whole = largest_curvature(self.train, l2_penalty, feed.shift, feed.scale)
            curvature = min(curvature, whole + curvature / feed.batch_size)
        if auto:
            # The second rate keeps the noise of many rows small, and still covers ground.
            mean_row = 1 + (
                (self.train.x_variance + (self.train.x_mean - feed.shift) ** 2) @ feed.scale**2
            )
            calm = CALM * feed.batch_size / (np.sqrt(mean_row * len(feed.y)))
            rate = min(1 / curvature, 1 / (1 + l2_penalty), float(calm))
        else:
            rate = float(estimator.learning_rate)
        state = (np.zeros(len(feed.scale)), 1.0, 0.0)
        point = self.origin(auto)
        return _StochasticPath(
            l2_penalty, rate, float(2 / curvature), point, feed, estimator._settles, state
        )

    def _feed(self, estimator: "StochasticGDRegressor") -> _Feed:
        X, y = self.data.X, self.data.y
        shift, scale, y_shift = np.zeros(X.shape[1]), np.ones(X.shape[1]), 0.0
        if estimator.learning_rate == "auto":
            shift, scale = standardising(self.train, estimator.l2_penalty)
            y_shift = self.train.y_mean
        key = (
            shift.tobytes(),
            scale.tobytes(),
            y_shift,
            estimator.random_state,
            estimator.batch_size,
        )
        if key not in self._feeds:
            X = shifted(X, shift)
            if (scale != 1).any():
                X = X @ sparse.diags_array(scale) if sparse.issparse(X) else X * scale
            seed = estimator.random_state
            if not isinstance(seed, Integral):
                seed = check_random_state(seed).randint(2**31 - 1)
            batch_size = min(int(estimator.batch_size), len(y))
            rows, target = as_rows(X), frozen(y - y_shift)
            self._feeds[key] = _Feed(rows, target, shift, scale, y_shift, int(seed), batch_size)
        return self._feeds[key]

    def advance(
        self,
        paths: Sequence[_StochasticPath],
        done: int,
        n_steps: int,
        report: Callable[[int], None],
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        points: dict[Path, np.ndarray] = {}
        for feed in self._feeds.values():
            if readers := [path for path in paths if path.feed is feed]:
                ends = self._run_epochs(feed, readers, done, n_steps, report)
                points.update(zip(readers, ends, strict=True))
        together = np.concatenate([points[path] for path in paths])
        products = np.split(products_at(self.train, together), len(paths))
        return list(zip(np.split(together, len(paths)), products, strict=True))

    def _run_epochs(
        self,
        feed: _Feed,
        paths: Sequence[_StochasticPath],
        done: int,
        n_epochs: int,
        report: Callable[[int], None],
    ) -> np.ndarray:
        """The point at which each path ends each epoch."""
        epochs = np.arange(done, done + n_epochs) + 1.0
        rates = [path.rate / (epochs if path.decaying else np.ones(n_epochs)) for path in paths]
        rescaled = np.flatnonzero(feed.scale != 1)
        lanes = Lanes(
            *map(np.array, zip(*(path.state for path in paths), strict=True)),
            np.column_stack(rates),
            np.array([path.l2_penalty for path in paths]),
            rescaled,
            feed.scale[rescaled] ** 2,
        )
        per_epoch = feed.updates_per_epoch
        before, n_updates = done * per_epoch, n_epochs * per_epoch
        wanted = _updates_to_log(before, before + n_updates)
        log = Log(
            np.empty((len(paths), n_epochs, len(feed.scale) + 1)),
            np.append(wanted - before, n_updates),
            np.empty((len(paths), len(wanted))),
        )
        at_once = 1 + WORK_BETWEEN_REPORTS * per_epoch // (self.step_work * len(paths))
        for start in range(0, n_updates, at_once):
            stop = min(start + at_once, n_updates)
            run_updates(
                feed.rows,
                feed.y,
                feed.order,
                feed.seed,
                feed.batch_size,
                lanes,
                log,
                done,
                start,
                stop,
            )
            report(done + stop // per_epoch)

        for lane, path in enumerate(paths):
            path.state = (lanes.vectors[lane], lanes.shrinkage[lane], lanes.biases[lane])
            path.logs.append((wanted, log.losses[lane]))
        weights, biases = log.points[..., :-1], log.points[..., -1]
        with np.errstate(over="ignore", invalid="ignore"):
            weights *= feed.scale
            biases += feed.y_shift - (weights * feed.shift).sum(axis=-1)
        return log.points

    def traces(self, path: _StochasticPath, trial: Trial) -> dict[str, np.ndarray]:
        steps, losses = (np.concatenate(part) for part in zip((np.zeros(0, int), ()), *path.logs))
        # A blow-up within the first epoch shows only here.
        end = (trial.last_step or trial.outcome == "diverged") * path.feed.updates_per_epoch
        sound = np.logical_and.accumulate(losses < 1e100) & (steps < end)
        kept = sound & (steps % _stride(int(steps[sound].max(initial=0))) == 0)
        return {"update_steps": steps[kept], "update_loss": losses[kept]}


CALM = 1.0


def _stride(update: int) -> int:
    """The power of two that thins this many updates to between one and two times the trace's size."""
    return 1 << max(0, (update // _TRACED_UPDATES).bit_length() - 1)


def _updates_to_log(start: int, stop: int) -> np.ndarray:
    """Ever sparser, so that an evenly spaced trace can be cut from them wherever a trial ends."""
    runs = []
    while start < stop:
        stride = _stride(start)
        end = min(stop, 2 * _TRACED_UPDATES * stride)
        runs.append(np.arange(start + -start % stride, end, stride))
        start = end
    return np.concatenate(runs)


class StochasticGDRegressor(Descent):
    """Stochastic descent on ‖Xw + b − y‖² / (2m) + l2_penalty · ‖w‖² / 2.

    Parameters
    ----------
    learning_rate : a number gives the textbook descent from zero. "auto" picks a stable rate,
        starts from the mean, and standardises columns of unusual mean or spread.
    l2_penalty : the intercept is not penalised.
    n_iterations : the most epochs to run. The rows are reshuffled for each.
    tol : an epoch improves if validation loss falls by `tol` times the mean predictor's loss.
    patience : stop after this many epochs without improving, and keep the best one. Without
        validation rows, a decaying rate watches the training objective. None runs every epoch.
    batch_size : the rows in one update.
    schedule : "constant", or "decaying" for learning_rate / k in epoch k. "auto" decays the
        automatic rate and holds a given one.
    random_state : seeds the shuffles.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        **Descent._parameter_constraints,
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "schedule": [StrOptions({"auto", "constant", "decaying"})],
        "random_state": ["random_state"],
    }
    free_params = Descent.free_params | {"schedule"}
    _walker = _StochasticWalker
    _limit_is_sharp = False
    _widest_gram = 128  # past this, XᵀX takes longer than a typical fit's epochs

    def __init__(
        self,
        learning_rate: float | Literal["auto"] = "auto",
        l2_penalty: float = 0.0,
        n_iterations: int = 200,
        tol: float = 1e-5,
        patience: int | None = 10,
        batch_size: int = 1,
        schedule: Literal["auto", "constant", "decaying"] = "auto",
        random_state: Any = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.l2_penalty = l2_penalty
        self.n_iterations = n_iterations
        self.tol = tol
        self.patience = patience
        self.batch_size = batch_size
        self.schedule = schedule
        self.random_state = random_state

    @property
    def _settles(self) -> bool:
        auto = self.learning_rate == "auto"
        return self.schedule == "decaying" or (auto and self.schedule == "auto")

    def _path_key(self) -> Hashable:
        return super()._path_key(), self._settles, self.batch_size, self.random_state
