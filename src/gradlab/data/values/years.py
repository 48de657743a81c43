"""Years of two digits: where in a date they stand, and in which century."""

import re
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.names import words
from gradlab.data.values import cells

USUAL_LATEST = 2068  # as POSIX has it

_DAY = r"(?i)^(?P<first>\d\d?|[a-z]+)\W*(?:\d\d?|[a-z]+)[a-z]*\W+(?P<last>\d\d)(?:[T, ].*)?$"
_BIRTH = re.compile(r"birth|\b(dob|born)\b")
_LONGEST_GAP, _FURTHEST_AHEAD = 10, 25  # years


def has_short_years(text: pa.Array) -> bool:
    return bool(cells.matches(text, _DAY).any())


def year_comes_first(text: pa.Array) -> bool:
    """As in 24-01-31: the first number cannot be a day, or the last runs through the days."""
    first, last = (np.unique(numbers) for numbers in _ends(text))
    if not len(first) or last.max() > 31 or last.min() == 0:
        return False
    return bool(first.max() > 31 or (last.max() >= 30 and len(last) >= max(15, 2 * len(first))))


def latest_year(name: str, text: pa.Array, year_first: bool) -> int:
    """The last of the hundred years that the column's two digits stand for.

    Dates lie in the past, unless they run on from today for a few years, as due dates do.
    """
    today = date.today().year
    if _BIRTH.search(words(name)):
        return today
    ahead = np.unique((_ends(text)[0 if year_first else 1] - today - 1) % 100 + 1)
    gaps = np.flatnonzero(np.diff([0, *ahead]) > _LONGEST_GAP)
    coming = ahead[: gaps[0]] if len(gaps) else ahead
    last = coming[-1] if len(coming) and coming[-1] <= _FURTHEST_AHEAD else 0
    first_past = min(ahead[ahead > last], default=100)
    # Halfway between, which leaves room for later rows on both sides.
    return min(USUAL_LATEST, today + int(last + first_past) // 2)


def with_year_last(text: pa.Array) -> pa.Array:
    """24-01-31 as 31-01-24."""
    return pc.replace_substring_regex(text, r"^(\d\d)([-/.]\d\d?[-/.])(\d\d)\b", r"\3\2\1")


def _ends(text: pa.Array) -> list[np.ndarray]:
    """The first numbers and the last numbers of the dates that have no year of four digits."""
    ends = pc.extract_regex(text, _DAY).drop_null().flatten()
    return [cells.matching(end, r"\d+").cast(pa.int64()).to_numpy() for end in ends]
