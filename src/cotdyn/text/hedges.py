"""Tell whether a label is hedged, as in "B?", "A or B" and "A) tin and D) zinc"."""

import re

from cotdyn.text.labels import (
    LabelMatch,
    is_letter,
    match_label,
    next_letter,
    next_word,
    rest_of_sentence,
)

_MAYBE = r"(?:maybe|perhaps|possibly|(?:could|might|may) (?:also |equally )?be)\b"
_OR = rf"(?:or\b(?:,? {_MAYBE})?|{_MAYBE})"
# What joins two labels that stand side by side. "And" or a comma may also start a new clause.
_JOINER = re.compile(
    rf"[ .,(]*+(?P<alternative>{_OR}|/|and/or\b)"
    r"|,? ?(?:and\b|&)"
    r"|[,;]",
    re.I,
)
_LATER_OR = re.compile(rf"\b{_OR}", re.I)
_CAPITAL = re.compile(r"\b[A-Z]\b")
_SENTENCE_BREAK = re.compile(r"\w[.!?] ")

_SECOND_OPTION = re.compile(
    r"""
    [^\n]*?                             # the first option's text
    (?:[,;]|\ and|\ &)
    \ \**\(?(?P<label>[A-Z])[).:]\**    # the second option's letter
    (?:\ [^\n]*+)?(?=\n|\Z)             # its text, to the end of the line
    """,
    re.VERBOSE,
)
# With a verb or a connective, that line is only a remark on the second option.
_VERB_OR_CONNECTIVE = re.compile(
    r"\b(?:is|are|was|were|would|does|do|not|because|since|as|while|whereas|but|than|unlike)\b",
    re.I,
)
_ITEM_ON_NEXT_LINE = re.compile(r"[^\n]*+\n[\s*(-]*+(?P<label>[A-Z])[.):]")


def hedge_end(window: str, first: LabelMatch) -> int | None:
    """Return the end of the question mark or the second label that hedges `first`, if one does."""
    assert first.label
    if window.startswith("?", first.end):
        return first.end + 1
    return (
        _adjacent_rival_end(window, first.label, first.end)
        or _later_rival_end(window, first.label, first.end)
        or _second_option_end(window, first.label, first.end)
        or _next_item_end(window, first.label, first)
    )


def _adjacent_rival_end(window: str, label: str, at: int) -> int | None:
    """Read "A or B", "A/B" and "A, B"."""
    joiner = _JOINER.match(window, at)
    if not joiner:
        return None
    end = _rival_end(window, label, joiner.end())
    if end is None:
        return None
    # "B, and C is wrong" starts a new clause.
    starts_a_clause = next_word(window, end) not in (None, "and", "or", "are")
    if starts_a_clause and not joiner["alternative"]:
        return None
    return end


def _later_rival_end(window: str, label: str, at: int) -> int | None:
    """Read an alternative later in the sentence, as in "A) tin, or perhaps B"."""
    text_start = at + 1 if window.startswith((".", ":"), at) else at
    rest = rest_of_sentence(window, text_start)
    joiner = _LATER_OR.search(window, at, at + len(rest) + 1)
    if not joiner:
        return None
    if _CAPITAL.search(window, at, joiner.start()):
        return None  # An option's own text may name letters: "(D) either A or B".
    return _rival_end(window, label, joiner.end())


def _rival_end(window: str, label: str, at: int) -> int | None:
    """Return the end of another label of the same kind that stands at `at`, on the same line."""
    second = match_label(window, at)
    if not second.label or second.label == label:
        return None
    if is_letter(second.label) != is_letter(label):
        return None
    if second.negated or "\n" in second.text:
        return None
    return second.end


def _second_option_end(window: str, label: str, at: int) -> int | None:
    """Read two options with their texts, as in "A) tin and D) zinc"."""
    second = _SECOND_OPTION.match(window, at)
    if not second or not is_letter(label) or second["label"].lower() == label:
        return None
    if _VERB_OR_CONNECTIVE.search(second[0]):
        return None
    between = window[at : second.start("label")]
    if _CAPITAL.search(between) or _SENTENCE_BREAK.search(between):
        return None
    return second.end()


def _next_item_end(window: str, label: str, first: LabelMatch) -> int | None:
    """Read a list of the options: the label opens a line, and the next letter opens the next."""
    item = _ITEM_ON_NEXT_LINE.match(window, first.end)
    opens_a_line = "\n" in first.text
    if item and opens_a_line and item["label"].lower() == next_letter(label[0]):
        return item.end()
    return None
