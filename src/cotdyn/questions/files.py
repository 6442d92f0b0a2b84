"""Read users' questions from a file or from a hub dataset. docs/questions.md has the rules."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.plumbing import say
from cotdyn.plumbing.answer_kinds import OPEN_KINDS
from cotdyn.questions import cue_columns
from cotdyn.questions.columns import (
    CUE_TARGET,
    Columns,
    find_columns,
    is_data,
    is_header,
    require_columns,
    validate_mapping,
)
from cotdyn.questions.formats import load_table
from cotdyn.questions.formats.table import FileKind, Row, Table, collect_table
from cotdyn.questions.mapping import COLUMN_OPTION, list_unused
from cotdyn.questions.numbered_options import with_numbered_options
from cotdyn.questions.parser import QuestionParser, derived_id
from cotdyn.questions.question import YES_NO, Question
from cotdyn.questions.rivals import check_rival_golds


@dataclass(frozen=True)
class Rules:
    """How a dataset says that its rows are to be read."""

    # This maps our column names to the file's.
    columns: Mapping[str, str] = field(default_factory=dict)
    answer_base: int | None = None
    option_separator: str | None = None
    answers: str | None = None
    cue_columns: Sequence[str] = ()
    yes_no: tuple[str, ...] = YES_NO

    @property
    def needs_gold(self) -> bool:
        return self.answers not in OPEN_KINDS


def read_file(path: Path, *, worksheet: str | None = None, **settings: Any) -> list[Question]:
    """Read a file's questions. `settings` are the fields of `Rules`."""
    rules = Rules(**settings)
    return read_table(load_file(path, rules, worksheet), rules)


def load_file(path: Path, rules: Rules, worksheet: str | None = None) -> Table:
    mapping = validate_mapping(rules.columns)
    kind = FileKind(
        "question",
        is_header=partial(is_header, mapping=mapping, needs_gold=rules.needs_gold),
        is_data=is_data,
        worksheet_cure='Choose with --worksheet NAME (in a TOML: worksheet = "NAME").',
    )
    return load_table(path, kind, worksheet)


def read_rows(rows: Iterable[Mapping[str, object]], source: str, **settings: Any) -> list[Question]:
    """Read rows that are already loaded, as `read_file` would. `source` names them in messages."""
    numbered = (Row(f"row {number}", cells) for number, cells in enumerate(rows, 1))
    return read_table(collect_table(numbered, source, "question"), Rules(**settings))


def read_table(table: Table, rules: Rules, already_asked: bool = False) -> list[Question]:
    """Return a question for each row. If they were `already_asked`, no option is relabelled."""
    mapping = validate_mapping(rules.columns)
    if _has_answers_only_under_label(table):
        mapping = {"answer": "label", **mapping}
    for_cues = cue_columns.find(table, rules.cue_columns)
    others = {name: spelling for name, spelling in table.header.items() if name not in for_cues}
    columns = _choose_columns(table._replace(header=others), mapping, rules.needs_gold)
    used = columns.used()
    unused = {name: spelling for name, spelling in others.items() if name and name not in used}

    if rules.needs_gold and not already_asked:
        table, columns = with_numbered_options(table, columns)
    parser = QuestionParser(
        table.source,
        columns,
        rules.answer_base,
        rules.option_separator,
        yes_no=rules.yes_no,
        may_shuffle=not already_asked,
    )
    parser = parser.with_answers_of(table.rows, rules.answers, has_unread_columns=bool(unused))
    targets = cue_columns.targets(table, columns) if CUE_TARGET in columns.named else {}
    questions = parser.parse_with_targets(table.rows, targets)
    if "answer" not in mapping:
        check_rival_golds(parser, table.rows, questions, unused)
    questions = cue_columns.with_texts(questions, table, rules.cue_columns)
    questions = _with_unique_ids(questions, table)
    if unused:
        lacks_gold = not any(question.gold for question in questions)
        advice = _advice_on(unused, lacks_gold)
        say(f"{table.source}: no model sees the column(s) {list_unused(unused)}. {advice}")
    return questions


