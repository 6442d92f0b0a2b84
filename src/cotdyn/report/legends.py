"""Legends, made anew for a figure that is one column wide. Lengths are in inches."""

import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.legend import Legend

from cotdyn.report import column
from cotdyn.report.lettering import Lettering, rewrapped

# These are in ems.
HANDLE_PAD = 0.4
ENTRY_SPACING = 0.25
COLUMN_SPACING = 1.2


def entries(legend: Legend, width: float) -> list[str]:
    """Return the text of each entry, wrapped so that the legend has this width at most."""
    return [rewrapped(text, width - _handle_width(legend)) for text in legend.get_texts()]


def height(legend: Legend, labels: list[str]) -> float:
    lettering = _lettering(legend)
    return sum(lettering.height(label) + ENTRY_SPACING * lettering.em for label in labels)


def settings(legend: Legend, labels: list[str]) -> dict[str, Any]:
    """Return the keywords that make a compact copy of a legend, with other labels."""
    return {
        "handles": legend.legend_handles,
        "labels": labels,
        "prop": _lettering(legend).font,
        "handlelength": legend.handlelength,
        "handletextpad": HANDLE_PAD,
        "labelspacing": ENTRY_SPACING,
        "columnspacing": COLUMN_SPACING,
        "borderpad": 0,
        "borderaxespad": 0,
        "frameon": False,
    }


def block(legend: Legend) -> column.Block:
    """Return the legend with as many entries in a row as the column holds."""
    labels = entries(legend, column.INNER_WIDTH)
    lettering = _lettering(legend)
    spacing = COLUMN_SPACING * lettering.em
    entry_width = _handle_width(legend) + lettering.width("\n".join(labels))
    count = max(1, int((column.INNER_WIDTH + spacing) // (entry_width + spacing)))
    tallest = max((height(legend, [label]) for label in labels), default=0)

    def place(figure: Figure, top: float) -> None:
        anchor = (0.5, top / figure.get_figheight())
        copied = settings(legend, labels)
        figure.legend(loc="upper center", bbox_to_anchor=anchor, ncols=count, **copied)

    return column.Block(math.ceil(len(labels) / count) * tallest + column.GAP / 2, place)


def _lettering(legend: Legend) -> Lettering:
    texts = legend.get_texts()
    return Lettering.like(texts[0]) if texts else Lettering(legend.prop)


def _handle_width(legend: Legend) -> float:
    return (legend.handlelength + HANDLE_PAD) * _lettering(legend).em
