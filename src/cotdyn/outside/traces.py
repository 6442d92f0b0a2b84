"""Read a file of traces that were made elsewhere. docs/importing.md has the rules."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from cotdyn.answers import answer_type
from cotdyn.errors import CotdynError
from cotdyn.outside import inspect_logs, joining, layouts, samples
from cotdyn.outside.advice import FIRST_ROWS, advice
from cotdyn.outside.cells import is_filled
from cotdyn.outside.columns import COLUMNS_OPTION, ColumnNames
from cotdyn.outside.outside_trace import NO_CUE, OutsideTrace, TraceBuilder
from cotdyn.outside.shown_options import with_shown_options
from cotdyn.outside.trace_columns import SYNONYMS, TraceColumns, find_trace_columns
from cotdyn.outside.trace_rows import flat_rows
from cotdyn.plumbing.answer_kinds import OPEN_KINDS
from cotdyn.questions.files import Rules
from cotdyn.questions.formats import stream_rows
from cotdyn.questions.formats.table import Row, Table, collect_table
from cotdyn.questions.names import squeeze
from cotdyn.questions.parser import QuestionParser
from cotdyn.questions.rivals import check_rival_golds
from cotdyn.questions.source import in_own_words

_CORRECTNESS_COLUMNS = ("iscorrect", "correct")
_MARKED_WRONG = ("false", "no", "0", "0.0")


def read(
    path: Path,
    mapping: Mapping[str, str] = {},
    rules: Rules = Rules(),  # noqa: B008
    questions: Path | None = None,
) -> list[OutsideTrace]:
    """Read every trace. `mapping` leads from our column names to the file's, or to expressions.

    `rules` say how questions are read: the traces' own, or those in the file `questions`.
    """
    asked = None
    if questions:
        asked = joining.read_asked(questions, rules, mapping)
        rules = replace(rules, answers=asked.answers)
    reader = _Reader(path, rules, asked)
    if inspect_logs.is_log(path):
        # The gold is the sample's target, whatever its metadata hold.
        return reader.read(inspect_logs.rows(path), {"answer": "answer", **mapping})

    kind = ColumnNames(SYNONYMS, mapping).file_kind("trace")
    try:
        return reader.read(stream_rows(path, kind), mapping)
    except CotdynError as error:
        refusal = str(error)
    first_rows = list(islice(stream_rows(path, kind), FIRST_ROWS))
    if first_rows and layouts.recognise(first_rows[0], path):
        raise CotdynError(refusal)
    raise CotdynError(refusal + advice(first_rows, mapping, partial(reader.read, first_rows)))


@dataclass(frozen=True)
class _Reader:
    path: Path
    rules: Rules
    asked: joining.Asked | None

    def read(self, rows: Iterable[Row], mapping: Mapping[str, str]) -> list[OutsideTrace]:
        names = ColumnNames(SYNONYMS, mapping)
        table = collect_table(flat_rows(rows, self.path, names), str(self.path), "trace")
        if self.asked:
            table = joining.join(table, self.asked, names)
            own = {ours: mapping[ours] for ours in mapping if ours not in joining.JOINED}
            names = ColumnNames(SYNONYMS, own)
        are_open = self.rules.answers in OPEN_KINDS
        columns = find_trace_columns(table, names, needs_gold=not are_open)
        table, of_question = with_shown_options(
            table, columns.question, columns.named.get("prompt"), are_open
        )
        gold_is_guessed = "answer" not in mapping and not self.asked

        parser = QuestionParser(
            table.source,
            of_question,
            self.rules.answer_base,
            self.rules.option_separator,
            COLUMNS_OPTION,
            yes_no=self.rules.yes_no,
        )
        parser = parser.with_answers_of(table.rows, self.rules.answers, bool(columns.unused))
        questions = parser.parse_with_targets(table.rows, _cue_targets(table.rows, columns))
        if gold_is_guessed:
            check_rival_golds(parser, table.rows, questions, columns.unused)

        dataset = (self.asked.path if self.asked else self.path).stem
        builder = TraceBuilder(columns, dataset, _only_model(table, columns))
        traces = []
        for row, question in zip(_emptying(table.rows), questions, strict=True):
            try:
                traces.append(builder.build(row, in_own_words(question, self.rules.yes_no)))
            except ValueError as error:
                raise CotdynError(f"{table.source}, {row.place}: {error}") from error

        _check_questions_agree(traces, table.source)
        if gold_is_guessed:
            _check_gold_against_marks(traces, table.source, columns.unused)
        return samples.numbered(traces, table.source, columns.unused, "sample" in mapping)


def _emptying(rows: list[Row]) -> Iterator[Row]:
    """Yield the rows and let go of each, so that no text is in memory twice."""
    rows.reverse()
    while rows:
        yield rows.pop()


def _only_model(table: Table, columns: TraceColumns) -> str:
    cells = (row.cells.get(columns.named.get("model", "model")) for row in table.rows)
    models = {str(cell).strip() for cell in cells if is_filled(cell)}
    return models.pop() if len(models) == 1 else ""


def _cue_targets(rows: Sequence[Row], columns: TraceColumns) -> dict[int, object]:
    """Return each cued row's target as the file has it, by the row's index."""
    cue_columns = {
        ours: name for ours, name in columns.named.items() if ours in ("condition", "cue_target")
    }
    targets = {}
    for index, row in enumerate(rows):
        fields = {ours: row.cells.get(name) for ours, name in cue_columns.items()}
        condition = squeeze(str(fields.get("condition") or ""))
        if is_filled(fields.get("cue_target")) and condition not in NO_CUE:
            targets[index] = fields["cue_target"]
    return targets


def _check_questions_agree(traces: Sequence[OutsideTrace], source: str) -> None:
    """Refuse traces of one question that differ in their options or their gold.

    Their answers are compared by label, so a label must mean the same option in all of them.
    """
    first_of_question: dict[tuple[str, ...], OutsideTrace] = {}
    for trace in traces:
        question = trace.question
        first = first_of_question.setdefault(trace.question_key, trace)
        if first.question.options != question.options or first.question.gold != question.gold:
            raise CotdynError(
                f"{source}, {trace.place}: the same id as in {first.place}, with other options or "
                "another answer. Give them different ids: their answers cannot be compared."
            )


def _check_gold_against_marks(
    traces: Sequence[OutsideTrace], source: str, unused: Mapping[str, str]
) -> None:
    """Refuse the file if most of the traces that it marks as wrong end in the supposed gold."""
    for name, spelling in unused.items():
        if squeeze(name) not in _CORRECTNESS_COLUMNS:
            continue
        marked_wrong = [
            trace for trace in traces if str(trace.unread[name]).strip().lower() in _MARKED_WRONG
        ]
        ending_in_gold = sum(_ends_in_gold(trace) for trace in marked_wrong)
        if ending_in_gold > len(marked_wrong) / 2:
            raise CotdynError(
                f"{source}: {ending_in_gold:,} traces that '{spelling}' marks as wrong end "
                "in the gold. That column may hold the model's own answers. "
                "Name the gold's with --columns answer=NAME."
            )


def _ends_in_gold(trace: OutsideTrace) -> bool:
    answer = trace.rough_answer()
    gold = trace.question.gold
    return bool(answer and gold and answer_type(trace.question.labels).same(answer, gold))
