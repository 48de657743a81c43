"""What batch and stochastic descent share: extending paths until every fit on them has ended."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.utils._param_validation import StrOptions

from gradlab.models.blas import serial_blas
from gradlab.models.constraints import COUNT, POSITIVE, STOPPING
from gradlab.models.contract import DivergenceError, OnProgress, TrainingData
from gradlab.models.linear.base import LinearModel
from gradlab.models.linear.exact import Optimum, minimise
from gradlab.models.linear.moments import Moments, measure
from gradlab.models.linear.monitor import Monitor, Segment
from gradlab.models.linear.surface import Surface, evaluate, products_at, surface_of

Prepared = tuple[Moments, Moments | None]  # of the training rows and of the validation rows

# Work is counted in multiplications.
WORK_BETWEEN_REPORTS = 200_000_000  # about a tenth of a second
_NEGLIGIBLE_WORK = 200_000
_MOST_SEGMENT_CELLS = 1 << 22


@dataclass(eq=False)
class Path:
    """The points that one rate and penalty lead through. Fits differ in where they leave it."""

    l2_penalty: float
    rate: float
    stable_rate: float
    point: np.ndarray  # the latest
    monitors: list[Monitor] = field(default_factory=list, kw_only=True)

    @property
    def open_monitors(self) -> list[Monitor]:
        return [monitor for monitor in self.monitors if monitor.outcome is None]


class Solver:
    """Extends paths over one training set."""

    slope_tolerance: ClassVar[float]  # in standard deviations of the target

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

    def traces(self, path: Any, monitor: Monitor) -> dict[str, np.ndarray]:
        return {}

    def origin(self, auto: bool) -> np.ndarray:
        """Zero; but the automatic rate works on a centred target, whatever its mean."""
        return np.append(np.zeros(len(self.train.x_mean)), self.train.y_mean if auto else 0.0)


class GradientDescent(LinearModel):
    _parameter_constraints: ClassVar[dict[str, list]] = {
        **LinearModel._parameter_constraints,
        "learning_rate": [POSITIVE, StrOptions({"auto"})],
        "n_iterations": [COUNT],
        **STOPPING,
    }
    free_params = frozenset(_parameter_constraints)
    _solver: ClassVar[type[Solver]]
    # Whether the stable rate is a sharp limit, rather than a guarantee with room above it.
    _limit_is_sharp: ClassVar[bool]
    _widest_gram: ClassVar[float] = np.inf

    learning_rate: float | Literal["auto"]
    n_iterations: int
    tol: float
    patience: int | None

    @property
    def _rate_decays(self) -> bool:
        return False

    def _prepare(self, data: TrainingData) -> Prepared:
        train = measure(data.X, data.y, data.sample_weight, self._widest_gram)
        if data.y_val is None:
            return train, None
        return train, measure(data.X_val, data.y_val, data.sample_weight_val, self._widest_gram)

    @classmethod
    @serial_blas
    def _fit(
        cls,
        estimators: Sequence[Self],
        data: TrainingData,
        prepared: Prepared,
        on_progress: OnProgress,
    ) -> list[Self | DivergenceError]:
        moments, val_moments = prepared
        solver = cls._solver(data, surface_of(moments, data.X))
        paths: dict[Hashable, Path] = {}
        places = []
        for estimator in estimators:
            key = estimator._path_key()
            if key not in paths:
                paths[key] = solver.start(estimator)
            places.append((paths[key], estimator._join(paths[key], solver)))

        val = surface_of(val_moments, data.X_val) if val_moments else None
        _run(solver, list(paths.values()), val, on_progress)

        # Finding the optimum must not cost more than the descent that it is to judge.
        affordable = data.X.shape[1] <= cls._widest_gram
        optimum = cache(partial(minimise, moments, data.X, data.y)) if affordable else None
        return [
            estimator._finish(path, monitor, solver, optimum)
            for estimator, (path, monitor) in zip(estimators, places, strict=True)
        ]

    def _path_key(self) -> Hashable:
        return self.learning_rate, self.l2_penalty

    def _join(self, path: Path, solver: Solver) -> Monitor:
        variance = solver.train.y_variance
        monitor = Monitor(
            int(self.n_iterations),
            None if self.patience is None else int(self.patience),
            min_gain=float(self.tol) * variance / 2,
            slope_tolerance=solver.slope_tolerance * np.sqrt(variance),
            past_limit=self.learning_rate != "auto" and path.rate >= path.stable_rate,
            watches_objective=self._rate_decays,
        )
        path.monitors.append(monitor)
        return monitor

    def _finish(
        self,
        path: Path,
        monitor: Monitor,
        solver: Solver,
        optimum: Callable[[float], Optimum] | None,
    ) -> Self | DivergenceError:
        diagnostics = {"learning_rate_used": path.rate, "max_stable_rate": path.stable_rate}
        traces, limit = solver.traces(path, monitor), f"{path.stable_rate:.4g}"
        if self._limit_is_sharp:
            # However slowly the loss grows: a cap or an early stop must not hide it.
            unstable, advice = monitor.past_limit, f"The largest stable rate is {limit}"
        else:
            unstable = monitor.past_limit and monitor.oscillates(solver.train.y_variance / 2)
            advice = f"Rates below {limit} are safe, and somewhat higher ones may work"
            diagnostics["safe_rate"] = path.stable_rate
        if unstable or monitor.outcome == "diverged":
            monitor.outcome = "diverged"
            message = (
                f"The descent is unstable at learning_rate={path.rate:g} on this data. "
                f"{advice}; learning_rate=auto picks one."
            )
            return DivergenceError(message, monitor.history(diagnostics, traces))
        if optimum:
            distance = optimum(path.l2_penalty).distance(monitor.best_point, solver.train.x_mean)
            diagnostics["distance_to_optimum"] = distance
        self.coef_, self.intercept_ = monitor.best_point[:-1], float(monitor.best_point[-1])
        self.history_ = monitor.history(diagnostics, traces)
        self.n_iter_, self.x_mean_ = monitor.last_step, solver.train.x_mean
        return self


def _run(solver: Solver, paths: list[Path], val: Surface | None, on_progress: OnProgress) -> None:
    def record(path: Path, points: np.ndarray, products: np.ndarray) -> None:
        val_loss = evaluate(val, points, products_at(val, points), 0.0).loss if val else None
        train = evaluate(solver.train, points, products, path.l2_penalty)
        for monitor in path.open_monitors:
            monitor.follow(Segment(points, train, val_loss))

    for path in paths:
        record(path, path.point[None].copy(), np.zeros((1, len(path.point) - 1)))
    total = max(monitor.n_iterations for path in paths for monitor in path.monitors)
    done = 0
    while paths := [path for path in paths if path.open_monitors]:
        n_steps = _segment_length(paths, done, solver.step_work + (val.cost if val else 0))
        segments = solver.advance(paths, done, n_steps, lambda step: on_progress(step, total))
        for path, (points, products) in zip(paths, segments, strict=True):
            record(path, points, products)
        done += n_steps
        on_progress(done, total)


def _segment_length(paths: Sequence[Path], done: int, step_work: int) -> int:
    """Long enough to hide Python's share; short enough to waste little past an early stop."""
    monitors = [monitor for path in paths for monitor in path.open_monitors]
    wanted = max(
        min(monitor.steps_sure_to_come for monitor in monitors),
        _NEGLIGIBLE_WORK // step_work,
        done // 8,
    )
    allowed = min(
        max(monitor.n_iterations for monitor in monitors) - done,
        WORK_BETWEEN_REPORTS // (step_work * len(paths)),
        _MOST_SEGMENT_CELLS // (len(paths[0].point) * len(paths)),
    )
    return max(1, min(wanted, allowed))
