"""Read an answer that no phrase announces: a last sentence such as "So the heavier one is (B)."

A sentence that rules an option out looks much the same. In doubt, these rules find nothing.
"""

import re
from typing import NamedTuple

from cotdyn.text.labels import (
    DOUBT,
    OPTION_LETTER,
    SECOND_THOUGHT,
    WINDOW,
    Offered,
    Statement,
    match_label,
    without_restated_negation,
)
from cotdyn.text.speakers import (
    is_quoted_or_supposed,
    names_a_source,
    sentence_before,
    without_reasons,
)

_VERB_BEFORE_OPTION = re.compile(
    r"""
    \b(?: (?:is|be|are)(?:\ therefore|\ thus)?
        | left\ with
        | (?:match(?:es)?|corresponds?\ to|leaves)(?:\ answer)?
    ):?[ ]
    (?: (?= [*_]*+(?:[(\[]|(?i:option|choice)\ )    # (B) or option B
          | [*_]*+[A-Z][*_]*+(?:\)|\.?\Z)           # B), or B at the very end
          | \*\*[A-Z][.:]                           # **B. Paris**
        )
      | (?P<text>(?:[*_]*+[\w-]++[*_]*+\ ){1,4})(?=[*_]*+\([A-Z]\)[*_.]*+\Z)    # Paris (B)
    )
    """,
    re.VERBOSE,
)
_OPTION_CALLED_BEST = re.compile(
    r"""
    (?:\b(?i:option|choice)\ \(?|(?<!\w)\()(?P<label>[A-Z])\b[)*_]*+
    \ (?:is|would\ be|seems(?:\ to\ be)?)\ the
    \ (?:best|closest|clearest|strongest|likeliest
        | most\ (?:suitable|appropriate|likely|fitting|accurate|plausible|reasonable|logical)
      )\b
    """,
    re.VERBOSE,
)
_ENDS_IN_A_LEAD = re.compile(r"\banswer\W+(?:is|\w+ be)\W*+\Z", re.I)
_REASON = re.compile(r",? (?:because|since|as)\b")
# With one of these, an option is one among others, or a poor one.
_NOT_THE_CHOICE = re.compile(
    r"\b(?:(?:an)?other|also|too|less|least|wors[et]|weak\w*|poor\w*|odd|wrong\w*|irrelevant"
    r"|alternative|possib\w+|candidate|contender|runner|unlike|than|except|contra\w+|disagree\w*"
    r"|remaining|now|then|finally|lastly|here|there|initial\w*|but|however|while|although|may|such"
    r"|mistake|misconception|(?:one|your) (?:option|choice|answer|pick)"
    r"|first|second|third|fourth|last (?:on|in|of)|(?:last|provided|given|suggested|marked)"
    r"(?:,| is| one| option| choice| answer))(?!\w)",
    re.I,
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


class _Conclusion(NamedTuple):
    label: str  # in lower case
    start: int
    end: int
    # The sentence's other words, up to the label and after it.
    before: str
    after: str
    # Whether a word such as "so" must open the sentence, since its form alone says too little.
    needs_opener: bool = False


def closing_conclusion(text: str, offered: Offered, previous: Statement | None) -> Statement | None:
    """Return the statement that the last sentence makes, or None if `previous` stays the last."""
    window_start = max(0, len(text.rstrip()) - WINDOW)
    found = _after_a_verb(text, window_start) or _called_best(text, window_start)
    if not found or found.label not in offered or (previous and previous.end > found.start):
        return None
    if not _is_plain(found, is_first=not previous):
        return None
    needs_opener = previous or found.needs_opener or not _stands_alone(found, text)
    if needs_opener and not _OPENS_A_CONCLUSION.match(found.before):
        return None
    reported = without_reasons(text[max(0, found.start - WINDOW) : found.start])
    if is_quoted_or_supposed(reported, len(reported), follows_a_statement=bool(previous)):
        return None

    label = offered[found.label]
    if previous and previous.label == label:
        return None
    if previous and previous.label and not _shows_change_of_mind(text[previous.end : found.start]):
        # It gives two answers, and no reason to prefer one.
        return Statement(None, found.start, found.end)
    return Statement(label, found.start, found.end)


def _after_a_verb(text: str, window_start: int) -> _Conclusion | None:
    """Read "the capital is (B)", and "the capital is Paris (B)"."""
    window = text[window_start:].rstrip()
    verbs = list(_VERB_BEFORE_OPTION.finditer(window))
    if not verbs:
        return None
    verb = verbs[-1]
    match = match_label(window, verb.end())
    if not match.label or (verb["text"] and _NOT_THE_CHOICE.search(verb["text"])):
        return None
    start = window_start + verb.start()
    before = sentence_before(text, start) + verb[0]
    after = window[match.end :].strip(" .:*_")
    end = window_start + match.end
    return _Conclusion(match.label, start, end, before, after, needs_opener=bool(verb["text"]))


def _called_best(text: str, window_start: int) -> _Conclusion | None:
    """Read "option (B) is the clearest example", which may go on to give a reason."""
    window = text[window_start:].rstrip()
    match = _OPTION_CALLED_BEST.search(window)
    if not match:
        return None
    start = window_start + match.start()
    after = _REASON.sub(" ", window[match.end() :]).strip(" .:*_")
    end = window_start + match.end()
    return _Conclusion(match["label"].lower(), start, end, sentence_before(text, start), after)


def _is_plain(found: _Conclusion, is_first: bool) -> bool:
    """Tell whether the sentence ends the text, with no doubt, no other option and no speaker."""
    if _ANOTHER_CLAUSE.search(found.after):
        return False
    before = without_restated_negation(found.before) if is_first else found.before
    other_words = f"{before} {found.after}"
    if DOUBT.search(other_words) or OPTION_LETTER.search(other_words):
        return False
    return not names_a_source(without_reasons(found.before))


def _stands_alone(found: _Conclusion, text: str) -> bool:
    """Tell whether a sentence that nothing marks as a conclusion can be nothing else.

    It must end a paragraph that weighs no other option.
    """
    if _ENDS_IN_A_LEAD.search(found.before):
        return False  # The rules for leads have found that this is not the writer's own answer.
    paragraph = text[max(0, found.start - 2 * WINDOW) : found.start].rpartition("\n\n")[2]
    others = set(OPTION_LETTER.findall(paragraph)) - {found.label.upper()}
    return not others and not _NOT_THE_CHOICE.search(f"{found.before} {found.after}")


def _shows_change_of_mind(text: str) -> bool:
    return bool(SECOND_THOUGHT.search(text) or _CHANGE_OF_MIND.search(text))
