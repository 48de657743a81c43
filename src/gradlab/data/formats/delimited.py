"""CSV, TSV and space-aligned text."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gradlab.data.formats import dialect
from gradlab.data.formats.dialect import Splitter, at_spaces, is_filler
from gradlab.data.formats.footer import FOOT_ROWS, footer_start
from gradlab.data.formats.header import HEAD_ROWS, Familiar, find_header
from gradlab.data.formats.raw import Batch, RawTable, batches_of_rows, footnote_note, laid_out_table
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
    delimiter = dialect.DELIMITERS.get(str(options.delimiter)) or dialect.find_delimiter(top)
    if is_padded := dialect.is_padded(top, delimiter):
        top = [line.rstrip(",\r\n") + "\n" for line in top]
    split = dialect.splitter(top, delimiter)
    header = find_header(list(split(top)), source, options.header, familiar)
    if len(top) < HEAD_ROWS and not any(map(any, islice(split(top), header.start, None))):
        raise UserError(f"{source} has no rows.")

    # A quoted name may span lines, so count the lines that the rows above the data take up.
    rest = iter(top)
    list(islice(split(rest), header.start))
    skipped += len(top) - len(list(rest))
    # Arrow is many times faster, but has no way to skip the spaces before a quote.
    quoted = [line for line in top if f'{delimiter} "' in line]
    suits_arrow = list(csv.reader(quoted, delimiter=delimiter)) == list(split(quoted))
    body = _Body(file, delimiter, split, header.width, skipped, is_padded, suits_arrow)
    table = laid_out_table(
        source, header, body.read, options, delimiter=delimiter, encoding=file.encoding
    )
    body.notes = table.notes
    return table


def _top_lines(lines: Iterable[str]) -> Iterator[str]:
    """Of very long lines a few are enough."""
    size = 0
    for count, line in enumerate(lines, 1):
        yield line
        size += len(line)
        if count > 2 and size > (250_000 if count > 12 else 4_000_000):
            return


@dataclass
class _Body:
    """The lines below the header."""

    file: TextFile
    delimiter: str
    split: Splitter
    width: int
    skipped: int  # lines
    is_padded: bool  # with commas
    suits_arrow: bool
    notes: list[str] = field(default_factory=list)

    def read(self, positions: dict[str, int]) -> Iterator[Batch]:
        if self.split is at_spaces:
            batches = self._read_words(positions)
        elif self.suits_arrow and self.delimiter != " ":
            batches = self._read_quickly(positions)
        else:
            batches = batches_of_rows(self._rows(self.skipped), self.width, positions)
        padded = [name for name, at in positions.items() if self.is_padded and at == self.width - 1]
        for batch in batches:
            yield batch | {name: pc.utf8_rtrim(batch[name], ",") for name in padded}

    def _read_quickly(self, positions: dict[str, int]) -> Iterator[Batch]:
        fields, source = [str(position) for position in positions.values()], self.file.path.name
        block = min(max(_BLOCK, self.width << 15), 32 << 20)  # wide rows need more to fill a batch
        try:
            with self.file.stream() as stream:
                reader = arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(
                        column_names=[str(position) for position in range(self.width)],
                        skip_rows=self.skipped,
                        encoding=self.file.encoding,
                        block_size=block,
                        use_threads=False,
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self.delimiter,
                        newlines_in_values=True,
                        invalid_row_handler=self._skip_or_refuse,
                    ),
                    arrow_csv.ConvertOptions(
                        include_columns=fields, column_types=dict.fromkeys(fields, pa.string())
                    ),
                )
                last, rightmost = "", str(max(positions.values()))
                for batch in filter(len, reader):
                    last = batch[rightmost][-1].as_py()
                    yield dict(zip(positions, batch.columns, strict=True))
        except pa.ArrowInvalid as error:
            deque(self._rows(self.skipped), 0)  # the slow reader can say on which line the fault is
            raise UserError(f"{source} is ragged, or has a quote that is never closed.") from error
        if last.endswith(("\n", "\r")):
            raise UserError(f"{source} is cut short, or has a quote that is never closed.")

    def _skip_or_refuse(self, row: arrow_csv.InvalidRow) -> str:
        return "skip" if self._is_no_row(next(self.split([row.text]), [])) else "error"

    def _read_words(self, positions: dict[str, int]) -> Iterator[Batch]:
        """Arrow splits at spaces until a line needs more thought; from there on it goes slowly."""
        done = self.skipped
        with self.file.lines() as lines:
            list(islice(lines, done))
            while chunk := lines.readlines(_BLOCK):
                text = pc.ascii_trim_whitespace(pa.array(chunk))
                rows = pc.ascii_split_whitespace(text.filter(~cells.matches(text, "|# .*")))
                if '"' in "".join(chunk) or (rows.value_lengths().to_numpy() != self.width).any():
                    yield from batches_of_rows(self._rows(done), self.width, positions)
                    return
                yield {name: pc.list_element(rows, at) for name, at in positions.items()}
                done += len(chunk)

    def _rows(self, skipped: int) -> Iterator[list[str]]:
        with self.file.lines() as lines:
            rows = self.split(islice(lines, skipped, None))
            for count, row in enumerate(rows, 1):
                if len(row) == self.width:
                    yield row
                elif not self._is_no_row(row):
                    line = skipped + getattr(rows, "line_num", count)
                    cause = "cut short or ragged" if len(row) < self.width else "ragged"
                    raise UserError(
                        f"{self.file.path.name} is {cause}: line {line} has {len(row)} fields, not "
                        f"{self.width}. {dialect.guessed(self.delimiter)}"
                    )

    def _is_no_row(self, misfit: list[str]) -> bool:
        return is_filler("".join(misfit)) or misfit in self._footnotes

    @cached_property
    def _footnotes(self) -> list[list[str]]:
        """Looked for only once a line does not fit, since it takes a pass through the file."""
        with self.file.lines() as lines:
            rows = list(self.split(deque(islice(lines, self.skipped, None), FOOT_ROWS)))
        if footnotes := rows[footer_start(rows, self.width) :]:
            self.notes.append(footnote_note(self.file.path.name, footnotes[0]))
        return footnotes
