"""From the joined columns to the features that a model sees."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from gradlab.data.names import words
from gradlab.data.plan import Plan
from gradlab.data.recipe import Feature
from gradlab.data.selection import reason_to_leave_out
from gradlab.data.values.cells import NONE_WORDS
from gradlab.data.values.dates import CALENDAR
from gradlab.data.values.reading import Columns, Values
from gradlab.errors import UserError

_CODE = re.compile(r"\b(id|code|zip|zipcode|postcode|plz|mcc|sku)$")


def make_features(
    columns: Columns, own_rows: int, plan: Plan
) -> tuple[dict[Feature, Values], list[str]]:
    """The features, and a note of what was left out, judged by the first `own_rows` rows."""
    reasons = dict.fromkeys(plan.secrets, "private")
    if not plan.features_are_named:
        reasons |= _unsound(columns, own_rows, plan)
    features: dict[Feature, Values] = {}
    for field in plan.features:
        if field not in reasons:
            features |= _expanded(field, columns, plan)

    by_reason = defaultdict(list)
    for field, reason in reasons.items():
        by_reason[reason].append(field.name)
    left_out = "; ".join(f"{_listed(names)} ({reason})" for reason, names in by_reason.items())
    notes = [f"Left out: {left_out}. Set dataset.features to choose yourself."] if left_out else []
    if not features:
        raise UserError(
            " ".join([f"There is no column to predict '{plan.target.name}' from.", *notes])
        )
    return features, notes


def doubts_about(name: str, values: Values, odd_word: str | None) -> list[str]:
    """Notes on categories that may not be what the user meant."""
    notes = []
    if odd_word:
        notes.append(
            f"'{name}' is read as categories: it has many values such as {odd_word[:40]!r}."
        )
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


def codes_among(features: dict[Feature, Values]) -> list[str]:
    """A note on whole numbers whose names suggest that their size means nothing."""
    names = [
        feature.name
        for feature, values in features.items()
        if values.dtype.kind in "if"
        and _CODE.search(words(feature.name))
        and not np.any(np.asarray(values)[:1000] % 1 > 0)
    ]
    advice = "If they are codes, list them in dataset.categories."
    return [f"Read as quantities: {_listed(names)}. {advice}"] if names else []


def _unsound(columns: Columns, own_rows: int, plan: Plan) -> dict[Feature, str]:
    reasons = {}
    for field in plan.features:
        reason = reason_to_leave_out(field.column, columns[field.origin][:own_rows])
        # A declared category is meant, and so is 1, 2, 3 ... if it is all there is.
        meant = field.name in plan.categories or (reason == "row id" and len(plan.features) == 1)
        if reason and (reason == "private" or not meant):
            reasons[field] = reason
    return reasons


def _expanded(field: Feature, columns: Columns, plan: Plan) -> dict[Feature, Values]:
    """One feature; or for a whole date, those of its calendar features that vary."""
    if field.part or columns[field.origin].dtype.kind != "M":
        return {field: field.of(columns)}
    taken = {other.name for other in (plan.target, *plan.features, *plan.dropped)}
    parts = (plan.calendar(field, part) for part in CALENDAR)
    made = ((part, part.of(columns)) for part in parts if part.name not in taken)
    return {part: numbers for part, numbers in made if pd.Series(numbers).nunique() > 1}


def _listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
