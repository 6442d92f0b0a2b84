"""Users' questions, from a file or from a hub dataset's rows. docs/questions.md has the rules."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.plumbing import digest, draw, say
from cotdyn.questions import options as forms
from cotdyn.questions.cells import text_of
from cotdyn.questions.columns import (
    Columns,
    checked_mapping,
    find_columns,
    is_data,
    is_header,
    mapping_cure,
    plain,
    require_columns,
)
from cotdyn.questions.formats import Expected, Row, load_rows, plain_rows
from cotdyn.questions.gold import Answer, gold_positions
from cotdyn.questions.question import YES_NO, Question, letters
from cotdyn.questions.rivals import check_rivals

_YES_NO_ANSWERS = {"yes": "Yes", "true": "Yes", "no": "No", "false": "No"}


class _Draft(NamedTuple):
    question: Question
    answer: Answer | None = None  # if the gold is still to be found among the options
    at_commas: bool = False


def read_file(
    path: Path,
    *,
    columns: Mapping[str, str] = {},
    answer_base: int | None = None,
    option_separator: str | None = None,
    worksheet: str | None = None,
) -> list[Question]:
    """`columns` maps our column names to the file's."""
    mapping = checked_mapping(columns)
    expected = Expected(
        "question", partial(is_header, mapping=mapping), is_data=is_data, worksheet=worksheet
    )
    return _read(*load_rows(path, expected), str(path), mapping, answer_base, option_separator)


def read_rows(
    rows: Iterable[Mapping[str, object]],
    source: str,
    columns: Mapping[str, str] = {},
    answer_base: int | None = None,
    option_separator: str | None = None,
) -> list[Question]:
    """As `read_file`, for rows that are already loaded. `source` names them in messages."""
    placed = plain_rows(
        (Row(f"row {i}", cells) for i, cells in enumerate(rows, 1)), source, "question"
    )
    return _read(*placed, source, checked_mapping(columns), answer_base, option_separator)


def _read(
    rows: list[Row],
    header: dict[str, str],
    source: str,
    mapping: dict[str, str],
    base: int | None,
    separator: str | None,
) -> list[Question]:
    if (
        "answer" in header
        and not any(row.cells.get("answer") not in (None, "") for row in rows)
        and "label" in header
    ):
        mapping = {"answer": "label"} | mapping  # as in AGIEval
    headless = list(header) == [str(i + 1) for i in range(len(header))] and "A" not in mapping
    columns = (
        _by_number(rows, header, mapping, source)
        if headless
        else find_columns(header, mapping, source)
    )
    require_columns(columns, header, source)
    if "context" not in mapping and columns.named.get("context") not in (
        None,
        "context",
        "passage",
    ):
        _check_passage(rows, columns, source)
    questions = questions_of(rows, columns, source, base, separator)
    if "answer" not in mapping:
        spare = {name: spelled for name, spelled in header.items() if name not in columns.used()}
        with_gold = partial(questions_with_gold, rows, columns, source, base, separator)
        check_rivals(questions, columns, spare, with_gold, source, mapping_cure("answer"))
    questions = _with_ids(questions, [row.place for row in rows], source)
    if ignored := [
        repr(spelled[:40])
        for name, spelled in header.items()
        if name and name not in columns.used()
    ]:
        cure = "If one holds a passage to show with the question, give --column context=NAME."
        say(f"{source}: no model sees the column(s) {', '.join(ignored[:12])}. {cure}")
    return questions


def _by_number(
    rows: list[Row], header: dict[str, str], mapping: dict[str, str], source: str
) -> Columns:
    """With no header: the question, its options, and last the answer."""
    first, second = ([str(row.cells.get(name)).strip() for row in rows] for name in "12")
    unlikely = sum(" " not in text for text in first), sum(text.endswith("?") for text in second)
    if "question" not in mapping and 2 * max(unlikely) > len(rows):
        cure = f"Give its number with {mapping_cure('question', '2')}, and a passage's with --column context=1."
        raise CotdynError(
            f"{source} has no header, and its first column may not be the question. {cure}"
        )
    names, columns = (
        list(header),
        find_columns(header, {"question": "1", "answer": str(len(header))} | mapping, source),
    )
    after = (
        names[names.index(columns.named["question"]) + 1 :] if "question" in columns.named else []
    )
    return replace(columns, options=[name for name in after if name not in columns.used()])


def _check_passage(rows: list[Row], columns: Columns, source: str) -> None:
    """A column such as `text` may instead be the whole prompt, perhaps with its answer."""
    name = columns.named["context"]
    if 2 * sum(
        str(row.cells.get(columns.named["question"])) in str(row.cells.get(name)) for row in rows
    ) > len(rows):
        cure = (
            f"Show it with {mapping_cure('context', name)}, or leave it out with --column context=."
        )
        raise CotdynError(
            f"{source}: the column '{name}' repeats the question, so it may not be a passage. {cure}"
        )


