"""The settings of every command but `train`. conf/<command>.yaml explains each key."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from gradlab.config.schema import Margin
from gradlab.config.typed import Settings

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]


class Compare(Settings, frozen=True):
    sweep: str
    runs: list[str]
    objective: str
    level: Annotated[float, Meta(ge=0.5, le=0.995)]
    margin: Margin | None
    output: str | None


class Predict(Settings, frozen=True):
    run: str
    input: str
    output: str | None
    interval: Annotated[float, Meta(gt=0, lt=1)] | None
    contributions: bool
    keep: list[str] | None
    column: Annotated[str, Meta(min_length=1)] | None
    explain: Count | None
    trace: bool

    def __post_init__(self) -> None:
        if self.output is None and self.explain is None:
            raise ValueError("Set output=FILE for all predictions, or explain=ROW for one.")


class Reproduce(Settings, frozen=True):
    run: str
    path: str | None
    test_path: str | None


class Register(Settings, frozen=True):
    run: str
    name: str
    alias: str | None
    at_most: dict[str, float]
    at_least: dict[str, float]
    beat_baseline: bool

    def __post_init__(self) -> None:
        if "@" in self.name:
            raise ValueError("name cannot hold '@', which introduces the alias.")
        # MLflow would refuse these only once the version is made, and leave that behind.
        if self.alias is not None and not re.fullmatch(r"(?i)(?!latest$|v\d+$)[\w-]+", self.alias):
            raise ValueError(
                "alias takes letters, digits, - and _, and is not 'latest' or like 'v2'."
            )


class Descent(Settings, frozen=True):
    learning_rates: Annotated[list[Positive], Meta(min_length=1, max_length=16)]
    start: Annotated[float, Meta(ge=-1e6, le=1e6)]
    max_steps: Annotated[int, Meta(ge=1, le=100_000)]
    min_step: Positive
    mlflow_experiment: str | None


class Generate(Settings, frozen=True):
    kind: Literal["transactions", "synthetic", "diabetes"]
    rows: Count | None
    seed: Annotated[int, Meta(ge=0)]
    output: str


class Ui(Settings, frozen=True):
    port: Annotated[int, Meta(ge=1, le=65535)]
