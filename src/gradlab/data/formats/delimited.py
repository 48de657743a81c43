"""CSV, TSV and space-aligned text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, pairwise
from statistics import mode

import pyarrow as pa
from pyarrow import csv as arrow_csv

from gradlab.data.formats.header import HEAD_ROWS, Header, find_header, is_comment
from gradlab.data.formats.raw import Batch, Familiar, RawTable, batches_of_rows, ragged
from gradlab.data.formats.text import TextFile
from gradlab.data.spec import FileOptions
from gradlab.errors import UserError

Splitter = Callable[[Iterable[str]], Iterator[list[str]]]

# Of delimiters that fit equally well the first wins: commas also occur inside numbers.
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}

csv.field_size_limit(16 << 20)


def open_delimited(file: TextFile, options: FileOptions, familiar: Familiar) -> RawTable:
    source, skipped = file.path.name, options.skip_rows or 0
    with file.lines() as lines:
        top = list(_top_lines(islice(lines, skipped, skipped + HEAD_ROWS)))
    if top and top[0].lower().startswith("sep="):  # a hint for Excel
        top, skipped = top[1:], skipped + 1
    delimiter = DELIMITERS[options.delimiter] if options.delimiter else _delimiter(top)
    split = _splitter(top, delimiter)
    header = find_header(list(split(top)), source, options.header, familiar.names)

    # A quoted name may span lines, so count the lines that the rows above the data take up.
    rest = iter(top)
    list(islice(split(rest), header.start))
    skipped += len(top) - len(list(rest))
    quoted = [line for line in top if f'{delimiter} "' in line]
    # Arrow is many times faster, but has no way to skip spaces between fields.
    if delimiter == " " or list(csv.reader(quoted, delimiter=delimiter)) != list(split(quoted)):
        read = partial(_read_slowly, file, split, header, skipped)
    else:
        read = partial(_read_quickly, file, delimiter, header, skipped)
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


def _delimiter(top: list[str]) -> str:
    """The one that cuts the most lines into the same number of fields."""
    lines = [line for line in top if line.strip() and not is_comment(line)]
    fits = {d: _agreement(_splitter(lines, d), lines) for d in DELIMITERS.values()}
    spaces = fits.pop(" ")
    best = max(fits, key=fits.__getitem__)
    # Any file has spaces here and there, so they count only if they align it, or nothing else fits.
    aligned = sum("  " in line for line in lines) > len(lines) / 2
    if spaces > max(0.5, fits[best]) and (aligned or fits[best] < 0.5):
        return " "
    return best if fits[best] else ","


def _agreement(split: Splitter, lines: list[str]) -> float:
    widths = Counter(map(len, split(lines)))
    shares = [rows / widths.total() for width, rows in widths.items() if width > 1]
    return max(shares, default=0)


def _splitter(top: list[str], delimiter: str) -> Splitter:
    if delimiter != " ":
        return partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    splitters: list[Splitter] = [_at_spaces, _at_gaps, partial(_at_edges, _right_edges(top))]
    return max(splitters, key=lambda split: _agreement(split, top))


def _at_spaces(lines: Iterable[str]) -> Iterator[list[str]]:
    return csv.reader(map(str.strip, lines), delimiter=" ", skipinitialspace=True)


def _at_gaps(lines: Iterable[str]) -> Iterator[list[str]]:
    """For aligned columns whose names or values have single spaces in them."""
    return (re.split(r"\s{2,}", line.strip()) for line in lines)


def _at_edges(edges: list[int], lines: Iterable[str]) -> Iterator[list[str]]:
    """For right-aligned columns, which may be only a space apart."""
    for line in map(str.rstrip, lines):
        in_line = len(line) == edges[-1] and all(line[edge] == " " for edge in edges[1:-1])
        yield [line[a:b].strip() for a, b in pairwise(edges)] if in_line else [line]


def _right_edges(top: list[str]) -> list[int]:
    """Where a word ends in every line of the usual length."""
    lines = [line.rstrip() for line in top] or [""]
    length = mode(map(len, lines))
    ends = ({m.end() for m in re.finditer(r"\S+", line)} for line in lines if len(line) == length)
    return [0, *sorted(set.intersection(*ends))]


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
