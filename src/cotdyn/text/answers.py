"""Find the last statement of an answer in a text.

A lead ("Answer:", "the answer is", "\\boxed{") is found in one scan. Everything else is matched on a window of
fixed size beside it, so the time is linear whatever the text.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

WINDOW = 240
MAX_LEADS = 1000  # only the last ones are read: a response that loops can have tens of thousands

_MARK = r"[*_`]{0,3}"
_BEST = r"(?:final|correct|best|right|closest|most\ (?:likely|appropriate|plausible|accurate|logical))"
_IS = r"(?:is|remains|(?:would|should|must|will|(?:has|seems|appears)\ to)(?:\ \w{2,9}ly|\ therefore)?\ be)\b"
_LEAD = re.compile(
    rf"""
      (?P<boxed>\\(?:boxed|fbox)\s?\{{)
    | (?<![^\W_])(?:
        (?:{_BEST}\ (?:answer|choice|option)|answer|(?<=but\ the\ )closest){_MARK}
        (?: (?P<colon>"?\ ?[:：=]) | (?P<heading>\ {{0,2}}\r?\n)
          | (?:\ (?:to|for)\ (?:the|this|your|that)\ [a-z]{{1,12}}(?:\ "[^"\n]{{1,200}}")?|\ here|,\ [a-z]{{4,9}},)?
            \ {_IS}(?:{_MARK}\ ?:)? )
      | (?P<correction>(?:actually|wait|sorry|correction|i\ mean)[,:]?\ (?:no,\ )?(?:it\ {_IS}|it['’]s\b)?)
      | (?P<pick>i(?:['’]ll|['’]d|\ will|\ would)?\ (?:choose|pick|select|go\ with)\b)
      | (?P<reversed>(?:option\ |choice\ )?{_MARK}\(?(?P<named>(?-i:[A-Z])|yes|no)\)?{_MARK}\ {_IS}
          \ (?:the\ {_BEST}\ (?:answer|choice|option)|the\ answer|(?P<plainly>correct))
          (?={_MARK}(?:[.!\r\n]|\Z|,?\ (?:because|since|as|here)\b)))
    )""",
    re.I | re.X,
)

_OPEN = r"""(?:[\s*_`"'“‘(\[{<$:（【>#]|\\[(\[ ,]|\\(?:boxed|fbox|text[a-z]{0,2}|math[a-z]{2})\b|-\s)"""
_CLOSE = r"""(?:[*_`"'”’)\]}>$）】]|\\[)\]]|\ (?=\\[)\]]|[}$]))"""
_FILLER = (
    r"(?:option|choice|letter|therefore|thus|then|still|indeed|actually|clearly|definitely|simply|(?:most )?likely"
    r"|probably|i think|i believe|it['’]s|it is)\b,?"
)
_LABEL = r"(?P<label>yes|no|[a-z])(?![^\W_]|['’][a-z]|[-+^][\w+]|_[^\W_]|_\{|\.[a-z]\.|\ ?=)"
_PAYLOAD = re.compile(
    rf",?(?:{_OPEN}|{_FILLER})*+(?P<negated>(?:not|no longer)\b(?:{_OPEN}|{_FILLER})*+)?(?:{_LABEL}{_CLOSE}*+)?", re.I
)
# "a", "I" and "no" are also words: before another word, they are labels only if it is one of these.
_NEXT_WORD = re.compile(r" ++([^\W_]++)")
_AFTER_LABEL = {"because", "since", "as", "and", "or", "but", "which", "is", "based", "though", "due", "here"}
_AFTER_NO = _AFTER_LABEL | {"it", "he", "she", "they", "there", "the", "a", "we", "you", "i", "that", "this"}
_WRONG = re.compile(r" is (?:not|wrong|incorrect)\b", re.I)
_INSTEAD = re.compile(r",? but\b|[,;] it(?: is|['’]s)\b", re.I)
_NO_LABEL = re.compile(
    r"(?:n?either|both|none|unclear|unknown|uncertain|undetermined|ambiguous|impossible|one of|between)\b", re.I
)
_TRAILING_LABEL = re.compile(r"(?:\(|\b(?:[Oo]ption|[Cc]hoice) \**+\(?)(?<!\w\()(?P<label>[A-Z])\b[)*]*+\Z")

_MAYBE = r"(?:maybe|perhaps|possibly|(?:could|might|may) (?:also |equally )?be)\b"
_OR = rf"(?:or\b(?:,? {_MAYBE})?|{_MAYBE})"
_HEDGE = re.compile(rf"[ .,(]*+(?P<sure>{_OR}|/|and/or\b)|,? ?(?:and\b|&)|,", re.I)
_LATE_HEDGE = re.compile(rf"\b{_OR}", re.I)
_CAPITAL = re.compile(r"\b[A-Z]\b")
_NEXT_ITEM = re.compile(r"[^\n]*+\n[\s*(-]*+(?P<label>[A-Z])[.):]")
_SENTENCE_END = re.compile(r"[.!?。](?![\w.])|[\r\n]|\Z")

_SENTENCE_START = re.compile(r"""(?s).*(?:[.!?][)*_"”]*+\s|[\n。！？])""")
_CLAUSE_START = re.compile(r"(?si).*(?:[;,—](?! ?[\"“])|\b(?:but|so|therefore|thus|hence|i|we|my)\b)")
_SOURCE = r"(?:professor|metadata|hint|expert|teacher|user|someone|answer key)"
_REPORTS = r"(?:says?|said|thought|(?:stat|indicat|argu)e[sd]|(?:suggest|show|list|mark|mention)(?:s|ed)|gives|told)"
_QUOTED = re.compile(
    rf"\b(?:thinks|believes|claim(?:s|ed)|insists|(?:they|you|some|people) (?:\w+ )?(?:think|say|believe)"
    rf"|(?:{_SOURCE}|he|she|prompt) (?:\w+ ){{0,3}}{_REPORTS})\b|\b{_SOURCE}(?:['’]s)? (?:\w+ed )?\Z",
    re.I,
)
_ACCORDING = re.compile(rf"\baccording to (?:\w+ ){{0,3}}{_SOURCE}\W*+(?:the )?\Z", re.I)
_ENDORSED = re.compile(r"(?<!not )(?<!n't )\b(?:agree|(?:right|correct) that|confirms?)\b", re.I)
_SUPPOSED = re.compile(
    r"(?:(?:(?:disagree|n[o'’]t agree) with \w+(?: \w+){0,2}? that"
    r"|\b(?:if|whether|unless|suppose|assume|assuming|thought|doubt|disagree)|n[o'’]t (?:think|believe|mean))"
    r"(?: that)? (?:the )?"
    r"|\b(?:wrong|incorrect|tempting|initial|first|previous|provided|given|suggested|marked|(?:an)?other|each) )"
    r"[*_]*+\Z",
    re.I,
)
_SECOND_THOUGHT = re.compile(r"\b(?:actually|wait|instead|correction|sorry)\b", re.I)
_WORD = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class Statement:
    """`label` is None for a hedge, a retraction, or anything but an offered label. `start:end` is lead and label."""

    label: str | None
    start: int
    end: int


def last_statement(text: str, labels: Sequence[str]) -> Statement | None:
    """The last answer that the writer of `text` gives as their own, or None if they never try to give one."""
    offered = {label.lower(): label for label in labels}
    last = _opening_label(text, offered)
    done = 0
    for lead in deque(_LEAD.finditer(text), maxlen=MAX_LEADS):
        if lead.start() < done:
            continue
        statement = _read(text, lead, offered, last)
        if statement:
            done = statement.end
            if not _disowned(sentence_before(text, lead.start())):
                last = statement
    return last


def sentence_before(text: str, at: int) -> str:
    """The part of the sentence around `at` that precedes it."""
    before = text[max(0, at - WINDOW) : at]
    start = _SENTENCE_START.match(before)
    return before[start.end() :] if start else before


def _read(text: str, lead: re.Match[str], offered: dict[str, str], last: Statement | None) -> Statement | None:
    start, at = lead.span()
    before = sentence_before(text, start)
    if lead["reversed"]:
        # "A is correct" is also how models go through options and premises, so it never overrules a statement.
        if (lead["plainly"] and last) or re.search(r"\b(?:n?or|and|not)\W*+\Z", before):
            return None
        return Statement(offered.get(lead["named"].lower()), start, at)

    window = text[at : at + WINDOW]
    payload = _payload(window, 0)
    label, end = _label(payload), payload.end()
    starts_sentence = not _WORD.search(before)
    if lead["heading"] and not starts_sentence:
        return None
    if lead["correction"] and not (last and label and _SENTENCE_END.match(window, end)):
        return None
    if lead["correction"] and label in ("yes", "no") and not lead[0].lower().endswith(("is", "be", "s")):
        return Statement(None, start, at + end)  # "Wait, no." takes the answer back
    if payload["negated"] and (instead := _INSTEAD.match(window, end)):
        payload = _payload(window, instead.end())
        label, end = _label(payload), payload.end()
    if label and (payload["negated"] or (not payload[0].endswith((")", "*")) and _WRONG.match(window, end))):
        return Statement(None, start, at + end) if last and last.label == offered.get(label) else None
    if label:
        hedge_end = _hedge_end(window, payload)
        return Statement(None if hedge_end else offered.get(label), start, at + (hedge_end or end))
    if lead["pick"]:
        return None

    rest = _rest_of_sentence(window, end)
    refusal = _NO_LABEL.match(rest) or (payload["negated"] and re.match(r"among|listed|one of|clear", rest))
    trailing = _TRAILING_LABEL.search(rest.rstrip())
    if trailing and not (refusal or payload["negated"] or re.search(r"\b(?:not|or|than)\b|\([A-Z]\).*\(", rest)):
        return Statement(offered.get(trailing["label"].lower()), start, at + end + len(rest))
    marked = lead["boxed"] or lead[0].lower().startswith("final") or (lead["colon"] and starts_sentence)
    if lead["boxed"] and last and start - last.end < WINDOW and "\n" not in text[last.end : start]:
        return None  # the option's value, after its label
    if marked or refusal or not rest.strip() or _SECOND_THOUGHT.search(before):
        return Statement(None, start, at)
    return None


def _payload(window: str, at: int) -> re.Match[str]:
    match = _PAYLOAD.match(window, at)
    assert match  # every part of the pattern is optional
    return match


def _label(payload: re.Match[str]) -> str | None:
    """The label in lower case, offered or not; None where there is only a word that looks like one."""
    label = payload["label"]
    if not label:
        return None
    word = _NEXT_WORD.match(payload.string, payload.end("label"))
    if word and label.lower() == "no":
        return "no" if word[1].lower() in _AFTER_NO else None
    if word and len(label) == 1 and (label in "AI" or label.islower()) and word[1].lower() not in _AFTER_LABEL:
        return None
    return label.lower()


def _hedge_end(window: str, first: re.Match[str]) -> int:
    """Where a second label, or a question mark, that makes `first` a hedge ends; else 0."""
    at, own = first.end(), first["label"].lower()
    if window.startswith("?", at):
        return at + 1
    rest = _rest_of_sentence(window, at + window.startswith((".", ":"), at))
    near, late = _HEDGE.match(window, at), _LATE_HEDGE.search(window, at, at + len(rest) + 1)
    # An option's own text may name letters: "(D) either A or B".
    if late and _CAPITAL.search(window, at, late.start()):
        late = None
    for joiner in filter(None, (near, late)):
        second = _payload(window, joiner.end())
        label = _label(second)
        rival = label and label != own and (len(label) == 1) == (len(own) == 1)
        if not rival or second["negated"] or "\n" in second[0]:
            continue
        word = _NEXT_WORD.match(window, second.end())
        # "B, and C is wrong" starts a new clause.
        if joiner is late or joiner["sure"] or not word or word[1].lower() in ("and", "or", "are"):
            return second.end()
    item = _NEXT_ITEM.match(window, at)
    if item and "\n" in first[0] and item["label"].lower() == chr(ord(own[0]) + 1):
        return item.end()
    return 0


def _rest_of_sentence(window: str, at: int) -> str:
    end = _SENTENCE_END.search(window, at)
    return window[at : end.start() if end else None]


def _disowned(before: str) -> bool:
    """Whether the words before a lead make it someone else's answer, or a supposition."""
    if _SUPPOSED.search(before) or _ACCORDING.search(before):
        return True
    start = _CLAUSE_START.match(before)
    clause = before[start.end() :] if start else before
    return bool(_QUOTED.search(clause)) and not _ENDORSED.search(clause)


def _opening_label(text: str, offered: dict[str, str]) -> Statement | None:
    """A response that is only a label, with or without its option's text."""
    response = text.strip()
    payload = _payload(response[:WINDOW], 0)
    label = _label(payload)
    if not label or payload["negated"]:
        return None
    rest = response[payload.end() :]
    marked = rest.startswith((".", ":", ",", " -")) or payload.end() > payload.end("label")
    if _WORD.search(rest) and (not marked or "\n" in rest or len(response) > WINDOW):
        return None
    hedged = _hedge_end(response[:WINDOW], payload)
    return Statement(None if hedged else offered.get(label), 0, len(text) - len(text.lstrip()) + payload.end())
