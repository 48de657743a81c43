"""From an estimator's `monotone` to a direction for each column."""

from collections.abc import Container, Mapping
from typing import Any

from gradlab.errors import suggestion


def check_monotone(monotone: Mapping[Any, Any] | None) -> None:
    for column, sign in (monotone or {}).items():
        if sign not in (1, -1):
            raise ValueError(f"monotone must give {column!r} the direction 1 or -1, not {sign!r}.")


def monotone_signs(estimator: Any, categories: Container[int]) -> list[int]:
    """1, -1 or 0 for each column. Columns go by name or by position."""
    names = list(getattr(estimator, "feature_names_in_", []))
    signs = [0] * estimator.n_features_in_
    for column, sign in (estimator.monotone or {}).items():
        if column not in names and column not in range(len(signs)):
            hint = suggestion(str(column), map(str, names or range(len(signs))))
            raise ValueError(f"monotone names {column!r}, which is not a feature. {hint}")
        position = names.index(column) if column in names else int(column)
        if position in categories:
            raise ValueError(f"monotone names {column!r}, whose categories have no order.")
        signs[position] = int(sign)
    return signs
