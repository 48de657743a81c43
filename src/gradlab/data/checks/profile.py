"""A short profile of the data: types, blanks, ranges, and train against test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gradlab.data.formats.spreadsheet import csv_text

# Blanks, ranges and counts are exact. Means come from at most this many rows of a split.
SAMPLE_ROWS = 100_000
BLOCK_ROWS = 1 << 18  # counted at a time, so that the temporaries stay in the processor's cache

FIELDS = (
    "column",
    "type",
    "blanks",
    "min",
    "max",
    "distinct",
    "train_mean",
    "test_mean",
    "test_shift_in_train_sds",
    "test_share_unseen_in_train",
)


def profile(frame: pd.DataFrame, splits: dict[str, np.ndarray]) -> bytes:
    """A CSV with a row for each column. It counts categories but never names one."""
    rng = np.random.default_rng(0)
    train, test = (
        np.sort(rng.choice(rows, min(len(rows), SAMPLE_ROWS), replace=False)).astype(np.intp)
        for rows in (splits["train"], splits["test"])
    )
    is_train = np.zeros(len(frame), dtype=bool)
    is_train[splits["train"]] = True

    lines: list[Sequence[object]] = [FIELDS]
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            facts = _of_numbers(column.to_numpy(), train, test)
        elif pd.api.types.is_datetime64_any_dtype(column):
            facts = _of_dates(column)
        else:
            facts = _of_categories(pd.Categorical(column), is_train, test)
        lines.append([name, *map(facts.get, FIELDS[1:])])
    return csv_text(lines).encode()


def _of_dates(dates: pd.Series) -> dict[str, object]:
    return {"type": "date", "blanks": dates.isna().sum(), "min": dates.min(), "max": dates.max()}


def _of_numbers(values: np.ndarray, train: np.ndarray, test: np.ndarray) -> dict[str, object]:
    facts = {
        "type": "number",
        "blanks": np.count_nonzero(np.isnan(values)),
        "min": np.fmin.reduce(values),
        "max": np.fmax.reduce(values),
    }
    in_train, in_test = (
        part[np.isfinite(part)].astype(float) for part in (values[train], values[test])
    )
    if in_train.size:
        facts["train_mean"] = f"{in_train.mean():.6g}"
    if in_test.size:
        facts["test_mean"] = f"{in_test.mean():.6g}"
    if in_train.size and in_test.size and np.ptp(in_train) > 0:
        shift = (in_test.mean() - in_train.mean()) / in_train.std()
        facts["test_shift_in_train_sds"] = f"{shift:z.3f}"
    return facts


def _of_categories(
    values: pd.Categorical, is_train: np.ndarray, test: np.ndarray
) -> dict[str, object]:
    # A row for blanks and one for each category; a column for other rows and one for training.
    counts = np.zeros((1 + len(values.categories), 2), dtype=np.intp)
    step = max(BLOCK_ROWS, counts.size)
    for start in range(0, len(values), step):
        block = slice(start, start + step)
        cells = 2 * (values.codes[block].astype(np.int32) + 1) + is_train[block]
        counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
    facts = {
        "type": "category",
        "blanks": counts[0].sum(),
        "distinct": np.count_nonzero(counts[1:].sum(axis=1)),
    }
    if test.size:
        rows = values.codes[test].astype(np.intp) + 1
        is_unseen = (rows > 0) & (counts[rows, 1] == 0)
        facts["test_share_unseen_in_train"] = f"{is_unseen.mean():.4g}"
    return facts
