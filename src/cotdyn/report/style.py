"""What all figures share: colours, the grid of panels, the caption, and a user's own style."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from typing import Any, cast

import pandas as pd
from matplotlib import rc_context, rcParams, rcParamsDefault, style
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

from cotdyn.analysis import Measured
from cotdyn.errors import CotdynError, unknown
from cotdyn.plumbing import inert
from cotdyn.records import ModelInfo
from cotdyn.report import captions, looks

# Okabe and Ito's colour-blind safe palette.
PAPER_COLOURS = {"instruction": "#0072B2", "reasoning": "#009E73", "distilled": "#D55E00"}
OTHER_COLOURS = ["#CC79A7", "#56B4E9", "#E69F00", "#000000"]
GREY = "#555555"
MIN_WIDTH, LINE = 6.5, 0.125  # inches
# Layouts are in inches, for a font of this size. A style with a larger one enlarges the whole figure.
FONT = 8
SIZES: Any = {"axes.titlesize": 8, "legend.fontsize": 7, "xtick.labelsize": 7, "ytick.labelsize": 7}
STYLE: Any = dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False) | {
    "pdf.fonttype": 42
}
# No style switches these on: a question's $ is a dollar sign, and the margins are set by hand.
NEVER: Any = (
    "text.parse_math",
    "text.usetex",
    "figure.autolayout",
    "figure.constrained_layout.use",
)


class Drawn(Figure):
    """A figure that knows its title and caption, and the numbers that it plots."""

    def __init__(self, size: tuple[float, float], heading: str, notes: Sequence[str]) -> None:
        super().__init__(size)
        self.heading = inert(heading)
        self.notes = list(map(inert, notes))
        self.framing: list[Text] = []  # what a bare figure lacks
        self.data: list[pd.DataFrame] = []


def keep(axes: Axes, numbers: pd.DataFrame) -> None:
    """For the CSV file beside the figure."""
    cast(Drawn, axes.figure).data.append(numbers)


@contextmanager
def styled(name: str | None) -> Iterator[None]:
    """cotdyn's settings, under those of the user's matplotlibrc or notebook, under the named style's."""
    own: Any = {"font.size": FONT} | STYLE | looks.changed()
    with rc_context(own):
        try:
            style.use(name or {})
        except OSError:
            raise CotdynError(
                f"{unknown('style', str(name), style.available)} Or give a file's path."
            ) from None
        set_by_user = looks.changed()
        rcParams.update(
            {key: size(points) for key, points in SIZES.items() if key not in set_by_user}
        )
        rcParams.update(dict.fromkeys(NEVER, False))
        yield


def size(points: float) -> float:
    return points * rcParams["font.size"] / FONT


def _colours_of_the_style() -> list[str]:
    own = rcParams["axes.prop_cycle"] != rcParamsDefault["axes.prop_cycle"]
    return list(map(to_hex, rcParams["axes.prop_cycle"].by_key().get("color", []))) if own else []


def palette(usual: Sequence[str]) -> list[str]:
    """The style's own colours, if it has any."""
    return list(islice(cycle(_colours_of_the_style() or usual), len(usual)))


def colours(measured: Measured) -> dict[str, str]:
    if own := _colours_of_the_style():
        return dict(zip(measured.groups, cycle(own), strict=False))
    unused = [colour for group, colour in PAPER_COLOURS.items() if group not in measured.groups]
    spare = cycle([*OTHER_COLOURS, *unused])
    return {group: PAPER_COLOURS.get(group) or next(spare) for group in measured.groups}


def canvas(
    title: str, notes: Sequence[str], width: float, height: float
) -> tuple[Drawn, float, float]:
    """A figure with its title and caption, and the bottom and top, as fractions, of the `height` inches between."""
    width = max(width, MIN_WIDTH)
    lines = [line for text in notes for line in textwrap.wrap(inert(text), int(width * 19))]
    below, above = 0.15 + LINE * len(lines), 0.35
    total = below + height + above
    figure, x = Drawn((width, total), title, notes), 0.1 / width
    figure.framing = [
        figure.text(x, 1 - 0.08 / total, inert(title), va="top", fontsize=size(10), weight="bold"),
        figure.text(
            x,
            0.06 / total,
            "\n".join(lines),
            va="bottom",
            fontsize=size(6.5),
            color=GREY,
            linespacing=1.3,
        ),
    ]
    return figure, below / total, 1 - above / total


def grid(
    measured: Measured,
    title: str,
    note: str,
    shape: tuple[int, int],
    labels: Sequence[str],
    panel: tuple[float, float] = (1.75, 1.45),
    left: float = 0.65,
    judged: bool = False,
) -> tuple[Drawn, Any]:
    """Margins are set in inches: a layout engine takes longer than the drawing on a grid of 72 panels."""
    rows, columns = shape
    notes = [note, *captions.provenance(measured, judged=judged)]
    figure, bottom, top = canvas(
        title, notes, left + 0.2 + panel[0] * columns, 0.6 + panel[1] * rows
    )
    width, height = figure.get_size_inches()
    box = {
        "left": left / width,
        "right": 1 - 0.2 / width,
        "bottom": bottom + 0.45 / height,
        "top": top - 0.32 / height,
    }
    axes = figure.subplots(
        rows, columns, squeeze=False, gridspec_kw=box | {"wspace": 0.16, "hspace": 0.42}
    )
    figure.text(
        (box["left"] + box["right"]) / 2,
        bottom + 0.05 / height,
        labels[0],
        ha="center",
        va="bottom",
    )
    figure.text(0.1 / width, (box["bottom"] + box["top"]) / 2, labels[1], va="center", rotation=90)
    return figure, axes


def per_model(
    measured: Measured, title: str, note: str, labels: Sequence[str], panel: tuple[float, float]
) -> tuple[Drawn, list[tuple[ModelInfo, Axes]]]:
    """A panel for each model, four to a row."""
    models = measured.manifest.models
    columns = min(4, len(models))
    figure, axes = grid(measured, title, note, (-(-len(models) // columns), columns), labels, panel)
    for spare in axes.flat[len(models) :]:
        spare.set_axis_off()
    return figure, list(zip(models, axes.flat, strict=False))


def empty(axes: Axes, why: str) -> None:
    text = textwrap.fill(why, 24)
    axes.text(
        0.5,
        0.5,
        text,
        transform=axes.transAxes,
        ha="center",
        va="center",
        color=GREY,
        fontsize=size(7),
    )


def printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
