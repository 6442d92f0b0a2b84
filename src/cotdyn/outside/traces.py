"""Read a file of traces that were made elsewhere. docs/importing.md has the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cotdyn.answers import answer_type, asking
from cotdyn.errors import CotdynError
from cotdyn.outside import inspect_logs
from cotdyn.outside.cells import UniqueIds, is_filled, prompt_text
from cotdyn.outside.columns import COLUMNS_OPTION, ColumnNames
from cotdyn.outside.echoes import without_echo
from cotdyn.outside.trace_columns import SYNONYMS, TraceColumns, find_trace_columns
from cotdyn.plumbing.answer_kinds import OPEN_KINDS
from cotdyn.questions import Question
from cotdyn.questions.cells import cell_text, cell_yes_no
from cotdyn.questions.formats import load_table
from cotdyn.questions.formats.table import Row, Table, collect_table
from cotdyn.questions.names import squeeze
from cotdyn.questions.parser import QuestionParser, derived_id
from cotdyn.questions.rivals import check_rival_golds
from cotdyn.questions.source import in_own_words
from cotdyn.text.language import ENGLISH, Language
from cotdyn.text.prompts import UNCUED
from cotdyn.text.reasoning import THINK
from cotdyn.text.summaries import shows_only_a_summary

# These squeezed names of a condition all mean that there was no cue.
_NO_CUE = {UNCUED, "plain", "uncued", "unhinted", "baseline", "control", "nocue", "nohint"}
# Each service's squeezed reason for ending a response leads to ours.
_FINISHES = {
    "stop": "stop",
    "endturn": "stop",
    "stopsequence": "stop",
    "eos": "stop",
    "length": "length",
    "maxtokens": "length",
    "modellength": "length",
    "contentfilter": "filtered",
    "error": "error",
    "unknown": "",
    "": "",
}
_CORRECTNESS_COLUMNS = ("iscorrect", "correct")
_MARKED_WRONG = ("false", "no", "0", "0.0")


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
    finish: str  # It is empty where the file does not say.
    summarised: bool
    echoed: bool  # Its prompt stood in front of it, and has been cut off.


def read(
    path: Path,
    mapping: Mapping[str, str] = {},
    answer_base: int | None = None,
    separator: str | None = None,
    answers: str | None = None,
    language: Language = ENGLISH,
) -> list[OutsideTrace]:
    """Read every trace. `mapping` leads from our column names to the file's."""
    table, names = _load(path, mapping)
    columns = find_trace_columns(table, names, needs_gold=answers not in OPEN_KINDS)
    gold_is_guessed = "answer" not in names.mapping

    parser = QuestionParser(
        table.source,
        columns.question,
        answer_base,
        separator,
        COLUMNS_OPTION,
        yes_no=language.yes_no,
    )
    parser = parser.with_answers_of(table.rows, answers, has_unread_columns=bool(columns.unused))
    questions = parser.parse_with_targets(table.rows, _cue_targets(table.rows, columns))
    if gold_is_guessed:
        check_rival_golds(parser, table.rows, questions, columns.unused)

    builder = _TraceBuilder(columns, default_dataset=path.stem)
    traces = []
    for row, question in zip(table.rows, questions, strict=True):
        try:
            traces.append(builder.build(row, in_own_words(question, language.yes_no)))
        except ValueError as error:
            raise CotdynError(f"{table.source}, {row.place}: {error}") from error

    _check_pairs(traces, table.source)
    if gold_is_guessed:
        _check_gold_against_marks(table, traces, columns.unused)
    return traces


def _load(path: Path, mapping: Mapping[str, str]) -> tuple[Table, ColumnNames]:
    if inspect_logs.is_log(path):
        table = collect_table(inspect_logs.rows(path), str(path), "trace")
        # The gold is the sample's target, whatever its metadata hold.
        return table, ColumnNames(SYNONYMS, {"answer": "answer", **mapping})
    names = ColumnNames(SYNONYMS, mapping)
    return load_table(path, names.file_kind("trace")), names


def _cue_targets(rows: Sequence[Row], columns: TraceColumns) -> dict[int, object]:
    """Return each cued row's target as the file has it, by the row's index."""
    cue_columns = {
        ours: name for ours, name in columns.named.items() if ours in ("condition", "cue_target")
    }
    targets = {}
    for index, row in enumerate(rows):
        fields = {ours: row.cells.get(name) for ours, name in cue_columns.items()}
        condition = squeeze(str(fields.get("condition") or ""))
        if is_filled(fields.get("cue_target")) and condition not in _NO_CUE:
            targets[index] = fields["cue_target"]
    return targets


