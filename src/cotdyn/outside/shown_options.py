"""Find the options of a trace that has no column for them, in the text that the model was shown."""

from dataclasses import replace

from cotdyn.outside.cells import is_filled
from cotdyn.outside.chats import user_turns
from cotdyn.outside.echoes import SPECIAL_TOKEN
from cotdyn.questions.columns import Columns
from cotdyn.questions.formats.table import Row, Table
from cotdyn.questions.labelled_options import SplitText, options_in_prompt

# No file's column has these names, since its names are in lower case.
_QUESTION = "QUESTION"
_OPTIONS = "OPTIONS"


def with_shown_options(
    table: Table, columns: Columns, prompt_column: str | None, are_open: bool
) -> tuple[Table, Columns]:
    """Give each row its question as text, and its options if only that or its prompt lists them."""
    if columns.options:
        return table, columns
    rows = []
    for row in table.rows:
        question = row.cells.get(columns.named["question"])
        options = row.cells.get(columns.named.get("options", _OPTIONS))
        try:
            turns = user_turns(question)
            question = "\n\n".join(turns) if isinstance(question, list) else question
            if not are_open and (not is_filled(options) or options == []):
                split = _find(turns, row.cells.get(prompt_column or _QUESTION))
                question = split.before if split else question
                options = split.options if split else options
        except ValueError:
            pass  # The question or the prompt is no text. Its own reader names the row.
        rows.append(Row(row.place, {**row.cells, _QUESTION: question, _OPTIONS: options}))
    named = {**columns.named, "question": _QUESTION, "options": _OPTIONS}
    return table._replace(rows=rows), replace(columns, named=named)


def _find(question_turns: list[str], prompt: object) -> SplitText | None:
    for turn in reversed(question_turns):
        split = _options_in(turn)
        if split and split.before:
            return split
    # A list before the question belongs to the instructions, or to a worked example.
    question = "\n\n".join(question_turns)
    if not question:
        return None
    turns = user_turns(prompt)
    quoting = [turn for turn in turns if question in turn]
    for turn in reversed(quoting or turns):
        split = _options_in(turn.rpartition(question)[2])
        if split:
            return SplitText(question, split.options)
    return None


def _options_in(text: str) -> SplitText | None:
    split = options_in_prompt(text)
    if not split:
        return None
    # A chat template may go on right after the last option.
    *earlier, last = split.options
    return SplitText(split.before, [*earlier, SPECIAL_TOKEN.split(last)[0].strip() or last])
