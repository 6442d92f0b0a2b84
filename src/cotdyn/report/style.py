"""The colours and sizes that all figures share, and a user's own style."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from typing import Any

from matplotlib import rc_context, rcParams, rcParamsDefault, style
from matplotlib.colors import to_hex

from cotdyn.errors import CotdynError, unknown
from cotdyn.report import looks

# These come from Okabe and Ito's colour-blind safe palette.
PAPER_COLOURS = {"instruction": "#0072B2", "reasoning": "#009E73", "distilled": "#D55E00"}
OTHER_COLOURS = ["#CC79A7", "#56B4E9", "#E69F00", "#000000"]
GREY = "#555555"

# Layouts are in inches, for a font of this size. A style with a larger one enlarges the figure.
FONT = 8
SIZES: Any = {"axes.titlesize": 8, "legend.fontsize": 7, "xtick.labelsize": 7, "ytick.labelsize": 7}
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
# No style may switch these on: a question's $ is a dollar sign, and the margins are set by hand.
ALWAYS_OFF: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


@contextmanager
def styled(name: str | None) -> Iterator[None]:
    """Apply cotdyn's settings, then the user's matplotlibrc or notebook, then the named style."""
    settings: Any = {"font.size": FONT, **STYLE, **looks.changed()}
    with rc_context(settings):
        try:
            style.use(name or {})
        except OSError:
            not_found = unknown("style", str(name), style.available)
            raise CotdynError(f"{not_found} Or give a file's path.") from None
        set_by_user = looks.changed()
        for key, points in SIZES.items():
            if key not in set_by_user:
                rcParams[key] = size(points)
        rcParams.update(ALWAYS_OFF)
        yield


def size(points: float) -> float:
    """Scale a font size with the style's own."""
    return points * rcParams["font.size"] / FONT


def _colours_of_the_style() -> list[str]:
    colour_cycle = rcParams["axes.prop_cycle"]
    if colour_cycle == rcParamsDefault["axes.prop_cycle"]:
        return []
    return [to_hex(colour) for colour in colour_cycle.by_key().get("color", [])]


def palette(usual: Sequence[str]) -> list[str]:
    """Return the usual colours, or as many of the style's own if it has any."""
    return list(islice(cycle(_colours_of_the_style() or usual), len(usual)))


def group_colours(groups: Sequence[str]) -> dict[str, str]:
    """Give each group of models a colour. The paper's groups keep theirs from run to run."""
    from_style = _colours_of_the_style()
    if from_style:
        return dict(zip(groups, cycle(from_style), strict=False))
    unused = [colour for group, colour in PAPER_COLOURS.items() if group not in groups]
    spare = cycle([*OTHER_COLOURS, *unused])
    return {group: PAPER_COLOURS.get(group) or next(spare) for group in groups}


def printable(text: str) -> str:
    """Put a space in place of each character that has no glyph, other than a line end."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
