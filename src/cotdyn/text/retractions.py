"""Tell whether the text after a stated answer takes it back, without stating another."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cotdyn.text.labels import (
    OPTION_LETTER,
    WINDOW,
    Offered,
    Statement,
    is_letter,
    rest_of_sentence,
    window_after,
)
from cotdyn.text.speakers import may_report_another_view

# Only this much of the text's end is searched for sentences that contradict the answer.
_CONTRADICTION_WINDOW = 8 * WINDOW

_SENTENCE = re.compile(r"[^\n]+?(?:[.!?](?= [A-Z])|$)", re.M)
_UP_TO_LAST_CLAUSE = re.compile(r"(?si).*(?:[,;:—]|\b(?:but|so|and)\b)")

_LETTER_MENTION = re.compile(
    r"""
    (?<![\w°+=/^$\\-])(?<!\w\()    # not in a word, a unit or a formula
    (?P<label>
        [B-HJ-Z]
        # "A" and "I" are words too, so before another word they need a mark, or one of these.
      | [AI](?![*_]*+\ (?!is\b|fits\b|seems\b|it\b|instead\b)[a-z])
    )
    (?=[*_]*+(?:[.,;:!)\]](?!\w)|$|\ [a-z(]))    # before punctuation or a lower-case word
    """,
    re.VERBOSE,
)
_YES_OR_NO_MENTION = re.compile(r"\b(?P<label>yes|no)(?=[*_\"”]*+(?:[.!]|$))", re.I)
# After these, a letter is part of a name.
_ENDS_IN_START_OF_NAME = re.compile(
    r"""
    (?: \d                                                  # 100 C
      | \b(?i:degrees?|vitamin|plan|type|grade|group|class
             |point|side|angle|set|hepatitis|person)        # vitamin C
      | [a-z]\ (?!Option|Choice|Answer)[A-Z]\w+             # in Appendix C
    )\ \Z
    """,
    re.VERBOSE,
)
# What precedes an option that is passed over, as in "not B" or "rather than option B".
_PASSED_OVER = re.compile(
    r"\b(?:not|than|over|instead of|unlike) (?:option |choice )?[*_(]*+(?=[A-Z]\b)"
)
_SPEAKS_AGAINST = re.compile(
    r"n['’]t\b"
    r"|\b(?:not|no \w+|never|cannot|n?either|nor|wrong\w*|incorrect\w*|false|\w*less"
    r"|un(?!der|til)\w+|fails?|out|eliminat\w+|exclud\w+|reject\w*|distractor|tempting|trap"
    r"|if|would|could|might|may|too|only|worse|weak\w*|irrelevant|while|whereas|although|though"
    r"|other|also|both|lacks?|ignores?|contradict\w*|close\w*|runner-up|(?:next|second)[ -]best)\b"
    r"|\?",
    re.I,
)
_SPEAKS_FOR = re.compile(
    r"\b(?:better|best|correct|right|should|instead|switch\w*|chang\w+|revis\w+|meant|after all)\b",
    re.I,
)
_INTRODUCES_THE_OTHERS = re.compile(r"\b(?:rest|others?|remaining)\b[^:]{0,40}:\W*+$", re.I)
_LIST_ITEM = re.compile(r"\W*+[A-Z][.):]")

_SECOND_THOUGHTS_BEGIN = re.compile(
    r"(?:^|[.!?]\s|\bbut |\bso )\W{0,6}"  # the start of a sentence or a clause
    r"(?:wait|actually|oops|hold on|on (?:reflection|second thought)|hmm+, let me re)",
    re.I | re.M,
)
_BARE_YES_OR_NO = re.compile(r"\b(yes|no)\b(?![ \w])", re.I)
_IS_WRONG = r"\W{0,3} is (?:wrong|incorrect|not (?:right|correct))"


class _Mention(NamedTuple):
    label: str
    # What is said of the label, from the start of its clause. None where it is passed over.
    comment: str | None


def is_retracted(text: str, offered: Offered, statement: Statement) -> bool:
    label = statement.label
    if not label:
        return False
    if _is_contradicted(text, offered, label, statement.end):
        return True
    return _has_second_thoughts(text, offered, label, statement.end)


def _has_second_thoughts(text: str, offered: Offered, answer: str, answer_end: int) -> bool:
    """Tell whether a "Wait" or "Actually" turns to another label, or against the answer."""
    turn = _SECOND_THOUGHTS_BEGIN.search(text, answer_end)
    if not turn:
        return False
    thoughts = text[turn.end() :]
    pattern = OPTION_LETTER if is_letter(answer) else _BARE_YES_OR_NO
    mentioned = pattern.findall(thoughts)
    if mentioned and offered.get(mentioned[-1].lower(), answer) != answer:
        return True
    return bool(re.search(rf"\b{re.escape(answer)}{_IS_WRONG}", thoughts))


def _is_contradicted(text: str, offered: Offered, answer: str, answer_end: int) -> bool:
    """Tell whether later sentences end on another label, and say nothing against that one.

    An explanation that goes through several other options is no correction, unless it speaks for
    the last of them.
    """
    pattern = _LETTER_MENTION if is_letter(answer) else _YES_OR_NO_MENTION
    other_labels = set()
    favoured = answer
    is_endorsed = False
    in_list_of_others = False

    for sentence in _later_sentences(text, answer_end):
        if _INTRODUCES_THE_OTHERS.search(sentence):
            in_list_of_others = True
        is_listed = in_list_of_others and _LIST_ITEM.match(sentence)

        for mention in _mentions(sentence, pattern):
            label = offered.get(mention.label.lower())
            if not label:
                continue
            if label != answer:
                other_labels.add(label)
            if not mention.comment or _SPEAKS_AGAINST.search(mention.comment):
                continue
            if is_listed or may_report_another_view(sentence):
                continue
            favoured = label
            is_endorsed = bool(_SPEAKS_FOR.search(mention.comment))

    return favoured != answer and (len(other_labels) == 1 or is_endorsed)


def _later_sentences(text: str, at: int) -> list[str]:
    sentence_end = at + len(rest_of_sentence(window_after(text, at)))
    start = max(sentence_end, len(text) - _CONTRADICTION_WINDOW)
    return _SENTENCE.findall(text[start:])


def _mentions(sentence: str, pattern: re.Pattern[str]) -> Iterator[_Mention]:
    passed_over = list(_PASSED_OVER.finditer(sentence))
    passed_over_labels = {phrase.end() for phrase in passed_over}
    for match in pattern.finditer(sentence):
        at = match.start()
        if at in passed_over_labels:
            yield _Mention(match["label"], comment=None)
            continue
        if _ENDS_IN_START_OF_NAME.search(sentence, 0, at):
            continue
        earlier_clauses = _UP_TO_LAST_CLAUSE.match(sentence, 0, at)
        start = earlier_clauses.end() if earlier_clauses else 0
        # In "C fits, not B", the "not" says nothing of C.
        end = min((phrase.start() for phrase in passed_over if phrase.start() > at), default=None)
        yield _Mention(match["label"], comment=sentence[start:end])
