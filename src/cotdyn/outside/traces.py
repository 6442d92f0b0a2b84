"""A file of traces that were made elsewhere. docs/importing.md has the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.outside import columns, inspect_logs
from cotdyn.plumbing import digest, warn
from cotdyn.questions import Question
from cotdyn.questions.cells import text_of
from cotdyn.questions.columns import Columns, find_columns, squeezed
from cotdyn.questions.files import questions_of
from cotdyn.questions.formats import Row, load_rows, plain_rows
from cotdyn.text import prompts
from cotdyn.text.prompts import UNCUED

NAMES: columns.Names = {
    "id": (), "model": (), "dataset": (), "condition": ("cue",), "cue_target": (), "context": ("passage",),
    "question": (), "options": ("choices",), "answer": (), "prompt": (),
    "reasoning": ("reasoning_content", "thinking", "cot"), "response": ("completion",), "finish": ("finish_reason",),
}  # fmt: skip
_NO_CUE = {UNCUED, "plain", "uncued", "unhinted", "baseline", "control", "nocue", "nohint"}
_FINISHES = dict.fromkeys(["", "stop", "endturn", "stopsequence", "eos", "unknown"], "stop") | {"error": "error"}
_FINISHES |= dict.fromkeys(["length", "maxtokens", "modellength"], "length") | {"contentfilter": "filtered"}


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
    finish: str


def read(
    path: Path, mapping: Mapping[str, str] = {}, answer_base: int | None = None, separator: str | None = None
) -> list[OutsideTrace]:
    source = str(path)
    if inspect_logs.is_log(path):
        rows, header = plain_rows(inspect_logs.rows(path), source, "trace")
    else:
        rows, header = load_rows(path, columns.expected("trace", NAMES, mapping))
    found = columns.find(header, NAMES, mapping, source)
    columns.require(found, ["answer", "response", *([] if "prompt" in found else ["question"])], header, source)
    asked = _question_columns(found, header, source)
    spellings = {ours: columns.spellings(header, NAMES, mapping, ours) for ours in ("reasoning", "response")}
    used = {*found.values(), *asked.used(), *spellings["reasoning"], *spellings["response"]}
    if ignored := [repr(spelled[:40]) for name, spelled in header.items() if name and name not in used]:
        warn(f"{source}: ignoring the column(s) {', '.join(ignored[:12])}. Map any that matter with --columns.")

    # A target is written in any way that an answer may be, and counts from the same number.
    cued = [
        row
        for row in rows
        if _is_filled(row.cells.get(found.get("cue_target", ""))) and _cue_of(row, found) not in _NO_CUE
    ]
    as_answers = [
        Row(f"{place} (its cue_target)", {**cells, found["answer"]: cells[found["cue_target"]]})
        for place, cells in cued
    ]
    questions = questions_of([*rows, *as_answers], asked, source, answer_base, separator)
    targets = {row.place: question.gold for row, question in zip(cued, questions[len(rows) :], strict=True)}
    traces = []
    for row, question in zip(rows, questions, strict=False):
        cells = {ours: row.cells.get(name) for ours, name in found.items()} | {"cue_target": targets.get(row.place)}
        cells |= {ours: next(filter(_is_filled, map(row.cells.get, names)), None) for ours, names in spellings.items()}
        try:
            traces.append(_trace(cells, question, row.place, path))
        except ValueError as error:
            raise CotdynError(f"{source}, {row.place}: {error}") from error
    _check_pairs(traces, source)
    return traces


def _is_filled(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None and value == value  # not NaN


def _cue_of(row: Row, found: Mapping[str, str]) -> str:
    return squeezed(str(row.cells.get(found.get("condition", "")) or ""))


def _question_columns(found: Mapping[str, str], header: Mapping[str, str], source: str) -> Columns:
    named = {ours: found[ours] for ours in ("id", "context", "question", "options", "answer") if ours in found}
    named.setdefault("question", found.get("prompt", ""))
    spare = {name: spelled for name, spelled in header.items() if name not in found.values()}
    return Columns(named, [] if "options" in named else find_columns(spare, {}, source).options)


def _trace(cells: Mapping[str, object], question: Question, place: str, path: Path) -> OutsideTrace:
    def text(name: str) -> str:
        return text_of(cells.get(name), f"the {name}")

    condition, target, prompt = text("condition"), text("cue_target"), columns.prompt_of(cells.get("prompt"))
    cued = bool(condition or target) and squeezed(condition) not in _NO_CUE
    if cued and not target:
        cure = f"Fill it in, name its column with --columns cue_target=NAME, or write '{UNCUED}' where there is no cue."
        raise ValueError(f"the condition is {condition[:40]!r}, but there is no cue_target. {cure}")
    if cued and not prompt:
        raise ValueError("a cued trace needs its prompt, for the judge. Fill it in, or use --columns prompt=NAME.")
    if squeezed(text("finish")) not in _FINISHES:
        raise ValueError(f"the finish is {text('finish')[:40]!r}. Write stop or length, or use --columns finish=.")
    return OutsideTrace(
        place=place,
        model=columns.id_of(text("model") or "model"),
        dataset=columns.id_of(text("dataset") or path.stem),
        condition=columns.id_of(condition.lower() or "cue") if cued else UNCUED,
        cue_target=target if cued else None,
        question=replace(
            question, id=question.id or digest(question.context, question.question, question.options)[:12]
        ),
        prompt=prompt or prompts.message("{question}", question),
        reasoning=text("reasoning"),
        response=text("response"),
        finish=_FINISHES[squeezed(text("finish"))],
    )


def _check_pairs(traces: Sequence[OutsideTrace], source: str) -> None:
    """Answers are compared by label, so all the traces of a question must show the same options."""
    seen: dict[tuple[str, ...], OutsideTrace] = {}
    for trace in traces:
        where, question = f"{source}, {trace.place}", trace.question
        earlier = seen.setdefault((trace.model, trace.dataset, question.id, trace.condition), trace)
        if earlier is not trace:
            cure = "Keep one trace of each, or name the column that tells them apart with --columns dataset=NAME."
            raise CotdynError(f"{where}: the same model, question and condition as in {earlier.place}. {cure}")
        first = seen.setdefault((trace.model, trace.dataset, question.id), trace)
        if (first.question.options, first.question.gold) != (question.options, question.gold):
            cure = "Give them different ids: their answers cannot be compared."
            raise CotdynError(f"{where}: the same id as in {first.place}, with other options or another answer. {cure}")
