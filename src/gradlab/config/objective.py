"""The metric that ranks trials."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gradlab.errors import UserError, suggestion
from gradlab.metrics import METRICS, Metric, measure_of, metrics_named
from gradlab.models.losses import Loss, make_loss

_OF_LOSSES = "pinball_0.9", "poisson_deviance", "gamma_deviance", "tweedie_deviance_1.5"
_EXAMPLES = [f"val_{name}" for name in (*METRICS, *_OF_LOSSES, "log_rmse", "log_mae", "log_r2")]
# Scores closer than this share of their size differ only by rounding or a solver's tolerance.
RESOLUTION = 1e-7


@dataclass(frozen=True)
class Objective:
    name: str
    has_log_target: bool = True

    def __post_init__(self) -> None:
        if not (self.name.startswith("val_") and metrics_named([self.measure], self.in_log_units)):
            raise UserError(
                f"Trials are ranked on a validation score, and '{self.name}' is not one. "
                + suggestion(self.name, _EXAMPLES)
            )
        if self.in_log_units and not self.has_log_target:
            raise UserError(f"objective={self.name} needs dataset.log_target=true in every trial.")

    @property
    def measure(self) -> str:
        return self.name.removeprefix("val_").removeprefix("log_")

    @cached_property
    def metric(self) -> Metric:
        return metrics_named([self.measure])[self.measure]

    @property
    def in_log_units(self) -> bool:
        return self.name.startswith("val_log_")

    def badness(self, score: float) -> float:
        """The score, turned so that lower is better."""
        return -score if self.metric.higher_is_better else score

    def resolution(self, score: float) -> float:
        return RESOLUTION * (1 if self.metric.higher_is_better else abs(score))

    def like(self, split: str, measure: str | None = None) -> str:
        """The name of a metric in the same units, such as `test_log_r2` for `val_log_rmse`."""
        return f"{split}_{'log_' if self.in_log_units else ''}{measure or self.measure}"


def loss_of(model: Mapping[str, Any]) -> Loss | None:
    """The loss that a model's settings name. None if it has none, or words of another library."""
    if "loss" not in model or not str(model.get("_target_")).startswith("gradlab."):
        return None
    try:
        numbers = {key: float(model[key]) for key in ("quantile", "power") if key in model}
        return make_loss(model["loss"], **numbers)
    except (TypeError, ValueError):  # the estimator's own check names the mistake
        return None


def automatic_objective(models: Iterable[Mapping[str, Any]], log_target: bool) -> str:
    """The metric of the one loss that the models name; if they name several, RMSE."""
    measures = {measure_of(loss) for loss in map(loss_of, models) if loss}
    return f"val_{'log_' if log_target else ''}{measures.pop() if len(measures) == 1 else 'rmse'}"
