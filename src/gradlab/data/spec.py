"""What a file in conf/dataset declares. Each key is explained there and in docs/data.md."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=1)]


class Outliers(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Training rows further than `sigmas` standard deviations from a column's mean are dropped."""

    columns: list[str] = field(default_factory=list)
    sigmas: Annotated[float, Meta(gt=0)] | None = None


class Rule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Drops the rows whose `column` meets `drop_if`; the comparisons are against `value`."""

    column: str
    drop_if: Literal["blank", "filled", "equal", "different", "below", "above"]
    value: bool | float | str | None = None

    def __post_init__(self) -> None:
        if self.drop_if in ("below", "above") and not isinstance(self.value, int | float):
            raise ValueError(f"drop_if={self.drop_if} needs a number as its value")
        if self.drop_if in ("equal", "different") and self.value is None:
            raise ValueError(f"drop_if={self.drop_if} needs a value")


class Join(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A lookup table, whose `key` is matched with `column` of the main table."""

    file: str
    column: str
    key: str
    # A .json file that maps keys to values has no header, so its values are named here.
    values: str | None = None
    # True where rows are expected to have no match, so that they are counted but not remarked on.
    partial: bool = False


class FileOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Settings for files that can be read in more than one way. None means: work it out."""

    day_first: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    year_first: bool | None = None
    latest_year: Annotated[int, Meta(ge=1000, le=3000)] | None = None
    header: bool | Annotated[int, Meta(ge=0, le=50)] | None = None  # or how many rows it has
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    skip_rows: Annotated[int, Meta(ge=0)] | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    keep_totals: bool = False
    blanks: list[str | int | float] = field(default_factory=list)
    suffixes: list[Annotated[str, Meta(pattern=r"\S")]] = field(default_factory=list)


class DatasetSpec(FileOptions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    path: str | None = None
    test_path: str | None = None
    generator: Literal["transactions", "synthetic", "diabetes"] | None = None
    generated_rows: Count | None = None

    file: str | None = None
    joins: dict[str, Join | None] = field(default_factory=dict)
    id: str | None = None
    max_rows: Count | None = None

    target: str | int | None = None
    log_target: bool = False
    weight: str | None = None
    exposure: str | None = None
    features: list[str] | None = None
    drop: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    derive: dict[str, str | None] = field(default_factory=dict)
    money: list[str] = field(default_factory=list)

    cleaning: dict[str, Rule | None] = field(default_factory=dict)
    outliers: Outliers = field(default_factory=Outliers)
