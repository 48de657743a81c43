"""A chart of the sweep report, as shapes for its template to write out as SVG."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gradlab.reports.axis import Axis
from gradlab.reports.verdict import as_number

MOST_CHARTS = 12  # of one kind
MOST_NAMES = 14  # in a legend, or along an axis


class Mark(NamedTuple):
    kind: str  # its class in the style sheet
    path: str
    colour: str
    tip: str


@dataclass
class Chart:
    WIDTH: ClassVar = 520
    HEIGHT: ClassVar = 320
    LEFT: ClassVar = 76
    RIGHT: ClassVar = 500
    TOP: ClassVar = 12
    BOTTOM: ClassVar = 272

    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    legend_title: str = ""
    legend: dict[str, str] = field(default_factory=dict)
    remark: str = ""

    @property
    def is_crowded(self) -> bool:
        """Whether neighbouring labels along the bottom would collide unless slanted."""
        labels = [(self.across(value), len(label)) for value, label in self.x.ticks if label]
        return any(b - a < 3.6 * (m + n) + 4 for (a, m), (b, n) in pairwise(labels))

    def across(self, values: ArrayLike) -> np.ndarray:
        return (self.LEFT + self.x.place(values) * (self.RIGHT - self.LEFT)).round(1)

    def down(self, values: ArrayLike) -> np.ndarray:
        return (self.BOTTOM - self.y.place(values) * (self.BOTTOM - self.TOP)).round(1)

    def line(self, kind: str, x: ArrayLike, y: ArrayLike, colour: str, tip: str = "") -> None:
        points = zip(self.across(x).tolist(), self.down(y).tolist(), strict=True)
        self.marks.append(Mark(kind, "M" + " ".join(f"{x},{y}" for x, y in points), colour, tip))

    def point(self, kind: str, x: float, y: float, colour: str, tip: str) -> None:
        """A dot, or a cross. One that is off the scale sits at its edge."""
        top = np.clip(self.down(y), self.TOP + 6, self.BOTTOM - 4)
        shape = "m-4-4l8 8m0-8l-8 8" if kind == "cross" else "h0"
        self.marks.append(Mark(kind, f"M{self.across(x)},{top}{shape}", colour, tip))


def brief(value: str) -> str:
    """A search tries values such as 0.03566929395492823."""
    number = as_number(value)
    return value if number is None or len(value) < 9 else f"{number:.4g}"


def labelled_axis(values: ArrayLike, label: str, log: bool) -> Axis:
    return Axis.spanning(values, f"{label} (log scale)" if log else label, log)
