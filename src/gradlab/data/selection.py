"""Which columns make sound features when the user names none."""

import re

import numpy as np
import pandas as pd

from gradlab.data.names import words
from gradlab.data.values.reading import Values

_SECRET = re.compile(
    r"\b((card|cc|account|acct|social security|passport|phone) ?(number|num|no|nr)$|cv[vc] ?2?"
    r"|security code|password|ssn|iban)\b"
)
# These also name harmless columns, such as a yes or no, so their values are looked at too.
_CONTACT = re.compile(r"\b(address\d?|addr|street|e ?mail|(tele)?phone)\b")
_ID = re.compile(r"\b(id|uuid)$|^(index|idx|key|row|no|nr|row (number|num|no)|unnamed 0)$")
# A column that counts up is meant as a quantity if it has such a name.
_QUANTITY = re.compile(r"x ?\d*|t|time|age|year|day")
_FEW_ROWS = 20  # in fewer, any column may have no repeats by chance


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(words(name)))


def reason_to_leave_out(name: str, values: Values) -> str | None:
    if pd.isna(values).all():
        return "blank"
    if isinstance(values, pd.Categorical):
        return _reason_against_text(name, values)
    if values.dtype.kind == "M":
        return None
    is_phone_number = _CONTACT.search(words(name)) and np.nanmin(values) > 1e6
    if is_phone_number or _are_card_numbers(values[:100]):
        return "private"
    return "row id" if is_row_id(name, values) else None


def is_row_id(name: str, numbers: np.ndarray) -> bool:
    """Whole numbers that count the rows, or that are called an id and hardly ever repeat."""
    if not all((part == np.floor(part)).all() for part in (numbers[:100], numbers)):
        return False
    low, high, rows = numbers.min(), numbers.max(), len(numbers)
    if _ID.search(words(name)):
        return len(pd.unique(numbers)) >= 0.9 * rows
    if rows < _FEW_ROWS or high - low >= rows or (low >= 1800 and high <= 2100):
        return False
    if _QUANTITY.fullmatch(words(name)):
        return False
    counts_up = bool((np.diff(numbers) == 1).mean() >= 0.9)
    is_shuffled_count = low <= 1 and high - low == rows - 1
    return (counts_up or is_shuffled_count) and len(pd.unique(numbers)) >= 0.9 * rows


def is_text_id(name: str, different: int, rows: int) -> bool:
    return bool(_ID.search(words(name))) and different >= 0.9 * rows


def _reason_against_text(name: str, values: pd.Categorical) -> str | None:
    labels, rows = values.categories, int((values.codes >= 0).sum())
    sample = labels[:: len(labels) // 200 + 1]
    if _CONTACT.search(words(name)) and sample.str.contains(r"[0-9@].{4}|.{4}[0-9@]").any():
        return "private"
    if sample.str.fullmatch(r"(?:[0-9]{4}[- ]){3}[0-9]{3,4}|\S+@\S+\.\w+").mean() > 0.5:
        return "private"
    if is_text_id(name, len(labels), rows):
        return "row id"
    spaces = np.mean(sample.str.count(" "))
    enough = 0.9 if spaces < 2 else 0.5 if spaces < 5 else 0.1
    return "free text" if len(labels) >= max(_FEW_ROWS, enough * rows) else None


def _are_card_numbers(numbers: np.ndarray) -> bool:
    """Whole numbers of 15 or 16 digits that pass Luhn's check."""
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) or numbers.min() < 1e14 or numbers.max() >= 1e16:
        return False
    digits = numbers.astype(np.int64)[:, None] // 10 ** np.arange(16) % 10
    doubled = 2 * digits[:, 1::2]
    sums = digits[:, ::2].sum(axis=1) + (doubled // 10 + doubled % 10).sum(axis=1)
    return bool((sums % 10 == 0).mean() > 0.9)