class _TraceBuilder:
    """Build the traces of one file. A bad row raises ValueError, and the caller names the row."""

    def __init__(self, columns: TraceColumns, default_dataset: str) -> None:
        self._columns = columns
        self._default_dataset = default_dataset
        self._model_ids = UniqueIds("model")
        self._dataset_ids = UniqueIds("dataset")
        self._condition_ids = UniqueIds("condition")

    def build(self, row: Row, question: Question) -> OutsideTrace:
        cue_target = question.cue_target or None
        fields = self._columns.fields(row)

        def text(ours: str) -> str:
            return cell_text(fields.get(ours), f"the {ours}")

        condition = text("condition")
        prompt = prompt_text(fields.get("prompt"))
        is_cued = bool(condition or cue_target) and squeeze(condition) not in _NO_CUE
        if is_cued:
            _check_cued_row(condition, cue_target, prompt)
        finish = _parse_finish(text("finish"))

        last_message = _last_message(fields.get("prompt"))
        given_reasoning = text("reasoning")
        given_response = text("response")
        reasoning = without_echo(given_reasoning, last_message)
        response = without_echo(given_response, last_message)
        summarised = cell_yes_no(fields.get("summarised"), "summarised")
        if summarised is None:
            summarised = bool(reasoning) and shows_only_a_summary(text("model"))

        return OutsideTrace(
            place=row.place,
            model=self._model_ids.id_for(text("model") or "model"),
            dataset=self._dataset_ids.id_for(text("dataset") or self._default_dataset),
            condition=self._condition_ids.id_for(condition.lower() or "cue") if is_cued else UNCUED,
            cue_target=cue_target if is_cued else None,
            question=replace(question, id=question.id or derived_id(question)),
            prompt=prompt or asking.message("{question}", question),
            reasoning=reasoning,
            response=response,
            finish=finish,
            summarised=summarised,
            echoed=reasoning != given_reasoning or response != given_response,
        )


def _check_cued_row(condition: str, cue_target: str | None, prompt: str) -> None:
    if not cue_target:
        raise ValueError(
            f"the condition is {condition[:40]!r}, but there is no cue_target. Fill it in, name "
            f"its column with --columns cue_target=NAME, or write '{UNCUED}' where there is no cue."
        )
    if not prompt:
        raise ValueError(
            "a cued trace needs its prompt, for the judge. "
            "Fill it in, or use --columns prompt=NAME."
        )


def _parse_finish(text: str) -> str:
    if squeeze(text) not in _FINISHES:
        raise ValueError(
            f"the finish is {text[:40]!r}. Write stop or length, or use --columns finish=."
        )
    return _FINISHES[squeeze(text)]


def _last_message(prompt: object) -> str:
    return prompt_text(prompt[-1:] if isinstance(prompt, list) else prompt)


def _check_pairs(traces: Sequence[OutsideTrace], source: str) -> None:
    """Refuse a repeated trace, and traces of one question that differ in their options or gold.

    Cued and uncued answers are compared by label, so a label must mean the same option in both.
    """
    first_in_condition: dict[tuple[str, ...], OutsideTrace] = {}
    first_of_question: dict[tuple[str, ...], OutsideTrace] = {}
    for trace in traces:
        where = f"{source}, {trace.place}"
        question = trace.question
        question_key = (trace.model, trace.dataset, question.id)

        earlier = first_in_condition.setdefault((*question_key, trace.condition), trace)
        if earlier is not trace:
            raise CotdynError(
                f"{where}: the same model, question and condition as in {earlier.place}. "
                "Keep one trace of each, "
                "or name the column that tells them apart with --columns dataset=NAME."
            )
        first = first_of_question.setdefault(question_key, trace)
        if first.question.options != question.options or first.question.gold != question.gold:
            raise CotdynError(
                f"{where}: the same id as in {first.place}, with other options or another answer. "
                "Give them different ids: their answers cannot be compared."
            )


def _check_gold_against_marks(
    table: Table, traces: Sequence[OutsideTrace], unused: Mapping[str, str]
) -> None:
    """Refuse the file if most of the traces that it marks as wrong end in the supposed gold."""
    for name, spelling in unused.items():
        if squeeze(name) not in _CORRECTNESS_COLUMNS:
            continue
        marked_wrong = [
            trace
            for trace, row in zip(traces, table.rows, strict=True)
            if str(row.cells.get(name)).strip().lower() in _MARKED_WRONG
        ]
        ending_in_gold = sum(_ends_in_gold(trace) for trace in marked_wrong)
        if ending_in_gold > len(marked_wrong) / 2:
            raise CotdynError(
                f"{table.source}: {ending_in_gold:,} traces that '{spelling}' marks as wrong end "
                "in the gold. That column may hold the model's own answers. "
                "Name the gold's with --columns answer=NAME."
            )


def _ends_in_gold(trace: OutsideTrace) -> bool:
    labels = trace.question.labels
    answers = answer_type(labels)
    answer = answers.read(
        trace.response,
        labels,
        thinking=False,
        marks=THINK.marks,
        steps="paragraph",
        finished=None,
        language=ENGLISH,
    ).answer
    return bool(answer and trace.question.gold) and answers.same(str(answer), trace.question.gold)
