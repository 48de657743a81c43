"""One spelling for each category or join key, so that 5, 5.0 and "5" are the same."""

import re
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradlab.data.values import cells
from gradlab.data.values.cells import matches
from gradlab.data.values.numbers import Mark, digits_pattern

_BLANKS = cells.BLANKS - cells.NONE_WORDS
_BARE = re.compile(rf"[-+]?{digits_pattern('point')}(?:[eE][-+]?[0-9]{{1,2}})?")
_WITH_COMMA = re.compile(rf"[-+]?{digits_pattern('comma')}(?:[eE][-+]?[0-9]{{1,2}})?")
WHOLE_NUMBER = r"0|-?[1-9][0-9]{0,17}"  # that fits in int64; not 007


def encoded(values: pa.Array) -> pa.DictionaryArray:
    """A batch of raw values in little memory, to be spelled once they are all in."""
    batch = pc.dictionary_encode(values)
    if cells.is_dated(values):
        text = pc.replace_substring_regex(
            batch.dictionary.cast(pa.string()), r"( 00:00:00)?\.0+$", ""
        )
    else:
        text = batch.dictionary.cast(pa.string())
    indices = batch.indices.cast(pa.int16()) if len(text) < 2**15 else batch.indices
    return pa.DictionaryArray.from_arrays(indices, text, safe=False)


def parse_categories(batches: list[pa.DictionaryArray], mark: Mark) -> pd.Categorical:
    """Text labels in sorted order, whatever the order of the rows."""
    raw, positions = cells.distinct(pa.concat_arrays([batch.dictionary for batch in batches]))
    labels = _spelled(raw, mark)
    categories = pc.unique(labels).drop_null().sort()
    codes = pc.index_in(labels, categories).fill_null(-1).to_numpy()[positions]
    codes = codes.astype(np.min_scalar_type(-len(categories) - 2))
    tables = np.split(codes, np.cumsum([len(batch.dictionary) for batch in batches]))
    rows = [
        np.append(table, codes.dtype.type(-1))[batch.indices.fill_null(-1).to_numpy()]
        for batch, table in zip(batches, tables, strict=False)
    ]
    index = pd.Index(categories.to_pandas(), dtype="str")
    return pd.Categorical.from_codes(np.concatenate(rows), index, validate=False)


def parse_keys(values: pa.Array, mark: Mark) -> pa.Array:
    """Join keys or row ids: int64 where they are all whole numbers, else labels."""
    if not cells.is_dated(values) and (whole := cells.quick_cast(values, pa.int64())) is not None:
        return whole
    batch = encoded(values)
    labels = _spelled(batch.dictionary, mark)
    whole = matches(labels, WHOLE_NUMBER)
    known = cells.without_blanks(labels) if whole.any() else labels  # NA among numbers is a blank
    if whole[cells.filled(known)].all():
        labels = known.cast(pa.int64())
    return labels.take(batch.indices)


def label(text: str, mark: Mark = "point") -> str | None:
    text = unicodedata.normalize("NFKC", text).strip().strip("\0")
    if text in _BLANKS:
        return None
    if text.lower() in ("true", "false"):
        return text.lower()
    if mark == "comma" and _WITH_COMMA.fullmatch(text):
        text = text.replace(".", "").replace(",", ".")
    if not _BARE.fullmatch(text):
        return text
    digits = format(Decimal(re.sub("[, '’]", "", text)), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _spelled(text: pa.Array, mark: Mark) -> pa.Array:
    # Whole numbers and plain words are already as they should be, and are spared the slow look.
    text = cells.without_blanks(text, _BLANKS)
    words = matches(text, r"[!-~À-ÿ](?:[ -~À-ÿ]*[!-~À-ÿ])?")
    words &= ~matches(text, r"(?i:[-+\d.,' e]+|true|false)")
    odd = cells.filled(text) & ~words & ~matches(text, WHOLE_NUMBER)
    labels = [label(value, mark) for value in text.filter(odd).to_pylist()]
    return pc.replace_with_mask(text, pa.array(odd), pa.array(labels, pa.string()))
