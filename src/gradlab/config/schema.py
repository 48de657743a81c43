"""The settings of a trial. conf/config.yaml and its groups explain each key."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from gradlab.config.objective import Objective
from gradlab.config.typed import Settings
from gradlab.data.spec import DatasetSpec

Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Margin = Annotated[float, Meta(ge=0, le=1)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]


class SplitSpec(Settings, frozen=True, kw_only=True):
    name: Literal["random", "group", "time", "kfold"]
    val: Fraction = 0.0
    test: Fraction = 0.0
    test_seed: Seed = 0
    column: str | None = None
    folds: Annotated[int, Meta(ge=2, le=100)] | None = None
    fold: Annotated[int, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        if self.val + self.test >= 1:
            raise ValueError(
                f"split.val ({self.val:g}) and split.test ({self.test:g}) must sum to less than 1,"
                " to leave rows for training."
            )
        if self.name in ("group", "time") and self.column is None:
            raise ValueError(f"split={self.name} needs a column: set split.column.")
        if self.name == "random" and self.column is not None:
            raise ValueError("split.column needs split=group, split=time or split=kfold.")
        if (self.name == "kfold") != (self.folds is not None):
            raise ValueError("split.folds and split=kfold go together.")
        if self.name == "kfold" and self.val:
            raise ValueError("split=kfold validates on each fold: set split.folds, not split.val.")
        if self.fold is not None and self.fold >= (self.folds or 0):
            raise ValueError("split.fold counts from 0 and must be below split.folds.")

    @property
    def columns(self) -> tuple[str, ...]:
        return () if self.column is None else (self.column,)


class PreprocessingSpec(Settings, frozen=True, kw_only=True):
    name: str
    impute: Literal["mean", "median"] | None
    scale: bool
    categories: Literal["one_hot", "ordinal", "native"]
    tame: bool = False

    def __post_init__(self) -> None:
        if self.categories == "native" and (self.impute or self.scale or self.tame):
            raise ValueError("Native preprocessing does not impute, scale or tame.")
        if self.categories != "native" and not self.impute:
            raise ValueError("preprocessing.impute must be mean or median.")


class ModelSpec(Settings, frozen=True, kw_only=True):
    name: str
    target: str = msgspec.field(name="_target_")
    params: dict[str, Any] = msgspec.field(default_factory=dict)


class Config(Settings, frozen=True, kw_only=True):
    """Everything that decides a trial's result."""

    dataset: DatasetSpec
    preprocessing: PreprocessingSpec
    split: SplitSpec
    model: ModelSpec
    seed: Seed
    objective: str
    accuracy_tolerance: Annotated[float, Meta(gt=0)]

    def __post_init__(self) -> None:
        Objective(self.objective, self.dataset.log_target)

    def to_plain(self) -> dict[str, Any]:
        """The settings in the shape that they have in YAML."""
        settings = msgspec.to_builtins(self)
        settings["model"] |= settings["model"].pop("params")
        return settings


class Options(Settings, frozen=True, kw_only=True):
    """How trials are run and judged, which never changes their results."""

    margin: Margin
    mlflow_experiment: Annotated[str, Meta(min_length=1)] | None
    force: bool
    workers: Annotated[int, Meta(ge=1)] | None
    cache_gb: Annotated[float, Meta(ge=0)]
