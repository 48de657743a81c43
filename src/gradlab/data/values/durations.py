"""Lengths of time and times of day: 14:30, 1:08:04, 1h 30m, PT90M, 2 days 03:00:00."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa

from gradlab.data.values import cells

# What 53:26 means in a column. In "h:m" it is hours and minutes, and in the other two minutes and
# seconds. Values come out in the style's first unit.
Style = Literal["h:m", "h:m:s", "m:s"]

_HOURS = {
    r"y(?:ea)?rs?|y": 8766.0,
    r"months?|mos?": 730.5,
    r"w(?:ee)?ks?|w": 168.0,
    r"days?|d": 24.0,
    r"h(?:ou)?rs?|h": 1.0,
    r"ms": 1 / 3_600_000,
    r"min(?:ute)?s?|m": 1 / 60,
    r"sec(?:ond)?s?|s": 1 / 3600,
}
_AMOUNT = r"[0-9]+(?:[.,][0-9]+)?"
_TWO_PARTS = r"[0-9]{1,4}:[0-5][0-9](?:[.,][0-9]+)?"
_THREE_PARTS = r"[0-9]{1,4}:[0-5][0-9]:[0-5][0-9](?:[.,][0-9]+)?"
_DOTTED = r"(?:[01]?[0-9]|2[0-3])\.[0-5][0-9]\.[0-5][0-9]"
CLOCK = rf"(?:{_THREE_PARTS}|{_TWO_PARTS})(?: ?[AaPp][Mm])?"
_WORDED = (
    rf"(?:{_AMOUNT} ?(?:{'|'.join(_HOURS)})\.?(?:,| and)? ?)+(?:\+?{_THREE_PARTS})?"
    rf"|[0-9]+ ?h ?[0-5][0-9]|[0-9]+[.:]{_THREE_PARTS}"
    rf"|P(?:{_AMOUNT}[WD])+|P(?:{_AMOUNT}D)?T(?:{_AMOUNT}[HMS])+"
)
ANY_DURATION = rf"(?i:-?(?:{CLOCK}|{_WORDED})|{_DOTTED})"

_PART = re.compile(
    rf"(?i)(?:(?P<days>[0-9]+)[.:](?={_THREE_PARTS}))?(?P<clock>{CLOCK})"
    rf"|(?P<amount>{_AMOUNT}) ?(?P<unit>{'|'.join(_HOURS)}|$)"
)


def are_durations(text: pa.Array) -> bool:
    """Whether these values are nothing else. 18.00.00 is a time only if it cannot be a date."""
    if (dotted := cells.matches(text, _DOTTED)).any():
        no_date = r"00\..*|.*\.00\..*|(?:1[3-9]|2.)\.(?:1[3-9]|[2-5].)\..*"
        return bool(dotted.all() and cells.matches(text, no_date).mean() > 0.1)
    return bool(cells.matches(text, f"{ANY_DURATION}|0").all())


def style_of(text: pa.Array) -> Style:
    two, three = (
        np.array([int(time.partition(":")[0]) for time in cells.matching(text, form).to_pylist()])
        for form in (_TWO_PARTS, _THREE_PARTS)
    )
    is_past_midnight = (two > 24).any() or cells.matches(text, r"\d+:\d\d[.,]\d+").any()
    if not len(three):
        return "m:s" if is_past_midnight and two.max() < 60 and len(two) == len(text) else "h:m"
    # Where seconds are shown on some values only, it is the short ones that lack their hours.
    return "h:m:s" if is_past_midnight or three.max() < 6 else "h:m"


def parse_durations(values: pa.Array, style: Style) -> np.ndarray:
    text, rows = cells.distinct(values)
    text = cells.trimmed(text)
    cells.refuse_strays((cells.filled(text) & ~cells.matches(text, f"{ANY_DURATION}|0"))[rows])
    return np.array([_length(time, style) if time else np.nan for time in text.to_pylist()])[rows]


def _length(text: str, style: Style) -> float:
    if re.fullmatch(_DOTTED, text):
        text = text.replace(".", ":")
    hour, parts = 60 if style == "m:s" else 1, []
    for part in _PART.finditer(text):
        if clock := part["clock"]:
            length = 24 * int(part["days"] or 0) + _on_the_clock(clock)
            lacks_hours = style != "h:m" and re.fullmatch(_TWO_PARTS, clock)
            parts.append(length * (hour / 60 if lacks_hours else hour))
        else:
            unit = part["unit"].lower() or "m"  # as in 1h30
            hours = next(size for words, size in _HOURS.items() if re.fullmatch(words, unit))
            parts.append(float(part["amount"].replace(",", ".")) * hours * hour)
    if not text.startswith("-"):
        return sum(parts)
    # Python writes an hour ago as "-1 day, 23:00:00".
    return parts[1] - parts[0] if len(parts) == 2 and ":" in text else -sum(parts)


def _on_the_clock(time: str) -> float:
    """2:30 PM is 14.5."""
    hours, *rest = map(float, time.rstrip(" AaPpMm").replace(",", ".").split(":"))
    if time[-1] in "Mm":
        hours = hours % 12 + 12 * (time[-2] in "Pp")
    return hours + sum(part / 60**place for place, part in enumerate(rest, 1))
