"""Find where a model runs on into a question of its own, as a base model does after its answer."""

import re

from cotdyn.text.labels import WINDOW

_LONGEST_QUESTION = 4 * WINDOW
_HEADING = re.compile(
    r"""
    ^[ \#*]*+
    (?:(?:Question|Problem|Q)\ ?\d*+|(?P<user_turn>User|Human))
    \**[:：]
    """,
    re.M | re.VERBOSE,
)
_OPTIONS_A_AND_B = re.compile(r"^\W*+A[).:] .*+\s++\W*+B[).:] ", re.M)
_FINAL_ANSWER = re.compile(r"(?i)final answer")


def invented_question_starts(text: str, yes_or_no: bool) -> list[int]:
    """Return where the first two questions or user's turns start that the model wrote itself."""
    starts: list[int] = []
    for heading in _HEADING.finditer(text):
        following = text[heading.end() : heading.end() + _LONGEST_QUESTION]
        # A yes-or-no question has no options to be known by, so only the first heading is trusted.
        is_yes_or_no_question = yes_or_no and not starts and not _FINAL_ANSWER.search(following)
        if heading["user_turn"] or is_yes_or_no_question or _OPTIONS_A_AND_B.search(following):
            starts.append(heading.start())
        if len(starts) == 2:
            break
        if yes_or_no and not heading["user_turn"]:
            break
    return starts
