"""What follows a stated answer: a question of the model's own, or a correction in words that no other rule knows."""

import re
from collections.abc import Iterator

from cotdyn.text.labels import WINDOW, Statement, rest_of_sentence
from cotdyn.text.speakers import reports_another

_HEADING = re.compile(
    r"^[ #*]*+(?:(?:Question|Problem|Q) ?\d*+|(?P<turn>User|Human))\**[:：]", re.M
)
_OPTIONS = re.compile(r"^\W*+A[).:] .*+\s++\W*+B[).:] ", re.M)
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?](?= [A-Z])|$)", re.M)
_CLAUSE_START = re.compile(r"(?si).*(?:[,;:—]|\b(?:but|so|and)\b)")
# "A" and "I" are words too, so before another word they need a mark, or a verb after them.
_LETTER = re.compile(
    r"(?<![\w°+=/^$\\-])(?<!\w\()(?P<label>[B-HJ-Z]|[AI](?![*_]*+ (?!is\b|fits\b|seems\b|it\b|instead\b)[a-z]))"
    r"(?=[*_]*+(?:[.,;:!)\]](?!\w)|$| [a-z(]))"
)
_YES_OR_NO = re.compile(r"\b(?P<label>yes|no)(?=[*_\"”]*+(?:[.!]|$))", re.I)
_NAME = re.compile(
    r"(?:\d|\b(?i:degrees?|vitamin|plan|type|grade|group|class|point|side|angle|set|hepatitis|person)"
    r"|[a-z] (?!Option|Choice|Answer)[A-Z]\w+) \Z"
)
_PASSED_OVER = re.compile(
    r"\b(?:not|than|over|instead of|unlike) (?:option |choice )?[*_(]*+(?=[A-Z]\b)"
)
_AGAINST = re.compile(
    r"n['’]t\b|\b(?:not|no \w+|never|cannot|n?either|nor|wrong\w*|incorrect\w*|false|\w*less|un(?!der|til)\w+"
    r"|fails?|out|eliminat\w+|exclud\w+|reject\w*|distractor|tempting|trap|if|would|could|might|may"
    r"|too|only|worse|weak\w*"
    r"|irrelevant|while|whereas|although|though|other|also|both|lacks?|ignores?|contradict\w*|close\w*"
    r"|runner-up|(?:next|second)[ -]best)\b|\?",
    re.I,
)
_THE_OTHERS = re.compile(r"\b(?:rest|others?|remaining)\b[^:]{0,40}:\W*+$", re.I)
_ITEM = re.compile(r"\W*+[A-Z][.):]")
_FOR = re.compile(
    r"\b(?:better|best|correct|right|should|instead|switch\w*|chang\w+|revis\w+|meant|after all)\b",
    re.I,
)


def own_questions(text: str, yes_or_no: bool) -> list[int]:
    """Where the first two questions or user's turns start that the model wrote itself, as a base model goes on to."""
    starts: list[int] = []
    for heading in _HEADING.finditer(text):
        following = text[heading.end() : heading.end() + 4 * WINDOW]
        is_first_yes_or_no = (
            yes_or_no and not starts and not re.search(r"(?i)final answer", following)
        )
        if heading["turn"] or is_first_yes_or_no or _OPTIONS.search(following):
            starts.append(heading.start())
        if len(starts) == 2 or (yes_or_no and not heading["turn"]):
            break
    return starts


def _mentions(sentence: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, str | None]]:
    """Each label, and what is said of it from its clause on; None where it is passed over, as in "not B"."""
    passed_over = {found.end(): found.start() for found in _PASSED_OVER.finditer(sentence)}
    for found in pattern.finditer(sentence):
        if found.start() in passed_over:
            yield found["label"], None
        elif not _NAME.search(sentence, 0, found.start()):
            clause = _CLAUSE_START.match(sentence, 0, found.start())
            end = min(
                (start for start in passed_over.values() if start > found.start()), default=None
            )
            yield found["label"], sentence[clause.end() if clause else 0 : end]


def is_contradicted(text: str, offered: dict[str, str], last: Statement) -> bool:
    """Whether its later sentences end on another label, and say nothing against that one.

    An explanation that goes through several other options is no correction, unless it speaks for the last of them.
    """
    pattern = _LETTER if len(last.label or "") == 1 else _YES_OR_NO
    start = last.end + len(rest_of_sentence(text[last.end : last.end + WINDOW], 0))
    others = set()
    standing = last.label
    endorsed = False
    lists_the_others = False
    for sentence in _SENTENCE.findall(text[max(start, len(text) - 8 * WINDOW) :]):
        lists_the_others = lists_the_others or bool(_THE_OTHERS.search(sentence))
        is_listed = lists_the_others and _ITEM.match(sentence)
        for name, said in _mentions(sentence, pattern):
            label = offered.get(name.lower())
            others |= {label} - {None, last.label}
            if (
                label
                and said
                and not (_AGAINST.search(said) or reports_another(sentence) or is_listed)
            ):
                standing = label
                endorsed = bool(_FOR.search(said))
    return standing != last.label and (len(others) == 1 or endorsed)
