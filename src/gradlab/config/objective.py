"""The metric that ranks trials."""

from dataclasses import dataclass

from gradlab.errors import UserError, suggestion
from gradlab.metrics import METRICS, Metric, metrics_for

OBJECTIVES = [f"val_{name}" for name in metrics_for(False) | metrics_for(True)]
# Scores closer than this share of their size differ only by rounding or a solver's tolerance.
RESOLUTION = 1e-7


@dataclass(frozen=True)
class Objective:
    name: str
    has_log_target: bool = True

    def __post_init__(self) -> None:
        if self.name not in OBJECTIVES:
            raise UserError(
                f"Trials are ranked on a validation score, and '{self.name}' is not one. "
                + suggestion(self.name, OBJECTIVES)
            )
        if self.in_log_units and not self.has_log_target:
            raise UserError(f"objective={self.name} needs dataset.log_target=true in every trial.")

    @property
    def measure(self) -> str:
        return self.name.removeprefix("val_").removeprefix("log_")

    @property
    def metric(self) -> Metric:
        return METRICS[self.measure]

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
