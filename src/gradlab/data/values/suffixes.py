"""What may follow a number: a unit, as in 1200 CC, or a flag, as in 7.2 p."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.values import cells
from gradlab.data.values.numbers import ANY_NUMBER, digits_pattern

# Footnote marks, and the letters of official statistics: provisional, estimated, break ...
_FLAG = r" ?[*†‡]+| ?\([a-z]\)| ?\[[a-z]\]| [bcdefnprsuz]| [bde][depu]{1,2}"
_LETTER = r"[A-Za-z\x{80}-\x{10FFFF}]"  # near enough, and \pL takes 20 ms to compile
_UNIT = rf"(?:{_LETTER}|/)(?:{_LETTER}|[/^. -]){{0,15}}(?:[23]|100 ?{_LETTER}+)?"
_WITH_UNIT = rf"^(?:[-+−]?\$?(?:{digits_pattern('point')}|{digits_pattern('comma')}))"
_MULTIPLIER = re.compile(r"[kmbt]|mn|bn|mio|cr|(?:thousand|[mb]illion|lakh|lac|crore)")


def unit_of(text: pa.Array) -> str | None:
    """The one unit that most of these different values have, if the others are bare numbers."""
    worded = text.filter(~cells.matches(text, ANY_NUMBER))
    found = pc.extract_regex(worded, rf"{_WITH_UNIT}(?P<gap> ?)(?P<unit>{_UNIT})$").drop_null()
    if 2 * len(found) <= len(text):
        return None
    gaps, units = found.flatten()
    unit = min(units.unique().to_pylist(), key=len)
    bare = without_suffixes(worded, [unit]).drop_null()
    if not cells.matches(bare, ANY_NUMBER).all():
        return None
    is_code = len(unit) == 1 and len(text) < 10 and " " not in gaps.to_pylist()  # 2A, 3A
    is_scale = len(worded) < len(text) and _MULTIPLIER.fullmatch(unit.lower())  # 950, 1.2k
    return None if is_code or is_scale else unit


def without_suffixes(text: pa.Array, suffixes: Sequence[str]) -> pa.Array:
    """In any letter case, and in the plural too."""
    endings = "|".join(re.escape(suffix.strip()).replace(r"\ ", " ") for suffix in suffixes)
    return _without(text, rf"(?i:^|([\d:]) ?|({_LETTER}) )(?i:(?:{endings})s?)$", r"\1\2")


def without_flags(text: pa.Array) -> pa.Array:
    return _without(text, rf"([\d:%])(?:{_FLAG})$", r"\1")


def _without(text: pa.Array, ending: str, kept: str) -> pa.Array:
    different, rows = cells.distinct(text)
    bare = pc.replace_substring_regex(cells.trimmed(different), ending, kept)
    return cells.trimmed(bare).take(rows)
