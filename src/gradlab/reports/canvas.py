"""Plots drawn straight onto matplotlib's Agg renderer.

A sweep draws four figures for every trial. A matplotlib Figure spends nearly all of its time on
laying out ticks and text; here the layout is fixed, and each piece of text is rendered only once.
"""

import io
import warnings
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, IdentityTransform
from numpy.typing import ArrayLike
from PIL import Image

from gradlab.reports.axis import Axis
from gradlab.reports.style import GRID, INK, MUTED, shortened

DPI = 72  # at which a point is a pixel
TEXT_SIZE = 12
# DejaVu Sans comes with matplotlib; the others supply Chinese, Japanese and Korean if installed.
FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Droid Sans Fallback",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)
PIXELS = IdentityTransform()


class Canvas:
    """A white image. Positions are in pixels from its lower left corner."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.renderer = RendererAgg(width, height, DPI)
        np.asarray(self.renderer.buffer_rgba()).fill(255)

    def title(self, title: str, subtitle: str) -> None:
        self.text(16, self.height - 20, shortened(title, 66), size=15, bold=True)
        self.text(16, self.height - 41, shortened(subtitle, 96), colour=MUTED)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: float = 0,
        colour: str = INK,
        size: int = TEXT_SIZE,
        bold: bool = False,
        upright: bool = False,
    ) -> None:
        """Write one line. `anchor` is the share of its length that comes before the position."""
        image = _lettering(text, colour, size, bold)
        thickness, length, _ = image.shape
        if upright:
            image, x, y = np.rot90(image, -1), x - thickness / 2, y - anchor * length
        else:
            x, y = x - anchor * length, y - thickness / 2
        self.renderer.draw_image(_pen(INK), round(x), round(y), image)

    def rule(
        self, x0: float, y0: float, x1: float, y1: float, colour: str, width: float = 1
    ) -> None:
        self.renderer.draw_path(_pen(colour, width), Path([(x0, y0), (x1, y1)]), PIXELS)

    def legend(self, colours: dict[str, str], y: float) -> None:
        """One row of entries, ending at the right margin."""
        x = self.width - 20
        for label, colour in reversed(colours.items()):
            self.text(x, y, label, anchor=1)
            x -= text_width(label) + 38
            self.rule(x + 16, y, x + 33, y, colour, width=3)

    def png(self) -> bytes:
        size = self.width, self.height
        image = Image.frombuffer("RGBX", size, self.renderer.buffer_rgba(), "raw", "RGBX", 0, 1)
        encoded = io.BytesIO()
        # A palette leaves a third of the bytes to compress, which is most of a figure's cost.
        image = image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
        image.save(encoded, "png", compress_level=1)
        return encoded.getvalue()


@dataclass
class Panel:
    """A pair of axes on a canvas. Positions are data values, and marks are clipped to the box."""

    canvas: Canvas
    box: Bbox
    x: Axis
    y: Axis

    @classmethod
    def framed(
        cls, canvas: Canvas, x: Axis, y: Axis, area: Bbox | None = None, rows: bool = True
    ) -> "Panel":
        """Draw the grid and labels within `area`, by default all that is below the title."""
        area = area or Bbox.from_extents(0, 0, canvas.width, canvas.height - 60)
        widest = max((text_width(label) for _, label in y.ticks), default=0)
        left = area.x0 + widest + (40 if y.label else 22)
        box = Bbox.from_extents(left, area.y0 + 50, area.x1 - 24, area.y1)
        (left, bottom), (right, top) = box.get_points()
        for value, label in x.ticks:
            at = left + float(x.place(value)) * (right - left)
            canvas.rule(at, bottom, at, top, GRID)
            canvas.text(at, bottom - 12, label, anchor=0.5, colour=MUTED)
        for value, label in y.ticks:
            at = bottom + float(y.place(value)) * (top - bottom)
            if rows:
                canvas.rule(left, at, right, at, GRID)
            canvas.text(left - 6, at, label, anchor=1, colour=MUTED if rows else INK)
        canvas.rule(left, bottom, right, bottom, MUTED)
        x_label = shortened(x.label, int(right - left) // 7)
        y_label = shortened(y.label, int(top - bottom) // 6)
        canvas.text((left + right) / 2, bottom - 33, x_label, anchor=0.5)
        canvas.text(area.x0 + 18, (bottom + top) / 2, y_label, anchor=0.5, upright=True)
        return cls(canvas, box, x, y)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1.8, dashed: bool = False
    ) -> None:
        pen = _pen(colour, width, self.box, dashed)
        self.canvas.renderer.draw_path(pen, Path(self.pixels(x, y)), PIXELS)

    def dots(
        self, x: ArrayLike, y: ArrayLike, colour: str, radius: float = 4, opacity: float = 1
    ) -> None:
        self.canvas.renderer.draw_markers(
            _pen(colour, 0, self.box),
            Path.unit_circle(),
            Affine2D().scale(radius),
            Path(self.pixels(x, y)),
            PIXELS,
            to_rgba(colour, opacity),
        )

    def pixels(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        return self.box.p0 + np.column_stack([self.x.place(x), self.y.place(y)]) * self.box.size


def text_width(text: str) -> int:
    return _lettering(text, MUTED, TEXT_SIZE, False).shape[1]


def _pen(
    colour: str, width: float = 1, clip: Bbox | None = None, dashed: bool = False
) -> GraphicsContextBase:
    pen = GraphicsContextBase()
    pen.set_foreground(colour)
    pen.set_linewidth(width)
    pen.set_clip_rectangle(clip)
    if dashed:
        pen.set_dashes(0, [5, 4])
    return pen


@lru_cache(maxsize=2048)
def _lettering(text: str, colour: str, size: int, bold: bool) -> np.ndarray:
    """The text as RGBA pixels, bottom row first. Dollar signs are never read as mathematics."""
    weight = 700 if bold else 400
    font = FontProperties(family=_installed_fonts(weight), size=size, weight=weight)
    scratch = RendererAgg((len(text) + 1) * size * 2, size + 6, DPI)
    with warnings.catch_warnings(action="ignore"):  # a letter that no font has becomes a box
        scratch.draw_text(_pen(colour), 1, size + 1, text, font, 0)
    pixels = np.asarray(scratch.buffer_rgba())
    inked = np.flatnonzero(pixels[:, :, 3].any(axis=0))
    return pixels[::-1, : inked.max(initial=0) + 1].copy()


@cache
def _installed_fonts(weight: int) -> list[str]:
    """matplotlib logs a complaint for each font or weight that it is asked for in vain."""
    installed = {font.name for font in fontManager.ttflist if font.weight == weight}
    return [name for name in FONTS if name in installed]
