"""Excel workbooks, old and new."""

from functools import partial
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from gradlab.data.formats.header import HEAD_ROWS, find_header
from gradlab.data.formats.raw import Familiar, RawTable, batches_of_rows
from gradlab.data.spec import FileOptions
from gradlab.errors import UserError, suggestion


def open_excel(path: Path, options: FileOptions, familiar: Familiar) -> RawTable:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in book.sheet_names
            }
            sizes = {name: sheet.height for name, sheet in sheets.items()}
            sheet = _chosen_sheet(sizes, options.sheet, familiar.sheet, path.name)
            cells = sheets[sheet].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UserError(f"{path.name} cannot be read as an Excel workbook: {error}.") from error
    rows = [[_value(cell) for cell in row] for row in cells[options.skip_rows :]]
    top = [["" if cell is None else str(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    header = find_header(top, path.name, options.header, familiar.names)
    read = partial(batches_of_rows, rows[header.start :], header)
    table = RawTable(
        path.name, list(header.positions), read, header.named, laid_out=True, sheet=sheet
    )
    if options.sheet is None and sum(map(bool, sizes.values())) > 1:
        table.notes.append(f"Read '{sheet}', the longest sheet of {path.name} (dataset.sheet).")
    return table


def _chosen_sheet(
    sizes: dict[str, int], asked: str | int | None, usual: str | None, source: str
) -> str:
    if asked is None:
        return usual if usual in sizes else max(sizes, key=sizes.__getitem__)
    by_position = {str(position): name for position, name in enumerate(sizes)}
    if sheet := (by_position | {name: name for name in sizes}).get(str(asked)):
        return sheet
    raise UserError(f"{source} has no sheet '{asked}'. {suggestion(str(asked), sizes)}")


def _value(cell: object) -> object:
    """Excel keeps 2024 as 2024.0, which would be a poor name or code."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell == "" else str(cell)
