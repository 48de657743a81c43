"""JSON Lines, JSON lists of records, and JSON maps from key to value."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from gradlab.data.formats.raw import BATCH_CELLS, Batch, RawTable
from gradlab.data.formats.text import TextFile
from gradlab.data.names import checked_names
from gradlab.data.values import cells
from gradlab.errors import UserError

_ENTRY = r'\s*"[\w.-]+"\s*:\s*(?:"[\w.-]+"|[\w.-]+)\s*'
_ENTRIES = rf"\{{{_ENTRY}(?:,{_ENTRY})*\}}"
_SIMPLE_MAP = rf'\s*(?:{_ENTRIES}|\{{\s*"\w+"\s*:\s*{_ENTRIES}\s*\}})\s*'


def open_records(file: TextFile, is_list: bool) -> RawTable:
    source = file.path.name
    # A record may leave out its blanks, so any of them may be the first to show a column.
    found: dict[str, Any] = {}
    for record in _records(file, is_list):
        found |= record
    if not found:
        raise UserError(f"{source} has no rows.")
    keys = dict(zip(checked_names(found, source), found, strict=True))

    def read(names: list[str]) -> Iterator[Batch]:
        records = _records(file, is_list)
        while chunk := list(islice(records, BATCH_CELLS // len(keys))):
            yield {name: cells.to_arrow([row.get(keys[name]) for row in chunk]) for name in names}

    return RawTable(source, list(keys), read, encoding=file.encoding)


def open_map(file: TextFile, key: str, values: str) -> RawTable:
    """{"1": "No", ...}, perhaps wrapped as {"target": {...}}, as a table of two columns."""

    def read(_names: list[str]) -> Iterator[Batch]:
        for columns in _simple_entries(file) or [_entries(file)]:
            yield dict(zip((key, values), columns, strict=True))

    return RawTable(file.path.name, [key, values], read)


def _records(file: TextFile, is_list: bool) -> Iterator[dict[str, Any]]:
    with file.lines() as lines:
        for number, text in enumerate([lines.read()] if is_list else lines, 1):
            if text.strip():
                value = _decoded(text.rstrip(), file, number)
                for record in value if is_list else [value]:
                    if not isinstance(record, dict):
                        raise UserError(f"{file.path.name} must hold one JSON object for each row.")
                    yield record


def _decoded(text: str, file: TextFile, line: int = 1, **hooks: Any) -> Any:
    try:
        return json.loads(text, **hooks)
    except json.JSONDecodeError as error:
        where = f"{file.path.name}, line {line + error.lineno - 1}"
        raise UserError(f"{where}: the JSON is cut short or not valid ({error.msg}).") from error


def _simple_entries(file: TextFile) -> Iterator[list[pa.Array]] | None:
    """A map of bare words is CSV but for its punctuation, and is read far faster as that."""
    with file.stream() as stream:
        content = stream.read()
    offsets = pa.array([0, len(content)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(content)])
    if not cells.matches(whole, _SIMPLE_MAP)[0]:
        return None
    lines = content.translate(bytes.maketrans(b",{", b"\n\n"), b'"} \t\r\n\f')
    reader = arrow_csv.open_csv(
        pa.py_buffer(lines)[lines.rfind(b":\n", 0, content.rfind(b"{") + 1) + 1 :],
        arrow_csv.ReadOptions(column_names=["key", "value"], block_size=4 << 20, use_threads=False),
        arrow_csv.ParseOptions(delimiter=":", quote_char=False),
        arrow_csv.ConvertOptions(column_types={"key": pa.string(), "value": pa.string()}),
    )
    return (batch.columns for batch in reader)


def _entries(file: TextFile) -> list[pa.Array]:
    with file.lines() as lines:
        # As pairs, since a dict would hide a key that comes twice.
        pairs = _decoded(lines.read(), file, object_pairs_hook=tuple)
    if isinstance(pairs, tuple) and len(pairs) == 1 and isinstance(pairs[0][1], tuple):
        pairs = pairs[0][1]
    if not isinstance(pairs, tuple) or any(isinstance(value, tuple | list) for _, value in pairs):
        raise UserError(f"{file.path.name} must be a JSON map from each key to one value.")
    return [cells.to_arrow([pair[side] for pair in pairs]) for side in (0, 1)]
