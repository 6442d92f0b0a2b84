"""Figures as files, whose bytes repeat: a PDF, a PNG, and the plotted numbers as CSV."""

import gc
import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
from matplotlib import rcParams
from matplotlib.font_manager import FontProperties

from cotdyn.report.captions import SUMMARY, TINY
from cotdyn.report.columns import csv_file
from cotdyn.report.looks import Looks
from cotdyn.report.style import FONT, GREY, SIZES, Drawn, size, styled


class Saved(NamedTuple):
    heading: str
    notes: list[str]
    columns: list[str]  # of its numbers
    files: dict[str, bytes]  # by suffix


def saved(drawn: Iterator[tuple[str, Drawn]], looks: Looks) -> dict[str, Saved]:
    """`drawn` must draw each as it is asked for, so that it takes the style."""
    gc.freeze()  # embedding a PDF's fonts sets off full collections, which would each walk all that torch has imported
    try:
        with styled(looks.style):
            return {name: _encoded(one, looks.bare) for name, one in drawn}
    finally:
        gc.unfreeze()


def files(figures: dict[str, Saved]) -> list[tuple[str, bytes]]:
    return [
        (f"{name}.{suffix}", data)
        for name, one in figures.items()
        for suffix, data in one.files.items()
    ]


def _strip(figure: Drawn) -> None:
    """The results of a tiny model, or of summaries, still say so."""
    heading, caption = figure.framing
    heading.remove()
    caption.remove()
    marks = dict.fromkeys(
        note.partition(":")[0] for note in figure.notes if note.startswith((TINY, SUMMARY))
    )
    if marks:
        box = figure.get_tightbbox().transformed(
            figure.dpi_scale_trans + figure.transFigure.inverted()
        )
        figure.text(
            box.x1, box.y0, "; ".join(marks), ha="right", va="top", fontsize=size(6), color=GREY
        )


def _encoded(figure: Drawn, bare: bool) -> Saved:
    caption, numbers = (
        " ".join([f"{figure.heading}.", *figure.notes]),
        pd.concat(figure.data or [pd.DataFrame()]),
    )
    numbers = numbers.reset_index(drop=True)
    made = {
        "csv": csv_file(
            numbers.reindex(range(max(1, len(numbers)))).assign(caption=pd.Series([caption]))
        )
    }
    fonts = {"font.size": FONT} | SIZES
    options: dict[str, Any] = {"dpi": 200 if figure.get_figwidth() < 10 else 130}
    options = {} if rcParams["savefig.dpi"] != "figure" else options
    scale = max(
        FontProperties(size=rcParams[key]).get_size_in_points() / usual
        for key, usual in fonts.items()
    )
    figure.set_size_inches(*(figure.get_size_inches() * scale))
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing"
        )  # a model may write in any script; the box shows it
        if bare:
            _strip(figure)
            made["txt"], options["bbox_inches"] = f"{caption}\n".encode(), "tight"
        for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
            figure.savefig(out := io.BytesIO(), format=suffix, metadata=metadata, **options)
            made[suffix] = out.getvalue()
    return Saved(figure.heading, figure.notes, list(numbers), made)
