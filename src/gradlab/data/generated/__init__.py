"""Datasets that need no download, written as files so that they are read like anyone's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gradlab.errors import UserError, suggestion

KINDS = ("transactions", "synthetic", "diabetes")
DEFAULT_ROWS = {"transactions": 50_000, "synthetic": 1_000, "diabetes": 442}
FULL_SIZE = 13_305_915  # rows in the public transactions
MAX_ROWS = {"transactions": FULL_SIZE, "synthetic": FULL_SIZE, "diabetes": 442}


def write(
    kind: str,
    folder: Path,
    rows: int | None = None,
    seed: int = 0,
    on_progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Write a dataset into `folder`, and return its `dataset.path`.

    `on_progress` is called with the rows written so far and the total.
    """
    if kind not in KINDS:
        raise UserError(f"There is no generated dataset '{kind}'. {suggestion(kind, KINDS)}")
    rows = DEFAULT_ROWS[kind] if rows is None else rows
    if not 1 <= rows <= MAX_ROWS[kind]:
        raise UserError(f"Generated {kind} data has 1 to {MAX_ROWS[kind]:,} rows, not {rows:,}.")
    if seed < 0:
        raise UserError(f"The seed must not be negative, but is {seed}.")

    # Imported here, so that a command which only names the kinds does not wait for polars.
    from gradlab.data.generated import tables, transactions

    names = transactions.FILES if kind == "transactions" else (f"{kind}.csv",)
    with _all_or_nothing(folder, names) as draft:
        if kind == "transactions":
            steps = transactions.write(draft, rows, seed)
        elif kind == "synthetic":
            steps = tables.write_synthetic(draft / names[0], rows, seed)
        else:
            steps = tables.write_diabetes(draft / names[0], rows)
        for done in steps:
            if on_progress:
                on_progress(done, rows)
    return folder if kind == "transactions" else folder / names[0]


@contextmanager
def _all_or_nothing(folder: Path, names: tuple[str, ...]) -> Iterator[Path]:
    """A draft folder, whose named files move into `folder` once all of them are whole."""
    try:
        _refuse_existing(folder, names)
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".generating-", dir=folder) as draft:
            yield Path(draft)
            _refuse_existing(folder, names)  # one may have arrived meanwhile
            for name in names:
                Path(draft, name).rename(folder / name)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror or error}.") from error


def _refuse_existing(folder: Path, names: tuple[str, ...]) -> None:
    for name in names:
        if (folder / name).exists():
            raise UserError(
                f"{folder / name} already exists and may be real data. "
                "Choose another folder, or delete it first."
            )
