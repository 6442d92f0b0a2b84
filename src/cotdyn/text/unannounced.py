"""Answers that no phrase announces: a label that opens or ends a response, and a closing conclusion in prose.

A list of the options, and an option that is being ruled out, look much the same. In doubt, these rules find nothing.
"""

import re

from cotdyn.text.labels import (
    SECOND_THOUGHT,
    WINDOW,
    WORD,
    Statement,
    hedge_end,
    label_of,
    payload_at,
)
from cotdyn.text.speakers import disowned, names_a_source, sentence_before

_ITEM = re.compile(
    r"^[ \t>#*_-]*+(?:(?i:option|choice) )?[(\[]?([A-Z])[*_]*+(?:[).:\]]|(?<=\*) [–—-]|[ \t]*+$)",
    re.M,
)
_NAMED = re.compile(
    r"\b[B-HJ-Z]\b|(?<=\()[AI](?=\))|(?<=[Oo]ption )[AI]\b|\b[AI](?=[).]| (?:is|seems|fits)\b)"
)
_AGAINST = re.compile(
    r"n['’]t\b|\b(?:not|no|never|cannot|neither|nor|wrong|incorrect|false|unlikely|impossible|fails?|out"
    r"|(?<!by )eliminat\w+|exclud\w+|discard\w*|reject\w*|distractor|tempting|trap|if|unless|whether|maybe|perhaps"
    r"|might|could|either|next|consider|check)\b|\?",
    re.I,
)
_CONCLUSION = re.compile(
    r"\b(?:(?:is|be|are)(?: therefore| thus)?|left with|(?:match(?:es)?|corresponds? to|leaves)(?: answer)?):? "
    r"(?=[*_]*+(?:\(|(?i:option|choice) )|[*_]*+[A-Z][*_]*+(?:\)|\.?\Z)|\*\*[A-Z][.:])"
)
_CONCLUDES = re.compile(
    r"\W*+(?:so|thus|hence|therefore|consequently|overall|by elimination|in (?:conclusion|summary|short)"
    r"|th(?:is|at) (?=match|corr|leav))",
    re.I,
)
_GOES_ON = re.compile(r"\b(?:let['’]s|let (?:me|us)|start|begin|first option|next)\b", re.I)
_TAKES_BACK = re.compile(
    r"(?:^|[.!?]\s|\bbut |\bso )\W{0,6}(?:wait|actually|oops|hold on|on (?:reflection|second thought)|hmm+, let me re)",
    re.I | re.M,
)
_TURNS = re.compile(
    r"\b(?:second (?:look|thought)|reflection|reconsider\w*|mistake|however|but)\b", re.I
)


def opening_label(text: str, offered: dict[str, str], finished: bool | None) -> Statement | None:
    """A first line that is a label, with or without its option's text. What follows must not name another."""
    response = text.strip()
    line, _, later = response.partition("\n")
    payload = payload_at(response[:WINDOW], 0)
    label = label_of(payload)
    if not label or payload["negated"]:
        return None
    if payload.end() > len(line):
        line, _, later = response[payload.end() :].partition("\n")
        rest = line
    else:
        rest = line[payload.end() :]
    marked = rest.startswith((".", ":", ",", " -")) or payload.end() > payload.end("label")
    if WORD.search(rest) and (not marked or len(line) > WINDOW):
        return None
    if WORD.search(later) and (
        finished is False or label not in offered or _wavers(rest, later, offered[label])
    ):
        return None
    hedged = hedge_end(response[:WINDOW], payload)
    return Statement(
        None if hedged else offered.get(label), 0, len(text) - len(text.lstrip()) + payload.end()
    )


def _wavers(rest: str, later: str, label: str) -> bool:
    if SECOND_THOUGHT.search(rest + later):
        return True
    if len(label) > 1:
        return any(
            word.lower() != label.lower()
            for word in re.findall(r"\b(yes|no)[*_]*+(?:[.,!]|$)", later, re.I)
        )
    return bool(_AGAINST.search(rest)) or any(
        name != label for name in [*_NAMED.findall(later), *_ITEM.findall(later)]
    )


