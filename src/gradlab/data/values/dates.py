"""Dates as people write them, and the calendar features that they become."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser
from dateutil.relativedelta import relativedelta

from gradlab.data.values import cells
from gradlab.data.values.cells import distinct, filled, matches, trimmed
from gradlab.data.values.numbers import parse_numbers
from gradlab.data.values.years import with_year_last

CALENDAR = {
    "year": pc.year,
    "month": pc.month,
    "day": pc.day,
    "weekday": pc.day_of_week,  # Monday is 0
    "hour": pc.hour,
}

_MOMENT = "datetime64[us]"
_NEVER = np.datetime64("NaT", "us")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:\d{4}|\d\d)"
# Only this spelling leaves open which comes first. 1.2.10 is more likely a version than a date.
_YEAR_LAST = rf"\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\. ?\d\d?\. ?\d{{4}}|\d\d\.\d\d\.\d\d"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR_LAST}|(?:19|20)\d\d[-/](?:0\d|1[012])|\d\d?/(?:19|20)\d\d"
    rf"|(?:[a-z]+,? )?(?:{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}|{_MONTH}[- ]{_DAY},?[- ]{_YEAR})"
    rf"|{_MONTH}[- ]\d{{4}}"
)
_TIME = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt|[a-z]{1,3}[sd]?t)?(?:[-+]\d\d(?::?\d\d)?)?"
_WRITTEN = rf"(?i:(?P<date>{_DATE})(?:(?:t|,? +){_TIME}{_ZONE})?)"
_COMPACT_DAY = r"((?:19|20)\d\d)(0[1-9]|1[012])([012]\d|3[01])"
_COMPACT_TIME = r"([01]\d|2[0-3]):?([0-5]\d):?([0-5]\d(?:\.\d+)?)?"
ANY_DATE = rf"{_WRITTEN}|(?i:{_COMPACT_DAY}[t _-]{_COMPACT_TIME}{_ZONE})"
ALL_DIGITS = rf"{_COMPACT_DAY}(?:{_COMPACT_TIME})?"  # 20240131 may also be a number


def evident_day_first(text: pa.Array, witnesses: int = 1) -> bool | None:
    """Whether the day comes first, if enough values such as 31/01/2024 show it."""
    first, second = _leading_pairs(text)
    lead = int((first > 12).sum()) - int((second > 12).sum())
    return None if abs(lead) < witnesses else lead > 0


def open_to_both_orders(text: pa.Array) -> pa.Array:
    return cells.matching(text, rf"(?:{_YEAR_LAST})(?:[Tt, ].*)?")


def parse_dates(
    values: pa.Array, day_first: bool, year_first: bool = False, latest_year: int | None = None
) -> np.ndarray:
    """The time on the writer's clock, whatever its zone, with NaT for blanks."""
    if cells.is_dated(values):
        if getattr(values.type, "tz", None):
            values = pc.local_timestamp(values)
        return values.to_numpy(zero_copy_only=False).astype(_MOMENT)
    standard = cells.quick_cast(values, pa.timestamp("us")) if cells.is_text(values) else None
    if standard is not None:
        return standard.to_numpy(zero_copy_only=False)
    text, rows = distinct(values.cast(pa.string()))
    text = _with_punctuation(trimmed(text))
    if year_first:
        text, day_first = with_year_last(text), True
    moments = _written_dates(text, day_first, latest_year)
    if (counted := matches(text, r"[\d.]+(?:e\+\d+)?") & ~matches(text, r".*\..*\..*")).any():
        moments[counted] = counted_dates(parse_numbers(text.filter(counted), "point"))
    cells.refuse_strays((filled(text) & np.isnat(moments))[rows])
    return moments[rows]


def counted_dates(numbers: np.ndarray) -> np.ndarray:
    """Dates kept as numbers: spreadsheet days, 20240131, and Unix seconds or milliseconds."""
    ranges = (2e4, 7e4), (3e8, 4e9), (3e11, 4e12)  # of days, seconds and milliseconds
    seconds = np.select(
        [(low < numbers) & (numbers < high) for low, high in ranges],
        [np.round((numbers - 25569) * 86400), numbers, numbers / 1000],  # day 25569 is 1970-01-01
        np.nan,
    )
    moments = (seconds * 1e6).astype(_MOMENT)
    packed = (numbers > 1900_00_00) & (numbers < 2100_00_00)
    digits = numbers[packed].astype(np.int64).astype(str)
    moments[packed] = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
    return moments


def calendar_feature(moments: np.ndarray, part: str) -> np.ndarray:
    numbers = CALENDAR[part](pa.array(moments, from_pandas=True))
    return numbers.cast(pa.int16()).to_numpy(zero_copy_only=False)


def _leading_pairs(text: pa.Array) -> list[np.ndarray]:
    pairs = pc.extract_regex(open_to_both_orders(text), r"^(?P<a>\d+)\D+(?P<b>\d+)")
    return [part.cast(pa.int64()).to_numpy() for part in pairs.flatten()]


def _with_punctuation(text: pa.Array) -> pa.Array:
    """20240131T1430 as 2024-01-31 14:30."""
    if not matches(text, r"\d{8}.+").any():
        return text
    compact = rf"^{_COMPACT_DAY}[Tt _-]?{_COMPACT_TIME}"
    text = pc.replace_substring_regex(text, compact + r"(\D.*|$)", r"\1-\2-\3 \4:\5:\6\7")
    return pc.replace_substring_regex(text, r"( \d\d:\d\d):(\D|$)", r"\1\2")


def _written_dates(text: pa.Array, day_first: bool, latest_year: int | None) -> np.ndarray:
    """Days and times are taken apart, since even millions of moments fall on few days."""
    date, *clock, half = pc.extract_regex(text, f"^{_WRITTEN}$").flatten()
    days, rows = distinct(date)
    found = [_in_century(_day(day, day_first), day, latest_year) for day in days.to_pylist()]
    midnights = np.array(found, _MOMENT)[rows]
    hour, minute, second = (np.nan_to_num(parse_numbers(part, "point")) for part in clock)
    hour = np.where(matches(half, ".+"), hour % 12 + 12 * matches(half, "[pP]."), hour)
    elapsed = np.round((hour * 3600 + minute * 60 + second) * 1e6).astype("timedelta64[us]")
    return np.where((hour <= 24) & (minute < 60) & (second < 61), midnights + elapsed, _NEVER)


def _in_century(day: datetime | None, text: str, latest_year: int | None) -> datetime | None:
    if day is None or latest_year is None or re.search(r"\d{4}", text):
        return day
    return day + relativedelta(year=latest_year - (latest_year - day.year) % 100)


@lru_cache(maxsize=1 << 16)
def _day(text: str | None, day_first: bool) -> datetime | None:
    if text is None:
        return None
    try:
        if not re.fullmatch(_YEAR_LAST, text):
            return parser.parse(text, default=datetime(2000, 1, 1))
        # Not left to dateutil, which swaps day and month wherever the given order fails.
        first, second, year = re.findall(r"\d+", text)
        day, month = (first, second) if day_first else (second, first)
        return datetime.strptime(f"{day} {month} {year}", f"%d %m %{'Y' if year[2:] else 'y'}")
    except ValueError:
        return None
