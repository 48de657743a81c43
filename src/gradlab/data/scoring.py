"""Reading raw rows at prediction time, and writing them back with their predictions."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from gradlab.data.formats.files import open_table
from gradlab.data.formats.raw import RawTable, row_count
from gradlab.data.formats.writing import batch_writer
from gradlab.data.recipe import Recipe
from gradlab.data.rows import Rows
from gradlab.data.sources import existing
from gradlab.data.spec import FileOptions
from gradlab.errors import UserError

Predict = Callable[[Rows], Mapping[str, np.ndarray]]


def append_predictions(
    recipe: Recipe, input: Path, output: Path, predict: Predict, keep: list[str] | None = None
) -> int:
    """Copy `input` to `output`, with the columns that `predict` makes of each batch of rows.

    `keep` names the input columns to copy, if not all. Returns the rows written.
    """
    table, found = _open(recipe, input)
    if output.exists() and output.samefile(input):
        raise UserError(f"{output} is the input file. Choose another output.")
    kept = table.names if keep is None else [table.column(name, "keep") for name in keep]
    kept = list(dict.fromkeys(kept))

    read, rows = recipe.reader(table.source, found, table.delimiter), 0
    with batch_writer(output, table, kept) as write, ThreadPoolExecutor(1) as pool:
        written = None  # each batch is written while the next is predicted
        for batch in table.batches([*kept, *found.values()]):
            made = predict(read({name: batch[own] for name, own in found.items()}))
            columns = {_copied_as(name, made, kept): batch[name] for name in kept}
            columns |= {name: pa.array(values, pa.float64()) for name, values in made.items()}
            if written:
                written.result()
            written = pool.submit(write, columns)
            rows += row_count(batch)
        if written:
            written.result()
    return rows


def read_row(recipe: Recipe, input: Path, row: int) -> Rows:
    """One row, counted from 1, exactly as `append_predictions` has it."""
    table, found = _open(recipe, input)
    read, before = recipe.reader(table.source, found, table.delimiter), 0
    for batch in table.batches(found.values()):
        rows = read({name: batch[own] for name, own in found.items()})
        if 1 <= row - before <= row_count(batch):
            return rows.at(row - before - 1)
        before += row_count(batch)
    raise UserError(f"{table.source} has no row {row}: its rows run from 1 to {before:,}.")


def _open(recipe: Recipe, path: Path) -> tuple[RawTable, dict[str, str]]:
    """The file may have any form, or be of the one that training needed settings for."""
    settings = recipe.steps.settings
    try:
        return _open_with(FileOptions(keep_totals=settings.keep_totals), recipe, path)
    except UserError:
        with suppress(UserError):
            return _open_with(settings, recipe, path)
        raise


def _open_with(options: FileOptions, recipe: Recipe, path: Path) -> tuple[RawTable, dict[str, str]]:
    table = open_table(existing(path), options, recipe.familiar)
    return table, recipe.locate(table.names, table.named, table.source)


def _copied_as(name: str, made: Collection[str], kept: list[str]) -> str:
    """The input may itself be the output of another model."""
    if name in made:
        while name in made or name in kept:
            name = f"previous_{name}"
    return name
