"""Numbers as people write them: 1.5, 1,5, $1,234.50, (12.00), 15%, 14:30."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.values import cells
from gradlab.data.values.cells import distinct, filled, matches, trimmed
from gradlab.data.values.durations import ANY_DURATION, CLOCK, parse_durations

Mark = Literal["point", "comma"]

_CURRENCY = r"(?:(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF) ?)"
_POINT_FOR_COMMA = bytes.maketrans(b",.", b".,")
_STARTS_A_NUMBER = np.isin(np.arange(256), list(b"-+.0123456789"))


def digits_pattern(mark: Mark) -> str:
    """An unsigned number, with or without its thousands set apart (also as in 12,34,567)."""
    decimal, group = (r"\.", ",") if mark == "point" else (",", r"\.")
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '’][0-9]{{3}})+"
    if mark == "point":
        whole += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return rf"(?:(?:{whole})(?:{decimal}[0-9]*)?|{decimal}[0-9]+)"


def number_pattern(mark: Mark) -> str:
    digits, sign = digits_pattern(mark), "[-+−]"
    amount = rf"{_CURRENCY}?{digits}(?:[eE][-+]?[0-9]+| ?%| ?{_CURRENCY})?"
    signed = rf"(?:{sign} ?)?{amount}|{_CURRENCY}{sign}{digits}|{digits}-"
    return rf"{signed}|{_CURRENCY}?\( ?{amount} ?\)"


ANY_NUMBER = f"{number_pattern('point')}|{number_pattern('comma')}|{CLOCK}"


def evident_mark(text: pa.Array) -> Mark | None:
    """The decimal mark that most of the values allow, where 1,234 and 1.234 allow both."""
    text = cells.matching(text, r".*(?:[0-9][.,]|[.,][0-9]).*")
    point, comma = (matches(text, number_pattern(mark)) for mark in ("point", "comma"))
    lead = int(point.sum()) - int(comma.sum())
    # One mistyped 1,5 must not turn every 1.234 into a thousand times as much.
    grouped = matches(text.filter(point & comma), ".*,.*" if lead > 0 else r".*\..*").sum()
    if not lead or (grouped and abs(lead) < max(2, grouped / 10)):
        return None
    return "point" if lead > 0 else "comma"


def without_separators(text: pa.Array, mark: Mark) -> pa.Array:
    """Valid numbers' digits, with a decimal point."""
    kept = "." if mark == "point" else ","
    digits = pc.replace_substring_regex(text, rf"[^0-9{kept}]", "")
    return pc.replace_substring(digits, ",", ".")


def parse_numbers(values: pa.Array, mark: Mark) -> np.ndarray:
    """Float64, with NaN for blanks. Anything else that is no finite number is a StrayCell."""
    if cells.is_numeric(values):
        numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    else:
        text = values.cast(pa.string())
        plain = _plain_numbers(text, mark)
        numbers = _dressed_numbers(text, mark) if plain is None else plain
    cells.refuse_strays(np.isinf(numbers))
    return numbers + 0.0  # $-0.00 is 0


def _plain_numbers(text: pa.Array, mark: Mark) -> np.ndarray | None:
    """The quick way, for a column of bare numbers, dollars and blanks."""
    if mark == "comma":
        text = cells.translated(text, _POINT_FOR_COMMA)
    if not _STARTS_A_NUMBER[cells.first_bytes(text)].all():
        text = pc.ascii_trim(text, "$ ")
        if not _STARTS_A_NUMBER[cells.first_bytes(text)].all():
            text = cells.without_blanks(text)
    numbers = cells.quick_cast(text, pa.float64())
    return None if numbers is None else numbers.to_numpy(zero_copy_only=False)


def _dressed_numbers(text: pa.Array, mark: Mark) -> np.ndarray:
    text, rows = distinct(text)
    text = trimmed(text)
    if (plain := _plain_numbers(text, mark)) is not None:
        return plain[rows]
    if matches(text, CLOCK)[filled(text)].all():
        return parse_durations(text, "h:m")[rows]
    cells.refuse_strays((filled(text) & ~matches(text, number_pattern(mark)))[rows])
    # A percentage becomes an exponent, since dividing by 100 would round differently.
    text = pc.replace_substring(text, "%", "e-2")
    parts = pc.extract_regex(text, r"^(?P<amount>.*?)(?P<exponent>(?:[eE][-+]?[0-9]+)?) ?\)?$")
    amount, exponent = parts.flatten()
    size = pc.binary_join_element_wise(without_separators(amount, mark), exponent, "")
    numbers = size.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(matches(amount, ".*[-−(].*"), -numbers, numbers)[rows]


def numbers_only(values: pa.Array, are_durations: bool = False) -> pa.Array:
    """With blanks for words, such as the `TBD` of a target that is not known yet."""
    values = cells.plain(values)
    if not cells.is_text(values) or cells.are_bare_numbers(values):
        return values
    text, rows = distinct(values)
    pattern = ANY_DURATION if are_durations else rf"{ANY_NUMBER}|[-+.0-9eE]*[0-9]\.?"
    return pc.if_else(matches(trimmed(text), pattern)[rows], values, None)


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """Half the memory where that is exact. Never float32, in which later sums would be done."""
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(np.int32)
    return whole if np.array_equal(whole, numbers) else numbers
