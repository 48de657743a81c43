"""What kind of values a column holds, and how they are written."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace

from gradlab.data.names import words
from gradlab.data.spec import FileOptions
from gradlab.data.values import cells, dates, durations, numbers, suffixes, years
from gradlab.data.values.cells import Batch
from gradlab.data.values.durations import Style
from gradlab.data.values.numbers import Mark

# A key joins or names rows. Text is only ever compared with itself, to find identical rows.
Kind = Literal["number", "date", "category", "key", "text"]

SAMPLE_ROWS = 2000
_PATTERNS: dict[Kind, str] = {"number": numbers.ANY_NUMBER, "date": dates.ANY_DATE}


class Column(Struct, frozen=True, omit_defaults=True):
    """How to read a column. None stands for what no value has shown yet."""

    name: str
    kind: Kind | None = None
    decimal: Mark | None = None
    day_first: bool | None = None
    # Only training works these out. For the rest of a model's life, None means that there is none.
    unit: str | None = None
    durations: Style | None = None
    year_first: bool = False
    latest_year: int | None = None  # that a year of two digits can be
    blanks: tuple[float, ...] = ()  # numbers that stand for no value


@dataclass(frozen=True)
class Habits:
    """How a file writes its values, for the columns that do not show it themselves."""

    decimal: Mark | None
    day_first: bool | None
    delimiter: str | None


def habits_of(batch: Batch, delimiter: str | None) -> Habits:
    rows = max(20, min(SAMPLE_ROWS, 20_000 // (len(batch) + 1)))
    columns = [cells.plain(values[:rows]) for values in batch.values()]
    text = pa.concat_arrays([pa.array([], pa.string()), *filter(cells.is_text, columns)])
    text = cells.trimmed(text.unique())
    return Habits(numbers.evident_mark(text), dates.evident_day_first(text), delimiter)


def kind_of(name: str, values: pa.Array) -> tuple[Kind, str | None]:
    """The kind, and any word that made categories of a column of mostly numbers or dates."""
    if cells.is_dated(values):
        return "date", None
    text = cells.trimmed(_sample(values)).drop_null()
    if cells.are_bare_numbers(text):
        return "date" if _counts_days(name, text) else "number", None
    if _has_unit_or_durations(text.unique()) and _has_unit_or_durations(_different(values)):
        return "number", None
    if cells.matches(text, numbers.ANY_NUMBER).mean() >= 0.5:
        text = suffixes.without_flags(text).drop_null()
    for kind, pattern in _PATTERNS.items():
        fits = cells.matches(text, pattern)
        strays = text.filter(~fits)
        # One word among many different numbers stands for a blank. Many words make a code: A/5 211.
        filler = len(strays.unique()) <= 2 and len(text.filter(fits).unique()) > 20
        if filler or (fits.mean() >= 0.5 and len(strays) <= max(2, 0.1 * len(text))):
            return kind, None
        if fits.mean() >= 0.5:
            return "category", strays[0].as_py()
    return "category", None


def with_notation(column: Column, values: pa.Array, options: FileOptions) -> Column:
    """The column with its unit, its style of durations or its century, as these values show."""
    if column.kind == "number" and options.blanks:
        column = replace(column, blanks=_numbers_among(options.blanks))
    if column.kind not in _PATTERNS or not cells.is_text(values) or cells.are_bare_numbers(values):
        return column
    sample = cells.trimmed(_sample(values, rows=200)).drop_null()
    if column.kind == "date":
        if not years.has_short_years(sample):
            return column
        text, year_first = _different(values), options.year_first
        year_first = years.year_comes_first(text) if year_first is None else year_first
        latest = options.latest_year or years.latest_year(column.name, text, year_first)
        return replace(column, year_first=year_first, latest_year=latest)
    if cells.are_bare_numbers(pc.ascii_ltrim(sample, "$")):
        return column
    text = _different(values)
    if unit := suffixes.unit_of(text):
        return replace(column, unit=unit)
    if cells.matches(text, durations.ANY_DURATION).mean() > 0.5:
        return replace(column, durations=durations.style_of(text))
    return column


def settled(column: Column, values: pa.Array, habits: Habits) -> Column:
    """The column with the spelling that these values show, else its own, else the file's."""
    if column.year_first or column.durations or not cells.is_text(values):
        return column
    if column.kind == "date":
        return replace(column, day_first=_day_first(column, values, habits))
    if column.kind == "number":
        return replace(column, decimal=_decimal(column, values, habits))
    if column.kind in ("category", "key"):
        return replace(column, decimal=column.decimal or habits.decimal)
    return column


