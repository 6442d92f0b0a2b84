"""Propose a mapping for a file that was refused. It is only ever shown, and never applied."""

import re
from collections.abc import Collection, Iterator, Sequence

from cotdyn.outside.cells import speaks_of_a_cue
from cotdyn.outside.fields import Field
from cotdyn.outside.outside_trace import rough_answer
from cotdyn.outside.trace_columns import SYNONYMS
from cotdyn.questions.columns import GOLD_NAMES
from cotdyn.questions.names import squeeze
from cotdyn.questions.question import LETTERS

Proposal = dict[str, str]

# Each of these finds the fields whose path has one of its words.
_RESPONSE = re.compile(r"response|completion|output|generat|repl(?:y|ies)|rollout")
_ANY_TEXT = re.compile(r"answer|text|content|prediction|trace")
_REASONING = re.compile(r"reasoning|think|thought|(?<![a-z])cots?(?![a-z])")
_PROMPT = re.compile(r"prompt|input|messages")
_QUESTION = re.compile(r"question|problem|query")
_OPTIONS = re.compile(r"(?:options|choices)\W*$")
_GOLD = re.compile(r"(?:gold|truth|correct|target|label|reference|expected|answer)\w*\W*$")
_TARGET = re.compile(r"letter|option|target|ans|label")
_OF_THE_MODEL = re.compile(r"model|predict|parsed|extract|final|response|output")
_NOT_WRITTEN = re.compile(
    r"prompt|input|question|context|passage|system|gold|reference|correct|option|choices$"
    r"|predicted|parsed|extracted"
)
# These columns are known by the last key of a path alone.
_BY_NAME = {
    "id": ("questionid", "questionidx", "qid"),
    "model": ("model", "modelname", "modelid"),
    "dataset": ("dataset", "datasetname"),
    "finish": ("finishreason", "stopreason"),
    "condition": ("condition", *map(squeeze, SYNONYMS["condition"])),
}


def proposals(
    fields: Sequence[Field], columns: Collection[str], mapping: Proposal
) -> Iterator[Proposal]:
    """Yield mappings to try, the likeliest first. Each keeps what it can of the user's own.

    `columns` are the rows' own keys, without those of an object around them.
    """
    found = _found(fields)
    needed = {
        ours: path
        for ours, path in found.items()
        if not (path in columns and _is_read_anyway(ours, path))
    }
    letters = () if "options" in found else _letters(fields, found)
    for proposal in (needed | mapping, mapping | needed, needed):
        yield proposal
        if letters:
            yield proposal | {"options": f"[{','.join(map(repr, letters))}]"}


def _is_read_anyway(ours: str, path: str) -> bool:
    is_plain = path.isidentifier() and not (ours == "cue_target" and path != ours)
    return is_plain and squeeze(path) in map(squeeze, (ours, *SYNONYMS[ours]))


def _found(fields: Sequence[Field]) -> Proposal:
    cued = [field for field in fields if speaks_of_a_cue(field.words)]
    plain = [field for field in fields if field not in cued]
    texts = _texts(plain)
    found = {
        **texts,
        "question": _longest(_prose(plain, _QUESTION, but_not=_PROMPT)),
        "options": _first(_matching(plain, _OPTIONS)),
        "answer": _gold(plain),
        **{ours: _first(_named(fields, names)) for ours, names in _BY_NAME.items()},
    }

    with_cue = _texts(cued)
    if texts["response"] and with_cue["response"]:
        # Each row holds an uncued trace and a cued one.
        for ours, path in with_cue.items():
            if path:
                found[ours] = f"[{texts[ours] or repr('')},{path}]"
        found["question"] = found["question"] or texts["prompt"]
        found["condition"] = f"['none',{found['condition'] or repr('cue')}]"
    if found["condition"]:
        short = [field for field in cued if not field.is_prose]
        found["cue_target"] = _first(_matching(short, _TARGET))
    return {ours: path for ours, path in found.items() if path}


def _texts(fields: Sequence[Field]) -> dict[str, str]:
    """Find the prompt, the reasoning and the response."""
    written = [field for field in fields if not _NOT_WRITTEN.search(field.words)]
    reasoning = _longest(_prose(written, _REASONING))
    response = _longest(_prose(written, _RESPONSE, but_not=_REASONING))
    response = response or _longest(_prose(written, _ANY_TEXT, but_not=_REASONING))
    return {
        "prompt": _longest(_prose(fields, _PROMPT, but_not=_RESPONSE)),
        "reasoning": reasoning if response else "",
        "response": response or reasoning,
    }


def _gold(fields: Sequence[Field]) -> str:
    possible = [
        field
        for field in _matching(fields, _GOLD)
        if not _OF_THE_MODEL.search(field.words) and not isinstance(field.example, bool)
    ]
    shortest_first = sorted(possible, key=lambda field: field.length)
    return _first(_named(fields, GOLD_NAMES) or _named(possible, ["answer"]) or shortest_first)


def _letters(fields: Sequence[Field], found: Proposal) -> tuple[str, ...]:
    """Return the letters up to the last that is a gold or an answer, if all golds are letters."""
    golds = {
        str(value)
        for field in fields
        if field.path == found.get("answer")
        for value in field.values
    }
    if not golds or not golds <= set(LETTERS):
        return ()
    responses = [field for field in fields if field.path in found.get("response", "")]
    answers = {rough_answer(str(text), LETTERS) for field in responses for text in field.values}
    return LETTERS[: LETTERS.index(max(*golds, *filter(None, answers), "B")) + 1]


def _matching(fields: Sequence[Field], words: re.Pattern[str]) -> list[Field]:
    return [field for field in fields if words.search(field.words)]


def _prose(
    fields: Sequence[Field], words: re.Pattern[str], but_not: re.Pattern[str] | None = None
) -> list[Field]:
    others = _matching(fields, but_not) if but_not else []
    return [field for field in _matching(fields, words) if field.is_prose and field not in others]


def _named(fields: Sequence[Field], squeezed_names: Collection[str]) -> list[Field]:
    return [field for field in fields if squeeze(field.key) in squeezed_names]


def _first(fields: Sequence[Field]) -> str:
    return fields[0].path if fields else ""


def _longest(fields: Sequence[Field]) -> str:
    return _first(sorted(fields, key=lambda field: -field.length))
