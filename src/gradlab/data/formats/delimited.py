"""CSV, TSV and space-aligned text."""

import csv
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gradlab.data.formats.dialect import DELIMITERS, Splitter, at_spaces, find_delimiter, splitter
from gradlab.data.formats.header import HEAD_ROWS, Header, find_header, is_comment
from gradlab.data.formats.raw import Batch, Familiar, RawTable, batches_of_rows, ragged
from gradlab.data.formats.text import TextFile
from gradlab.data.spec import FileOptions
from gradlab.data.values import cells
from gradlab.errors import UserError

_BLOCK = 4 << 20  # bytes


def open_delimited(file: TextFile, options: FileOptions, familiar: Familiar) -> RawTable:
    source, skipped = file.path.name, options.skip_rows or 0
    with file.lines() as lines:
        top = list(_top_lines(islice(lines, skipped, skipped + HEAD_ROWS)))
    if top and top[0].lower().startswith("sep="):  # a hint for Excel
        top, skipped = top[1:], skipped + 1
    delimiter = DELIMITERS[options.delimiter] if options.delimiter else find_delimiter(top)
    split = splitter(top, delimiter)
    header = find_header(list(split(top)), source, options.header, familiar.names)

    # A quoted name may span lines, so count the lines that the rows above the data take up.
    rest = iter(top)
    list(islice(split(rest), header.start))
    skipped += len(top) - len(list(rest))
    read = partial(_reader(top, delimiter, split), file, header, skipped)
    if len(top) < HEAD_ROWS and not any(map(any, islice(split(top), header.start, None))):
        raise UserError(f"{source} has no rows.")
    return RawTable(
        source,
        list(header.positions),
        read,
        header.named,
        laid_out=True,
        delimiter=delimiter,
        encoding=file.encoding,
    )


def _top_lines(lines: Iterable[str]) -> Iterator[str]:
    """Of very long lines a few are enough."""
    size = 0
    for count, line in enumerate(lines, 1):
        yield line
        size += len(line)
        if count > 2 and size > (250_000 if count > 12 else 4_000_000):
            return


def _is_filler(line: str) -> bool:
    return is_comment(line) or not line.strip(" \t\r\n,;|\x1a")


def _reader(top: list[str], delimiter: str, split: Splitter) -> Callable[..., Iterator[Batch]]:
    if split is at_spaces:
        return _read_words
    # Arrow is many times faster, but has no way to skip the spaces before a quote.
    quoted = [line for line in top if f'{delimiter} "' in line]
    if delimiter == " " or list(csv.reader(quoted, delimiter=delimiter)) != list(split(quoted)):
        return partial(_read_slowly, split)
    return partial(_read_quickly, delimiter)


def _read_quickly(
    delimiter: str, file: TextFile, header: Header, skipped: int, names: list[str]
) -> Iterator[Batch]:
    fields = [str(header.positions[name]) for name in names]
    block = min(max(_BLOCK, header.width << 15), 32 << 20)  # wide rows need more to fill a batch
    try:
        with file.stream() as stream:
            reader = arrow_csv.open_csv(
                stream,
                arrow_csv.ReadOptions(
                    column_names=[str(position) for position in range(header.width)],
                    skip_rows=skipped,
                    encoding=file.encoding,
                    block_size=block,
                    use_threads=False,
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "skip" if _is_filler(row.text) else "error",
                ),
                arrow_csv.ConvertOptions(
                    include_columns=fields, column_types=dict.fromkeys(fields, pa.string())
                ),
            )
            last = ""
            for batch in filter(len, reader):
                last = batch.columns[-1][-1].as_py()
                yield dict(zip(names, batch.columns, strict=True))
    except pa.ArrowInvalid as error:
        # The slow reader can say on which line the fault is.
        for _ in _checked_rows(file, splitter([], delimiter), header, skipped):
            pass
        raise UserError(
            f"{file.path.name} is ragged, or has a quote that is never closed."
        ) from error
    if last.endswith(("\n", "\r")):
        raise UserError(f"{file.path.name} is cut short, or has a quote that is never closed.")


def _read_words(file: TextFile, header: Header, skipped: int, names: list[str]) -> Iterator[Batch]:
    """Arrow splits at spaces until a line needs more thought; from there on it goes slowly."""
    with file.lines() as lines:
        list(islice(lines, skipped))
        while chunk := lines.readlines(_BLOCK):
            text = pc.ascii_trim_whitespace(pa.array(chunk))
            rows = pc.ascii_split_whitespace(text.filter(~cells.matches(text, "|# .*")))
            if '"' in "".join(chunk) or (rows.value_lengths().to_numpy() != header.width).any():
                yield from _read_slowly(at_spaces, file, header, skipped, names)
                return
            yield {name: pc.list_element(rows, header.positions[name]) for name in names}
            skipped += len(chunk)


def _read_slowly(
    split: Splitter, file: TextFile, header: Header, skipped: int, names: list[str]
) -> Iterator[Batch]:
    return batches_of_rows(_checked_rows(file, split, header, skipped), header, names)


def _checked_rows(
    file: TextFile, split: Splitter, header: Header, skipped: int
) -> Iterator[list[str]]:
    with file.lines() as lines:
        rows = split(islice(lines, skipped, None))
        for count, row in enumerate(rows, 1):
            if len(row) == header.width:
                yield row
            elif not _is_filler("".join(row)):
                line = skipped + getattr(rows, "line_num", count)
                raise ragged(file.path.name, line, len(row), header.width)
