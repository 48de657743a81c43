"""CSV, TSV and space-aligned text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from gradlab.data.header import HEAD_ROWS, Header, find_header, is_comment
from gradlab.data.raw import Batch, Familiar, RawTable, batches_of_rows, ragged
from gradlab.data.spec import FileOptions
from gradlab.data.text import SAMPLE_BYTES, TextFile
from gradlab.errors import UserError

Splitter = Callable[[Iterable[str]], Iterator[list[str]]]

# Of delimiters that fit equally well the first wins: commas also occur inside numbers.
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}

csv.field_size_limit(SAMPLE_BYTES)


def open_delimited(file: TextFile, options: FileOptions, familiar: Familiar) -> RawTable:
    source, skipped = file.path.name, options.skip_rows or 0
    with file.lines() as lines:
        top = list(islice(_up_to(lines, SAMPLE_BYTES), skipped, skipped + HEAD_ROWS))
    if top and top[0].lower().startswith("sep="):  # a hint for Excel
        top, skipped = top[1:], skipped + 1
    delimiter = DELIMITERS[options.delimiter] if options.delimiter else _delimiter(top)
    split = _splitter(top, delimiter)
    header = find_header(list(split(top)), source, options.header, familiar.names)

    # A quoted name may span lines, so count the lines that the rows above the data take up.
    rest = iter(top)
    list(islice(split(rest), header.start))
    skipped += len(top) - len(list(rest))
    # Arrow is many times faster, but has no way to skip spaces between fields.
    if delimiter == " " or any(
        f'{delimiter} "' in re.sub('(^|,)"[^"]*"', "", line) for line in top
    ):
        read = partial(_read_slowly, file, split, header, skipped)
    else:
        read = partial(_read_quickly, file, delimiter, header, skipped)
    has_rows = any(any(row) for row in islice(split(top), header.start, None))
    if not has_rows and len(top) < HEAD_ROWS:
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


def _up_to(lines: Iterable[str], size: int) -> Iterator[str]:
    for line in lines:
        yield line
        if (size := size - len(line)) < 0:
            return


def _delimiter(top: list[str]) -> str:
    """The one that cuts the most lines into the same number of fields."""
    lines = [line for line in top if line.strip() and not is_comment(line)]
    fits = {d: _agreement(_splitter(lines, d), lines) for d in DELIMITERS.values()}
    fits[" "] -= 0.01
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > 0 and (best != " " or fits[best] > 0.5) else ","


def _agreement(split: Splitter, lines: list[str]) -> float:
    widths = Counter(map(len, split(lines)))
    shares = [rows / widths.total() for width, rows in widths.items() if width > 1]
    return max(shares, default=0)


def _splitter(top: list[str], delimiter: str) -> Splitter:
    if delimiter != " ":
        return partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    return max((_at_spaces, _at_gaps), key=lambda split: _agreement(split, top))


def _at_spaces(lines: Iterable[str]) -> Iterator[list[str]]:
    return csv.reader(map(str.strip, lines), delimiter=" ", skipinitialspace=True)


def _at_gaps(lines: Iterable[str]) -> Iterator[list[str]]:
    """For aligned columns whose names or values have single spaces in them."""
    return (re.split(r"\s{2,}", line.strip()) for line in lines)


def _is_filler(line: str) -> bool:
    return is_comment(line) or not line.strip(" \t\r\n,;|\x1a")


def _read_quickly(
    file: TextFile, delimiter: str, header: Header, skipped: int, names: list[str]
) -> Iterator[Batch]:
    fields = [str(header.positions[name]) for name in names]
    block = min(max(4 << 20, header.width << 15), 32 << 20)  # wide rows need more to fill a batch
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
        for _ in _checked_rows(file, _splitter([], delimiter), header, skipped):
            pass
        raise UserError(
            f"{file.path.name} is ragged, or has a quote that is never closed."
        ) from error
    if last.endswith(("\n", "\r")):
        raise UserError(f"{file.path.name} is cut short, or has a quote that is never closed.")


def _read_slowly(
    file: TextFile, split: Splitter, header: Header, skipped: int, names: list[str]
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
