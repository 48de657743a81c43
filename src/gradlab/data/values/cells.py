"""Raw values as Arrow arrays, and what counts as a blank."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Batch = dict[str, pa.Array]  # some rows, by column

# It includes all that pandas.read_csv blanks, so that rows read by pandas give the same features.
BLANKS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "\\N", "NaT"}
    | {"NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
    | {"#NA", "#N/A", "#N/A N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
# Among categories these are meant: a house with no veneer, North America, not applicable.
NONE_WORDS = frozenset({"None", "NA", "N/A", "n/a"})
# Among numbers or dates these are blanks too, in any letter case. Among words they may be meant.
_NO_VALUE = pa.array([*map(str.lower, BLANKS), "-", "--", "–", "—", ".", "..", "...", ":", "n.a."])
_NULL = pa.scalar(None, pa.string())


class StrayCell(Exception):
    """The value at this position is not of its column's kind."""

    def __init__(self, position: int) -> None:
        self.position = position


class Ambiguous(Exception):
    """The values can be read in two ways. The message ends a sentence about their column."""


def to_arrow(values: pd.Series | Sequence[object]) -> pa.Array:
    """One type for values that may be of several: text, unless they all agree on another."""
    try:
        return plain(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError):
        cells = [None if pd.isna(value) is True else value for value in values]
    known = [None if isinstance(cell, str) and cell.strip() in BLANKS else cell for cell in cells]
    if {type(cell) for cell in known} <= {int, float, type(None)}:
        return pa.array(np.array(known, dtype=float), from_pandas=True)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The values in one piece, as plain text, numbers or times."""
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_decimal(values.type):  # through text, which rounds as a CSV file's values do
        return values.cast(pa.string()).cast(pa.float64())
    if is_text(values) or is_numeric(values) or is_dated(values):
        return values
    try:
        return values.cast(pa.string())
    except pa.ArrowException:
        return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())


def durations_as_text(values: pa.Array) -> pa.Array:
    """As pandas writes them. Arrow's text is a bare count, in a unit that varies."""
    return to_arrow(values.to_pandas().astype(str))


def is_numeric(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)


def is_dated(values: pa.Array) -> bool:
    return pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)


def is_text(values: pa.Array) -> bool:
    return pa.types.is_string(values.type)


def trimmed(text: pa.Array) -> pa.Array:
    """Would-be numbers or dates without padding or full-width forms, and with blanks as nulls."""
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFKC")
    text = pc.ascii_trim(text, " \t\r\n\0")
    return pc.if_else(pc.is_in(pc.ascii_lower(text), _NO_VALUE), _NULL, text)


def without_blanks(text: pa.Array, blanks: Iterable[str] = BLANKS) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(blanks, pa.string())), _NULL, text)


def distinct(values: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The different values, and each row's position among them: parsing need only see the few."""
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    if not len(text):  # compiling the pattern is most of the work for a small array
        return np.zeros(0, bool)
    found = pc.match_substring_regex(text, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def matching(text: pa.Array, pattern: str) -> pa.Array:
    return text.filter(matches(text, pattern))


def first_bytes(text: pa.Array) -> np.ndarray:
    """Each value's first byte, or 0 if it has none: a far quicker sieve than a pattern."""
    _, offsets, data = text.buffers()
    if not data:
        return np.zeros(len(text), np.uint8)
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return np.frombuffer(data, np.uint8).take(starts[:-1], mode="clip") * (np.diff(starts) > 0)


def end_to_end(text: pa.Array) -> pa.Array:
    """All the values as one, without a copy."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)[[0, -1]]
    return pa.Array.from_buffers(text.type, 1, [None, pa.py_buffer(ends), data])


def translated(text: pa.Array, table: bytes) -> pa.Array:
    """With ASCII characters swapped, as `bytes.translate` does it, in one pass over all values."""
    valid, offsets, data = text.buffers()
    swapped = data and pa.py_buffer(data.to_pybytes().translate(table))
    return pa.Array.from_buffers(
        text.type, len(text), [valid, offsets, swapped], offset=text.offset
    )


def quick_cast(values: pa.Array, to: pa.DataType) -> pa.Array | None:
    """The values as that type, if Arrow can read them all as they are."""
    try:
        values[:64].cast(to)  # a cast that fails is slow, so try a few first
        return values.cast(to)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def are_bare_numbers(values: pa.Array) -> bool:
    return quick_cast(values, pa.float64()) is not None


def filled(values: pa.Array) -> np.ndarray:
    return ~values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)


def empty(values: pa.Array) -> np.ndarray:
    return first_bytes(values) == 0 if is_text(values) else ~filled(values)


def refuse_strays(stray: np.ndarray) -> None:
    if stray.any():
        raise StrayCell(int(stray.argmax()))
