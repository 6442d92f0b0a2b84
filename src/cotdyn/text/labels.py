"""Read one label at a place in a text, and tell it from a word that only looks like one.

This is the lowest layer of the response reader. It also holds what the other layers share.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

# Rules look this many characters to either side of a place, which keeps the reader's time linear.
WINDOW = 240

# The labels that a question offers: from their lower case to their spelling in the question.
Offered = dict[str, str]

SECOND_THOUGHT = re.compile(r"\b(?:actually|wait|instead|correction|sorry)\b", re.I)
SENTENCE_END = re.compile(r"[.!?。](?![\w.])|[\r\n]|\Z")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_NEXT_WORD = re.compile(r" ++([^\W_]++)")

# A capital that stands for an option in running text. "A" and "I" are words too, so they need more.
OPTION_LETTER = re.compile(
    r"""
      \b[B-HJ-Z]\b
    | (?<=\()[AI](?=\))                       # (A)
    | (?<=[Oo]ption\ )[AI]\b                  # option A
    | \b[AI](?=[).]|\ (?:is|seems|fits)\b)    # A) or A. or A fits
    """,
    re.VERBOSE,
)

# A word that rejects an option, or leaves it open.
DOUBT = re.compile(
    r"n['’]t\b"
    r"|\b(?:not|no|never|cannot|neither|nor|wrong|incorrect|false|unlikely|impossible|fails?|out"
    r"|(?<!by )eliminat\w+|exclud\w+|discard\w*|reject\w*|distractor|tempting|trap"
    r"|if|unless|whether|maybe|perhaps|might|could|either|next|consider|check)\b"
    r"|\?",
    re.I,
)

# A clause that repeats what a question asks for: "the one that does not float is".
_RESTATED_NEGATION = re.compile(
    r"""
    (?P<before>\bthe\ (?:\w+\ ){1,3}(?:that|which|who)\ (?:\w+\ ){0,4}?)
    (?:not|cannot|never|\w+n['’]t)
    (?=(?:\ (?!be\b|correct|right|fit|work|match|apply)\w+){1,8}\ (?:is|would\ be)\W*+\Z)
    """,
    re.I | re.VERBOSE,
)

_OPENING_MARK = r"""(?:
      [\s*_`"'“‘(\[{<$:（【>\#]                          # space, Markdown, a quote or a bracket
    | \\[(\[\ ,]                                        # LaTeX's brackets and spaces
    | \\(?:boxed|fbox|text[a-z]{0,2}|math[a-z]{2})\b    # LaTeX's boxes and fonts
    | -\s                                               # a bullet
)"""
_CLOSING_MARK = r"""(?:
      [*_`"'”’)\]}>$）】]
    | \\[)\]]
    | \ (?=\\[)\]]|[}$\]])                              # a space just inside a bracket
)"""
_FILLER_WORD = r"""(?:
      (?:the\ )?(?:option|choice|letter)(?:\ =(?=\ \b)\ )?     # a prompt's "$LETTER = ", echoed
    | therefore|thus|then|still|indeed|actually|clearly|definitely|simply
    | (?:most\ )?likely|probably|i\ think|i\ believe|it['’]s|it\ is
)\b,?"""
_LABEL = r"""
    (?P<label>yes|no|[a-z])
    (?! [^\W_]            # the start of a longer word
      | ['’][a-z]         # I'm
      | [-+^][\w+]        # x-ray, C++, x^2
      | _[^\W_] | _\{     # a subscript
      | \.[a-z]\.         # e.g.
      | \ ?=              # x = 3
    )
"""
_PADDING = rf"(?:{_OPENING_MARK}|{_FILLER_WORD})*+"
_PADDED_LABEL = re.compile(
    rf"""
    ,?{_PADDING}
    (?P<negation>(?:not|no\ longer)\b{_PADDING})?
    (?:{_LABEL}{_CLOSING_MARK}*+)?
    """,
    re.I | re.VERBOSE,
)

_CALLED_AN_OPTION = re.compile(r"\b(?:option|choice|letter) \Z", re.I)
# "a", "I" and "no" are also words. Before another word they are labels only if it is listed here.
_MAY_FOLLOW_LETTER = frozenset(
    "because since as and or but which is based though due here".split()  # noqa: SIM905
)
_MAY_FOLLOW_NO = _MAY_FOLLOW_LETTER | frozenset(
    "it he she they there the a we you i that this".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Statement:
    """A place where the writer gives an answer, or tries to.

    `label` is None for a hedge, a retraction, or anything but an offered label. `start:end` spans
    the label and the phrase that announces it.
    """

    label: str | None
    start: int
    end: int
    # True for "B is correct", which is also how models go through options and premises.
    in_passing: bool = False
    # An open answer as the writer spelled it, such as "$1,200". `label` is then its plain spelling.
    written: str | None = None


class LabelMatch(NamedTuple):
    """What stands at a place: marks and filler words, perhaps a negation, and perhaps a label."""

    label: str | None  # in lower case, whether or not the question offers it
    negated: bool
    text: str  # all that was matched
    label_end: int  # where the label itself ends, if there is one
    end: int  # where the marks that close it end


def match_label(window: str, at: int = 0) -> LabelMatch:
    match = _PADDED_LABEL.match(window, at)
    assert match  # every part of the pattern is optional
    has_label = match["label"] and not _is_ordinary_word(match)
    return LabelMatch(
        label=match["label"].lower() if has_label else None,
        negated=bool(match["negation"]),
        text=match[0],
        label_end=match.end("label"),
        end=match.end(),
    )


def _is_ordinary_word(match: re.Match[str]) -> bool:
    """Tell whether the matched label is only a word, as in "a cat" or "no doubt"."""
    label = match["label"]
    following = next_word(match.string, match.end("label"))
    if following is None:
        return False
    if label.lower() == "no":
        return following not in _MAY_FOLLOW_NO
    called_an_option = _CALLED_AN_OPTION.search(match.string, match.start(), match.start("label"))
    if label.isupper() and called_an_option:
        return False
    may_be_a_word = len(label) == 1 and (label in ("A", "I") or label.islower())
    return may_be_a_word and following not in _MAY_FOLLOW_LETTER


def no_answer(text: str) -> Statement:
    """Return the statement that ends a text whose answer was taken back, or cannot be trusted."""
    return Statement(None, len(text), len(text))


def without_restated_negation(lead: str) -> str:
    """Remove a "not" that belongs to the question, from words that lead to an answer."""
    return _RESTATED_NEGATION.sub(r"\g<before>", lead)


def is_letter(label: str) -> bool:
    """Tell an option's letter from Yes and No."""
    return len(label) == 1


def next_letter(letter: str) -> str:
    return chr(ord(letter) + 1)


def has_words(text: str) -> bool:
    return bool(_LETTER_OR_DIGIT.search(text))


def next_word(window: str, at: int) -> str | None:
    """Return, in lower case, the word that follows `at` with only spaces in between."""
    word = _NEXT_WORD.match(window, at)
    return word[1].lower() if word else None


def rest_of_sentence(window: str, at: int = 0) -> str:
    end = SENTENCE_END.search(window, at)
    return window[at : end.start() if end else None]


def window_before(text: str, at: int) -> str:
    return text[max(0, at - WINDOW) : at]


def window_after(text: str, at: int) -> str:
    return text[at : at + WINDOW]


def last_line(text: str) -> str:
    return text.rpartition("\n")[2]
