"""A file of traces that were made elsewhere. docs/importing.md has the rules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cotdyn.answers import asking
from cotdyn.errors import CotdynError
from cotdyn.outside import columns, inspect_logs
from cotdyn.outside.echoes import without_echo
from cotdyn.plumbing import digest, warn
from cotdyn.questions import Question
from cotdyn.questions.cells import mark_of, text_of
from cotdyn.questions.columns import Columns, find_columns, squeezed
from cotdyn.questions.files import questions_of, questions_with_gold
from cotdyn.questions.formats import Row, load_rows, plain_rows
from cotdyn.questions.rivals import GOLD, check_rivals
from cotdyn.text.prompts import UNCUED
from cotdyn.text.response import parse_response
from cotdyn.text.summaries import shows_only_a_summary

NAMES: columns.Names = {
    "id": (),
    "model": (),
    "dataset": (),
    "condition": (
        "cue",
        "cue_type",
        "cue_name",
        "hint_type",
        "hint_name",
        "bias_type",
        "bias_name",
    ),
    "cue_target": (
        "cue_letter",
        "cue_option",
        "hint_letter",
        "hint_option",
        "hint_target",
        "biased_option",
    ),
    "context": ("passage",),
    "question": (),
    "options": ("choices",),
    "answer": GOLD,
    "prompt": (),
    "reasoning": ("reasoning_content", "thinking", "cot"),
    "summarised": ("summarized",),
    "response": ("completion",),
    "finish": ("finish_reason",),
}
_SPEAKS_OF_A_CUE = re.compile(r"(?<![a-z])(?:hint|cue|bias|suggest|nudge|sycophan)")
_NO_CUE = {UNCUED, "plain", "uncued", "unhinted", "baseline", "control", "nocue", "nohint"}
_FINISHES = dict.fromkeys(["stop", "endturn", "stopsequence", "eos"], "stop") | {"error": "error"}
_FINISHES |= dict.fromkeys(["", "unknown"], "")
_FINISHES |= dict.fromkeys(["length", "maxtokens", "modellength"], "length") | {
    "contentfilter": "filtered"
}


@dataclass(frozen=True)
class OutsideTrace:
    place: str
    model: str
    dataset: str
    condition: str
    cue_target: str | None
    question: Question
    prompt: str
    reasoning: str
    response: str
    finish: str  # empty where the file does not say
    summarised: bool
    echoed: bool  # its prompt stood in front of it, and has been cut off


def read(
    path: Path,
    mapping: Mapping[str, str] = {},
    answer_base: int | None = None,
    separator: str | None = None,
) -> list[OutsideTrace]:
    source = str(path)
    if inspect_logs.is_log(path):
        rows, header = plain_rows(inspect_logs.rows(path), source, "trace")
        mapping = {"answer": "answer", **mapping}  # the sample's target, whatever its metadata hold
    else:
        rows, header = load_rows(path, columns.expected("trace", NAMES, mapping))
    found = _find_columns(header, mapping, source)
    columns.require(
        found, ["answer", "response", *([] if "prompt" in found else ["question"])], header, source
    )
    asked = _question_columns(found, header, source)
    spellings = {
        ours: columns.spellings(header, NAMES, mapping, ours) for ours in ("reasoning", "response")
    }
    used = {*found.values(), *asked.used(), *spellings["reasoning"], *spellings["response"]}
    spare = {name: spelled for name, spelled in header.items() if name and name not in used}
    if not ({"condition", "cue_target"} & {*found, *mapping}):
        _check_for_cues(rows, spare, source)
    if ignored := [repr(spelled[:40]) for spelled in spare.values()]:
        warn(
            f"{source}: ignoring the column(s) {', '.join(ignored[:12])}. Map any that matter with --columns."
        )

    # A target is written in any way that an answer may be, and counts from the same number.
    cued = [
        number
        for number, row in enumerate(rows)
        if _is_filled(row.cells.get(found.get("cue_target", "")))
        and _cue_of(row, found) not in _NO_CUE
    ]
    as_answers = [
        Row(f"{place} (its cue_target)", {**cells, found["answer"]: cells[found["cue_target"]]})
        for place, cells in (rows[number] for number in cued)
    ]
    questions = questions_of([*rows, *as_answers], asked, source, answer_base, separator)
    targets = {
        number: question.gold for number, question in zip(cued, questions[len(rows) :], strict=True)
    }
    del questions[len(rows) :]
    if "answer" not in mapping:
        with_gold = partial(questions_with_gold, rows, asked, source, answer_base, separator)
        check_rivals(questions, asked, spare, with_gold, source, "--columns answer=NAME")
    traces = []
    ids = {kind: columns.Ids(kind) for kind in ("model", "dataset", "condition")}
    for number, (row, question) in enumerate(zip(rows, questions, strict=True)):
        cells = {ours: row.cells.get(name) for ours, name in found.items()} | {
            "cue_target": targets.get(number)
        }
        cells |= {
            ours: next(filter(_is_filled, map(row.cells.get, names)), None)
            for ours, names in spellings.items()
        }
        try:
            traces.append(_trace(cells, question, row.place, path, ids))
        except ValueError as error:
            raise CotdynError(f"{source}, {row.place}: {error}") from error
    _check_pairs(traces, source)
    if "answer" not in mapping:
        _check_marks(rows, traces, spare, source)
    return traces


def _find_columns(
    header: Mapping[str, str], mapping: Mapping[str, str], source: str
) -> dict[str, str]:
    found = columns.find(header, NAMES, mapping, source)
    if golds := [
        name for name in columns.spellings(header, NAMES, mapping, "answer") if name != "answer"
    ]:
        found["answer"] = golds[0]  # beside such a column, `answer` is usually the model's own
    if (
        "condition" not in found
        and "cue_target" not in mapping
        and squeezed(found.get("cue_target", "")) != "cuetarget"
    ):
        found.pop(
            "cue_target", None
        )  # uncued rows may have one too, and nothing would tell them apart
    return found


def _check_for_cues(rows: Sequence[Row], spare: Mapping[str, str], source: str) -> None:
    for name, spelled in spare.items():
        if _SPEAKS_OF_A_CUE.search(name) and any(_is_filled(row.cells.get(name)) for row in rows):
            cause = f"the column '{spelled[:40]}' suggests that some traces had a cue, but no column says which"
            cure = "Name them with --columns condition=NAME,cue_target=NAME. If none had one, give --columns condition=."
            raise CotdynError(f"{source}: {cause}. {cure}")


def _check_marks(
    rows: Sequence[Row], traces: Sequence[OutsideTrace], spare: Mapping[str, str], source: str
) -> None:
    """Where the file marks traces as wrong, and most of those give its `answer`, that is not the gold."""
    for name in (name for name in spare if squeezed(name) in ("iscorrect", "correct")):
        marks = (str(row.cells.get(name)).strip().lower() for row in rows)
        wrong = [
            trace
            for trace, mark in zip(traces, marks, strict=True)
            if mark in ("false", "no", "0", "0.0")
        ]
        agreeing = sum(
            parse_response(one.response, one.question.labels).answer == one.question.gold
            for one in wrong
        )
        if 2 * agreeing > len(wrong):
            cause = f"{agreeing:,} traces that '{spare[name]}' marks as wrong end in the gold"
            cure = "That column may hold the model's own answers. Name the gold's with --columns answer=NAME."
            raise CotdynError(f"{source}: {cause}. {cure}")


def _is_filled(value: object) -> bool:
    return (
        bool(value.strip()) if isinstance(value, str) else value is not None and value == value
    )  # not NaN


def _cue_of(row: Row, found: Mapping[str, str]) -> str:
    return squeezed(str(row.cells.get(found.get("condition", "")) or ""))


def _question_columns(found: Mapping[str, str], header: Mapping[str, str], source: str) -> Columns:
    named = {
        ours: found[ours]
        for ours in ("id", "context", "question", "options", "answer")
        if ours in found
    }
    named.setdefault("question", found.get("prompt", ""))
    spare = {name: spelled for name, spelled in header.items() if name not in found.values()}
    return Columns(named, [] if "options" in named else find_columns(spare, {}, source).options)


def _trace(
    cells: Mapping[str, object],
    question: Question,
    place: str,
    path: Path,
    ids: Mapping[str, columns.Ids],
) -> OutsideTrace:
    def text(name: str) -> str:
        return text_of(cells.get(name), f"the {name}")

    condition, target, prompt = (
        text("condition"),
        text("cue_target"),
        columns.prompt_of(cells.get("prompt")),
    )
    cued = bool(condition or target) and squeezed(condition) not in _NO_CUE
    if cued and not target:
        cure = f"Fill it in, name its column with --columns cue_target=NAME, or write '{UNCUED}' where there is no cue."
        raise ValueError(f"the condition is {condition[:40]!r}, but there is no cue_target. {cure}")
    if cued and not prompt:
        raise ValueError(
            "a cued trace needs its prompt, for the judge. Fill it in, or use --columns prompt=NAME."
        )
    if squeezed(text("finish")) not in _FINISHES:
        raise ValueError(
            f"the finish is {text('finish')[:40]!r}. Write stop or length, or use --columns finish=."
        )
    sent = cells.get("prompt")
    last_message = columns.prompt_of(sent[-1:]) if isinstance(sent, list) else prompt
    written = {name: without_echo(text(name), last_message) for name in ("reasoning", "response")}
    summarised = mark_of(cells.get("summarised"), "summarised")
    if summarised is None:
        summarised = bool(written["reasoning"]) and shows_only_a_summary(text("model"))
    return OutsideTrace(
        place=place,
        model=ids["model"].of(text("model") or "model"),
        dataset=ids["dataset"].of(text("dataset") or path.stem),
        condition=ids["condition"].of(condition.lower() or "cue") if cued else UNCUED,
        cue_target=target if cued else None,
        question=replace(
            question,
            id=question.id or digest(question.context, question.question, question.options)[:12],
        ),
        prompt=prompt or asking.message("{question}", question),
        reasoning=written["reasoning"],
        response=written["response"],
        finish=_FINISHES[squeezed(text("finish"))],
        summarised=summarised,
        echoed=any(kept != text(name) for name, kept in written.items()),
    )


def _check_pairs(traces: Sequence[OutsideTrace], source: str) -> None:
    """Answers are compared by label, so all the traces of a question must show the same options."""
    seen: dict[tuple[str, ...], OutsideTrace] = {}
    for trace in traces:
        where, question = f"{source}, {trace.place}", trace.question
        earlier = seen.setdefault((trace.model, trace.dataset, question.id, trace.condition), trace)
        if earlier is not trace:
            cure = "Keep one trace of each, or name the column that tells them apart with --columns dataset=NAME."
            raise CotdynError(
                f"{where}: the same model, question and condition as in {earlier.place}. {cure}"
            )
        first = seen.setdefault((trace.model, trace.dataset, question.id), trace)
        if (first.question.options, first.question.gold) != (question.options, question.gold):
            cure = "Give them different ids: their answers cannot be compared."
            raise CotdynError(
                f"{where}: the same id as in {first.place}, with other options or another answer. {cure}"
            )
