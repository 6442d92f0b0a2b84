"""Fonts that are not installed, characters that no font can draw, and what a PDF embeds."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fontTools import subset
from matplotlib import get_cachedir, rcParams, rcParamsDefault
from matplotlib.font_manager import FontProperties, findfont

from cotdyn.plumbing import warn
from cotdyn.report.characters import Lacking, in_words

_MISSING_GLYPH = re.compile(r"Glyph (\d+) .*missing from")
# Older releases of matplotlib follow a missing glyph with this warning.
_UNSUPPORTED_SCRIPT = "Matplotlib currently does not support"
# These tables of a font choose and place glyphs. In a PDF that is already done.
_LAYOUT_TABLES = ["GDEF", "GPOS", "GSUB", "MATH", "kern"]


def monospace() -> list[str]:
    """Return the families for code. The style's own draw the characters that the first lacks."""
    return ["monospace", *rcParams["font.family"]]


def drop_unknown_families() -> None:
    """Say once which fonts matplotlib does not know. It would say so for every text."""
    families = rcParams["font.family"]
    unknown = [family for family in families if not _is_known(family)]
    if not unknown:
        return
    known = [family for family in families if family not in unknown]
    rcParams["font.family"] = known or rcParamsDefault["font.family"]
    warn(
        f"matplotlib finds no font for {', '.join(unknown)}, so the figures do without. If it was "
        f"installed lately, delete fontlist-*.json in {get_cachedir()}, and the figures."
    )


@contextmanager
def missing_glyphs() -> Iterator[list[str]]:
    """Yield a list that, at the end, has each character of which matplotlib warned."""
    characters: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH.pattern)
        warnings.filterwarnings("ignore", _UNSUPPORTED_SCRIPT)
        yield characters
    for warning in caught:
        match = _MISSING_GLYPH.match(str(warning.message))
        if match:
            characters.append(chr(int(match[1])))
        else:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )


@contextmanager
def embedded_without_layout() -> Iterator[None]:
    """Leave the layout tables out of a PDF's fonts. Trimming them would take half of its time.

    matplotlib has no setting for this, so the function with which it opens a font is wrapped.
    """
    load_whole_font = subset.load_font

    def load_font(*arguments: Any, **keywords: Any) -> Any:
        font = load_whole_font(*arguments, **keywords)
        for tag in _LAYOUT_TABLES:
            if tag in font:
                del font[tag]
        return font

    subset.load_font = load_font
    try:
        yield
    finally:
        subset.load_font = load_whole_font


def warn_of_undrawn(lacking: Lacking) -> None:
    if not any(lacking.values()):
        return
    characters, names = in_words(lacking)
    warn(
        f"The font cannot draw {characters}, so these figures show boxes: {names}. Add an "
        "installed font that has them to a --style file or to matplotlibrc, as in "
        "`font.family: DejaVu Sans, Noto Sans CJK SC`."
    )


def _is_known(family: str) -> bool:
    try:
        findfont(FontProperties(family=[family]), fallback_to_default=False)
    except ValueError:
        return False
    return True
