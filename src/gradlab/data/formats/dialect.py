"""What separates the fields in a text file's lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from statistics import mode

from gradlab.data.formats.header import is_comment

Splitter = Callable[[Iterable[str]], Iterator[list[str]]]

# Of delimiters that fit equally well the first wins: commas also occur inside numbers.
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}

_SPACED = re.compile(r"\S  +\S|(?<!\S)-?[\d.]+ (?!\d{3}(?![\d.]))-?[\d.]+(?!\S)")

csv.field_size_limit(16 << 20)


def find_delimiter(top: list[str]) -> str:
    """The one that cuts the most lines into the same number of fields."""
    lines = _with_fields(top)
    fits = {d: _agreement(splitter(lines, d), lines) for d in DELIMITERS.values()}
    spaces = fits.pop(" ")
    best = max(fits, key=fits.__getitem__)
    # Any file has spaces here and there, so they count only if they align it, or nothing else fits.
    aligned = sum("  " in line for line in lines) > len(lines) / 2
    if best == "\t" and fits[best] > 0.5:
        is_mixed = spaces > fits[best] + 0.1 or (spaces >= fits[best] and _has_spaced_fields(lines))
        return " " if is_mixed else best
    if spaces > max(0.5, fits[best]) and (aligned or fits[best] < 0.5):
        return " "
    return best if fits[best] else ","


def guessed(delimiter: str) -> str:
    name = next(name for name, character in DELIMITERS.items() if character == delimiter)
    return f"It was read as {name}-separated; dataset.delimiter changes that."


def is_filler(line: str) -> bool:
    return is_comment(line) or not line.strip(" \t\r\n,;|\x1a")


def is_padded(top: list[str], delimiter: str) -> bool:
    """Whether a spreadsheet split the lines at their decimal commas, and evened them out."""
    lines = _with_fields(top)
    is_even = len({line.count(",") for line in lines}) == 1
    return delimiter != "," and is_even and any(line.rstrip().endswith(",") for line in lines)


def _with_fields(lines: list[str]) -> list[str]:
    return [line for line in lines if not is_filler(line)]


def _has_spaced_fields(lines: list[str]) -> bool:
    """Whether what lies between tabs is mostly several fields: aligned ones, or bare numbers."""
    return sum(bool(_SPACED.search(line)) for line in lines) > len(lines) / 2


def _agreement(split: Splitter, lines: list[str]) -> float:
    widths = Counter(map(len, split(lines)))
    shares = [rows / widths.total() for width, rows in widths.items() if width > 1]
    return max(shares, default=0)


def splitter(top: list[str], delimiter: str) -> Splitter:
    if delimiter != " ":
        return partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    top = _with_fields(top)
    splitters: list[Splitter] = [at_spaces, _at_gaps, partial(_at_edges, _right_edges(top))]
    return max(splitters, key=lambda split: _agreement(split, top))


def at_spaces(lines: Iterable[str]) -> Iterator[list[str]]:
    # A remark is cut to its #, or its words might pass for a row.
    spaced = (line.strip().replace("\t", " ") for line in lines)
    stripped = ("#" if line.startswith("# ") else line for line in spaced)
    return csv.reader(stripped, delimiter=" ", skipinitialspace=True)


def _at_gaps(lines: Iterable[str]) -> Iterator[list[str]]:
    """For aligned columns whose names or values have single spaces in them."""
    return (re.split(r"\s{2,}|\t", line.strip()) for line in lines)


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
