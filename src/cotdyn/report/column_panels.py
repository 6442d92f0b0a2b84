"""A grid of finished panels, wrapped into as many rows as one column needs. Lengths are in inches.

The panels are moved and not redrawn, so this serves any figure that `canvas.grid` makes.
"""

import math
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cotdyn.report import column, legends
from cotdyn.report.column import GAP, MARGIN, RIGHT, Block
from cotdyn.report.lettering import POINTS_PER_INCH, Lettering, rewrapped
from cotdyn.report.style import FONT
from cotdyn.report.ticks import Ticks

MOST_COLUMNS = 3
LEAST_WIDTH_EMS = 6.4  # This is in the font of the ticks.
MOST_NAME_WIDTH = 1.2
MOST_LEGEND_LINES = 4
# A panel is this many times as tall as it is wide. It takes the first with which all the
# panels stay within the height that leaves a page room for a paper's own caption.
ASPECTS = (0.85, 0.7, 0.55, 0.4, 0.25)
GOOD_HEIGHT = 6.5
LEAST_HEIGHT = 0.55
TITLE_PAD = 0.06
TITLE_SCALE = 7 / 8


class _Panel:
    """What a panel shows, and the room that it needs at some width."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self.x = Ticks.of(axes.xaxis)
        self.y = Ticks.of(axes.yaxis).wrapped(MOST_NAME_WIDTH)
        self.usual_height = axes.bbox.height / axes.figure.dpi
        self.title_lettering = Lettering.like(axes.title, TITLE_SCALE)
        self.legend = axes.get_legend()
        # A remark, such as why the panel is empty, lies at a place in the frame and not the data.
        self.remarks = [text for text in axes.texts if text.get_transform() is axes.transAxes]

    def title(self, width: float) -> str:
        return self.title_lettering.wrapped(self.axes.get_title(), width + GAP)

    def entries(self, width: float) -> list[str]:
        """Return the wrapped text of each of the legend's entries."""
        return legends.entries(self.legend, width + GAP) if self.legend else []

    def legend_height(self, width: float) -> float:
        return legends.height(self.legend, self.entries(width)) if self.legend else 0

    def fits(self, width: float) -> bool:
        """Return whether no word would be broken, and the legend would take few lines."""
        if width < LEAST_WIDTH_EMS * self.x.lettering.em:
            return False
        entries = self.entries(width)
        if len("\n".join(entries).splitlines()) > max(MOST_LEGEND_LINES, len(entries)):
            return False
        texts = [self.axes.title, *self.remarks, *(self.legend.get_texts() if self.legend else [])]
        wrapped = [self.title(width), *self.wrapped_remarks(width), *entries]
        return " ".join(wrapped).split() == " ".join(text.get_text() for text in texts).split()

    def wrapped_remarks(self, width: float) -> list[str]:
        return [rewrapped(text, width - GAP) for text in self.remarks]

    def height(self, width: float, aspect: float) -> float:
        remarks = GAP
        for text, lines in zip(self.remarks, self.wrapped_remarks(width), strict=True):
            remarks += Lettering.like(text).height(lines)
        names = len(self.y.labels) * (self.y.height + GAP)
        shapely = min(self.usual_height, max(LEAST_HEIGHT, aspect * width))
        return max(shapely, names, remarks)


class _Arrangement(NamedTuple):
    rows: list[list[_Panel]]
    lefts: list[float]  # The left edge of each column of panels.
    width: float
    y_labelled: set[_Panel]
    x_labelled: set[_Panel]


class _Heights(NamedTuple):
    """The heights of the parts of a row. A legend lies above its panel, where it hides no data."""

    title: float
    legend: float
    panel: float
    ticks: float


def blocks(figure: Figure, grid: Any, x_label: str, y_label: str, room: float) -> list[Block]:
    """Return the figure's own legends, its array of panels, and the labels of their axes."""
    rows, columns = grid.shape
    if rows == MOST_COLUMNS and columns > rows and columns % rows and columns % 2:
        grid = grid.T  # Its rows would wrap unevenly, and they fit as columns.
    panels = [_Panel(axes) for axes in grid.flat if axes.axison]
    if len(panels) * LEAST_HEIGHT / MOST_COLUMNS > room:
        return [column.space(math.inf)]  # Measuring so many panels would take seconds.
    above = [legends.block(legend) for legend in figure.legends]
    for aspect in ASPECTS:
        stacked = [*above, *_labelled_rows(panels, grid.shape[1], x_label, y_label, aspect)]
        if column.height_of(stacked) <= min(room, GOOD_HEIGHT):
            break
    return stacked


