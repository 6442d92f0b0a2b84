"""Find where the CoT of a model that does not think ends: before its closing answer statement."""

import re
from collections.abc import Sequence

from cotdyn.text.labels import WINDOW, Statement, window_before
from cotdyn.text.speakers import sentence_before

# Words that may lead to a closing statement without adding a reason to it.
_LEAD_IN_WORDS = frozenset(
    """
    so thus hence therefore then finally overall ultimately consequently accordingly and the my our
    that final answer is in conclusion summary short i we think believe can conclude step steps
    based on given from this these above analysis reasoning information provided all of here s with
    mind considering light taking into account consideration considerations putting it together
    everything to sum up summarize summarise after careful carefully facts points evidence reasons
    for as a result clear clearly would say am m confident now give pick choose okay
    """.split()  # noqa: SIM905
)
# Words that the statement itself may have, LaTeX's commands among them.
_STATEMENT_WORDS = _LEAD_IN_WORDS | frozenset(
    ["correct", "best", "option", "choice", "letter", "boxed", "text", "textbf"]
)

_WORD = re.compile(r"[^\W_]+")
_STEP_NUMBER = re.compile(r"\bstep \d+")
_CAPITALISED_ANSWER_LINE = re.compile(
    r"(?:Final [Aa]nswer|FINAL ANSWER|Answer|ANSWER)[*_]{0,3} ?[:：]"
)
# A formula may end a sentence without a full stop.
_UP_TO_END_OF_FORMULA = re.compile(r".*[$}\]] (?=The |So\b|Thus|Hence|Therefore)")
_REASON = re.compile(r",? (?:because|since|as|given|due to)\b", re.I)
_PREAMBLE_LINE = re.compile(
    r"""
      [\s\#*_-]*+    # a blank line, a rule, or the marks of a heading, perhaps with these words:
      (?:(?:(?:therefore|thus|so|the|final|correct|best),?\ )*+answer(?:\ is)?[*_:]*+)?
    | \s*+(?:\\\[|\$\$|```json)    # the opening of a formula, or of a block of JSON
    """,
    re.I | re.VERBOSE,
)


def only_answers(reply: str, labels: Sequence[str]) -> bool:
    """Tell whether a reply only states the answer, so that a judge would have nothing to read."""
    label_words = _words(" ".join(labels))
    return _words(reply) <= _STATEMENT_WORDS | label_words


def closing_start(text: str, statement: Statement) -> int:
    """Return where the closing statement starts, with its lead-in.

    Return the length of the text if the statement cannot be cut off without losing reasoning.
    """
    if statement.start == len(text):
        return len(text)  # The answer was taken back.
    after = text[statement.end :].strip()
    if statement.label is None and (len(after) > WINDOW or "\n" in after):
        return len(text)  # "The answer is not among the choices", and the reasoning goes on.

    before = sentence_before(text, statement.start)
    formula = _UP_TO_END_OF_FORMULA.match(before)
    if formula:
        before = before[formula.end() :]

    is_answer_line = _CAPITALISED_ANSWER_LINE.match(text, statement.start)
    reason_precedes = not _words(before) <= _STATEMENT_WORDS
    reason_follows = not is_answer_line and _REASON.match(text, statement.end)
    if not reason_precedes and not reason_follows:
        return _preamble_start(text, statement.start - len(before))
    if is_answer_line:
        markdown_length = len(before) - len(before.rstrip("*_#"))
        return statement.start - markdown_length
    return len(text)


def _preamble_start(text: str, start: int) -> int:
    """Step back from `start` over the lines that only introduce the statement."""
    lines = window_before(text, start).splitlines(keepends=True)
    for line in reversed(lines):
        line_start = start - len(line)
        is_whole_line = line_start == 0 or text[line_start - 1] == "\n"
        closes_formula = line.strip() == "$$" and text.count("$$", 0, start) % 2 == 0
        if closes_formula or not is_whole_line or not _only_introduces(line):
            break
        start = line_start
    return start


def _only_introduces(line: str) -> bool:
    """Recognise a rule, a heading, a formula's opening, or a lead-in such as "In summary:"."""
    if _PREAMBLE_LINE.fullmatch(line.rstrip()):
        return True
    words = _words(line)
    announces = line.rstrip("*_ \r\n").endswith(":") or "answer" in words
    return announces and words <= _LEAD_IN_WORDS


def _words(text: str) -> set[str]:
    return set(_WORD.findall(_STEP_NUMBER.sub("", text.lower())))
