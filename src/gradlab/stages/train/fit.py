"""What training hands on to be evaluated."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from gradlab.config.estimators import build_estimator
from gradlab.config.schema import MemberSpec, ModelSpec
from gradlab.models.contract import History
from gradlab.record import Record
from gradlab.serving.member import Member


@dataclass(frozen=True)
class Lesson:
    """How long validation found it best to train a model."""

    spec: MemberSpec
    best_step: float | None  # None if there were no validation rows
    n_rows: float  # that it trained on

    def applied_to(self, n_rows: int) -> MemberSpec:
        """The settings that train on so many rows, and need no validation."""
        model = self.spec.model
        if self.best_step is None or not stops_early(model):
            return self.spec
        fixed = build_estimator(model).fixed_steps(self.best_step, max(1, n_rows / self.n_rows))
        for cap in fixed.keys() & {"n_trees", "n_iterations"}:  # one that the user set still holds
            fixed[cap] = min(fixed[cap], model.params.get(cap) or fixed[cap])
        return replace(self.spec, model=replace(model, params=model.params | fixed))


@dataclass
class Fit:
    members: list[Member]  # none if it diverged
    lessons: list[Lesson]  # one for each member
    history: History
    step_name: str
    record: Record
    divergence: str = ""  # the message, if it diverged
    predictions: dict[str, np.ndarray] = field(default_factory=dict)  # by split, as modelled
    spreads: dict[str, np.ndarray] = field(default_factory=dict)  # of a blend's members, likewise


def stops_early(model: ModelSpec) -> bool:
    return getattr(build_estimator(model), "stops_early", False)
