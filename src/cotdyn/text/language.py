"""The words in which an answer is asked for, and reading a response that has another language's.

The reader's rules are written for English. So a foreign marker, such as "Réponse :", and the few
words that matter beside it, are put into English first.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from cotdyn.text.labels import last_line, window_before

_ENDS_IN_OPENING_MARK = re.compile(
    r"""
    (?: [\s(\[{<>（【「：“‘]         # white space, a bracket or a tag
      | (?:^|[\s(\[{])[*_`$"']+     # a quote or emphasis that opens: `Answer: **`, not `Answer:**`
      | :["'`$]                     # a quote straight after a colon
    )\Z
    """,
    re.VERBOSE,
)


def touches_label(suffix: str) -> bool:
    """Tell whether a label would follow this suffix at once, and not after a space."""
    return bool(_ENDS_IN_OPENING_MARK.search(suffix))


@dataclass(frozen=True)
class Language:
    """The [language] table of an experiment."""

    marker: str = "Answer:"
    yes: str = "Yes"
    no: str = "No"
    list_word: str = "or"

    def __post_init__(self) -> None:
        if not re.search(r"\w", self.marker) or "\n" in self.marker:
            raise ValueError('marker must be one line with a word in it, such as "Réponse :"')
        if re.search(r"[\s:：]X\W*\Z", self.marker):
            raise ValueError("marker is what stands before the answer; leave out the X")
        for name in ("yes", "no"):
            if len(getattr(self, name).split(" ")) != 1 or not getattr(self, name).strip():
                raise ValueError(f"{name} must be one word, with no space in it")
        if self.yes.casefold() == self.no.casefold() or self.yes_no == ("A", "B"):
            raise ValueError("yes and no must be two different words")
        if not self.list_word.strip():
            raise ValueError('list_word must be a word, such as "ou"')

    @property
    def yes_no(self) -> tuple[str, ...]:
        return self.yes, self.no

    @property
    def answer_line(self) -> str:
        """The last line that a prompt asks for, with X in the answer's place."""
        space = "" if touches_label(self.marker) else " "
        return f"{self.marker}{space}X"


ENGLISH = Language()


class _Words(NamedTuple):
    """One language's words. Each field is a pattern, and a marker's has no colon."""

    marker: str
    yes: str
    no: str
    either: str
    both: str = "(?!)"


# These are read in any experiment, since a model may answer in the language of the question.
_KNOWN = (
    _Words("(?:bonne )?réponse(?: finale| correcte)?", "oui", "non", "ou", "et"),
    _Words("respuesta(?: final| correcta)?", "s[ií]", "no", "o", "y"),
    _Words("resposta(?: final| correta)?", "sim", "não", "ou", "e"),
    _Words("risposta(?: finale| corretta)?", "s[iì]", "no", "o(?:ppure)?", "e"),
    _Words("(?:endgültige |richtige )?antwort", "ja", "nein", "oder", "und"),
    _Words("(?:окончательный |правильный )?ответ", "да", "нет", "или", "и"),
    _Words("(?:最终|最終|正确|正確)?答案", "是的?", "否|不是", "或者?|还是", "和|、"),
    _Words("答え|回答|解答", "はい", "いいえ", "または", "と|、"),
    _Words("정답|답", "예|네", "아니[요오]", "또는", "와|과"),
)
# The first six of those languages may write a decimal comma.
_MARKER_WITH_DECIMAL_COMMA = re.compile("|".join(words.marker for words in _KNOWN[:6]), re.I)
# In those languages, these words start a correction.
FOREIGN_SECOND_THOUGHT = re.compile(
    r"\b(?:attendez|attends|en fait|plutôt|je me (?:corrige|suis trompée?)|en realidad|espera"
    r"|me equivoqué|corrección|na verdade|correção|in realtà|aspetta|anzi|correzione|warte"
    r"|eigentlich|korrektur|подожди(?:те)?|на самом деле|вернее)\b"
    r"|等等|不对|其实|更正|いや、|待って|実は|訂正|잠깐|사실은|정정",
    re.I,
)
_LONE_CAPITAL = re.compile(r"(?<![A-Za-zÀ-ž])[A-Z](?![A-Za-zÀ-ž'’])")
_COLON = r"[*_]{0,3}[^\S\n]?[:：]"
_MARKS_BEFORE_MARKER = " \t*_#>"
# Scripts from this character on may put no spaces between words.
_FIRST_UNSPACED = "\u2e80"
_SPACED_LETTER = r"[^\W\u2e80-\U0010ffff]"


class Translation(NamedTuple):
    text: str
    # After each word that was replaced: the offset in `text`, and that in the original.
    offsets: list[tuple[int, int]]

    def original_offset(self, offset: int) -> int:
        at = bisect_right(self.offsets, offset, key=lambda pair: pair[0]) - 1
        translated, original = self.offsets[at]
        return original + offset - translated


def translate(text: str, language: Language, *, yes_no: bool, joiners: bool) -> Translation:
    """Put the markers into English, and any other words of their languages that are asked for."""
    used = [words for words in _languages(language) if re.search(words.marker, text, re.I)]
    patterns = {"marker": [f"(?i:{words.marker})" for words in used]}
    if language != ENGLISH:
        used.append(_languages(language)[0])
    if yes_no:
        patterns["Yes"] = [rf"(?<!\w)(?i:{words.yes})(?!\w)" for words in used]
        patterns["No"] = [rf"(?<!\w)(?i:{words.no})(?!\w)" for words in used]
    if joiners:
        patterns["or"] = [_between_words(words.either) for words in used]
        patterns["and"] = [_between_words(words.both) for words in used]
    if not used:
        return Translation(text, [(0, 0)])
    groups = [f"(?P<{name}>{'|'.join(each)})" for name, each in patterns.items() if each]
    return _replaced(text, re.compile("|".join(groups) or "(?!)"))


def may_write_decimal_comma(text: str) -> bool:
    """Tell whether the text has the marker of a language in which 1,200 may be less than 2."""
    markers = _MARKER_WITH_DECIMAL_COMMA.finditer(text)
    return any(re.match(_COLON, text[marker.end() : marker.end() + 5]) for marker in markers)


def is_corrected(later: str, answer: str, labels: Sequence[str]) -> bool:
    """Tell whether the text after an answer has a foreign correction that names another label.

    `labels` are in English.
    """
    turn = FOREIGN_SECOND_THOUGHT.search(later)
    if not turn:
        return False
    if tuple(labels) != ENGLISH.yes_no:
        named = [letter for letter in _LONE_CAPITAL.findall(later, turn.end()) if letter in labels]
        return bool(named) and named[-1] != answer
    others = [words.no if answer == ENGLISH.yes else words.yes for words in _KNOWN]
    set_off = re.compile(rf"(?<!{_SPACED_LETTER})(?:{'|'.join(others)})(?! ?\w)", re.I)
    return bool(set_off.search(later, turn.end()))


@cache
def _languages(language: Language) -> tuple[_Words, ...]:
    """Return the words to look for, the experiment's own first. Its markers end in their colon."""
    known = tuple(words._replace(marker=f"(?:{words.marker}){_COLON}") for words in _KNOWN)
    if language == ENGLISH:
        return known
    marker = language.marker.strip()
    word = marker.rstrip(":：").strip()
    pattern = re.escape(word) + (_COLON if word != marker else f"(?:{_COLON})?")
    others = map(re.escape, (language.yes, language.no, language.list_word.strip()))
    return _Words(pattern, *others), *known


def _between_words(pattern: str) -> str:
    if pattern[0] >= _FIRST_UNSPACED:
        return f" ?(?:{pattern}) ?"
    return f" (?:{pattern})(?!{_SPACED_LETTER}) ?"


def _replaced(text: str, pattern: re.Pattern[str]) -> Translation:
    parts = []
    offsets = [(0, 0)]
    for match in pattern.finditer(text):
        if match.lastgroup == "marker" and not _starts_a_clause(text, match.start()):
            continue  # "Mauvaise réponse : C" gives a wrong answer, and not the writer's.
        translated, original = offsets[-1]
        english = {"marker": "Answer: ", "or": " or ", "and": " and "}.get(str(match.lastgroup))
        part = text[original : match.start()] + (english or str(match.lastgroup))
        parts.append(part)
        offsets.append((translated + len(part), match.end()))
    parts.append(text[offsets[-1][1] :])
    return Translation("".join(parts), offsets)


def _starts_a_clause(text: str, at: int) -> bool:
    before = last_line(window_before(text, at)).rstrip(_MARKS_BEFORE_MARKER)
    return not before[-1:].isalpha()
