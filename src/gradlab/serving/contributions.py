"""Splits a prediction into a start and a contribution of each source column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gradlab.data.recipe import Recipe
from gradlab.data.rows import Rows
from gradlab.errors import UserError
from gradlab.serving.member import Member

_CELLS_AT_ONCE = 10_000_000  # of the encoded matrix, whose contributions are as many again


class NotExplainable(UserError):
    """An explanation that would not add up is never given."""


@dataclass(frozen=True)
class Contributions:
    start: np.ndarray
    by_column: dict[str, np.ndarray]
    scale: str  # what they add up to, with {} for the prediction: "{}", "log({})", "log(1 + {})"


def contributions_of(
    members: Sequence[Member], recipe: Recipe, rows: Rows, log_target: bool
) -> Contributions:
    columns = list(dict.fromkeys(recipe.sources.values()))
    links = [getattr(member.estimator, "link", "identity") for member in members]
    is_log = links == ["log"] and not log_target
    # The first column is the start.
    total = np.zeros((len(rows.features), 1 + len(columns)))
    for member, link in zip(members, links, strict=True):
        encoder = member.encoder
        width = len(encoder.columns if encoder.is_sparse else encoder.sources)
        at_once = max(1, _CELLS_AT_ONCE // width)
        for first in range(0, len(total), at_once):
            batch = slice(first, first + at_once)
            parts = _by_source(member, rows.features.iloc[batch], recipe, columns)
            total[batch] += member.weight * (
                _exponentiated(parts) if link == "log" and not is_log else parts
            )

    by_column = dict(zip(columns, total[:, 1:].T, strict=True))
    if recipe.steps.exposure and rows.exposure is not None:
        if is_log:
            name = recipe.steps.exposure.name
            by_column[name] = by_column.get(name, 0) + np.log(rows.exposure)
        else:
            total *= rows.exposure[:, None]
    return Contributions(
        total[:, 0], by_column, "log({})" if is_log else "log(1 + {})" if log_target else "{}"
    )


def _by_source(
    member: Member, features: pd.DataFrame, recipe: Recipe, columns: list[str]
) -> np.ndarray:
    """A date's parts and a category's codes count as their one column."""
    encoded, sources = member.encoder.transform(features), recipe.sources
    position = {name: at for at, name in enumerate(columns)}
    homes = [position[sources[feature]] for feature in member.encoder.sources]
    summing = sparse.csr_array(
        (np.ones(len(homes)), (np.arange(len(homes)), homes)), (len(homes), len(columns))
    )
    start, parts = _of_estimator(member.estimator, encoded)
    summed = parts @ summing
    if sparse.issparse(summed):
        # A sparse matrix cannot be centred, but its sums can.
        means = getattr(member.estimator, "x_mean_", np.zeros(len(homes)))
        usual = (np.ravel(member.estimator.coef_) * means) @ summing
        start, summed = start + usual.sum(), summed.toarray() - usual
    return np.column_stack([np.full(len(features), start), summed])


def _of_estimator(estimator: Any, X: Any) -> tuple[float, Any]:
    refusal = f"{type(estimator).__name__} cannot split a prediction by column."
    if hasattr(estimator, "contributions"):
        try:
            return estimator.contributions(X)
        except NotImplementedError as error:
            raise NotExplainable(str(error) or refusal) from None
    # A foreign regressor with weights, if its prediction really is their sum.
    weights = np.ravel(getattr(estimator, "coef_", ()))
    if len(weights) == X.shape[1]:
        start = float(np.ravel(getattr(estimator, "intercept_", 0))[0])
        if np.allclose(start + X @ weights, estimator.predict(X)):
            return start, X.multiply(weights).tocsr() if sparse.issparse(X) else X * weights
    raise NotExplainable(refusal)


def _exponentiated(parts: np.ndarray) -> np.ndarray:
    """From parts of a logarithm to parts of the prediction, in the same proportions."""
    start, moved = np.exp(parts[:, 0]), parts[:, 1:].sum(axis=1)
    slope = start * np.divide(np.expm1(moved), moved, out=np.ones(len(moved)), where=moved != 0)
    return np.column_stack([start, parts[:, 1:] * slope[:, None]])
