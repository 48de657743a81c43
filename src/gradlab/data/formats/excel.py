"""Excel workbooks, old and new."""

from functools import partial
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from gradlab.data.formats.header import HEAD_ROWS, Familiar, find_header
from gradlab.data.formats.raw import RawTable, as_text, batches_of_rows, laid_out_table
from gradlab.data.spec import FileOptions
from gradlab.errors import UserError, suggestion


def open_excel(path: Path, options: FileOptions, familiar: Familiar) -> RawTable:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                n: book.get_sheet_by_name(n, load_merged_cells=True) for n in book.sheet_names
            }
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sizes = {name: sheets[name].height for name in shown or sheets}
            if options.sheet is not None:
                sheet = _named_sheet(list(sheets), options.sheet, path.name)
            elif familiar.sheet in (sheets if familiar.sheet_was_named else sizes):
                sheet = str(familiar.sheet)
            else:
                sheet = max(sizes, key=sizes.__getitem__)
            cells = _cells(sheets[sheet])
    except CalamineError as error:
        raise UserError(f"{path.name} cannot be read as an Excel workbook: {error}.") from error
    rows = [[_value(cell) for cell in row] for row in cells[options.skip_rows :]]
    header = find_header(list(map(as_text, rows[:HEAD_ROWS])), path.name, options.header, familiar)
    read = partial(batches_of_rows, rows[header.start :], header.width)
    table = laid_out_table(path.name, header, read, options, sheet=sheet)
    if options.sheet is None and sum(bool(each.height) for each in sheets.values()) > 1:
        table.notes.append(
            f"Read '{sheet}', the longest visible sheet of {path.name} (dataset.sheet)."
        )
    return table


def _cells(sheet: CalamineSheet) -> list[list[Any]]:
    """A cell that is merged over several rows belongs to each. One over columns is a heading."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _named_sheet(names: list[str], asked: str | int, source: str) -> str:
    by_position = {str(position): name for position, name in enumerate(names)}
    if sheet := (by_position | {name: name for name in names}).get(str(asked)):
        return sheet
    raise UserError(f"{source} has no sheet '{asked}'. {suggestion(str(asked), names)}")


def _value(cell: object) -> object:
    """Excel keeps 2024 as 2024.0, which would be a poor name or code."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell == "" else str(cell)
