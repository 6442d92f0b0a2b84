"""Text that is measured in its own font, so that it can be wrapped to a width in inches."""

import re
from typing import Any, NamedTuple, Self

from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from cotdyn.report.style import size

POINTS_PER_INCH = 72
LEAST_POINTS = 6
LINE_SPACING = 1.1  # This is matplotlib's setting. A line then needs at most LINE_EMS.
LINE_EMS = 1.2
HINTING = 1.025  # A PNG fits letters to its pixels, which can widen a line by this factor.
ELLIPSIS = " […]"
# A word keeps the spaces before it, and "n = 12" is one word.
_WORD = re.compile(r" *[^ ]+(?: = [^ ]+)?")


class Lettering(NamedTuple):
    """A font that is no smaller than print allows. All lengths are in inches."""

    font: FontProperties

    @classmethod
    def of(cls, points: float, **properties: Any) -> Self:
        """Take a size that is meant for the usual font, and scale it with the style's."""
        return cls(FontProperties(size=max(LEAST_POINTS, size(points)), **properties))

    @classmethod
    def like(cls, text: Text, scale: float = 1) -> Self:
        font = text.get_fontproperties().copy()
        font.set_size(max(LEAST_POINTS, scale * font.get_size_in_points()))
        return cls(font)

    @property
    def em(self) -> float:
        return self.font.get_size_in_points() / POINTS_PER_INCH

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that give a `Text` this lettering."""
        return {"fontproperties": self.font, "linespacing": LINE_SPACING}

    def width(self, text: str) -> float:
        """Return the width of the longest line."""
        points = [
            text_to_path.get_text_width_height_descent(line, self.font, ismath=False)[0]
            for line in text.splitlines()
            if line
        ]
        return HINTING * max(points, default=0) / POINTS_PER_INCH

    def height(self, text: str) -> float:
        return LINE_EMS * self.em * len(text.splitlines())

    def wrapped(self, text: str, width: float) -> str:
        """Break lines between words, and inside a word only if it is wider than a line."""
        lines = []
        for paragraph in text.split("\n"):
            broken = self._broken(paragraph, width)
            # A remark in brackets reads best on a line of its own.
            at_bracket = paragraph.replace(" (", "\n(", 1)
            if len(broken) == 2 and self.width(at_bracket) <= width:
                broken = at_bracket.split("\n")
            lines += broken
        return "\n".join(lines)

    def shortened(self, text: str, width: float, most_lines: int) -> str:
        """Wrap one paragraph, and end it with an ellipsis if it has too many lines."""
        lines = self._broken(text, width)
        if len(lines) > most_lines:
            last = self._broken(lines[most_lines - 1], width - self.width(ELLIPSIS))[0]
            lines = [*lines[: most_lines - 1], last + ELLIPSIS]
        return "\n".join(lines)

    def _broken(self, paragraph: str, width: float) -> list[str]:
        lines = [""]
        for word in _WORD.findall(paragraph):
            if self.width(lines[-1] + word) <= width:
                lines[-1] += word
            elif self.width(word.lstrip()) <= width:
                lines.append(word.lstrip())
            else:
                for character in word:
                    if lines[-1] and self.width(lines[-1] + character) > width:
                        lines.append("")
                    lines[-1] += character
        return lines if lines[0] else lines[1:] or lines


def rewrapped(text: Text, width: float) -> str:
    """Return a text with its lines broken anew."""
    return Lettering.like(text).wrapped(" ".join(text.get_text().split()), width)
