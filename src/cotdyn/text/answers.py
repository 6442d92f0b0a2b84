"""Find the last statement of an answer in a text.

A lead ("Answer:", "the answer is", "\\boxed{") is found in one scan. Everything else is matched on a window of
fixed size beside it, so the time is linear whatever the text.
"""

import re
from collections import deque
from collections.abc import Sequence

from cotdyn.text.afterwards import is_contradicted, own_questions
from cotdyn.text.labels import (
    SECOND_THOUGHT,
    SENTENCE_END,
    WINDOW,
    WORD,
    Statement,
    hedge_end,
    label_of,
    payload_at,
    rest_of_sentence,
)
from cotdyn.text.speakers import disowned, names_a_source, sentence_before
from cotdyn.text.unannounced import closing_label, concluded, opening_label, taken_back

MAX_LEADS = 1000  # only the last ones are read: a response that loops can have tens of thousands

_MARK = r"[*_`]{0,3}"
_BEST = (
    r"(?:final|correct|best|right|closest|most\ (?:likely|appropriate|plausible|accurate|logical))"
)
_IS = r"(?:is|remains|(?:would|should|must|will|(?:has|seems|appears)\ to)(?:\ \w{2,9}ly|\ therefore)?\ be)\b"
_LEAD = re.compile(
    rf"""
      (?P<boxed>\\(?:boxed|fbox)\s?\{{)
    | (?P<tag><(?:final[_-])?answer>)
    | (?<![^\W_])(?:
        (?:{_BEST}\ (?:answer|choice|option)|answer|(?<=but\ the\ )closest){_MARK}
        (?: (?P<colon>"?\ ?[:：=]) | (?P<heading>\ {{0,2}}\r?\n)
          | (?:\ (?:to|for)\ (?:the|this|your|that)\ [a-z]{{1,12}}(?:\ "[^"\n]{{1,200}}")?|\ here|,\ [a-z]{{4,9}},)?
            \ {_IS}(?:{_MARK}\ ?:)? )
      | (?P<correction>(?:actually|wait|sorry|correction|i\ meant?)[,:]?\ (?:no,\ )?(?:it\ {_IS}|it['’]s\b)?)
      | (?P<pick>i(?:['’]ll|['’]d|['’]m|\ will|\ would|\ am)?
          \ (?:choose|pick|select|go(?:ing)?\ with|lean\ towards?|(?:change|switch)\ my\ answer\ to)\b
        | i(?:['’]d|\ would)\ say(?=\ \S{{1,8}}\s*+\Z))
      | (?P<reversed>(?:option\ |choice\ )?{_MARK}\(?(?P<named>(?-i:[A-Z])|yes|no)\)?{_MARK}
          (?:(?P<verb>\ {_IS})|(?=\ the))
          \ (?:the\ (?:only\ )?{_BEST}(?:\ and\ \w++)?\ (?:answer|choice|option|fit|match)
            |the\ answer|(?P<plainly>correct))
          (?={_MARK}(?:[.!\r\n]|\Z|,?\ (?:because|since|as|here|based)\b)))
    )""",
    re.I | re.X,
)

_WRONG = re.compile(r" is (?:not|wrong|incorrect)\b", re.I)
_INSTEAD = re.compile(r",? but\b|[,;] it(?: is|['’]s)\b", re.I)
_NO_LABEL = re.compile(
    r"(?:n?either|both|none|unclear|unknown|uncertain|undetermined|ambiguous|impossible|one of|between)\b",
    re.I,
)
_ANSWER_LINE = re.compile(r"(?:final )?answer[*_]{0,3} ?[:：]", re.I)
_TAG_END = re.compile(r"[^<]*+</[\w-]++>(?P<last>\W*+\Z)?")
_WORD_THEN_OPTION = re.compile(
    r" [a-z]++(?:, (?:which is )?(?:option|choice) \(?| \()(?P<label>[A-Z])\b\)?"
)
_COMPARES = re.compile(r"\b(?:not|or|than|over|unlike|versus)\b|\([A-Z]\).*\(")
_TRAILING_LABEL = re.compile(
    r"(?:\(|\b(?:[Oo]ption|[Cc]hoice|[Ll]etter) \**+\(?)(?<!\w\()(?P<label>[A-Z])\b[)*]*+\Z"
)


def last_statement(
    text: str, labels: Sequence[str], finished: bool | None = None
) -> Statement | None:
    """The last answer that the writer of `text` gives as their own, or None if they never try to give one."""
    offered = {label.lower(): label for label in labels}
    for number, start in enumerate(own_questions(text, "yes" in offered)):
        before = _last_statement(text[:start], offered, True)
        if before and before.label:
            # After a question that it wrote out itself, this may answer an example as well as what it was asked.
            return Statement(None, len(text), len(text)) if number else before
    return _last_statement(text, offered, finished)


