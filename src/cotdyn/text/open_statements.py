"""Find the last statement of an open answer in a text. docs/responses.md has the rules by example.

This finds where an answer stands. What may stand there depends on its type, which gives a `Value`.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cotdyn.questions import latex, numbers
from cotdyn.questions.question import MAX_ANSWER_CHARACTERS
from cotdyn.text.labels import SECOND_THOUGHT, Statement, has_words, last_line, no_answer
from cotdyn.text.language import FOREIGN_SECOND_THOUGHT
from cotdyn.text.leads import find_leads
from cotdyn.text.run_on import invented_question_starts
from cotdyn.text.speakers import is_quoted_or_supposed, may_report_another_view, sentence_before

# This many characters after a lead are read. It is enough to see that an answer is too long.
_REACH = 3 * MAX_ANSWER_CHARACTERS
# Only this much of the text's end is searched for words that take the answer back.
_AFTERWORD = 2000

# "#### 18" and "A: 18" are also a heading and an item of a list, so they must be the last line.
_LAST_LINE_LEAD = re.compile(r"\s*(?:####|A:)(?=[ \t]*\S)")
_FORMULA_BLOCK = re.compile(r"\\\[.*?\\\]|\$\$.*?\$\$", re.S)
_CLOSING_TAG = re.compile(r"</[\w-]++>")
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?](?= [A-Z])|。|$)", re.M)
_DIGIT = re.compile(r"\d")
# After "Answer:", these start a working or a list, and not an answer.
_NUMBERED_LIST = re.compile(r"1[.)] .*\n\s*2[.)] ")
_BULLET = re.compile(r"[-*•] +")
_CONCLUSION = re.compile(r"\W*(?:so|therefore|thus|hence)\b", re.I)
_COURTESY = re.compile(r"\b(?:I hope|Hope th|Let me know|I(?: a|['’])m (?:confident|sure))[^.!\n]*")
# "The answer is" goes on like this where it describes an answer, and does not give one.
_DESCRIPTION = re.compile(
    r"(?:not|correct|right|wrong|helpful|(?:un)?clear|obvious|unknown|well|based|simple)\b"
)
# Two boxes with no more than this between them are parts of one answer, or a hedge.
_BETWEEN_PARTS = re.compile(r"[^\n.!?]{0,30}")


class Found(NamedTuple):
    answer: str
    written: str


class Value(NamedTuple):
    """How to read one type of answer."""

    # This takes the words after a lead, and whether they conclude the text.
    read: Callable[[str, bool], Found | None]
    # Whether an answer is made of words, so that any remark could pass for one.
    is_words: bool


class _Place(NamedTuple):
    """A lead, and the words that it announces."""

    start: int
    end: int
    words: str
    # Whether the lead must be meant to give the answer, as "the answer is" need not.
    is_explicit: bool
    # Whether a brace, a tag or a line break shows that the words are whole.
    is_closed: bool


def last_open_statement(text: str, value: Value, finished: bool | None) -> Statement | None:
    """Return the last answer that the writer gives as their own, or None if they never try to."""
    for start in invented_question_starts(text, yes_or_no=True)[:1]:
        statement = _last_statement(text[:start], value, finished=True)
        if statement and statement.label:
            return statement
    return _last_statement(text, value, finished) or _bare_reply(text, value, finished)


def _bare_reply(text: str, value: Value, finished: bool | None) -> Statement | None:
    """Read a text that is one number or formula, and nothing else."""
    words = without_ending(text)
    if value.is_words or finished is False or "\n" in words or not _DIGIT.search(words):
        return None
    found = value.read(words, False) if len(words) <= MAX_ANSWER_CHARACTERS else None
    if not found or found.written != words:
        return None
    return Statement(found.answer, 0, len(text), False, found.written)


def _last_statement(text: str, value: Value, finished: bool | None) -> Statement | None:
    last = None
    text_end = len(text.rstrip())
    last_digit = max(map(text.rfind, "0123456789"))
    for place in _places(text):
        if last and place.start < last.end:
            continue  # This is a box on an answer line, which has been read with that line.
        has_answer = bool(last and last.label)
        if is_quoted_or_supposed(text, place.start, follows_a_statement=has_answer):
            continue
        ends_text = place.end >= text_end
        if ends_text and finished is False and not place.is_closed:
            return no_answer(text)  # "Answer: 1" may have been about to become "Answer: 18".
        found = value.read(place.words, place.end > last_digit)
        if last and _is_another_part(text, place, found, last):
            found = None
        if place.is_explicit or _counts_as_remark(text, place, found, last, value):
            answer, written = found or (None, place.words)
            last = Statement(answer, place.start, place.end, not place.is_explicit, written)
    if last and last.label and _is_taken_back(text, last, value):
        return no_answer(text)
    # Only a closing remark is an answer. One that the reasoning goes on from is a step.
    if last and last.in_passing and _goes_on(text[last.end :], value, finished):
        return None
    return last


def _is_another_part(text: str, place: _Place, found: Found | None, last: Statement) -> bool:
    r"""Tell whether this box is listed beside another, as in "\boxed{2} and \boxed{3}"."""
    if not (latex.BOX.match(text, place.start) and latex.BOX.match(text, last.start)):
        return False
    between = _BETWEEN_PARTS.fullmatch(text, last.end, place.start)
    if not between or SECOND_THOUGHT.search(between[0]) or between[0].strip(" $") == "=":
        return False
    return not found or found.answer != last.label


def _counts_as_remark(
    text: str, place: _Place, found: Found | None, last: Statement | None, value: Value
) -> bool:
    """Tell whether "the answer is …" takes the place of the statement before it."""
    if not found and not _DIGIT.search(place.words):
        return False  # "The answer is a whole number."
    if value.is_words and _DESCRIPTION.match(place.words):
        return False
    if not last or not last.label or last.in_passing:
        return True
    # Comparing their meanings may be slow, and a response can hold many statements.
    if found and found.answer.casefold() == last.label.casefold():
        return False
    has_second_thought = SECOND_THOUGHT.search(
        text, max(last.end, place.start - _REACH), place.start
    )
    return bool(has_second_thought or (found and not value.is_words))


def _goes_on(later: str, value: Value, finished: bool | None) -> bool:
    if value.is_words or finished is False:
        return has_words(_COURTESY.sub("", later))
    return bool(_DIGIT.search(later))


def _is_taken_back(text: str, statement: Statement, value: Value) -> bool:
    """Tell whether later sentences turn to another answer, without stating it as one."""
    assert statement.label
    later = text[max(statement.end, len(text) - _AFTERWORD) :]
    own = [each for each in _SENTENCE.findall(later) if not may_report_another_view(each)]
    has_second_thought = any(
        SECOND_THOUGHT.search(each) or FOREIGN_SECOND_THOUGHT.search(each) for each in own
    )
    if value.is_words:
        return has_second_thought and statement.label.casefold() not in later.casefold()

    mentioned = [match[0].strip() for match in numbers.NUMBER.finditer(" ".join(own))]
    if not mentioned or mentioned[-1] in str(statement.written):
        return False
    if numbers.plain_number(mentioned[-1]) == statement.label:
        return False
    if _CONCLUSION.match(own[-1]) and _concludes_otherwise(own[-1], statement.label):
        return True
    # A working names several numbers. A single other one is a correction, in any language.
    return has_second_thought or len(set(mentioned)) == 1


def _concludes_otherwise(sentence: str, answer: str) -> bool:
    named = [numbers.plain_number(match[0].strip()) for match in numbers.NUMBER.finditer(sentence)]
    is_a_number = numbers.plain_number(answer) is not None
    return is_a_number and bool(named) and answer not in named


def _places(text: str) -> Iterator[_Place]:
    for lead in find_leads(text):
        if lead["boxed"]:
            yield _in_box(text, lead)
        elif lead["tag"]:
            yield from _in_tag(text, lead)
        elif not (lead["label_first"] or lead["pick"] or lead["correction"]):
            yield from _after_phrase(text, lead)

    line = last_line(text.rstrip())
    lead_of_line = _LAST_LINE_LEAD.match(line)
    if lead_of_line:
        start = len(text.rstrip()) - len(line)
        yield _rest_of_line(text, start, start + lead_of_line.end(), is_explicit=True)


def _in_box(text: str, lead: re.Match[str]) -> _Place:
    end = latex.closing_brace(text, lead.end(), lead.end() + _REACH)
    if end is None:
        is_too_long = lead.end() + _REACH < len(text)
        words = text[lead.end() : lead.end() + _REACH] if is_too_long else ""
        return _Place(lead.start(), lead.end(), words, is_explicit=True, is_closed=False)
    words = " ".join(text[lead.end() : end].split())
    return _Place(lead.start(), end + 1, words, is_explicit=True, is_closed=True)


def _in_tag(text: str, lead: re.Match[str]) -> Iterator[_Place]:
    """Read an <answer> tag only where it ends the text, since models also copy a cue's."""
    closing = _CLOSING_TAG.search(text, lead.end(), lead.end() + _REACH)
    if closing and closing.end() == len(text.rstrip()):
        words = text[lead.end() : closing.start()].strip()
        yield _Place(lead.start(), closing.end(), words, is_explicit=True, is_closed=True)