def _advice_on(unused: Mapping[str, str], lacks_gold: bool) -> str:
    """Say how to use a column that was not read, for the likeliest thing that it may hold."""
    if CUE_TARGET in unused:
        usage = COLUMN_OPTION.usage(CUE_TARGET, unused[CUE_TARGET])
        return f"The cues do not point where it says unless you give {usage}."
    if lacks_gold:
        return "None is read as the right answer. If one holds it, give --column answer=NAME."
    return "If one holds a passage to show with the question, give --column context=NAME."


def _has_answers_only_under_label(table: Table) -> bool:
    """Recognise AGIEval's layout, which has an empty `answer` column beside `label`."""
    if "answer" not in table.header or "label" not in table.header:
        return False
    return all(row.cells.get("answer") in (None, "") for row in table.rows)


def _choose_columns(table: Table, mapping: Mapping[str, str], needs_gold: bool) -> Columns:
    numbers = [str(i + 1) for i in range(len(table.header))]
    has_no_header = list(table.header) == numbers
    if has_no_header and "A" not in mapping:
        columns = _columns_by_position(table, mapping)
    else:
        columns = find_columns(table, mapping)
    require_columns(columns, table, needs_gold)

    context_is_guessed = columns.named.get("context") not in (None, "context", "passage")
    if context_is_guessed and "context" not in mapping:
        _check_guessed_passage(table, columns)
    return columns


def _columns_by_position(table: Table, mapping: Mapping[str, str]) -> Columns:
    """Read a file without a header as the question, then its options, and last the answer."""
    if "question" not in mapping:
        _check_first_column_is_question(table)
    names = list(table.header)
    columns = find_columns(table, {"question": names[0], "answer": names[-1], **mapping})
    if "question" not in columns.named:
        return columns  # The user has mapped it to nothing, which `require_columns` refuses.
    after_question = names[names.index(columns.named["question"]) + 1 :]
    return replace(columns, options=[name for name in after_question if name not in columns.used()])


def _check_first_column_is_question(table: Table) -> None:
    """Refuse a first column of single words, such as ids, or a second column of questions."""
    first_cells = [str(row.cells.get("1")).strip() for row in table.rows]
    second_cells = [str(row.cells.get("2")).strip() for row in table.rows]
    single_words = sum(" " not in text for text in first_cells)
    questions_in_second = sum(text.endswith("?") for text in second_cells)
    if max(single_words, questions_in_second) > len(table.rows) / 2:
        raise CotdynError(
            f"{table.source} has no header, and its first column may not be the question. "
            f"Give its number with {COLUMN_OPTION.usage('question', '2')}, "
            "and a passage's with --column context=1."
        )


def _check_guessed_passage(table: Table, columns: Columns) -> None:
    """Refuse a column such as `text` if it holds the whole prompt, perhaps with its answer."""
    context = columns.named["context"]
    question = columns.named["question"]
    repeating = sum(
        str(row.cells.get(question)) in str(row.cells.get(context)) for row in table.rows
    )
    if repeating > len(table.rows) / 2:
        raise CotdynError(
            f"{table.source}: the column '{context}' repeats the question, so it may not be a "
            f"passage. Show it with {COLUMN_OPTION.usage('context', context)}, "
            "or leave it out with --column context=."
        )


def _with_unique_ids(questions: Sequence[Question], table: Table) -> list[Question]:
    """Derive the missing ids. An exact repeat gets -2, -3, …, and any other clash is refused."""
    first_with_id: dict[str, tuple[Question, str]] = {}
    occurrences: Counter[str] = Counter()
    named = []
    for question, row in zip(questions, table.rows, strict=True):
        id_ = question.id or derived_id(question)
        occurrences[id_] += 1
        if id_ not in first_with_id:
            first_with_id[id_] = (question, row.place)
            named.append(replace(question, id=id_))
            continue

        first, first_place = first_with_id[id_]
        where = f"{table.source}, {row.place}"
        if question.id or first.id:
            raise CotdynError(f"{where}: the id '{id_}' is also in {first_place}. Change one.")
        if question.gold != first.gold:
            raise CotdynError(
                f"{where}: the same question as in {first_place}, with another answer."
            )
        named.append(replace(question, id=f"{id_}-{occurrences[id_]}"))
    return named
