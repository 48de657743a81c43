"""Matching the column names that people type with those in a file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from gradlab.errors import UserError

MAX_COLUMNS = 10_000


def find(name: str, names: Sequence[str]) -> str | None:
    """The column called `name`, despite case, spaces or underscores if only one fits."""
    if name in names:
        return name
    fits = [other for other in names if _folded(other) == _folded(name)]
    return fits[0] if len(fits) == 1 else None


def tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def tidy_names(header: Iterable[object]) -> list[str]:
    """A blank name becomes what pandas.read_csv would make it."""
    return [tidy(name) or f"Unnamed: {position}" for position, name in enumerate(header)]


def words(name: str) -> str:
    """`cardNumber` and `Card_Number` both give `card number`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name)
    return spaced.casefold().strip()


def numbered(position: int) -> str:
    """What a column is called in a file with no header, given its position from 0."""
    return f"column_{position + 1}"


def checked_names(header: Iterable[object], source: str) -> list[str]:
    names = tidy_names(header)
    check_width(len(names), source)
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"{source} has {count} columns named '{name}'. Rename the duplicates.")
    return names


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


@cache
def _folded(name: str) -> str:
    return re.sub(r"[\s_]|^# ", "", unicodedata.normalize("NFKC", name).casefold())


def metric_key(name: str) -> str:
    """The name in the few characters that MLflow allows in a key."""
    return re.sub(r"[^\w-]+", "_", name)[:100]
