"""What batch and stochastic descent share: walking paths until every trial on them has ended."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from gradlab.models.contract import DivergenceError, OnProgress, TrainingData
from gradlab.models.linear.base import LinearModel
from gradlab.models.linear.exact import Optimum, minimise
from gradlab.models.linear.moments import Moments, measure
from gradlab.models.linear.surface import Surface, products_at, surface_of, survey
from gradlab.models.linear.threads import serial_blas
from gradlab.models.linear.trial import Stretch, Trial

Prepared = tuple[Moments, Moments | None]  # of the training rows and of the validation rows

# Work is counted in multiplications.
WORK_BETWEEN_REPORTS = 200_000_000  # about a tenth of a second
_NEGLIGIBLE_WORK = 200_000
_MOST_STRETCH_CELLS = 1 << 22


@dataclass(eq=False)
class Path:
    """The points that one rate and penalty lead through. Trials differ in where they leave it."""

    l2_penalty: float
    rate: float
    stable_rate: float
    point: np.ndarray  # the latest
    trials: list[Trial] = field(default_factory=list, kw_only=True)

    @property
    def open_trials(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.outcome is None]


class Walker:
    """Moves paths forward over one training set."""

    flat_slope: ClassVar[float]  # in standard deviations of the target

    def __init__(self, data: TrainingData, train: Surface) -> None:
        self.data, self.train = data, train

    @property
    def step_work(self) -> int:
        raise NotImplementedError

    def start(self, estimator: Any) -> Path:
        raise NotImplementedError

    def advance(
        self, paths: Sequence[Any], done: int, n_steps: int, report: Callable[[int], None]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each path, its next points and `products_at` them."""
        raise NotImplementedError

    def traces(self, path: Any, trial: Trial) -> dict[str, np.ndarray]:
        return {}

    def origin(self, auto: bool) -> np.ndarray:
        """Zero; but the automatic rate works on a centred target, whatever its mean."""
        return np.append(np.zeros(len(self.train.x_mean)), self.train.y_mean if auto else 0.0)


class Descent(LinearModel):
    _parameter_constraints: ClassVar[dict[str, list]] = {
        **LinearModel._parameter_constraints,
        "learning_rate": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "n_iterations": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "patience": [Interval(Integral, 1, None, closed="left"), None],
    }
    free_params = frozenset(_parameter_constraints)
    _walker: ClassVar[type[Walker]]
    # Whether the stable rate is a sharp limit, rather than a guarantee with room above it.
    _limit_is_sharp: ClassVar[bool]
    _widest_gram: ClassVar[float] = np.inf

    learning_rate: float | Literal["auto"]
    n_iterations: int
    tol: float
    patience: int | None

    @property
    def _settles(self) -> bool:
        return False

    def _prepare(self, data: TrainingData) -> Prepared:
        train = measure(data.X, data.y, self._widest_gram)
        if data.y_val is None:
            return train, None
        return train, measure(data.X_val, data.y_val, self._widest_gram)

    @classmethod
    @serial_blas()
    def _fit(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: Prepared,
        on_progress: OnProgress,
    ) -> list[Self | DivergenceError]:
        moments, val_moments = prepared
        walker = cls._walker(data, surface_of(moments, data.X))
        paths: dict[Hashable, Path] = {}
        places = []
        for estimator in estimators:
            key = estimator._path_key()
            if key not in paths:
                paths[key] = walker.start(estimator)
            places.append((paths[key], estimator._join(paths[key], walker)))

        val = surface_of(val_moments, data.X_val) if val_moments else None
        _walk(walker, list(paths.values()), val, on_progress)

        # Finding the optimum must not cost more than the descent that it is to judge.
        affordable = data.X.shape[1] <= cls._widest_gram
        optimum = cache(partial(minimise, moments, data.X, data.y)) if affordable else None
        return [
            estimator._finish(path, trial, walker, optimum)
            for estimator, (path, trial) in zip(estimators, places, strict=True)
        ]

    def _path_key(self) -> Hashable:
        return self.learning_rate, self.l2_penalty

    def _join(self, path: Path, walker: Walker) -> Trial:
        variance = walker.train.y_variance
        trial = Trial(
            int(self.n_iterations),
            None if self.patience is None else int(self.patience),
            min_gain=float(self.tol) * variance / 2,
            flat_slope=walker.flat_slope * np.sqrt(variance),
            unstable=self.learning_rate != "auto" and path.rate >= path.stable_rate,
            settles=self._settles,
        )
        path.trials.append(trial)
        return trial

    def _finish(
        self, path: Path, trial: Trial, walker: Walker, optimum: Callable[[float], Optimum] | None
    ) -> Self | DivergenceError:
        diagnostics = {"learning_rate_used": path.rate, "max_stable_rate": path.stable_rate}
        if trial.unstable and self._limit_is_sharp:
            trial.outcome = "diverged"  # however slowly: a cap or an early stop must not hide it
        if trial.outcome == "diverged":
            message = (
                f"The descent diverged at learning_rate={path.rate:g}. Rates below "
                f"{path.stable_rate:.4g} are stable on this data; learning_rate=auto picks one."
            )
            return DivergenceError(message, trial.history(diagnostics, walker.traces(path, trial)))
        if optimum:
            distance = optimum(path.l2_penalty).distance(trial.best_point, walker.train.x_mean)
            diagnostics["distance_to_optimum"] = distance
        self.coef_, self.intercept_ = trial.best_point[:-1], float(trial.best_point[-1])
        self.history_ = trial.history(diagnostics, walker.traces(path, trial))
        self.n_iter_ = trial.last_step
        return self


def _walk(walker: Walker, paths: list[Path], val: Surface | None, on_progress: OnProgress) -> None:
    def show(path: Path, points: np.ndarray, products: np.ndarray) -> None:
        val_loss = survey(val, points, products_at(val, points), 0.0).loss if val else None
        stretch = Stretch(points, survey(walker.train, points, products, path.l2_penalty), val_loss)
        for trial in path.open_trials:
            trial.follow(stretch)

    for path in paths:
        show(path, path.point[None].copy(), np.zeros((1, len(path.point) - 1)))
    total = max(trial.n_iterations for path in paths for trial in path.trials)
    done = 0
    while paths := [path for path in paths if path.open_trials]:
        n_steps = _stretch_length(paths, done, walker.step_work + (val.cost if val else 0))
        stretches = walker.advance(paths, done, n_steps, lambda step: on_progress(step, total))
        for path, (points, products) in zip(paths, stretches, strict=True):
            show(path, points, products)
        done += n_steps
        on_progress(done, total)


def _stretch_length(paths: Sequence[Path], done: int, step_work: int) -> int:
    """Long enough to hide Python's share; short enough to waste little past an early stop."""
    trials = [trial for path in paths for trial in path.open_trials]
    wanted = max(
        min(trial.steps_sure_to_come for trial in trials), _NEGLIGIBLE_WORK // step_work, done // 8
    )
    allowed = min(
        max(trial.n_iterations for trial in trials) - done,
        WORK_BETWEEN_REPORTS // (step_work * len(paths)),
        _MOST_STRETCH_CELLS // (len(paths[0].point) * len(paths)),
    )
    return max(1, min(wanted, allowed))
