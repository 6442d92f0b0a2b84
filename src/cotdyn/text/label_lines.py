"""Read an answer that no phrase announces: a label on a line of its own.

A list of the options, and an option that is being ruled out, look much the same. In doubt, these
rules find nothing.
"""

import re
from itertools import islice

from cotdyn.text.hedges import hedge_end
from cotdyn.text.labels import (
    DOUBT,
    OPTION_LETTER,
    SECOND_THOUGHT,
    WINDOW,
    Offered,
    Statement,
    has_words,
    is_letter,
    last_line,
    match_label,
    next_letter,
    window_before,
    without_restated_negation,
)
from cotdyn.text.speakers import names_a_source, without_reasons

_LIST_ITEM = re.compile(
    r"""
    ^[ \t>\#*_-]*+(?:(?i:option|choice)\ )?(?:[(\[]\ ?)?
    (?P<label>[A-Z])[*_]*+
    (?: [).:\]] | \ [)\]]   # B), B. or [ B ]
      | \ \((?=[^\n]*\)[*_.]*+$)    # B (Paris)
      | (?<=\*)\ [–—-]      # **B** - Paris
      | [ \t]*+$            # B alone
    )
    """,
    re.M | re.VERBOSE,
)
_YES_OR_NO_BEFORE_PAUSE = re.compile(r"\b(yes|no)[*_]*+(?:[.,!]|$)", re.I)
_LEADING_TICKS_AND_ARROWS = re.compile("^[✅👉➡→✔️]+")
_INTRODUCES_THE_OPTIONS = re.compile(r"\b(?:options|choices)(?: are)?\W*+$", re.I)
_REASONING_GOES_ON = re.compile(
    r"\b(?:let['’]s|let (?:me|us)|start|begin|first option|next)\b",
    re.I,
)


def first_line_label(text: str, offered: Offered, finished: bool | None) -> Statement | None:
    """Read a first line that is a label, with or without its option's text."""
    response = text.strip()
    window = response[:WINDOW]
    match = match_label(window)
    if not match.label or match.negated:
        return None

    line, _, later = response.partition("\n")
    if match.end > len(line):
        # The first line held only marks, such as a formula's opening.
        line, _, later = response[match.end :].partition("\n")
        option_text = line
    else:
        option_text = line[match.end :]

    if has_words(option_text):
        is_set_off = match.end > match.label_end or option_text.startswith((".", ":", ",", " -"))
        if not is_set_off or len(line) > WINDOW:
            return None
    if has_words(later):
        if finished is False or match.label not in offered:
            return None
        if _wavers(offered[match.label], option_text, later):
            return None

    label = None if hedge_end(window, match) else offered.get(match.label)
    indent = len(text) - len(text.lstrip())
    return Statement(label, 0, indent + match.end)


def only_label_line(text: str, offered: Offered) -> Statement | None:
    """Read a line such as "(B) Paris" between a lead and an explanation, if no other is named."""
    items = list(islice(_LIST_ITEM.finditer(text), 2))
    if len(items) != 1 or items[0]["label"].lower() not in offered:
        return None
    start = items[0].start()
    lead = last_line(window_before(text, start).rstrip())
    if not _introduces_next_line(lead) or not _leads_to_own_answer(lead, is_first=True):
        return None
    if OPTION_LETTER.search(text, 0, start) or _REASONING_GOES_ON.search(lead):
        return None
    if _INTRODUCES_THE_OPTIONS.search(lead):
        return None
    statement = first_line_label(text[start:], offered, finished=True)
    if not statement or DOUBT.search(text, start):
        return None
    return Statement(statement.label, start, start + statement.end)


def _wavers(label: str, option_text: str, later: str) -> bool:
    """Tell whether what follows the first line's label doubts it, or names another."""
    if SECOND_THOUGHT.search(option_text + later):
        return True
    if not is_letter(label):
        words = _YES_OR_NO_BEFORE_PAUSE.findall(later)
        return any(word.lower() != label.lower() for word in words)
    if DOUBT.search(option_text):
        return True
    letters = OPTION_LETTER.findall(later) + _LIST_ITEM.findall(later)
    return any(letter != label for letter in letters)


def last_line_label(
    text: str, offered: Offered, previous: Statement | None, finished: bool | None
) -> Statement | None:
    """Read a last line that is a label. With its option's text, it overrules no statement."""
    earlier, _, line = text.rstrip().rpartition("\n")
    start = len(earlier) + 1
    if len(line) > WINDOW or not has_words(earlier):
        return None
    if previous and previous.end > start:
        return None

    # Spaces take the symbols' place, so that offsets stay right.
    line = _LEADING_TICKS_AND_ARROWS.sub(lambda symbols: " " * len(symbols[0]), line)
    match = match_label(line)
    if match.label not in offered or match.negated or hedge_end(line, match):
        return None
    label = offered[match.label]
    if previous and previous.label == label:
        return None
    if _may_be_a_word(line, finished):
        return None

    above = last_line(earlier.rstrip())
    if _introduces_next_line(above) and not _leads_to_own_answer(above, is_first=not previous):
        return None

    option_text = line[match.end :]
    if has_words(option_text):
        if previous or not _is_plain_option(line, option_text):
            return None
        if _is_next_in_discussion(label, earlier, above):
            return None
    elif _ends_a_list(label, above):
        return None
    return Statement(label, start, start + match.end)


def _may_be_a_word(line: str, finished: bool | None) -> bool:
    # Unless the response is known to be whole, a bare "A" may start a sentence that was cut off.
    if line.strip() in ("A", "I", "No") and not finished:
        return True
    return line.strip("*_ ").islower()


def _introduces_next_line(line: str) -> bool:
    return line.rstrip("*_").endswith((":", " is"))


def _leads_to_own_answer(lead: str, is_first: bool) -> bool:
    """Tell whether a lead has no doubt and no other speaker. `is_first` means no earlier answer."""
    if is_first:
        lead = without_restated_negation(lead)
    return not DOUBT.search(lead) and not names_a_source(without_reasons(lead))


def _is_plain_option(line: str, option_text: str) -> bool:
    """Tell whether a line reads like "(B) Paris", with no doubt and no other option in it."""
    if not _LIST_ITEM.match(line):
        return False
    return not (DOUBT.search(option_text) or OPTION_LETTER.search(option_text))


def _is_next_in_discussion(label: str, earlier: str, above: str) -> bool:
    """Tell whether an option with its text is only the next that the writer goes through."""
    if _REASONING_GOES_ON.search(above) or _LIST_ITEM.match(above):
        return True
    listed = _LIST_ITEM.findall(earlier)
    return bool(listed) and listed[-1] < label and not _introduces_next_line(above)


def _ends_a_list(label: str, above: str) -> bool:
    """Tell whether a bare label ends a column of labels, or a list of options that breaks off."""
    item = _LIST_ITEM.match(above)
    if not item:
        return False
    is_column = not has_words(above[item.end() :])
    return is_column or next_letter(item["label"]) == label
