"""A picture as plain marks, which the report writes as SVG and `canvas` hands to matplotlib."""

import textwrap
from dataclasses import dataclass, field
from functools import lru_cache

from numpy.typing import ArrayLike

from gradlab.reports.style import INK, shortened

TEXT_SIZE = 13
LINE_HEIGHT = 18
BOLD = 1.15  # how much wider bold text is


@dataclass
class Line:
    x: ArrayLike
    y: ArrayLike
    colour: str
    width: float = 1.8
    dashes: tuple[float, ...] = ()
    fill: str | None = None
    tip: str = ""


@dataclass
class Dots:
    x: ArrayLike
    y: ArrayLike
    colour: str
    radius: float = 4
    opacity: float = 1
    tip: str = ""


@dataclass
class Text:
    x: float
    y: float  # of the middle of its letters
    text: str
    colour: str = INK
    anchor: float = 0.5  # the share of its length that comes before x: 0, 0.5 or 1
    size: int = TEXT_SIZE
    bold: bool = False
    upright: bool = False
    tip: str = ""


Mark = Line | Dots | Text


@dataclass
class Drawing:
    """Positions are in pixels from the upper left corner."""

    width: float
    height: float = 0
    marks: list[Mark] = field(default_factory=list)
    plot: tuple[float, float, float, float] = (0, 0, 0, 0)  # left, top, width, height
    plotted: list[Mark] = field(default_factory=list)  # lie on top, and are clipped to the plot

    def add_paragraph(self, text: str, colour: str = INK, bold: bool = False) -> None:
        """Grow downwards by the lines that the text needs."""
        for line in wrapped(text, (self.width - 20) / (BOLD if bold else 1)):
            self.height += LINE_HEIGHT
            self.marks.append(Text(10, self.height, line, colour, anchor=0, bold=bold))


def box(left: float, top: float, right: float, bottom: float, fill: str, edge: str) -> Line:
    x, y = [left, right, right, left, left], [top, top, bottom, bottom, top]
    return Line(x, y, edge, width=1, fill=fill)


@lru_cache(maxsize=2048)
def text_width(text: str) -> float:
    """A generous guess, since the report is set in whatever font its reader has."""
    narrow = sum(letter in " ,.:;()[]-fijlrt" for letter in text)
    broad = sum(letter in "%=mw" or letter.isupper() or not letter.isascii() for letter in text)
    return TEXT_SIZE * (0.64 * len(text) - 0.25 * narrow + 0.36 * broad)


@lru_cache(maxsize=2048)
def wrapped(text: str, room: float) -> list[str]:
    text = shortened(text, 150)
    if text and text_width(text) <= room:
        return [text]
    for letters in range(len(text), 0, -1):
        lines = textwrap.wrap(text, letters, break_on_hyphens=False)
        if max(map(text_width, lines)) <= room:
            return lines
    return []
