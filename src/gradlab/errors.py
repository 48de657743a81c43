"""Mistakes that the user can put right."""

import re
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


def without_passwords(text: str) -> str:
    """The text without the credentials of any URL in it."""
    text = re.sub(r"(?<=://)[^\s/]*:\S*@", "", text)
    return re.sub(r"(?i)([?&;](?:password|pwd|token)=)[^\s&;]*", r"\1***", text)
