"""From an estimator's `monotone` to a direction for each column."""

from collections.abc import Container, Mapping
from typing import Any

from gradlab.errors import suggestion


def check_monotone(monotone: Mapping[Any, Any] | None) -> None:
    for column, sign in (monotone or {}).items():
        if sign not in (1, -1):
            raise ValueError(f"monotone must give {column!r} the direction 1 or -1, not {sign!r}.")


def monotone_signs(estimator: Any, categories: Container[int]) -> list[int]:
    """1, -1 or 0 for each column. Columns go by name, or by position where they have none."""
    columns = list(getattr(estimator, "feature_names_in_", range(estimator.n_features_in_)))
    monotone = estimator.monotone or {}
    for column in monotone:
        if column not in columns:
            hint = suggestion(str(column), map(str, columns))
            raise ValueError(f"monotone names {column!r}, which is not a feature. {hint}")
        if columns.index(column) in categories:
            raise ValueError(f"monotone names {column!r}, whose categories have no order.")
    return [int(monotone.get(column, 0)) for column in columns]
