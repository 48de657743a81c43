"""Drawings on matplotlib's renderers."""

import io
import math
import warnings
import zlib
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image

from gradlab.reports.drawing import Dots, Drawing, Line, Mark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 72  # at which a point is a pixel
# DejaVu Sans comes with matplotlib; the others supply Chinese, Japanese and Korean if installed.
FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Droid Sans Fallback",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)


def png(*drawings: Drawing) -> bytes:
    """The drawings in a square. Every trial has several such images, and one takes about 2 ms this
    way, where a Figure with Axes takes 30 ms or more, and longer still to import."""
    columns = math.ceil(math.sqrt(len(drawings)))
    width, height = int(drawings[0].width), int(max(drawing.height for drawing in drawings))
    renderer = RendererAgg(columns * width, math.ceil(len(drawings) / columns) * height, DPI)
    np.asarray(renderer.buffer_rgba()).fill(255)
    for position, drawing in enumerate(drawings):
        row, column = divmod(position, columns)
        _draw(renderer, drawing, column * width, renderer.height - row * height)
    size, encoded = (renderer.width, renderer.height), io.BytesIO()
    image = Image.frombytes("RGB", size, renderer.buffer_rgba(), "raw", "RGBX")
    colours = {mark.colour for each in drawings for mark in each.marks + each.plotted}
    image = image.quantize(palette=_tints(*sorted(colours)), dither=Image.Dither.NONE)
    image.save(encoded, "png", compress_type=zlib.Z_RLE)
    return encoded.getvalue()


def figure(drawing: Drawing) -> "Figure":
    """For saving in any format and at any resolution."""
    from matplotlib.figure import Figure

    class Picture(Artist):
        def draw(self, renderer: RendererBase) -> None:
            _draw(renderer, drawing, 0, drawing.height)

    sheet = Figure((drawing.width / DPI, drawing.height / DPI))
    sheet.add_axes((0, 0, 1, 1)).set_axis_off()  # a notebook shows no figure that has none
    sheet.add_artist(Picture())
    return sheet


def _draw(renderer: RendererBase, drawing: Drawing, left: float, top: float) -> None:
    scale = np.asarray(renderer.points_to_pixels(1)).item()
    to_device = Affine2D().scale(1, -1).translate(left, top).scale(scale)
    plot = Bbox(np.sort(to_device.transform(Bbox.from_bounds(*drawing.plot)), axis=0))
    for marks, clip in (drawing.marks, None), (drawing.plotted, plot):
        for mark in marks:
            _paint(renderer, mark, to_device, clip)


def _paint(renderer: RendererBase, mark: Mark, to_device: Affine2D, clip: Bbox | None) -> None:
    pen = renderer.new_gc()
    pen.set_clip_rectangle(clip)
    pen.set_linewidth(mark.width if isinstance(mark, Line) else 0)
    pen.set_foreground(mark.colour)
    points = np.array([mark.x, mark.y]).T.reshape(-1, 2)
    if isinstance(mark, Line):
        pen.set_dashes(0, mark.dashes or None)
        renderer.draw_path(pen, Path(points), to_device, to_rgba(mark.fill) if mark.fill else None)
    elif isinstance(mark, Dots):
        size = Affine2D().scale(mark.radius * to_device.get_matrix()[0, 0])
        fill = to_rgba(mark.colour, mark.opacity)
        renderer.draw_markers(pen, Path.unit_circle(), size, Path(points), to_device, fill)
    else:
        pen.set_snap(False)
        outlines, codes = _letters(mark.text, mark.size, mark.bold, mark.anchor, mark.upright)
        letters = Path(outlines + points.round(), codes)
        renderer.draw_path(pen, letters, to_device, to_rgba(mark.colour))


@lru_cache(maxsize=2048)
def _letters(text: str, size: int, bold: bool, anchor: float, upright: bool) -> tuple:
    """Setting a text takes twenty times as long as filling its outlines, so it is done once."""
    weight = 700 if bold else 400
    font = FontProperties(family=_installed_fonts(weight), weight=weight)
    with warnings.catch_warnings(action="ignore"):  # a letter that no font has becomes a box
        points, codes = text_to_path.get_text_path(font, text, ismath=False)
    points = np.reshape(points, (-1, 2)) * size / text_to_path.FONT_SCALE
    points -= anchor * points[:, 0].max(initial=0), round(0.35 * size)
    turn = Affine2D().rotate_deg(90 if upright else 0).scale(1, -1)
    return turn.transform(points), np.array(codes, Path.code_type)


@cache
def _tints(*colours: str) -> Image.Image:
    """A palette leaves a third of the bytes to compress, and a given one needs no search."""
    tints = np.linspace(255, 255 * to_rgba_array(colours)[:, :3], min(20, 256 // len(colours)))
    tints[tints.min(axis=2) > 246] = 255  # Pillow matches coarsely, and would take these for white
    palette = Image.new("P", (1, 1))
    palette.putpalette(tints.round().astype(np.uint8).tobytes())
    return palette


@cache
def _installed_fonts(weight: int) -> list[str]:
    """matplotlib logs a complaint for each font or weight that it is asked for in vain."""
    installed = {font.name for font in fontManager.ttflist if font.weight == weight}
    return [name for name in FONTS if name in installed]
