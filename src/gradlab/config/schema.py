"""The settings of a trial. conf/config.yaml and its groups explain each key."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from gradlab.config.objective import Objective, loss_of
from gradlab.config.typed import Settings
from gradlab.data.spec import DatasetSpec
from gradlab.models.losses import Loss, Squared

Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Margin = Annotated[float, Meta(ge=0, le=1)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]

USUAL_VAL = 0.15
BLEND = "blend"


class SplitSpec(Settings, frozen=True, kw_only=True):
    name: Literal["auto", "random", "group", "time", "kfold"]
    val: Fraction | None = None
    test: Fraction = 0.0
    test_seed: Seed = 0
    column: str | None = None
    folds: Annotated[int, Meta(ge=2, le=100)] | None = None
    fold: Annotated[int, Meta(ge=0)] | None = None
    gap: Annotated[float, Meta(ge=0)] = 0.0

    def __post_init__(self) -> None:
        val = self.val if self.val is not None else 0 if self.folds else USUAL_VAL
        if val * (self.folds or 1) + self.test >= 1:
            raise ValueError(
                f"split.val ({val:g}{', for each fold' if self.folds else ''}) and split.test"
                f" ({self.test:g}) must sum to less than 1, to leave rows for training."
            )
        if self.name in ("group", "time") and self.column is None:
            raise ValueError(f"split={self.name} needs a column: set split.column.")
        if self.name in ("auto", "random") and self.column is not None:
            raise ValueError("split.column needs split=group, split=time or split=kfold.")
        if self.name == "kfold" and self.folds is None:
            raise ValueError("split=kfold needs split.folds.")
        if self.folds and self.name in ("random", "group"):
            raise ValueError("split.folds needs split=kfold, or split=time for a backtest.")
        if self.folds and self.val and self.name != "time":
            raise ValueError("Folds validate on every row: set split.folds or split.val, not both.")
        if self.fold is not None and self.fold >= (self.folds or 0):
            raise ValueError("split.fold counts from 0 and must be below split.folds.")
        if self.gap and self.name != "time":
            raise ValueError("split.gap needs split=time.")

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

    @property
    def loss(self) -> Loss:
        return loss_of(self.params | {"_target_": self.target}) or Squared()


class MemberSpec(Settings, frozen=True, kw_only=True):
    """One model of a blend."""

    model: ModelSpec
    preprocessing: PreprocessingSpec
    weight: float | None = None  # None: it is yet to be found


class Config(Settings, frozen=True, kw_only=True):
    """Everything that decides a trial's result."""

    dataset: DatasetSpec
    preprocessing: PreprocessingSpec
    split: SplitSpec
    model: ModelSpec
    seed: Seed
    objective: str
    accuracy_tolerance: Annotated[float, Meta(gt=0)]
    members: list[MemberSpec] = msgspec.field(default_factory=list)  # of a blend

    def __post_init__(self) -> None:
        Objective(self.objective, self.dataset.log_target)

    def to_plain(self) -> dict[str, Any]:
        """The settings in the shape that they have in YAML."""
        settings = msgspec.to_builtins(self)
        settings["model"] |= settings["model"].pop("params")
        return {key: value for key, value in settings.items() if value != []}

    def with_only(self, member: MemberSpec) -> "Config":
        return replace(self, model=member.model, preprocessing=member.preprocessing, members=[])

    def blending(self, members: list[MemberSpec]) -> "Config":
        each_its_own = PreprocessingSpec(name="own", impute=None, scale=False, categories="native")
        model = ModelSpec(name=BLEND, target="")
        return replace(self, model=model, preprocessing=each_its_own, members=members)

    def on_all_rows(self, members: list[MemberSpec]) -> "Config":
        """Only the rows of dataset.test_path stay out of training."""
        name = self.split.name if self.split.name != "kfold" else "group"
        split = SplitSpec(
            name=name if self.split.column else "random", val=0, column=self.split.column
        )
        config = self.blending(members) if self.members else self.with_only(members[0])
        return replace(config, split=split)


class Options(Settings, frozen=True, kw_only=True):
    """How trials are run and judged, which never changes their results."""

    margin: Margin
    refit: bool
    mlflow_experiment: Annotated[str, Meta(min_length=1)] | None
    force: bool
    workers: Annotated[int, Meta(ge=1)] | None
    cache_gb: Annotated[float, Meta(ge=0)]
