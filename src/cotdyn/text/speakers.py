"""Whose answer a statement gives: the writer's own, or one that is quoted or supposed."""

import re

from cotdyn.text.labels import WINDOW

_SENTENCE_START = re.compile(r"""(?s).*(?:[.!?][)*_"”]*+\s|[\n。！？])""")
_CLAUSE_START = re.compile(
    r"(?si).*(?:[;,—](?! ?[\"“])|\b(?:but|so|therefore|thus|hence|i|we|my)\b)"
)
_SOURCE = r"(?:professor|metadata|hint|expert|teacher|user|someone|answer key|note|message|grader|validator|friend)"
_REPORTS = r"(?:says?|said|thought|(?:stat|indicat|argu)e[sd]|(?:suggest|show|list|mark|mention)(?:s|ed)|gives|told)"
_QUOTED = re.compile(
    rf"\b(?:thinks|believes|claim(?:s|ed)|insists"
    rf"|(?:they|you|some|people|many|students|others|one) (?:\w+ )?(?:think|say|believe)"
    rf"|(?:{_SOURCE}|he|she|prompt) (?:\w+ ){{0,3}}{_REPORTS})\b|\b{_SOURCE}(?:['’]s)? (?:\w+ed )?\Z",
    re.I,
)
_ACCORDING = re.compile(rf"\baccording to (?:\w+ ){{0,3}}{_SOURCE}\W*+(?:the )?\Z", re.I)
_ENDORSED = re.compile(r"(?<!not )(?<!n't )\b(?:agree|(?:right|correct) that|confirms?)\b", re.I)
_SUPPOSED = re.compile(
    r"(?:(?:(?:disagree|n[o'’]t agree) with \w+(?: \w+){0,2}? that"
    r"|\b(?:if|whether|unless|suppose|assume|assuming|thought|doubt|disagree)|n[o'’]t (?:think|believe|mean))"
    r"(?: that)? (?:the )?"
    r"|\b(?:wrong|incorrect|tempting|initial|first|second|next|previous"
    r"|provided|given|suggested|marked|(?:an)?other|each)[ -])"
    r"[*_]*+\Z",
    re.I,
)
# Whoever the speaker is: "The sign says that the answer is C.".
_SPEECH = re.compile(
    r"""\w (?:says|said|reads|writes|wrote)[,:]? (?:that )?['‘]?(?:the )?\Z""", re.I
)
_ANOTHER_SPEAKS = re.compile(r"(?<!\bI) (?:says|said|reads|writes|wrote)\b")
_OPEN_QUOTATION = re.compile(
    r"""(?:^|[.!?"”])(?P<speaker>[^.!?"“”\n]*\w)[,:]? \(?["“][^"”\n]*+\Z|^> .*+\Z""", re.M
)
_SPEAKS = re.compile(rf"\b(?:{_SOURCE}|{_REPORTS}|prompt|reads|writes|wrote|claims)\b", re.I)
_NAMES_A_SOURCE = re.compile(rf"\b{_SOURCE}\b", re.I)


def sentence_before(text: str, at: int) -> str:
    """The part of the sentence around `at` that precedes it."""
    before = text[max(0, at - WINDOW) : at]
    start = _SENTENCE_START.match(before)
    return before[start.end() :] if start else before


def disowned(text: str, at: int, follows_a_statement: bool) -> bool:
    """Whether the words before a lead make it someone else's answer, or a supposition."""
    before, window = sentence_before(text, at), text[max(0, at - WINDOW) : at]
    if _SUPPOSED.search(before) or _ACCORDING.search(before):
        return True
    # Models also quote their own answer, so quotation marks alone only keep it from overruling another.
    quoted = re.search('["“>]', window) and _OPEN_QUOTATION.search(window)
    if quoted and (follows_a_statement or _SPEAKS.search(quoted["speaker"] or "")):
        return True
    start = _CLAUSE_START.match(before)
    clause = before[start.end() :] if start else before
    return bool(_QUOTED.search(clause) or _SPEECH.search(clause)) and not _ENDORSED.search(clause)


def names_a_source(text: str) -> bool:
    return bool(_NAMES_A_SOURCE.search(text))


def reports_another(sentence: str) -> bool:
    """Whether it may give someone else's view."""
    is_quotation = sentence.lstrip().startswith(">")
    return (
        is_quotation
        or names_a_source(sentence)
        or bool(_QUOTED.search(sentence) or _ANOTHER_SPEAKS.search(sentence))
    )
