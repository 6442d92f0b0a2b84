"""What all figures share: colours, the grid of panels, the caption, and bytes that repeat."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cotdyn.analysis import Measured
from cotdyn.report import captions

# Okabe and Ito's colour-blind safe palette.
PAPER_COLOURS = {"instruction": "#0072B2", "reasoning": "#009E73", "distilled": "#D55E00"}
OTHER_COLOURS = ["#CC79A7", "#56B4E9", "#E69F00", "#000000"]
GREY = "#555555"
_SIZES = {"font.size": 8, "axes.titlesize": 8, "legend.fontsize": 7, "xtick.labelsize": 7, "ytick.labelsize": 7}
_OFF = ("axes.spines.top", "axes.spines.right", "legend.frameon", "text.parse_math")  # a question's $ is a dollar sign
STYLE: Any = _SIZES | dict.fromkeys(_OFF, False) | {"pdf.fonttype": 42}
MIN_WIDTH, LINE = 6.5, 0.125  # inches


def colours(measured: Measured) -> dict[str, str]:
    unused = [colour for group, colour in PAPER_COLOURS.items() if group not in measured.groups]
    spare = cycle([*OTHER_COLOURS, *unused])
    return {group: PAPER_COLOURS.get(group) or next(spare) for group in measured.groups}


def canvas(title: str, notes: Sequence[str], width: float, height: float) -> tuple[Figure, float, float]:
    """A figure with its title and caption, and the bottom and top, as fractions, of the `height` inches between."""
    width = max(width, MIN_WIDTH)
    lines = [line for text in notes for line in textwrap.wrap(text, int(width * 19))]
    below, above = 0.15 + LINE * len(lines), 0.35
    total = below + height + above
    figure = Figure((width, total))
    figure.text(0.1 / width, 1 - 0.08 / total, title, va="top", fontsize=10, weight="bold")
    figure.text(0.1 / width, 0.06 / total, "\n".join(lines), va="bottom", fontsize=6.5, color=GREY, linespacing=1.3)
    return figure, below / total, 1 - above / total


def grid(
    measured: Measured,
    title: str,
    note: str,
    shape: tuple[int, int],
    labels: Sequence[str],
    panel: tuple[float, float] = (1.75, 1.45),
    left: float = 0.65,
) -> tuple[Figure, Any]:
    """Margins are set in inches: a layout engine takes longer than the drawing on a grid of 72 panels."""
    rows, columns = shape
    figure, bottom, top = canvas(
        title, [note, *captions.provenance(measured)], left + 0.2 + panel[0] * columns, 0.6 + panel[1] * rows
    )
    width, height = figure.get_size_inches()
    box = {"left": left / width, "right": 1 - 0.2 / width, "bottom": bottom + 0.45 / height, "top": top - 0.32 / height}
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=box | {"wspace": 0.16, "hspace": 0.42})
    figure.text((box["left"] + box["right"]) / 2, bottom + 0.05 / height, labels[0], ha="center", va="bottom")
    figure.text(0.1 / width, (box["bottom"] + box["top"]) / 2, labels[1], va="center", rotation=90)
    return figure, axes


def empty(axes: Axes, why: str) -> None:
    text = textwrap.fill(why, 24)
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color=GREY, fontsize=7)


def printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def encode(name: str, figure: Figure) -> Iterator[tuple[str, bytes]]:
    for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
        out = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a model may write in any script; the box shows it
            figure.savefig(out, format=suffix, metadata=metadata, dpi=200 if figure.get_figwidth() < 10 else 130)
        yield f"{name}.{suffix}", out.getvalue()
