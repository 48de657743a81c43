"""Which of the joined columns, and which parts of their dates, a model sees."""

from collections import defaultdict

import pandas as pd

from gradlab.data.feature import Feature
from gradlab.data.plan import Plan
from gradlab.data.selection import reason_to_leave_out
from gradlab.data.values.dates import CALENDAR
from gradlab.data.values.reading import Columns, Values
from gradlab.errors import UserError
from gradlab.wording import listed


def make_features(
    columns: Columns, own_rows: int, plan: Plan
) -> tuple[dict[Feature, Values], list[Feature], list[str]]:
    """The features, the columns of free text, and a note of all that was left out.

    They are judged by the first `own_rows` rows.
    """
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
    left_out = "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())
    notes = [f"Left out: {left_out}. Set dataset.features to choose yourself."] if left_out else []
    if not features:
        raise UserError(
            " ".join([f"There is no column to predict '{plan.target.name}' from.", *notes])
        )
    texts = [field for field, reason in reasons.items() if reason == "free text"]
    return features, texts, notes


def _unsound(columns: Columns, own_rows: int, plan: Plan) -> dict[Feature, str]:
    reasons = {}
    for field in (field for field in plan.features if not field.expression):
        reason = reason_to_leave_out(field.column, columns[field.origin][:own_rows])
        # A declared category is meant, and so is 1, 2, 3 ... if it is all there is.
        meant = field.name in plan.categories or (reason == "row id" and len(plan.features) == 1)
        if reason and (reason == "private" or not meant):
            reasons[field] = reason
    return reasons


def _expanded(field: Feature, columns: Columns, plan: Plan) -> dict[Feature, Values]:
    """One feature; or for a whole date, those of its calendar features that vary."""
    if field.part or field.expression or columns[field.origin].dtype.kind != "M":
        return {field: field.of(columns)}
    taken = {other.name for other in (plan.target, *plan.features, *plan.dropped)}
    parts = (plan.calendar(field, part) for part in CALENDAR)
    made = ((part, part.of(columns)) for part in parts if part.name not in taken)
    return {part: numbers for part, numbers in made if pd.Series(numbers).nunique() > 1}
