"""The one description of a chart, for a trial's figures and the report alike, and its layout."""

from dataclasses import dataclass, field, replace

from gradlab.reports.axis import Axis
from gradlab.reports.drawing import LINE_HEIGHT, Drawing, Line, Mark, Text, text_width, wrapped
from gradlab.reports.style import GRID, MUTED, shortened

MOST_CHARTS = 12  # of one kind in a report
MARGIN = 10


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    subtitle: str = ""
    marks: list[Mark] = field(default_factory=list)  # at values of the axes
    legend: dict[str, Mark] = field(default_factory=dict)
    width: float = 420  # at which a phone shows the text at nearly its full size
    plot_height: float = 250

    def add(self, mark: Mark, name: str = "") -> None:
        """A mark with a name gets an entry in the legend."""
        self.marks.append(mark)
        if name:
            self.legend[name] = mark

    def drawing(self) -> Drawing:
        """The drawing is as high as its text needs, so that none is cut off."""
        drawing = Drawing(self.width)
        drawing.add_paragraph(self.title, bold=True)
        drawing.add_paragraph(self.subtitle, MUTED)
        top = drawing.height + LINE_HEIGHT
        left = self._draw_y_axis(drawing, top)
        width, height = self.width - left - MARGIN, self.plot_height
        drawing.plot, drawing.height = (left, top, width, height), top + height
        self._draw_x_axis(drawing)
        self._draw_legend(drawing)
        drawing.height += LINE_HEIGHT
        for mark in self.marks:
            x, y = left + width * self.x.place(mark.x), top + height * (1 - self.y.place(mark.y))
            drawing.plotted.append(replace(mark, x=x, y=y))
        return drawing

    def _draw_y_axis(self, drawing: Drawing, top: float) -> float:
        """Returns where the plot's left edge is."""
        left: float = MARGIN
        for line in wrapped(self.y.label, self.plot_height + LINE_HEIGHT):
            drawing.marks.append(Text(left + 2, top + self.plot_height / 2, line, upright=True))
            left += LINE_HEIGHT
        left += max((text_width(label) for _, label in self.y.ticks), default=0) + 4
        for value, label in self.y.ticks:
            y = top + self.plot_height * float(1 - self.y.place(value))
            drawing.marks.append(Line([left, self.width - MARGIN], [y, y], GRID, 1))
            drawing.marks.append(Text(left - 5, y, label, MUTED, anchor=1))
        return left

    def _draw_x_axis(self, drawing: Drawing) -> None:
        """Labels break between words. One that still runs into its neighbour moves down a row."""
        left, top, width, height = drawing.plot
        bottom = top + height
        words = [word for _, label in self.x.ticks for word in label.split()]
        room = max([width / max(len(self.x.ticks), 1), *map(text_width, words)])
        labels = [wrapped(label, room) for _, label in self.x.ticks]
        row_height = LINE_HEIGHT * max(map(len, labels), default=0)
        row_ends: dict[int, float] = {}
        for (value, _), lines in zip(self.x.ticks, labels, strict=True):
            x = left + width * float(self.x.place(value))
            drawing.marks.append(Line([x, x], [top, bottom], GRID, 1))
            half = max(map(text_width, lines), default=0) / 2 + 2
            x = min(max(x, half), self.width - half)
            row = next((row for row, end in row_ends.items() if end <= x - half), len(row_ends))
            row_ends[row] = x + half
            for n, line in enumerate(lines):
                y = bottom + 12 + row * row_height + n * LINE_HEIGHT
                drawing.marks.append(Text(x, y, line, MUTED))
        drawing.marks.append(Line([left, left + width], [bottom, bottom], MUTED, 1))
        drawing.height += len(row_ends) * row_height - 4
        for line in wrapped(self.x.label, width):
            drawing.height += LINE_HEIGHT
            drawing.marks.append(Text(left + width / 2, drawing.height, line))

    def _draw_legend(self, drawing: Drawing) -> None:
        x, key_width = self.width, 28
        drawing.height += 4 if self.legend else 0
        for name, mark in self.legend.items():
            name = shortened(name, 150)
            if x + key_width + text_width(name) > self.width - MARGIN:
                x, drawing.height = MARGIN, drawing.height + LINE_HEIGHT + 2
            y = drawing.height
            if isinstance(mark, Line):
                drawing.marks.append(replace(mark, x=[x, x + key_width - 5], y=[y, y], tip=""))
            else:
                drawing.marks.append(replace(mark, x=x + key_width / 2, y=y, tip=""))
            for row, words in enumerate(wrapped(name, self.width - key_width - 2 * MARGIN)):
                drawing.height = y + row * LINE_HEIGHT
                drawing.marks.append(Text(x + key_width, drawing.height, words, anchor=0))
            x += key_width + text_width(name) + 12
