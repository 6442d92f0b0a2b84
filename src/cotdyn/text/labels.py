"""Read one label at a place in a text, and tell it from a word that looks like one, or from a hedge."""

import re
from dataclasses import dataclass

WINDOW = 240
WORD = re.compile(r"[^\W_]")
SECOND_THOUGHT = re.compile(r"\b(?:actually|wait|instead|correction|sorry)\b", re.I)

_OPEN = (
    r"""(?:[\s*_`"'“‘(\[{<$:（【>#]|\\[(\[ ,]|\\(?:boxed|fbox|text[a-z]{0,2}|math[a-z]{2})\b|-\s)"""
)
_CLOSE = r"""(?:[*_`"'”’)\]}>$）】]|\\[)\]]|\ (?=\\[)\]]|[}$\]]))"""
_FILLER = (
    r"(?:(?:the )?(?:option|choice|letter)|therefore|thus|then|still|indeed|actually|clearly|definitely|simply"
    r"|(?:most )?likely|probably|i think|i believe|it['’]s|it is)\b,?"
)
_LABEL = r"(?P<label>yes|no|[a-z])(?![^\W_]|['’][a-z]|[-+^][\w+]|_[^\W_]|_\{|\.[a-z]\.|\ ?=)"
_PAYLOAD = re.compile(
    rf",?(?:{_OPEN}|{_FILLER})*+(?P<negated>(?:not|no longer)\b(?:{_OPEN}|{_FILLER})*+)?(?:{_LABEL}{_CLOSE}*+)?",
    re.I,
)
# "a", "I" and "no" are also words: before another word, they are labels only if it is one of these.
_CALLED_A_LABEL = re.compile(r"\b(?:option|choice|letter) \Z", re.I)
_NEXT_WORD = re.compile(r" ++([^\W_]++)")
_AFTER_LABEL = {
    "because",
    "since",
    "as",
    "and",
    "or",
    "but",
    "which",
    "is",
    "based",
    "though",
    "due",
    "here",
}
_AFTER_NO = _AFTER_LABEL | {
    "it",
    "he",
    "she",
    "they",
    "there",
    "the",
    "a",
    "we",
    "you",
    "i",
    "that",
    "this",
}

_MAYBE = r"(?:maybe|perhaps|possibly|(?:could|might|may) (?:also |equally )?be)\b"
_OR = rf"(?:or\b(?:,? {_MAYBE})?|{_MAYBE})"
_HEDGE = re.compile(rf"[ .,(]*+(?P<sure>{_OR}|/|and/or\b)|,? ?(?:and\b|&)|[,;]", re.I)
_LATE_HEDGE = re.compile(rf"\b{_OR}", re.I)
_CAPITAL = re.compile(r"\b[A-Z]\b")
_NEXT_ITEM = re.compile(r"[^\n]*+\n[\s*(-]*+(?P<label>[A-Z])[.):]")
# As in "A) tin and D) zinc". A verb or a connective on the line would make it a remark on the other option.
_SECOND_OPTION = re.compile(
    r"[^\n]*?(?:[,;]| and| &) \**\(?(?P<label>[A-Z])[).:]\**(?: [^\n]*+)?(?=\n|\Z)"
)
_REMARK = re.compile(
    r"\b(?:is|are|was|were|would|does|do|not|because|since|as|while|whereas|but|than|unlike)\b",
    re.I,
)
SENTENCE_END = re.compile(r"[.!?。](?![\w.])|[\r\n]|\Z")


@dataclass(frozen=True)
class Statement:
    """`label` is None for a hedge, a retraction, or anything but an offered label. `start:end` is lead and label."""

    label: str | None
    start: int
    end: int
    passing: bool = (
        False  # "B is correct", which is also how models go through options and premises
    )


def payload_at(window: str, at: int) -> re.Match[str]:
    match = _PAYLOAD.match(window, at)
    assert match  # every part of the pattern is optional
    return match


def label_of(payload: re.Match[str]) -> str | None:
    """The label in lower case, offered or not; None where there is only a word that looks like one."""
    label = payload["label"]
    if not label:
        return None
    word = _NEXT_WORD.match(payload.string, payload.end("label"))
    if word and label.lower() == "no":
        return "no" if word[1].lower() in _AFTER_NO else None
    if label.isupper() and _CALLED_A_LABEL.search(
        payload.string, payload.start(), payload.start("label")
    ):
        return label.lower()
    if (
        word
        and len(label) == 1
        and (label in "AI" or label.islower())
        and word[1].lower() not in _AFTER_LABEL
    ):
        return None
    return label.lower()


def hedge_end(window: str, first: re.Match[str]) -> int:
    """Where a second label, or a question mark, that makes `first` a hedge ends; else 0."""
    at, own = first.end(), first["label"].lower()
    if window.startswith("?", at):
        return at + 1
    rest = rest_of_sentence(window, at + window.startswith((".", ":"), at))
    near, late = _HEDGE.match(window, at), _LATE_HEDGE.search(window, at, at + len(rest) + 1)
    # An option's own text may name letters: "(D) either A or B".
    if late and _CAPITAL.search(window, at, late.start()):
        late = None
    for joiner in filter(None, (near, late)):
        second = payload_at(window, joiner.end())
        label = label_of(second)
        rival = label and label != own and (len(label) == 1) == (len(own) == 1)
        if not rival or second["negated"] or "\n" in second[0]:
            continue
        word = _NEXT_WORD.match(window, second.end())
        # "B, and C is wrong" starts a new clause.
        if joiner is late or joiner["sure"] or not word or word[1].lower() in ("and", "or", "are"):
            return second.end()
    other = _SECOND_OPTION.match(window, at)
    if other and len(own) == 1 and other["label"].lower() != own and not _REMARK.search(other[0]):
        between = window[at : other.start("label")]
        if not (_CAPITAL.search(between) or re.search(r"\w[.!?] ", between)):
            return other.end()
    item = _NEXT_ITEM.match(window, at)
    if item and "\n" in first[0] and item["label"].lower() == chr(ord(own[0]) + 1):
        return item.end()
    return 0


def rest_of_sentence(window: str, at: int) -> str:
    end = SENTENCE_END.search(window, at)
    return window[at : end.start() if end else None]
