"""What the boosting libraries' adapters share. Each adds only the calls into its library."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_array, validate_data

from gradlab.models.constraints import COUNT, LOSS, POSITIVE, STOPPING
from gradlab.models.contract import DivergenceError, OnProgress, TrainingData
from gradlab.models.curves import Stopping, fixed_trees
from gradlab.models.levels import BLANK, UNSEEN, as_pandas, codes_of, learn_levels
from gradlab.models.losses import Link, Loss, make_loss
from gradlab.models.monotone import check_monotone, monotone_signs
from gradlab.models.peers.options import check_options
from gradlab.models.peers.problem import Problem
from gradlab.models.table import TableEstimator

# Told the training loss and any validation loss after each tree; answers whether to stop.
AfterTree = Callable[[list[float]], bool]


class BoosterPeer(TableEstimator):
    """Another library's gradient boosting, on frames with blanks and categories.

    Parameters
    ----------
    n_trees, learning_rate, max_depth : depth alone limits a tree, not a count of leaves.
    patience : stop after this many trees without improving, and keep the best. None keeps all.
    tol : a tree improves if validation loss falls by `tol` times the best constant's loss.
    options : further settings, under the library's own names.
    loss, quantile, power : as in `gradlab.models.losses`, where the library has that loss.
    monotone : a map from column to 1 or -1, the only way in which it may move the prediction.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_trees": [COUNT],
        "learning_rate": [POSITIVE],
        "max_depth": [Interval(Integral, 1, 16, closed="both")],
        **STOPPING,
        "options": [Mapping, None],
        **LOSS,
        "monotone": [Mapping, None],
        "random_state": [Interval(Integral, 0, 2**31, closed="left"), None],
    }
    free_params = frozenset({"n_trees", "patience", "tol"})
    step_name = "tree"

    _module: ClassVar[str]
    _objectives: ClassVar[dict[str, Any]]  # the library's words for each of our losses that it has
    _monotone_option: ClassVar[str] = "monotone_constraints"

    model_: Any  # the library's own; None if a constant did best

    def __init__(
        self,
        n_trees: int = 1000,
        learning_rate: float = 0.1,
        max_depth: int = 6,
        patience: int | None = 50,
        tol: float = 1e-6,
        options: Mapping[str, Any] | None = None,
        random_state: int | None = 0,
        loss: str = "squared",
        quantile: float = 0.5,
        power: float = 1.5,
        monotone: Mapping[Any, int] | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.patience = patience
        self.tol = tol
        self.options = options
        self.random_state = random_state
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.monotone = monotone

    @property
    def link(self) -> Link:
        return self._loss.link

    def contributions(self, X: Any) -> tuple[float, np.ndarray]:
        """The library's own TreeSHAP values."""
        matrix = self._input(X)
        if self.model_ is None:
            return float(self._loss.to_raw(self.intercept_)), np.zeros(matrix.shape)
        values = self._shap_values(matrix).astype(np.float64)
        start, parts = float(values[0, -1]), values[:, :-1]
        if self.link == "log":
            return start + float(np.log(self.target_unit_)), parts
        return start * self.target_unit_ + self.target_shift_, parts * self.target_unit_

    def fixed_steps(self, steps: float, more_rows: float) -> dict[str, Any]:
        return fixed_trees(steps, more_rows)

    def _grow(self, data: TrainingData, loss: Loss, after_tree: AfterTree) -> Any:
        """The library's model of up to `n_trees` trees, on encoded rows."""
        raise NotImplementedError

    def _cut(self, model: Any, n_trees: int) -> Any:
        """A copy with only its first trees."""
        raise NotImplementedError

    def _gains(self, model: Any) -> np.ndarray | None:
        return None

    def _output(self, matrix: np.ndarray) -> np.ndarray:
        return self.model_.predict(matrix)

    def _shap_values(self, matrix: np.ndarray) -> np.ndarray:
        """A column for each feature, and then the start."""
        raise NotImplementedError

    def _dump(self) -> bytes:
        raise NotImplementedError

    def _load(self, blob: bytes) -> Any:
        raise NotImplementedError

    @property
    def _library(self) -> Any:
        self._require_library()
        return import_module(self._module)

    def _require_library(self) -> None:
        if find_spec(self._module) is None:
            raise ImportError(
                f"{self._module} is not installed. Run `make setup` or `pip install '.[boosters]'` "
                "in the gradlab checkout."
            )

    def _validate_params(self) -> None:
        super()._validate_params()
        self._require_library()
        check_options(self._module, self._options())
        if self._loss.name not in self._objectives:
            known = ", ".join(self._objectives)
            raise ValueError(f"{self._module} has no {self.loss} loss. Choose from: {known}.")
        check_monotone(self.monotone)
        in_options = self._monotone_option in self._options()
        if self.monotone and in_options:
            raise ValueError(f"Give monotone or the option {self._monotone_option}, not both.")
        if (self.monotone or in_options) and self.loss in ("absolute", "quantile"):
            raise ValueError(f"{self._module} cannot keep the {self.loss} loss monotone.")

    def _settings(self) -> dict[str, Any]:
        """The options, and `monotone` as one of them."""
        if not self.monotone:
            return self._options()
        return self._options() | {self._monotone_option: monotone_signs(self, self.levels_)}

    def _options(self) -> dict[str, Any]:
        return dict(self.options or {})

    def _checked_X(self, X: Any, reset: bool) -> np.ndarray:
        """One matrix of numbers, since each library has its own rules for names and levels."""
        X = as_pandas(X)
        if reset:
            self.levels_, self.blank_code_ = learn_levels(X, commonest_first=True), 0.0
        if not self.levels_:
            return validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        frame = pd.DataFrame(validate_data(self, X, reset=reset, skip_check_array=True))
        for position, known in self.levels_.items():
            codes = codes_of(frame.iloc[:, position], known)
            frame.isetitem(position, self._code_table(len(known))[codes])
        return check_array(frame, dtype=float, ensure_all_finite="allow-nan", input_name="X")

    def _code_table(self, n_levels: int) -> np.ndarray:
        """The library's code for each of ours. In format 1, a blank has none of its own."""
        table = np.arange(n_levels + 2.0) + (1 if self.blank_code_ == 0 else 0)
        table[BLANK], table[UNSEEN] = self.blank_code_, np.nan
        return table

    @classmethod
    def _fit(
        cls, estimators: Sequence[Self], data: TrainingData, prepared: None, on_progress: OnProgress
    ) -> list[Self | DivergenceError]:
        longest = max(estimators, key=lambda estimator: estimator.n_trees)
        problem = Problem(data, longest._loss)
        curves = problem.curves

        def after_tree(losses: list[float]) -> bool:
            problem.record(losses)
            on_progress(curves.n_steps, longest.n_trees)
            return not any(curves.steps_to_go(estimator._stopping) for estimator in estimators)

        model = None if problem.is_solved else longest._grow(problem.data, problem.loss, after_tree)
        return [estimator._keep(model, problem) for estimator in estimators]

    @property
    def _loss(self) -> Loss:
        return make_loss(self.loss, self.quantile, self.power)

    @property
    def _stopping(self) -> Stopping:
        return Stopping(self.n_trees, self.patience, self.tol)

    def _keep(self, model: Any, problem: Problem) -> Self | DivergenceError:
        result = problem.curves.result(self._stopping, self.learning_rate)
        if isinstance(result, DivergenceError):
            return result
        self.history_, self.intercept_ = result, problem.constant
        self.target_shift_, self.target_unit_ = problem.shift, problem.unit
        self.model_ = self._cut(model, result.best_step) if result.best_step else None
        if self.model_ is not None and (gains := self._gains(self.model_)) is not None:
            self.feature_importances_ = gains / (gains.sum() or 1)
        return self

    def _predict(self, X: np.ndarray) -> np.ndarray:
        if self.model_ is None:
            return np.full(len(X), self.intercept_)
        return self._output(X).astype(np.float64) * self.target_unit_ + self.target_shift_

    def _step_cost(self, n_cells: int, n_columns: int) -> float:
        return n_cells * self.max_depth

    def _to_arrays(self) -> dict[str, np.ndarray]:
        blob = b"" if self.model_ is None else self._dump()
        return {
            "model": np.frombuffer(blob, dtype=np.uint8),
            "intercept": np.array(self.intercept_),
            "target_units": np.array([self.target_shift_, self.target_unit_]),
            "n_features": np.array(self.n_features_in_),
            "blank_code": np.array(self.blank_code_),
            **{
                f"levels_{position}": known.astype(str) if known.dtype.hasobject else known
                for position, known in self.levels_.items()
            },
        }

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._require_library()
        try:
            self.intercept_ = float(arrays["intercept"])
            self.target_shift_, self.target_unit_ = map(float, arrays["target_units"])
            self.n_features_in_ = int(arrays["n_features"])
            self.blank_code_ = float(arrays.get("blank_code", np.nan))
            self.levels_ = {
                int(key.removeprefix("levels_")): arrays[key]
                for key in arrays
                if key.startswith("levels_")
            }
            self.model_ = self._load(arrays["model"].tobytes()) if arrays["model"].size else None
        except Exception as error:  # each library has its own
            raise ValueError(f"The stored {self._module} model is damaged.") from error
