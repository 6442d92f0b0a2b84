"""What figures are drawn on: a title, a caption, and a grid of panels between them.

Margins are set by hand, in inches. On a grid of 72 panels a layout engine takes longer than the
drawing. A figure is always drawn at its usual width first, and says how it would fill one column.
"""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from cotdyn.analysis import Measured, captions
from cotdyn.plumbing import escape_controls
from cotdyn.records import ModelInfo
from cotdyn.report import column, column_panels
from cotdyn.report.lettering import Lettering
from cotdyn.report.style import GREY, size

# These are in inches.
MIN_WIDTH = 6.5
TITLE_HEIGHT = 0.35
CAPTION_LINE_HEIGHT = 0.125
CAPTION_CHARACTERS_PER_INCH = 19
MODELS_PER_ROW = 4


# This measures the blocks that lie between a narrow figure's title and its caption. It is given
# the inches that a page leaves for them.
InColumn = Callable[[float], list[column.Block]]


class Drawn(Figure):
    """A figure that knows its title and caption, and the numbers that it plots."""

    in_column: InColumn  # Whatever fills a canvas sets this.

    def __init__(self, size: tuple[float, float], heading: str, notes: Sequence[str]) -> None:
        super().__init__(size)
        self.heading = escape_controls(heading)
        self.notes = [escape_controls(note) for note in notes]
        self.caveat_labels = escape_controls("; ".join(captions.caveat_labels(notes)))
        self.framing: list[Text] = []  # A bare figure lacks these texts.
        self.data: list[pd.DataFrame] = []  # These go into the CSV file beside the figure.

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as a plain `Figure`, which is all that a worker needs for its pictures.

        The worker is thus spared the import of the analysis, and `in_column` may be a lambda.
        """
        state = cast(dict[str, Any], self.__getstate__())
        kept = {name: value for name, value in state.items() if name not in ("in_column", "data")}
        return Figure, (), kept


class Canvas(NamedTuple):
    figure: Drawn
    # The free space between the caption and the title, as fractions of the figure's height.
    bottom: float
    top: float


def keep(axes: Axes, numbers: pd.DataFrame) -> None:
    """Keep plotted numbers for the CSV file beside the figure."""
    cast(Drawn, axes.figure).data.append(numbers)


def canvas(title: str, notes: Sequence[str], *, width: float, height: float) -> Canvas:
    """Make a figure with `height` free inches between its caption and its title."""
    width = max(width, MIN_WIDTH)
    lines = []
    for note in notes:
        lines += textwrap.wrap(escape_controls(note), int(width * CAPTION_CHARACTERS_PER_INCH))
    caption_height = 0.15 + CAPTION_LINE_HEIGHT * len(lines)
    total = caption_height + height + TITLE_HEIGHT

    figure = Drawn((width, total), title, notes)
    left = 0.1 / width
    heading = figure.text(
        left, 1 - 0.08 / total, escape_controls(title), va="top", fontsize=size(10), weight="bold"
    )
    caption = figure.text(
        left,
        0.06 / total,
        "\n".join(lines),
        va="bottom",
        fontsize=size(6.5),
        color=GREY,
        linespacing=1.3,
    )
    figure.framing = [heading, caption]
    return Canvas(figure, bottom=caption_height / total, top=1 - TITLE_HEIGHT / total)


def grid(
    measured: Measured,
    title: str,
    note: str,
    *,
    rows: int,
    columns: int,
    x_label: str = "",
    y_label: str = "",
    panel_inches: tuple[float, float] = (1.75, 1.45),
    left_inches: float = 0.65,
    column_gap: float = 0.16,
    judged: bool = False,
) -> tuple[Drawn, Any]:
    """Return a figure whose caption describes the run, and its (rows, columns) array of panels.

    `column_gap` is a share of a panel's width.
    """
    panel_width, panel_height = panel_inches
    figure, bottom, top = canvas(
        title,
        [note, *captions.provenance(measured, judged=judged)],
        width=left_inches + 0.2 + panel_width * columns,
        height=0.6 + panel_height * rows,
    )
    width, height = figure.get_size_inches()
    box = {
        "left": left_inches / width,
        "right": 1 - 0.2 / width,
        "bottom": bottom + 0.45 / height,
        "top": top - 0.32 / height,
        "wspace": column_gap,
        "hspace": 0.42,
    }
    panels = figure.subplots(rows, columns, squeeze=False, gridspec_kw=box)
    middle_x = (box["left"] + box["right"]) / 2
    middle_y = (box["bottom"] + box["top"]) / 2
    figure.text(middle_x, bottom + 0.05 / height, x_label, ha="center", va="bottom")
    figure.text(0.1 / width, middle_y, y_label, va="center", rotation=90)
    figure.in_column = partial(column_panels.blocks, figure, panels, x_label, y_label)
    return figure, panels


def per_model(
    measured: Measured,
    title: str,
    note: str,
    *,
    x_label: str,
    y_label: str,
    panel_inches: tuple[float, float],
) -> tuple[Drawn, list[tuple[ModelInfo, Axes]]]:
    """Return a figure, and each model with a panel of its own."""
    models = measured.manifest.models
    columns = min(MODELS_PER_ROW, len(models))
    figure, panels = grid(
        measured,
        title,
        note,
        rows=math.ceil(len(models) / columns),
        columns=columns,
        x_label=x_label,
        y_label=y_label,
        panel_inches=panel_inches,
    )
    for spare in panels.flat[len(models) :]:
        spare.set_axis_off()
    return figure, list(zip(models, panels.flat, strict=False))


def say_why_empty(axes: Axes, why: str) -> None:
    axes.text(
        0.5,
        0.5,
        textwrap.fill(why, 24),
        transform=axes.transAxes,
        ha="center",
        va="center",
        color=GREY,
        fontsize=size(7),
    )


def nothing_to_draw(measured: Measured, title: str, why: str) -> Drawn:
    figure, bottom, top = canvas(title, captions.provenance(measured), width=MIN_WIDTH, height=1.2)
    axes = figure.add_axes((0, bottom, 1, top - bottom))
    axes.set_axis_off()
    say_why_empty(axes, why)
    figure.in_column = lambda room: [
        column.cleared(),
        column.paragraph(why, Lettering.of(7), about=column.WIDTH / 2, color=GREY),
    ]
    return figure


def error_bars(rows: pd.DataFrame, name: str) -> Any:
    """Return an estimate's two margins as matplotlib takes them. Without an interval they are 0."""
    below = rows[name] - rows[f"{name}_low"]
    above = rows[f"{name}_high"] - rows[name]
    return [below.clip(0).fillna(0), above.clip(0).fillna(0)]
