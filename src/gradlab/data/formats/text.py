"""Text files, gzipped or not, in any encoding."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa

from gradlab.errors import UserError

_BLOCK, _BLOCKS_SEARCHED = 1 << 20, 256
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949"]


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
    """`usual` is tried first for a file that is not Unicode."""
    if encoding is None:
        with TextFile(path, gzipped, "ascii").stream() as stream:
            blocks = islice(iter(lambda: stream.read(_BLOCK), b""), _BLOCKS_SEARCHED)
            sample = next(blocks, b"")
            if sample.isascii() and not _is_wide(sample):  # which tells nothing yet
                sample = next((block for block in blocks if not block.isascii()), sample)
        encoding = _encoding(sample, usual)
    if encoding is None:
        raise UserError(f"{path.name} is not text, Excel or Parquet, or needs dataset.encoding.")
    try:
        "a".encode(encoding)  # unlike a lookup, this refuses codecs that are not for text
        return TextFile(path, gzipped, codecs.lookup(encoding).name.removesuffix("-sig"))
    except LookupError:
        raise UserError(f"dataset.encoding: there is no encoding named '{encoding}'.") from None


def _is_wide(sample: bytes) -> bool:
    return sample[:64].count(0) > 3 or sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _encoding(sample: bytes, usual: str | None) -> str | None:
    wide = _is_wide(sample)
    for encoding in [] if wide else ["utf-8", usual or "utf-8"]:
        try:
            codecs.getincrementaldecoder(encoding)().decode(sample, len(sample) < _BLOCK)
            return encoding
        except UnicodeError:
            continue

    from charset_normalizer import from_bytes

    if wide:
        fits = from_bytes(
            sample[:4096], cp_isolation=["utf_16", "utf_16_le", "utf_16_be", "utf_32"], threshold=1
        )
    else:
        telling = [line for line in sample.splitlines() if not line.isascii()]
        fits = from_bytes(b"\n".join(telling[:200]), cp_isolation=_CODE_PAGES, threshold=1)
    best = fits.best()
    # A few accents fit several code pages about equally well, and Western is by far the likeliest.
    for fit in fits:
        if best and "cp1252" in fit.could_be_from_charset and fit.chaos <= best.chaos + 0.1:
            return "cp1252"
    return best.encoding if best else None
