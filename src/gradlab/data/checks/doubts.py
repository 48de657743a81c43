"""Notes on columns that may not have been read as the user meant them."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from gradlab.data.names import words
from gradlab.data.values.cells import NONE_WORDS
from gradlab.data.values.columns import Column
from gradlab.data.values.reading import Values
from gradlab.wording import listed

_CODE = re.compile(r"\b(id|code|zip|zipcode|postcode|plz|mcc|sku)$")
_NUMBER_LIKE = r"(?:[^\W\d]{1,6}\.? )?\W{0,3}\d[\d.,:' ]*(?:\D.{0,15})?"
_HUNDREDS = 100
_MANY_LABELS = 20
_SAMPLE_CELLS, _SAMPLE_ROWS = 1_000_000, 20_000


def spellings(columns: Mapping[str, tuple[Column, Values]]) -> list[str]:
    """What was made of units, durations and years of two digits."""
    notes, in_units = [], []
    for name, (column, values) in columns.items():
        if column.unit:
            in_units.append(f"{name} (in {column.unit})")
        elif column.durations:
            in_units.append(f"{name} (in {'minutes' if column.durations == 'm:s' else 'hours'})")
        elif column.latest_year:
            years = pd.Series(values).agg(["min", "max"]).dt.year
            order = ", which come first (dataset.year_first)," if column.year_first else ""
            notes.append(
                f"The two-digit years in '{name}'{order} are read as {years['min']} to "
                f"{years['max']} (dataset.latest_year)."
            )
    return [f"Read as numbers: {listed(in_units)}.", *notes] if in_units else notes


def numbers_as_categories(name: str, values: Values, odd_word: str | None) -> list[str]:
    """`odd_word` is what made categories of a column of mostly numbers or dates."""
    if isinstance(values, pd.Categorical) and len(labels := values.categories) >= _MANY_LABELS:
        sample = labels[:: len(labels) // 1000 + 1]
        # A few dozen of `shop 1`, `shop 2` are just what they seem.
        are_names = len(labels) < _HUNDREDS and sample.str.match(r"[^\W\d]").all()
        if not are_names and sample.str.fullmatch(_NUMBER_LIKE).mean() >= 0.5:
            endings = sample.str.replace(r"[-\d.,]", "", regex=True)
            counts = Counter(endings[endings != ""])
            odd_word = odd_word or sample[np.argmin([counts[end] or np.inf for end in endings])]
            return [
                f"'{name}' looks like numbers, but is read as {len(labels):,} different texts "
                f"because of values such as {odd_word[:40]!r}. dataset.suffixes passes over a unit "
                "or a flag, and dataset.blanks over a word."
            ]
    if odd_word:
        return [f"'{name}' is read as categories: it has many values such as {odd_word[:40]!r}."]
    return []


def lookalike_levels(name: str, values: Values) -> list[str]:
    notes = []
    if isinstance(values, pd.Categorical) and len(labels := values.categories) <= 1000:
        folded = labels.str.casefold().str.rstrip(".")
        if len(alike := labels[folded.isin(folded[folded.duplicated()][:1])]):
            notes.append(f"'{name}' has both {alike[0]!r} and {alike[1]!r}, as two categories.")
        if (word := min(NONE_WORDS.intersection(labels), default=None)) and values.isna().any():
            notes.append(
                f"'{name}' has both blanks and {word!r}, as two categories. To keep them apart in "
                "rows that you read with pandas, pass keep_default_na=False."
            )
    return notes


def codes_among(features: Mapping[str, Values]) -> list[str]:
    """A note on whole numbers whose names suggest that their size means nothing."""
    names = [
        name
        for name, values in features.items()
        if values.dtype.kind in "if"
        and _CODE.search(words(name))
        and not np.any(np.asarray(values)[:1000] % 1 > 0)
    ]
    advice = "If they are codes, list them in dataset.categories."
    return [f"Read as quantities: {listed(names)}. {advice}"] if names else []


def is_constant(values: Values) -> bool:
    if isinstance(values, np.ndarray):
        return bool(np.fmin.reduce(values) == np.fmax.reduce(values))
    return len(values.categories) == 1


def stand_ins(columns: Mapping[str, Values]) -> list[str]:
    """A note on each number, such as -999, that seems to stand for a blank."""
    rows = min(_SAMPLE_ROWS, max(200, _SAMPLE_CELLS // len(columns)))
    names = defaultdict(list)
    for name, values in columns.items():
        if values.dtype.kind in "if":
            for number in _far_out(np.asarray(values[:: len(values) // rows + 1], float)):
                names[f"{number:.15g}"].append(name)
    return [
        f"{number} repeats far outside the other values of {listed(columns)}. If it stands for "
        f"no value, add 'dataset.blanks=[{number}]', which holds for every column."
        for number, columns in list(names.items())[:3]
    ]


def _far_out(sample: np.ndarray) -> list[float]:
    values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    if len(values) < 4:
        return []
    found = []
    for end, others in (0, values[1:]), (-1, values[:-1]):
        value, gap, span = values[end], abs(values[end] - others[end]), others[-1] - others[0]
        is_nines = bool(re.fullmatch(r"-?9[9.]*9|-9", f"{value:.15g}"))
        is_only_negative = value < 0 <= others[0] and value % 1 == 0
        if is_nines or is_only_negative:
            stands_apart = gap > min(span, 10 * np.median(np.diff(others)))
            is_far = stands_apart and (value < 0 or gap > span / 4)
        else:
            is_far = gap > 2 * span and value % 1 == 0 and value not in (0, 1)  # mostly meant
        if is_far and counts[end] >= (2 if is_nines else 3):
            found.append(value)
    return found