def _labelled_rows(
    panels: list[_Panel], usual_columns: int, x_label: str, y_label: str, aspect: float
) -> list[Block]:
    lettering = Lettering.of(FONT)
    # A label that is longer than the panels are tall needs further lines, and so further room.
    one_line = _arranged(panels, usual_columns, _beside(y_label, lettering))
    y_lines = lettering.wrapped(y_label, column.height_of(_rows(one_line, aspect)))
    arrangement = _arranged(panels, usual_columns, _beside(y_lines, lettering))
    rows = _rows(arrangement, aspect)

    def place_y_label(figure: Figure, top: float) -> None:
        middle = (MARGIN, top - column.height_of(rows) / 2)
        column.write(figure, middle, y_lines, lettering, va="center", rotation=90, ma="center")

    return [
        Block(0, place_y_label),
        *rows,
        column.paragraph(x_label, lettering, about=(arrangement.lefts[0] + RIGHT) / 2),
    ]


def _beside(y_label: str, lettering: Lettering) -> float:
    """Return the left edge of what lies beside the label."""
    return MARGIN + lettering.height(y_label) + GAP / 2 if y_label else MARGIN


def _arranged(panels: list[_Panel], usual_columns: int, left: float) -> _Arrangement:
    """Take the most columns in which every panel fits."""
    for count in range(min(MOST_COLUMNS, usual_columns), 1, -1):
        if count == MOST_COLUMNS and usual_columns % count and not usual_columns % (count - 1):
            continue  # With one column fewer, each of the usual rows starts a new row.
        arrangement = _in_columns(panels, count, left)
        if all(panel.fits(arrangement.width) for panel in panels):
            return arrangement
    return _in_columns(panels, 1, left)


def _in_columns(panels: list[_Panel], count: int, left: float) -> _Arrangement:
    rows = [panels[start : start + count] for start in range(0, len(panels), count)]
    y_labelled = _y_labelled(rows)
    shares_x = not all(panel.x.shown for panel in panels)
    x_labelled = set(panels[-count:] if shares_x else panels)

    overhang = max(GAP, *(panel.x.width for panel in panels)) / 2
    gaps = []  # This is the room to the left of each column.
    for index in range(count):
        labelled = [panel.y for panel in panels[index::count] if panel in y_labelled]
        labels = max((ticks.width + ticks.offset for ticks in labelled), default=0)
        gaps.append(max(labels, overhang) + (overhang + GAP / 2 if index else 0))
    width = (RIGHT - overhang - left - sum(gaps)) / count
    lefts = [left + sum(gaps[: index + 1]) + index * width for index in range(count)]
    return _Arrangement(rows, lefts, width, y_labelled, x_labelled)


def _y_labelled(rows: list[list[_Panel]]) -> set[_Panel]:
    """Where panels share their labels, leave out those that a panel's neighbour has too."""
    shares_y = not all(panel.y.shown for row in rows for panel in row)
    labelled = set()
    for row in rows:
        for index, panel in enumerate(row):
            if not (shares_y and index and panel.y.labels == row[index - 1].y.labels):
                labelled.add(panel)
    return labelled


def _rows(arrangement: _Arrangement, aspect: float) -> list[Block]:
    width = arrangement.width
    rows = []
    for row in arrangement.rows:
        labelled = [panel.x for panel in row if panel in arrangement.x_labelled]
        heights = _Heights(
            title=max(panel.title_lettering.height(panel.title(width)) for panel in row),
            legend=max(panel.legend_height(width) for panel in row) + TITLE_PAD,
            panel=max(panel.height(width, aspect) for panel in row),
            ticks=max((ticks.offset + ticks.height for ticks in labelled), default=GAP),
        )
        rows.append(Block(sum(heights) + GAP / 2, partial(_place_row, arrangement, row, heights)))
    return rows


def _place_row(
    arrangement: _Arrangement, row: list[_Panel], heights: _Heights, figure: Figure, top: float
) -> None:
    width = arrangement.width
    panel_top = top - heights.title - heights.legend
    for panel, left in zip(row, arrangement.lefts, strict=False):
        axes = panel.axes
        column.put(axes, left=left, top=panel_top, width=width, height=heights.panel)
        for text, lines in zip(panel.remarks, panel.wrapped_remarks(width), strict=True):
            text.set(text=lines, **Lettering.like(text).settings)
        pad = POINTS_PER_INCH * heights.legend
        axes.set_title(panel.title(width), y=1, pad=pad, **panel.title_lettering.settings)
        if panel.legend:
            settings = legends.settings(panel.legend, panel.entries(width))
            above = (0.5, 1 + TITLE_PAD / 2 / heights.panel)
            axes.legend(loc="lower center", bbox_to_anchor=above, **settings)
        axes.tick_params(
            labelleft=panel in arrangement.y_labelled, labelbottom=panel in arrangement.x_labelled
        )
        panel.x.apply(axes.xaxis)
        panel.y.apply(axes.yaxis)