def questions_of(
    rows: Sequence[Row], columns: Columns, source: str, base: int | None, separator: str | None
) -> list[Question]:
    """One for each row, with the id that it gives, if any."""
    if base not in (None, 0, 1):
        raise CotdynError(f"The answer base is 0 or 1, not {base!r}.")
    drafts = []
    for row in rows:
        try:
            drafts.append(_draft(row.cells, columns, separator, f"{source}, {row.place}"))
        except ValueError as error:
            raise CotdynError(f"{source}, {row.place}: {error}") from error
    counts = {
        len(draft.question.options): row.place
        for draft, row in zip(drafts, rows, strict=True)
        if draft.at_commas
    }
    if len(counts) > 1:
        found = " and ".join(f"{count} in {place}" for count, place in list(counts.items())[:2])
        cure = f"If no option holds a comma, say so with {forms.SEPARATOR_CURE}; otherwise write them as a list."
        raise CotdynError(f"{source}: commas part the options into {found}. {cure}")
    positions = iter(gold_positions([draft.answer for draft in drafts if draft.answer], base))
    questions = [
        replace(q, gold=q.labels[next(positions)]) if answer else q for q, answer, _ in drafts
    ]
    always_first = "scores" in columns.named and all(question.gold == "A" for question in questions)
    return list(map(_shuffled, questions)) if columns.wrong or always_first else questions


def questions_with_gold(
    rows: Sequence[Row],
    columns: Columns,
    source: str,
    base: int | None,
    separator: str | None,
    gold: str,
) -> list[Question]:
    """As if the column `gold` held the answers."""
    return questions_of(
        rows, replace(columns, named=columns.named | {"answer": gold}), source, base, separator
    )


def _draft(
    row: Mapping[str, object], columns: Columns, separator: str | None, where: str
) -> _Draft:
    cells = {ours: row.get(name) for ours, name in columns.named.items()}
    if isinstance(nested := cells["question"], Mapping) and "stem" in nested:
        cells |= {"question": nested["stem"]} | (
            {"options": nested["choices"]} if "choices" in nested else {}
        )
    id_, context, text = (
        text_of(cells.get(name), f"the {name}") for name in ("id", "context", "question")
    )
    answer = "given" if "scores" in cells else text_of(cells["answer"], "the answer")
    if not text or not answer:
        raise ValueError(
            f"the {'answer' if text else 'question'} is empty. Fill it in or remove the row."
        )

    def lettered(options: list[str], gold: int = 0) -> Question:
        return Question(
            id_, context, text, tuple(options), letters(len(options)), letters(len(options))[gold]
        )

    if "scores" in cells:
        return _Draft(lettered(*forms.scored(cells["scores"])))
    if columns.wrong:
        wrong = [
            option
            for name in columns.wrong
            for option in _wrong(row.get(name), name, separator)
            if option
        ]
        return _Draft(lettered(forms.checked([answer, *wrong])))
    if "options" in cells:
        options, own_labels, at_commas = forms.of_cell(cells["options"], separator)
    else:
        options = [
            text_of(row.get(name), f"option '{name}'") if name else "" for name in columns.options
        ]
        # An answer may name its column, as in "option2". A number alone is a position.
        own_labels = [
            name if name and name[0].isalpha() and name[-1].isdigit() else ""
            for name in columns.options
        ]
        at_commas = False
    if not (options := forms.checked(options)):
        if gold := _YES_NO_ANSWERS.get(plain(answer).rstrip(".")):
            return _Draft(Question(id_, context, text, YES_NO, YES_NO, gold))
        if not (found := forms.inside(text)) or not found[0]:
            raise ValueError(
                f"there are no options, and the answer {answer[:60]!r} is not yes, no, true or false. Give options in "
                f"columns A, B, … or as a list in 'options', or name their columns with {mapping_cure('options')} or "
                "--column A=NAME."
            )
        text, options = found[0], forms.checked(found[1])
    return _Draft(lettered(options), Answer(where, answer, options, own_labels), at_commas)


def _wrong(value: object, name: str, separator: str | None) -> list[str]:
    """A column with a plural name holds a list."""
    if not (name.endswith("s") or isinstance(value, list)):
        return [text_of(value, f"'{name}'")]
    if (
        isinstance(value, str)
        and value.strip()
        and not (separator or value.lstrip().startswith("["))
    ):
        raise ValueError(
            f"'{name}' is not a list. Say what parts its answers with {forms.SEPARATOR_CURE}."
        )
    return forms.of_cell(value, separator)[0]


def _shuffled(question: Question) -> Question:
    """By a hash of each option, so that neither the file's order nor which one is right shows."""
    options = sorted(
        question.options,
        key=lambda text: draw("options", question.context, question.question, text),
    )
    return replace(
        question, options=tuple(options), gold=question.labels[options.index(question.options[0])]
    )


def _with_ids(questions: list[Question], places: list[str], source: str) -> list[Question]:
    """Derive missing ids from what the model sees, so that neither the order of rows nor a gold changes one."""
    first: dict[str, int] = {}
    repeats: Counter[str] = Counter()
    named = []
    for i, question in enumerate(questions):
        id_ = question.id or digest(question.context, question.question, question.options)[:12]
        earlier = first.setdefault(id_, i)
        if earlier != i and (question.id or questions[earlier].id):
            raise CotdynError(
                f"{source}, {places[i]}: the id '{id_}' is also in {places[earlier]}. Change one."
            )
        if questions[earlier].gold != question.gold:
            raise CotdynError(
                f"{source}, {places[i]}: the same question as in {places[earlier]}, with another answer."
            )
        repeats[id_] += 1
        named.append(replace(question, id=id_ if earlier == i else f"{id_}-{repeats[id_]}"))
    return named