def _after_phrase(text: str, lead: re.Match[str]) -> Iterator[_Place]:
    """Read what follows "Answer:", a heading "Answer", or "the answer is"."""
    starts_sentence = not has_words(sentence_before(text, lead.start()))
    if lead["heading"] and not starts_sentence:
        return
    is_answer_line = bool(lead["heading"] or lead["colon"])
    is_explicit = is_answer_line and (starts_sentence or not lead[0].islower())
    if not _starts_a_list(_after_lead(text[lead.end() : lead.end() + _REACH])):
        yield _rest_of_line(text, lead.start(), lead.end(), is_explicit)


def _after_lead(window: str) -> str:
    """Emphasis that closes the lead, as in "**Answer:** 18", is not the answer's."""
    return re.sub(r"\A[*_]++(?=\s)", "", window).lstrip()


def _starts_a_list(words: str) -> bool:
    next_line = words.partition("\n")[2].lstrip()
    return bool(_NUMBERED_LIST.match(words) or (_BULLET.match(words) and _BULLET.match(next_line)))


def _rest_of_line(text: str, start: int, lead_end: int, is_explicit: bool) -> _Place:
    """Return the words on the lead's line, or else those on the next line that has any."""
    window = text[lead_end : lead_end + _REACH]
    rest = _after_lead(window)
    bullet = _BULLET.match(rest)
    if bullet and "\n" in window.removesuffix(rest):
        rest = rest[bullet.end() :]  # At the start of a line, this is no minus sign.
    block = _FORMULA_BLOCK.match(rest)
    line = block[0] if block else rest.partition("\n")[0]
    sentence = _SENTENCE.match(line)
    if sentence and not is_explicit and not block:
        line = sentence[0]
    end = lead_end + len(window) - len(rest) + len(line)
    is_closed = bool(block) or "\n" in rest or latex.last_box(line) is not None
    return _Place(start, end, without_ending(" ".join(line.split())), is_explicit, is_closed)


def without_ending(words: str) -> str:
    """Drop a full stop, and emphasis that was opened before the words, as in "**Answer: 18.**"."""
    words = words.strip().rstrip(".。")
    if words.count("**") % 2:
        words = words.removesuffix("**").rstrip(".。 ")
    return words
