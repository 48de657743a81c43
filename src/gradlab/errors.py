"""Mistakes that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. Commands print the message as one line, without a traceback."""


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid name, or else lists the first few."""
    names = list(valid)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(names[:15])}{', ...' if len(names) > 15 else '.'}"
