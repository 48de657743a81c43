"""Reading raw rows at prediction time, and writing them back with their predictions."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from gradlab.data.formats.files import open_table
from gradlab.data.formats.raw import RawTable, row_count
from gradlab.data.formats.writing import batch_writer
from gradlab.data.recipe import Recipe
from gradlab.data.sources import existing
from gradlab.data.spec import FileOptions
from gradlab.errors import UserError

Predict = Callable[[pd.DataFrame, np.ndarray | None], np.ndarray]

PREDICTION = "prediction"


def append_predictions(recipe: Recipe, input: Path, output: Path, predict: Predict) -> int:
    """Copy `input` to `output` with a last column of predictions. Returns the rows written.

    `predict` gets each batch's features, and its target if the file has that column.
    """
    table, found = _open(recipe, input)
    if output.exists() and output.samefile(input):
        raise UserError(f"{output} is the input file. Choose another output.")
    earlier = PREDICTION  # the input may itself be the output of another model
    while earlier in table.names:
        earlier = f"previous_{earlier}"
    names = [earlier if name == PREDICTION else name for name in table.names] + [PREDICTION]

    read, rows = recipe.reader(table.source, found, table.delimiter), 0
    with batch_writer(output, table, names) as write, ThreadPoolExecutor(1) as pool:
        written = None  # each batch is written while the next is predicted
        for batch in table.batches(table.names):
            predictions = predict(*read({name: batch[own] for name, own in found.items()}))
            if written:
                written.result()
            columns = [batch[name] for name in table.names]
            written = pool.submit(write, [*columns, pa.array(predictions, pa.float64())])
            rows += row_count(batch)
        if written:
            written.result()
    return rows


def read_row(recipe: Recipe, input: Path, row: int) -> pd.DataFrame:
    """The features of one row, counted from 1, exactly as `append_predictions` has them."""
    table, found = _open(recipe, input)
    read, rows = recipe.reader(table.source, recipe.inputs, table.delimiter), 0
    for batch in table.batches(table.names):
        features, _ = read({name: batch[found[name]] for name in recipe.inputs})
        if 1 <= row - rows <= len(features):
            return features.iloc[[row - rows - 1]].reset_index(drop=True)
        rows += len(features)
    raise UserError(f"{table.source} has no row {row}: its rows run from 1 to {rows:,}.")


def _open(recipe: Recipe, path: Path) -> tuple[RawTable, dict[str, str]]:
    table = open_table(existing(path), FileOptions(), recipe.familiar)
    return table, recipe.locate(table.names, table.named, table.source)
