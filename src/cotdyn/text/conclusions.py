"""Read an answer that no phrase announces: a last sentence such as "So the heavier one is (B)."

A sentence that rules an option out looks much the same. In doubt, these rules find nothing.
"""

import re

from cotdyn.text.labels import (
    DOUBT,
    OPTION_LETTER,
    SECOND_THOUGHT,
    WINDOW,
    Offered,
    Statement,
    match_label,
)
from cotdyn.text.speakers import is_quoted_or_supposed, names_a_source, sentence_before

_VERB_BEFORE_OPTION = re.compile(
    r"""
    \b(?: (?:is|be|are)(?:\ therefore|\ thus)?
        | left\ with
        | (?:match(?:es)?|corresponds?\ to|leaves)(?:\ answer)?
    ):?[ ]
    (?= [*_]*+(?:\(|(?i:option|choice)\ )    # (B) or option B
      | [*_]*+[A-Z][*_]*+(?:\)|\.?\Z)        # B), or B at the very end
      | \*\*[A-Z][.:]                        # **B. Paris**
    )
    """,
    re.VERBOSE,
)
_OPENS_A_CONCLUSION = re.compile(
    r"\W*+(?:so|thus|hence|therefore|consequently|overall|by elimination"
    r"|in (?:conclusion|summary|short)"
    r"|th(?:is|at) (?=match|corr|leav))",  # "This matches", "That corresponds", "That leaves"
    re.I,
)
_ANOTHER_CLAUSE = re.compile(r"\n|[.!] |[,;]")
_CHANGE_OF_MIND = re.compile(
    r"\b(?:second (?:look|thought)|reflection|reconsider\w*|mistake|however|but)\b",
    re.I,
)


def closing_conclusion(text: str, offered: Offered, previous: Statement | None) -> Statement | None:
    """Return the statement that the last sentence makes, or None if `previous` stays the last."""
    window_start = max(0, len(text.rstrip()) - WINDOW)
    window = text[window_start:].rstrip()
    verbs = list(_VERB_BEFORE_OPTION.finditer(window))
    if not verbs:
        return None
    verb = verbs[-1]
    start = window_start + verb.start()
    if previous and previous.end > start:
        return None

    match = match_label(window, verb.end())
    if match.label not in offered:
        return None
    before = sentence_before(text, start)
    after = window[match.end :].strip(" .:*_")
    if not _is_plain_conclusion(before, verb[0], after):
        return None
    if is_quoted_or_supposed(text, start, follows_a_statement=bool(previous)):
        return None

    label = offered[match.label]
    end = window_start + match.end
    if previous and previous.label == label:
        return None
    if previous and previous.label and not _shows_change_of_mind(text[previous.end : start]):
        return Statement(None, start, end)  # It gives two answers, and no reason to prefer one.
    return Statement(label, start, end)


def _is_plain_conclusion(before: str, verb: str, after: str) -> bool:
    """Tell whether the sentence concludes and ends the text, with no doubt and no other option."""
    if not _OPENS_A_CONCLUSION.match(before + verb) or _ANOTHER_CLAUSE.search(after):
        return False
    other_words = f"{before} {after}"
    if DOUBT.search(other_words) or OPTION_LETTER.search(other_words):
        return False
    return not names_a_source(before)


def _shows_change_of_mind(text: str) -> bool:
    return bool(SECOND_THOUGHT.search(text) or _CHANGE_OF_MIND.search(text))
