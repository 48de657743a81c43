"""Opening a table of any format. The content decides which, since suffixes often mislead."""

import csv
import re
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, is_zipfile

import pyarrow as pa

from gradlab.data.formats.delimited import open_delimited
from gradlab.data.formats.header import Familiar
from gradlab.data.formats.json_files import open_map, open_records
from gradlab.data.formats.raw import BATCH_CELLS, Batch, RawTable
from gradlab.data.formats.text import open_text
from gradlab.data.formats.zipped import is_workbook, unzip_table
from gradlab.data.names import checked_names
from gradlab.data.spec import FileOptions
from gradlab.errors import UserError

_UNKNOWN = Familiar()


def open_table(
    path: Path,
    options: FileOptions,
    familiar: Familiar = _UNKNOWN,
    map_names: tuple[str, str] | None = None,
) -> RawTable:
    """Reads no more than it takes to name the columns. `map_names` name a JSON map's two."""
    with _plain_errors(path):
        table = _opened(path, options, familiar, map_names)
    read = table.read

    def read_with_plain_errors(names: list[str]) -> Iterator[Batch]:
        with _plain_errors(path):
            yield from read(names)

    table.read = read_with_plain_errors
    return table


def _opened(
    path: Path, options: FileOptions, familiar: Familiar, map_names: tuple[str, str] | None
) -> RawTable:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _open_parquet(path)
    if magic == b"PK\x03\x04" and not is_workbook(path):
        return _open_zipped(path, lambda table: _opened(table, options, familiar, map_names))
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from gradlab.data.formats.excel import open_excel

        return open_excel(path, options, familiar)
    text = open_text(path, magic[:2] == b"\x1f\x8b", options.encoding, familiar.encoding)
    with text.lines() as lines:
        opening = lines.read(1000)
    if found := re.match(r'(?:(?:#|//|```).*\n)?\s*(\[?)\s*\{\s*["}]', opening):
        if map_names and not found[1]:
            return open_map(text, *map_names)
        return open_records(text, is_list=bool(found[1]))
    table = open_delimited(text, options, familiar)
    if text.encoding == "cp1252" and not options.encoding:
        table.notes.append(f"Read {path.name} as Windows-1252; dataset.encoding names any other.")
    return table


def _open_zipped(path: Path, opened: Callable[[Path], RawTable]) -> RawTable:
    """The unpacked file lasts as long as the table does."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="gradlab-")))
        if is_zipfile(inner := unzip_table(path, folder)) and not is_workbook(inner):
            raise UserError(f"{path.name} holds another zip. Unzip it first.")
        table = opened(inner)
        weakref.finalize(table, cleanup.pop_all().close)
    return table


def _open_parquet(path: Path) -> RawTable:
    from pyarrow import parquet

    with path.open("rb") as file:
        schema = parquet.read_schema(file)
    stored = [name for name in schema.names if not name.startswith("__index_level_")]
    if not stored:
        raise UserError(f"{path.name} is empty.")
    fields = dict(zip(checked_names(stored, path.name), stored, strict=True))

    def read(names: list[str]) -> Iterator[Batch]:
        rows = max(BATCH_CELLS // len(names), 4096)
        with parquet.ParquetFile(pa.OSFile(str(path)), pre_buffer=False) as file:
            for batch in file.iter_batches(rows, columns=[fields[name] for name in names]):
                yield {name: batch[fields[name]] for name in names}

    types = {name: schema.field(own).type for name, own in fields.items()}
    return RawTable(path.name, list(fields), read, types=types)


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise UserError(
            f"{path.name} is not all in one encoding that can be told: set dataset.encoding."
        ) from error
    except BadZipFile as error:
        raise UserError(
            f"{path.name} is a zip or Excel file that is cut short or damaged."
        ) from error
    except PermissionError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowInvalid) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"{path.name} is cut short or damaged: {cause}.") from error