def _has_unit_or_durations(text: pa.Array) -> bool:
    if cells.matches(text[:50], r"[-+−$PpTt.,]*\d.*").mean() < 0.5:  # spares plain words the rest
        return False
    return durations.are_durations(text) or suffixes.unit_of(text) is not None


def _different(values: pa.Array) -> pa.Array:
    return cells.trimmed(values.unique().cast(pa.string())).drop_null()


def _numbers_among(blanks: list[str | int | float]) -> tuple[float, ...]:
    texts = map(str, blanks)
    return tuple(float(text) for text in texts if re.fullmatch(r"-?\d+(\.\d+)?(e.?\d+)?", text))


def _sample(values: pa.Array, rows: int = SAMPLE_ROWS) -> pa.Array:
    """Rows from all over, and not the empty ones, of which a sparse column is mostly made."""
    is_filled = pc.not_equal(values, "") if cells.is_text(values) else cells.filled(values)
    values = values.filter(is_filled)
    return values.take(np.arange(0, len(values), len(values) // rows + 1)).cast(pa.string())


def _counts_days(name: str, text: pa.Array) -> bool:
    is_named = re.search(r"\b(date|datetime|timestamp)\b", words(name))
    if len(text) and len(text[0].as_py()) >= 8 and cells.matches(text, dates.ALL_DIGITS).all():
        return bool(is_named) or len(text.unique()) >= 5  # other numbers rarely all fit
    if not is_named or not len(text) or not cells.matches(text, r"\d+(?:\.\d+)?").all():
        return False
    return not np.isnat(dates.counted_dates(numbers.parse_numbers(text, "point"))).any()


def _decimal(column: Column, values: pa.Array, habits: Habits) -> Mark | None:
    usual = column.decimal or habits.decimal or ("point" if habits.delimiter == "," else None)
    if usual == "point" and not pc.any(pc.match_substring(values, ",")).as_py():
        return usual
    if shown := numbers.evident_mark(cells.trimmed(values[:200])):
        return shown
    text = cells.trimmed(values.unique())
    if known := numbers.evident_mark(text) or usual:
        return known
    # A lone point is taken for a decimal point, except in the semicolon files of comma countries.
    doubt = r"[^$£]*[,.][^$£]*" if habits.delimiter == ";" else r"[^$£]*,[^$£]*"
    numeric = cells.matching(text, numbers.ANY_NUMBER)
    if len(doubtful := cells.matching(numeric, doubt)):
        raise cells.Ambiguous(
            f"'{doubtful[0]}' could have a decimal mark or a thousands separator. "
            "Set dataset.decimal=point or dataset.decimal=comma."
        )
    return "point" if cells.matches(numeric, ".*[.,].*").any() else None


def _day_first(column: Column, values: pa.Array, habits: Habits) -> bool | None:
    if cells.quick_cast(values, pa.timestamp("us")) is not None:  # all start with the year
        return column.day_first
    text = cells.trimmed(values.unique())
    # It takes more than a slip of the finger to overrule the order that training showed.
    shown = dates.evident_day_first(text, witnesses=1 if column.day_first is None else 3)
    for known in (shown, column.day_first, habits.day_first):
        if known is not None:
            return known
    if len(doubtful := dates.open_to_both_orders(text)):
        raise cells.Ambiguous(
            f"dates such as '{doubtful[0]}' could be day-first or month-first. "
            "Set dataset.day_first=true or dataset.day_first=false, or write them as 2024-01-31."
        )
    return None
