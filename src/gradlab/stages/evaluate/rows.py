"""The files of a run that show single rows."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd

from gradlab.data.formats.spreadsheet import csv_text
from gradlab.data.table import Table
from gradlab.stages.split import Split

STORED_ROWS = 10_000  # of each split
WORST_ROWS = 25


def evenly_spaced(n_rows: int, most: int) -> slice:
    """At most so many rows, starting with the first."""
    return slice(None, None, -(-n_rows // most))


def stored_predictions(table: Table, split: Split, predicted: Mapping[str, np.ndarray]) -> bytes:
    taken = {name: evenly_spaced(len(at), STORED_ROWS) for name, at in split.rows.items()}
    positions = [split.rows[name][every] for name, every in taken.items()]
    at = np.concatenate(positions)
    codes = np.repeat(np.arange(len(taken)), [len(each) for each in positions])
    columns = {
        "row": table.frame.index[at],
        "split": pd.Categorical.from_codes(codes, list(taken)),
        "actual": table.frame[table.target].to_numpy()[at],
        "prediction": np.concatenate([predicted[name][every] for name, every in taken.items()]),
    }
    if split.folds:
        columns["fold"] = split.folds.fold_of_row[at]
    buffer = io.BytesIO()
    pd.DataFrame(columns).to_parquet(buffer, index=False, use_dictionary=["split"])
    return buffer.getvalue()


def worst_rows(table: Table, at: np.ndarray, predicted: np.ndarray, miss: np.ndarray) -> bytes:
    worst = np.argpartition(-miss, min(WORST_ROWS, len(miss) - 1))[:WORST_ROWS]
    worst = worst[np.argsort(-miss[worst])]
    rows = table.frame.iloc[at[worst]]
    columns = [table.target, *table.features]
    cells = zip(rows.index, predicted[worst], *(rows[name] for name in columns), strict=True)
    return csv_text([["row", "prediction", *columns], *cells]).encode()
