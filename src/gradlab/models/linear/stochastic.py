"""Gradient descent on one row, or a few, at a time."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from math import ceil
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions

from gradlab.models.constraints import COUNT
from gradlab.models.contract import TrainingData
from gradlab.models.linear.batches import Batches
from gradlab.models.linear.descent import WORK_BETWEEN_REPORTS, GradientDescent, Path, Solver
from gradlab.models.linear.epochs import Log, run_blocks
from gradlab.models.linear.monitor import Monitor
from gradlab.models.linear.simd import padded
from gradlab.models.linear.surface import Surface, largest_curvature, products_at, standardising
from gradlab.models.linear.updates import Models

_TRACED_UPDATES = 1000  # up to twice as many
_HALVING_EPOCHS = 4  # a decaying rate is down to half after this many


@dataclass(eq=False)
class _StochasticPath(Path):
    batches: Batches
    decaying: bool
    state: tuple[np.ndarray, float, float]  # its vector, shrinkage and bias in `Models`
    logged_updates: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    logged_losses: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def rates(self, epochs: np.ndarray) -> np.ndarray:
        halving_epochs = _HALVING_EPOCHS if self.decaying else np.inf
        return self.rate / (1 + epochs / halving_epochs)


class _StochasticSolver(Solver):
    slope_tolerance = 1e-9

    def __init__(self, data: TrainingData, train: Surface) -> None:
        super().__init__(data, train)
        self._batches_by_key: dict[Hashable, Batches] = {}

    @property
    def step_work(self) -> int:
        return self.data.X.size + 15 * len(self.data.y) + self.train.cost // 2

    def start(self, estimator: "StochasticGDRegressor") -> _StochasticPath:
        auto, l2_penalty = estimator.learning_rate == "auto", float(estimator.l2_penalty)
        batches = self._batches(estimator)
        batch_size = batches.rows.batch_size
        # One row's loss curves most along that row; a batch's curvature tends to J's own.
        curvature = batches.longest_row + l2_penalty * float(batches.scale.max()) ** 2
        if batch_size > 1:
            whole = largest_curvature(self.train, l2_penalty, batches.shift, batches.scale)
            curvature = min(curvature, whole + curvature / batch_size)
        if auto:
            rate = min(1 / curvature, batch_size * self._low_noise_rate(batches))
        else:
            rate = float(estimator.learning_rate)
        state = (np.zeros(len(batches.scale)), 1.0, 0.0)
        return _StochasticPath(
            l2_penalty,
            rate,
            2 / curvature,
            self.origin(auto),
            batches,
            estimator._rate_decays,
            state,
        )

    def _low_noise_rate(self, batches: Batches) -> float:
        """Balances the noise of a high rate against the ground that a low one leaves uncovered.

        The noise grows with rate · mean squared row length; an epoch's progress along an average
        column is rate · rows · that length / columns. This rate makes one the other's inverse.
        """
        squares = self.train.x_variance + (self.train.x_mean - batches.shift) ** 2
        mean_row = 1 + squares @ batches.scale**2
        return float(np.sqrt((1 + len(squares)) / len(self.data.y)) / mean_row)

    def _batches(self, estimator: "StochasticGDRegressor") -> Batches:
        width = len(self.train.x_mean)
        shift, scale, y_shift = np.zeros(width), np.ones(width), 0.0
        if estimator.learning_rate == "auto":
            shift, scale = standardising(self.train, estimator.l2_penalty)
            y_shift = self.train.y_mean
        seed = estimator.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings = (y_shift, int(seed), int(estimator.batch_size))
        key = (shift.tobytes(), scale.tobytes(), *settings)
        if key not in self._batches_by_key:
            self._batches_by_key[key] = Batches(self.data, shift, scale, *settings)
        return self._batches_by_key[key]

    def advance(
        self,
        paths: Sequence[_StochasticPath],
        done: int,
        n_steps: int,
        report: Callable[[int], None],
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        points: dict[Path, np.ndarray] = {}
        for batches in self._batches_by_key.values():
            if group := [path for path in paths if path.batches is batches]:
                ends = self._run_epochs(group, done, n_steps, report)
                points.update(zip(group, batches.in_data_units(ends), strict=True))
        blocks = [points[path] for path in paths]
        together = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
        products = np.split(products_at(self.train, together), len(paths))
        return list(zip(np.split(together, len(paths)), products, strict=True))

    def _run_epochs(
        self,
        paths: Sequence[_StochasticPath],
        done: int,
        n_epochs: int,
        report: Callable[[int], None],
    ) -> np.ndarray:
        """The point at which each path ends each epoch. They all read the same batches."""
        batches, models = paths[0].batches, _as_models(paths)
        epochs = np.arange(done, done + n_epochs)
        schedule = np.column_stack([path.rates(epochs) for path in paths])
        wanted = _updates_to_log(done * batches.n_updates, (done + n_epochs) * batches.n_updates)
        points = np.empty((len(paths), n_epochs, len(batches.scale) + 1))
        log = Log(done, points, wanted, np.empty((len(paths), len(wanted))))

        n_blocks = n_epochs * batches.n_blocks
        at_once = 1 + WORK_BETWEEN_REPORTS * batches.n_blocks // (self.step_work * len(paths))
        for start in range(0, n_blocks, at_once):
            stop = min(start + at_once, n_blocks)
            run_blocks(batches.rows, models, schedule, log, start, stop)
            report(done + stop // batches.n_blocks)

        for model, path in enumerate(paths):
            path.state = (models.vectors[model], models.shrinkage[model], models.biases[model])
            path.logged_updates = np.append(path.logged_updates, wanted)
            path.logged_losses = np.append(path.logged_losses, log.losses[model])
        return points

    def traces(self, path: _StochasticPath, monitor: Monitor) -> dict[str, np.ndarray]:
        steps, losses = path.logged_updates, path.logged_losses
        # A blow-up within the first epoch shows only here.
        n_epochs = max(monitor.last_step, 1 if monitor.outcome == "diverged" else 0)
        end = n_epochs * path.batches.n_updates
        sound = np.logical_and.accumulate(losses < 1e100) & (steps < end)
        kept = sound & (steps % _stride(int(steps[sound].max(initial=0))) == 0)
        epochs = steps[kept] / path.batches.n_updates
        return {"update_steps": steps[kept], "update_epochs": epochs, "update_loss": losses[kept]}


def _as_models(paths: Sequence[_StochasticPath]) -> Models:
    vectors, shrinkage, biases = map(np.array, zip(*(path.state for path in paths), strict=True))
    scale, n_short = paths[0].batches.scale, paths[0].batches.rows.short_rows.shape[1]
    return Models(
        padded(vectors),
        shrinkage,
        biases,
        rates=np.empty(len(paths)),
        l2_penalties=np.array([path.l2_penalty for path in paths]),
        penalty_factors=scale**2,
        rescaled_columns=n_short + np.flatnonzero(scale[n_short:] != 1),
    )


def _stride(update: int) -> int:
    """The power of two that thins this many updates to the size of a trace."""
    return 1 << max(0, (update // _TRACED_UPDATES).bit_length() - 1)


def _updates_to_log(start: int, stop: int) -> np.ndarray:
    """Ever sparser, so that an evenly spaced trace can be cut from them wherever a fit ends."""
    runs = []
    while start < stop:
        stride = _stride(start)
        end = min(stop, 2 * _TRACED_UPDATES * stride)
        runs.append(np.arange(ceil(start / stride) * stride, end, stride))
        start = end
    return np.concatenate(runs)


class StochasticGDRegressor(GradientDescent):
    """Stochastic descent on ‖Xw + b − y‖² / (2m) + l2_penalty · ‖w‖² / 2.

    Parameters
    ----------
    learning_rate : a number gives the textbook descent from zero. "auto" picks a safe rate,
        starts from the mean, and standardises columns of unusual mean or spread.
    l2_penalty : the intercept is not penalised.
    n_iterations : the most epochs to run. The rows are reshuffled for each.
    tol : an epoch improves if validation loss falls by `tol` times the mean predictor's loss.
    patience : stop after this many epochs without improving, and keep the best one. Without
        validation rows, a decaying rate watches the training objective. None runs every epoch.
    batch_size : the rows in one update.
    schedule : "constant", or "decaying" for learning_rate / (1 + k/4) after k epochs. "auto"
        decays the automatic rate and holds a given one.
    random_state : seeds the shuffles.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        **GradientDescent._parameter_constraints,
        "batch_size": [COUNT],
        "schedule": [StrOptions({"auto", "constant", "decaying"})],
        "random_state": ["random_state"],
    }
    free_params = GradientDescent.free_params | {"schedule"}
    step_name = "epoch"
    _solver = _StochasticSolver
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
    def _rate_decays(self) -> bool:
        auto = self.learning_rate == "auto"
        return self.schedule == "decaying" or (auto and self.schedule == "auto")

    def fixed_steps(self, steps: float, more_rows: float) -> dict[str, Any]:
        # An epoch grows with the rows, and the rate decays by epoch. Any patience would let the
        # training objective end the fit sooner.
        return {"n_iterations": max(1, round(steps)), "patience": None}

    def _step_cost(self, n_cells: int, n_columns: int) -> float:
        return 2 * n_cells

    def _path_key(self) -> Hashable:
        return super()._path_key(), self._rate_decays, self.batch_size, self.random_state
