"""Text files, gzipped or not, in any encoding."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import chardet
import pyarrow as pa

from gradlab.errors import UserError

_BLOCK, _BLOCKS_SEARCHED = 1 << 16, 4096
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@dataclass(frozen=True)
class TextFile:
    path: Path
    gzipped: bool
    encoding: str

    @contextmanager
    def lines(self) -> Iterator[io.TextIOWrapper]:
        """Lines with their ends as they are, as the csv module wants them."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with io.TextIOWrapper(io.BufferedReader(self.stream()), encoding, newline="") as lines:
            yield lines

    def stream(self) -> pa.NativeFile:
        return pa.input_stream(self.path, compression="gzip" if self.gzipped else None)


def open_text(path: Path, gzipped: bool, encoding: str | None, usual: str | None) -> TextFile:
    """`usual` is the encoding that the training file had, if this is a file to predict."""
    if encoding is None:
        code_page = usual if usual and not usual.startswith("utf") else "cp1252"
        sample = _telling_block(TextFile(path, gzipped, "ascii"))
        # A table has too few accents to tell code pages apart, so only one is on offer.
        found = chardet.detect(
            sample, include_encodings=[*_UNICODE, code_page], no_match_encoding=code_page
        )
        encoding = "utf-8" if found["encoding"] == "ascii" else found["encoding"]
    if encoding is None:
        raise UserError(f"{path.name} is not text, Excel or Parquet, or needs dataset.encoding.")
    try:
        "a".encode(encoding)  # unlike a lookup, this refuses codecs that are not for text
        return TextFile(path, gzipped, codecs.lookup(encoding).name.removesuffix("-sig"))
    except LookupError:
        raise UserError(f"dataset.encoding: there is no encoding named '{encoding}'.") from None


def _telling_block(file: TextFile) -> bytes:
    """The first accent may come after a million plain rows."""
    with file.stream() as stream:
        first = stream.read(_BLOCK)
        blocks = chain([first], iter(lambda: stream.read(_BLOCK), b""))
        return next(
            (block for block in islice(blocks, _BLOCKS_SEARCHED) if not block.isascii()), first
        )
