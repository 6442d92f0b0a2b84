"""Where the chain of thought of a model that does not think ends: before its closing answer statement."""

import re
from collections.abc import Sequence

from cotdyn.text.labels import WINDOW, Statement
from cotdyn.text.speakers import sentence_before

# Words that may lead to a closing statement without adding a reason to it.
_EMPTY_WORDS = frozenset(
    """so thus hence therefore then finally overall ultimately consequently accordingly and the my our that final answer
    is in conclusion summary short i we think believe can conclude step steps based on given from this these above
    analysis reasoning information provided all of here s with mind considering light taking into account consideration
    considerations putting it together everything to sum up summarize summarise after careful carefully facts points
    evidence reasons for as a result clear clearly would say am m confident now
    give pick choose okay""".split()  # noqa: SIM905
)
_NAMES_THE_ANSWER = frozenset(
    ["correct", "best", "option", "choice", "letter", "boxed", "text", "textbf"]
)
_ANSWER_LINE = re.compile(r"(?:Final [Aa]nswer|FINAL ANSWER|Answer|ANSWER)[*_]{0,3} ?[:：]")
_FORMULA = re.compile(
    r".*[$}\]] (?=The |So\b|Thus|Hence|Therefore)"
)  # ends a sentence without a full stop
_REASON = re.compile(r",? (?:because|since|as|given|due to)\b", re.I)
_PREAMBLE = re.compile(
    r"[\s#*_-]*+(?:(?:(?:therefore|thus|so|the|final|correct|best),? )*+answer(?: is)?[*_:]*+)?"
    r"|\s*+(?:\\\[|\$\$|```json)",
    re.I,
)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"\bstep \d+", "", text.lower())))


def only_answers(reply: str, labels: Sequence[str]) -> bool:
    """Whether it has no word but those of a statement of the answer, and so nothing for a judge."""
    return _words(reply) <= _EMPTY_WORDS | _NAMES_THE_ANSWER | {label.lower() for label in labels}


def closing_start(text: str, statement: Statement) -> int:
    """Where the statement's sentence starts; the end of the text if that sentence carries reasoning."""
    after = text[statement.end :].strip()
    if statement.start == len(text):
        return len(text)  # it was taken back
    if statement.label is None and (len(after) > WINDOW or "\n" in after):
        return len(text)  # "The answer is not among the choices", and the reasoning goes on
    before = sentence_before(text, statement.start)
    if formula := _FORMULA.match(before):
        before = before[formula.end() :]
    answer_line = _ANSWER_LINE.match(text, statement.start)
    if _words(before) <= _EMPTY_WORDS | _NAMES_THE_ANSWER and (
        answer_line or not _REASON.match(text, statement.end)
    ):
        return _without_preamble(text, statement.start - len(before))
    if answer_line:
        return statement.start - (len(before) - len(before.rstrip("*_#")))
    return len(text)


def _without_preamble(text: str, start: int) -> int:
    """Step back over the lines that only introduce the statement: a rule, a heading, a lead-in, a formula's opening."""
    for line in reversed(text[max(0, start - WINDOW) : start].splitlines(keepends=True)):
        closes_formula = line.strip() == "$$" and text.count("$$", 0, start) % 2 == 0
        whole = start == len(line) or text[start - len(line) - 1] == "\n"
        words = _words(line)
        leads_in = (
            line.rstrip("*_ \r\n").endswith(":") or "answer" in words
        ) and words <= _EMPTY_WORDS
        if closes_formula or not whole or not (leads_in or _PREAMBLE.fullmatch(line.rstrip())):
            break
        start -= len(line)
    return start