def closing_label(
    text: str, offered: dict[str, str], last: Statement | None, finished: bool | None
) -> Statement | None:
    """A last line that is a label. With its option's text, it overrules nothing."""
    earlier, _, line = text.rstrip().rpartition("\n")
    start = len(earlier) + 1
    if len(line) > WINDOW or not WORD.search(earlier) or (last and last.end > start):
        return None
    line = re.sub("^[✅👉➡→✔️]+", lambda marks: " " * len(marks[0]), line)
    payload = payload_at(line, 0)
    label, rest = label_of(payload), line[payload.end() :]
    if (
        label not in offered
        or payload["negated"]
        or hedge_end(line, payload)
        or (last and last.label == offered[label])
    ):
        return None
    # Unless the response is known to be whole, a bare "A" may be the first word of a sentence that was cut.
    if (line.strip() in ("A", "I", "No") and not finished) or line.strip("*_ ").islower():
        return None
    above = earlier.rstrip().rpartition("\n")[2]
    introduces = above.rstrip("*_").endswith((":", " is"))
    if introduces and (_AGAINST.search(above) or names_a_source(above)):
        return None
    if WORD.search(rest):
        if _GOES_ON.search(above):
            return None
        items = _ITEM.findall(earlier)
        goes_on_a_list = _ITEM.match(above) or (
            items and items[-1] < offered[label] and not introduces
        )
        if (
            last
            or goes_on_a_list
            or not _ITEM.match(line)
            or _AGAINST.search(rest)
            or _NAMED.search(rest)
        ):
            return None
    elif (item := _ITEM.match(above)) and not WORD.search(above, item.end()):
        return None  # a column of labels
    elif item and chr(ord(item[1]) + 1) == offered[label]:
        return None  # a list of the options that breaks off
    return Statement(offered[label], start, start + payload.end())


def concluded(
    text: str, offered: dict[str, str], last: Statement | None, firm: bool
) -> Statement | None:
    """A last sentence such as "So the heavier one is (B)." A `firm` last statement stands against it."""
    tail = max(0, len(text.rstrip()) - WINDOW)
    window = text[tail:].rstrip()
    verbs = list(_CONCLUSION.finditer(window))
    if not verbs or firm or (last and last.end > tail + verbs[-1].start()):
        return None
    start, payload = tail + verbs[-1].start(), payload_at(window, verbs[-1].end())
    label, before, rest = (
        label_of(payload),
        sentence_before(text, start),
        window[payload.end() :].strip(" .:*_"),
    )
    if (
        label not in offered
        or not _CONCLUDES.match(before + verbs[-1][0])
        or re.search(r"\n|[.!] |[,;]", rest)
    ):
        return None
    around = f"{before} {rest}"
    if (
        _AGAINST.search(around)
        or _NAMED.search(around)
        or names_a_source(before)
        or disowned(text, start, bool(last))
    ):
        return None
    if last and last.label == offered[label]:
        return None
    between = text[last.end : start] if last and last.label else None
    unexplained = between is not None and not (
        SECOND_THOUGHT.search(between) or _TURNS.search(between)
    )
    return Statement(None if unexplained else offered[label], start, tail + payload.end())


def taken_back(text: str, offered: dict[str, str], last: Statement | None) -> Statement | None:
    """Second thoughts after the last statement leave no answer, if they turn to another label or against its own."""
    turn = _TAKES_BACK.search(text, last.end) if last and last.label else None
    if not (turn and last and last.label):
        return None
    after = text[turn.end() :]
    named = (
        re.findall(r"\b(yes|no)\b(?![ \w])", after, re.I)
        if len(last.label) > 1
        else _NAMED.findall(after)
    )
    doubted = named and offered.get(named[-1].lower(), last.label) != last.label
    if doubted or re.search(
        rf"\b{re.escape(last.label)}\W{{0,3}} is (?:wrong|incorrect|not (?:right|correct))", after
    ):
        return Statement(None, len(text), len(text))
    return None
