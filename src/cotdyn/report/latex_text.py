"""Text for LaTeX, which pdflatex sets as it reads with no package, in either font encoding."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping

from cotdyn.plumbing import escape_controls, warn
from cotdyn.report.characters import Lacking, in_words

_ASCII = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",  # The default encoding has a straight quote only in this face.
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After a row's end, these would be read as options.
    **{character: f"{{{character}}}" for character in "[]*"},
}
_TEXT_COMMANDS = {
    "…": "dots",
    "–": "textendash",
    "—": "textemdash",
    "‘": "textquoteleft",
    "’": "textquoteright",
    "“": "textquotedblleft",
    "”": "textquotedblright",
    "¡": "textexclamdown",
    "¿": "textquestiondown",
    "•": "textbullet",
    "°": "textdegree",
    "€": "texteuro",
    "£": "pounds",
    "§": "S",
    "†": "dag",
    "©": "copyright",
    "®": "textregistered",
    "™": "texttrademark",
    "ß": "ss",
    "æ": "ae",
    "Æ": "AE",
    "œ": "oe",
    "Œ": "OE",
    "ø": "o",
    "Ø": "O",
    "ł": "l",
    "Ł": "L",
    "ı": "i",
}
_MATH_COMMANDS = {
    "±": "pm",
    "×": "times",
    "÷": "div",
    "·": "cdot",
    "≥": "geq",
    "≤": "leq",
    "≠": "neq",
    "≈": "approx",
    "∞": "infty",
    "→": "rightarrow",
    "←": "leftarrow",
    "↑": "uparrow",
    "↓": "downarrow",
    "◁": "triangleleft",
    "▷": "triangleright",
    "µ": "mu",
    "λ": "lambda",
    "Λ": "Lambda",
    # LaTeX's names for these are Unicode's.
    **{small: unicodedata.name(small).split()[-1].lower() for small in "αβγδεζηθικμνξπρστυφχψω"},
    **{capital: unicodedata.name(capital).split()[-1].title() for capital in "ΓΔΘΞΠΣΥΦΨΩ"},
}
_SPELLINGS = {
    **_ASCII,
    **{character: f"{{\\{name}}}" for character, name in _TEXT_COMMANDS.items()},
    **{character: f"$\\{name}$" for character, name in _MATH_COMMANDS.items()},
    **{raised: rf"\textsuperscript{{{digit}}}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    "−": "$-$",
    "«": r"\UseTextSymbol{T1}{\guillemotleft}",
    "»": r"\UseTextSymbol{T1}{\guillemotright}",
}
# Each combining mark, and the command that puts it on a letter.
_ACCENTS = {
    "\u0300": r"\`",
    "\u0301": r"\'",
    "\u0302": r"\^",
    "\u0303": r"\~",
    "\u0304": r"\=",
    "\u0306": r"\u",
    "\u0307": r"\.",
    "\u0308": r"\"",
    "\u030a": r"\r",
    "\u030b": r"\H",
    "\u030c": r"\v",
    "\u0323": r"\d",
    "\u0327": r"\c",
    "\u0328": r"\UseTextAccent{T1}{\k}",
}
# TeX would join each of these pairs into a dash or a quotation mark.
_LIGATURE = re.compile(r"([-,'])(?=\1)")
# TeX would curl both of these quotes as apostrophes. One after a backslash is an accent.
_SINGLE_QUOTED = re.compile(r"(?<![\w\\])'(.*?)(?<!\\)'(?!\w)")
COMMENT_CHARACTERS = 98


def escaped(text: str) -> str:
    """Return text on one line. A character that pdflatex cannot set becomes its code."""
    spelled = "".join(
        _spelling(character) or f"{{[}}U+{ord(character):04X}{{]}}" for character in _plain(text)
    )
    quoted = _SINGLE_QUOTED.sub(r"\\textquotesingle{}\1\\textquotesingle{}", spelled)
    return _LIGATURE.sub(r"\1\\/", quoted)


def comment(text: str) -> list[str]:
    """Return text as lines of comment. No line end of the text's own is kept."""
    return [f"% {line}" for line in textwrap.wrap(_plain(text), COMMENT_CHARACTERS)]


def label_word(name: str) -> str:
    """Return a name as a label may hold it: a space is a hyphen, and other signs are codes."""
    hyphenated = "-".join(name.split())
    return re.sub(r"[^A-Za-z0-9_.-]", lambda match: f"+{ord(match[0]):X}", hyphenated)


def warn_of_unsettable(kind: str, texts: Mapping[str, str]) -> None:
    """Say once which of the named texts have characters that `escaped` turns into codes."""
    lacking: Lacking = {
        name: [character for character in _plain(text) if not _spelling(character)]
        for name, text in texts.items()
    }
    if any(lacking.values()):
        characters, names = in_words(lacking)
        warn(
            f"pdflatex cannot set {characters}. The LaTeX {kind} of {names} show the code in "
            "place of each. Use names in Latin letters, or edit a copy of each file."
        )


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(escape_controls(text).split()))


def _spelling(character: str) -> str | None:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character.isascii():
        return character
    decomposed = unicodedata.normalize("NFD", character)
    letter = decomposed[0]
    mark = decomposed[1:]
    if not (letter.isascii() and letter.isalpha() and mark in _ACCENTS):
        return None
    if letter == "i" and unicodedata.combining(mark) == unicodedata.combining("\u0301"):
        letter = r"\i"  # An accent above takes the place of the dot.
    return f"{_ACCENTS[mark]}{{{letter}}}"
