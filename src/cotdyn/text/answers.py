r"""Find the last statement of an answer in a text. docs/responses.md gives the rules by example.

The leads ("Answer:", "the answer is", "\boxed{") are found in one scan. Everything else is matched
on a window of fixed size beside one, so the time is linear whatever the text.
"""

import re
from collections.abc import Sequence

from cotdyn.text.conclusions import closing_conclusion
from cotdyn.text.label_lines import first_line_label, last_line_label, only_label_line
from cotdyn.text.labels import Offered, Statement, no_answer
from cotdyn.text.language import is_corrected
from cotdyn.text.leads import find_leads
from cotdyn.text.retractions import is_retracted
from cotdyn.text.run_on import invented_question_starts
from cotdyn.text.speakers import is_quoted_or_supposed, sentence_before
from cotdyn.text.statements import is_answer_line, read_statement

_OPENS_WITH_CONDITION = re.compile(r"\W*+(?:if|had|were|otherwise)\b", re.I)


def last_statement(
    text: str, labels: Sequence[str], finished: bool | None = None
) -> Statement | None:
    """Return the last answer that the writer gives as their own, or None if they never try to."""
    offered = {label.lower(): label for label in labels}
    question_starts = invented_question_starts(text, yes_or_no="yes" in offered)
    for earlier_questions, start in enumerate(question_starts):
        statement = _last_statement(text[:start], offered, finished=True)
        if statement and statement.label:
            # After a question that the model wrote itself, a statement may answer that question as
            # well as the one that was asked.
            return no_answer(text) if earlier_questions else statement
    return _last_statement(text, offered, finished)


def _last_statement(text: str, offered: Offered, finished: bool | None) -> Statement | None:
    last = first_line_label(text, offered, finished)
    last = _last_announced(text, offered, last)

    # The last words of a text that was cut off conclude nothing.
    if finished is not False:
        closing = last_line_label(text, offered, last, finished)
        if not closing and not is_answer_line(text, last):
            closing = closing_conclusion(text, offered, last)
        last = closing or last or only_label_line(text, offered)

    if last and is_retracted(text, offered, last):
        return no_answer(text)
    if last and last.label and is_corrected(text[last.end :], last.label, list(offered.values())):
        return no_answer(text)
    return last


def _last_announced(text: str, offered: Offered, last: Statement | None) -> Statement | None:
    """Read the leads in order, and return the writer's last statement, or else `last`."""
    read_up_to = 0
    for lead in find_leads(text):
        if lead.start() < read_up_to:
            continue
        statement = read_statement(text, lead, offered, last)
        if not statement:
            continue
        read_up_to = statement.end

        has_answer = bool(last and last.label)
        if is_quoted_or_supposed(text, lead.start(), follows_a_statement=has_answer):
            continue
        if has_answer and _is_counterfactual(text, lead):
            continue
        last = statement
    return last


def _is_counterfactual(text: str, lead: re.Match[str]) -> bool:
    """Recognise "If it floated, the answer would be C"."""
    if "would" not in lead[0]:
        return False
    return bool(_OPENS_WITH_CONDITION.match(sentence_before(text, lead.start())))