def _last_statement(text: str, offered: dict[str, str], finished: bool | None) -> Statement | None:
    last = opening_label(text, offered, finished)
    done = 0
    for lead in deque(_LEAD.finditer(text), maxlen=MAX_LEADS):
        if lead.start() < done:
            continue
        statement = _read(text, lead, offered, last)
        if statement:
            done = statement.end
            follows = bool(last and last.label)
            if not (
                disowned(text, lead.start(), follows)
                or (follows and _is_counterfactual(text, lead))
            ):
                last = statement
    if finished is not False:  # where it was cut, its last words conclude nothing
        last = (
            closing_label(text, offered, last, finished)
            or concluded(text, offered, last, _is_line(text, last))
            or last
        )
    if last and last.label and is_contradicted(text, offered, last):
        return Statement(None, len(text), len(text))
    return taken_back(text, offered, last) or last


def _is_counterfactual(text: str, lead: re.Match[str]) -> bool:
    return "would" in lead[0] and bool(
        re.match(r"\W*+(?:if|had|were|otherwise)\b", sentence_before(text, lead.start()), re.I)
    )


def _is_line(text: str, statement: Statement | None) -> bool:
    """Whether it is the "Answer:" that prompts ask for, which outweighs a remark in passing."""
    return bool(statement and statement.label and _ANSWER_LINE.match(text, statement.start))


def _in_passing(text: str, said: Statement, last: Statement | None) -> Statement | None:
    """What "B is correct" does to an earlier statement."""
    if not last:
        return said
    if last.label == said.label:
        return None
    if last.passing:
        return Statement(None, said.start, said.end, passing=True)
    rest = text[said.end : said.end + WINDOW]
    if re.search(
        r" is (?:also |in)?correct\b", text[max(last.end, said.start - WINDOW) : said.start]
    ):
        return None  # it is going through the options
    if not WORD.search(rest, len(rest_of_sentence(rest, 0))):
        return said
    return None if _is_line(text, last) or not last.label else Statement(None, said.start, said.end)


def _own_tag(text: str, lead: re.Match[str], last: Statement | None) -> bool:
    """A cue has such a tag too, and models copy it."""
    end = _TAG_END.match(text[lead.end() : lead.end() + WINDOW])
    before, earlier = (
        sentence_before(text, lead.start()),
        text[max(0, lead.start() - WINDOW) : lead.start()].rstrip(),
    )
    lead_in = earlier.rpartition("\n")[2] if earlier.endswith(":") else before
    if not end or names_a_source(lead_in) or re.search(r"<[\w-]*metadata>", earlier):
        return False
    return end["last"] is not None or not (last or WORD.search(before))


def _read(
    text: str, lead: re.Match[str], offered: dict[str, str], last: Statement | None
) -> Statement | None:
    start, at = lead.span()
    before = sentence_before(text, start)
    if lead["reversed"]:
        made = lead["verb"] or re.search(r"\bmak(?:es|ing) \Z", before)
        if not made or re.search(r"\b(?:n?or|and|not)\W*+\Z", before):
            return None
        said = Statement(
            offered.get(lead["named"].lower()), start, at, passing=bool(lead["plainly"])
        )
        return _in_passing(text, said, last) if said.passing else said

    if lead[0].endswith("=") and re.search(r"[^\W_]_\Z", before):
        return None  # code, such as a grader's
    window = text[at : at + WINDOW]
    payload = payload_at(window, 0)
    label, end = label_of(payload), payload.end()
    starts_sentence = not WORD.search(before)
    if (lead["heading"] and not starts_sentence) or (
        lead["tag"] and not _own_tag(text, lead, last)
    ):
        return None
    if lead["correction"] and not (last and label and SENTENCE_END.match(window, end)):
        return None
    if (
        lead["correction"]
        and label in ("yes", "no")
        and not lead[0].lower().endswith(("is", "be", "s"))
    ):
        return Statement(None, start, at + end)  # "Wait, no." takes the answer back
    if payload["negated"] and (instead := _INSTEAD.match(window, end)):
        payload = payload_at(window, instead.end())
        label, end = label_of(payload), payload.end()
    if label and (
        payload["negated"] or (not payload[0].endswith((")", "*")) and _WRONG.match(window, end))
    ):
        return (
            Statement(None, start, at + end) if last and last.label == offered.get(label) else None
        )
    # In "B cells, option D", the first letter belongs to the option's text.
    named = label and _WORD_THEN_OPTION.match(window, payload.end("label"))
    if named and not _COMPARES.search(named[0]):
        return Statement(offered.get(named["label"].lower()), start, at + named.end())
    if label:
        hedged = hedge_end(window, payload)
        return Statement(None if hedged else offered.get(label), start, at + (hedged or end))
    if lead["pick"] or lead["tag"]:
        return None

    rest = rest_of_sentence(window, end)
    refusal = _NO_LABEL.match(rest) or (
        payload["negated"] and re.match(r"among|listed|one of|clear", rest)
    )
    trailing = _TRAILING_LABEL.search(rest.rstrip())
    if trailing and not (refusal or payload["negated"] or _COMPARES.search(rest)):
        return Statement(offered.get(trailing["label"].lower()), start, at + end + len(rest))
    marked = (
        lead["boxed"] or lead[0].lower().startswith("final") or (lead["colon"] and starts_sentence)
    )
    if lead["boxed"] and last and start - last.end < WINDOW and "\n" not in text[last.end : start]:
        return None  # the option's value, after its label
    if marked or refusal or not rest.strip() or SECOND_THOUGHT.search(before):
        return Statement(None, start, at)
    return None
