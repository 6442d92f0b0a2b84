"""Users' questions, from a file or from a hub dataset's rows. docs/questions.md has the rules."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from cotdyn.errors import CotdynError
from cotdyn.plumbing import digest
from cotdyn.questions.cells import options_of, text_of
from cotdyn.questions.columns import LETTERS, checked_mapping, find_columns, mapping_cure, plain
from cotdyn.questions.formats import Row, load_rows
from cotdyn.questions.gold import Answer, gold_positions
from cotdyn.questions.question import MAX_OPTIONS, YES_NO, Question, letters

_YES_NO_ANSWERS = {"yes": "Yes", "true": "Yes", "no": "No", "false": "No"}


def read_file(path: Path, *, columns: Mapping[str, str] = {}, answer_base: int | None = None) -> list[Question]:
    """Read a CSV, TSV, JSON, JSON Lines or Parquet file. `columns` maps our column names to the file's."""
    mapping = checked_mapping(columns)
    return _questions(load_rows(path, mapping), str(path), mapping, answer_base)


def read_rows(
    rows: Iterable[Mapping[str, object]], source: str, columns: Mapping[str, str] = {}, answer_base: int | None = None
) -> list[Question]:
    """As `read_file`, for rows that are already loaded. `source` names them in messages."""
    mapping = checked_mapping(columns)
    return _questions((Row(f"row {i}", cells) for i, cells in enumerate(rows, 1)), source, mapping, answer_base)


def _questions(given: Iterable[Row], source: str, mapping: Mapping[str, str], base: int | None) -> list[Question]:
    if base not in (None, 0, 1):
        raise CotdynError(f"The answer base is 0 or 1, not {base!r}.")
    rows, header = _plain_rows(given, source)
    found = find_columns(header, mapping, source)
    questions, answers = [], {}
    for i, row in enumerate(rows):
        where = f"{source}, {row.place}"
        try:
            question, answer = _question({ours: row.cells.get(name) for ours, name in found.items()}, where)
        except ValueError as error:
            raise CotdynError(f"{where}: {error}") from error
        questions.append(question)
        if answer:
            answers[i] = answer
    for i, position in zip(answers, gold_positions(list(answers.values()), base), strict=True):
        questions[i] = replace(questions[i], gold=questions[i].labels[position])
    return _with_ids(questions, [row.place for row in rows], source)


def _plain_rows(given: Iterable[Row], source: str) -> tuple[list[Row], dict[str, str]]:
    """The rows that are not empty, keyed by plain names, and how the file spells each name."""
    rows: list[Row] = []
    header: dict[str, str] = {}
    for place, cells in given:
        renamed = {}
        for spelled, value in cells.items():
            name = plain(spelled)
            if name in renamed and name:
                raise CotdynError(f"{source}, {place}: two columns are named '{name}'. Rename one.")
            renamed[name] = value
            header.setdefault(name, spelled)
        if any(value.strip() if isinstance(value, str) else value is not None for value in renamed.values()):
            rows.append(Row(place, renamed))
    if not rows:
        raise CotdynError(f"{source} has no questions. It needs a header, and one row for each question.")
    return rows, header


def _question(cells: Mapping[str, object], where: str) -> tuple[Question, Answer | None]:
    """The row's question, and its answer if the gold is still to be found among options."""
    id_, context, text, answer = (text_of(cells.get(n), f"the {n}") for n in ("id", "context", "question", "answer"))
    if not text or not answer:
        raise ValueError(f"the {'answer' if text else 'question'} is empty. Fill it in or remove the row.")
    options, own_labels = _options(cells)
    if options:
        question = Question(id_, context, text, tuple(options), letters(len(options)), gold="")
        return question, Answer(where, answer, options, own_labels)
    if gold := _YES_NO_ANSWERS.get(plain(answer).rstrip(".")):
        return Question(id_, context, text, YES_NO, YES_NO, gold), None
    raise ValueError(
        f"there are no options, and the answer {answer[:60]!r} is not yes, no, true or false. Give options in columns "
        f"A, B, … or as a list in 'options', or name their columns with {mapping_cure('options')} or --column A=NAME."
    )


def _options(cells: Mapping[str, object]) -> tuple[list[str], list[str]]:
    if "options" in cells:
        options, own_labels = options_of(cells["options"])
    else:
        # AA follows Z in a spreadsheet: it is read so that a 27th option is refused, not dropped.
        options, own_labels = [text_of(cells.get(letter), f"option {letter}") for letter in (*LETTERS, "AA")], []
    while options and not options[-1]:
        options.pop()
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"there are more than {MAX_OPTIONS} options, the limit.")
    if "" in options:
        gap = f"option {LETTERS[options.index('')]} is empty, but option {LETTERS[len(options) - 1]} is not"
        raise ValueError(f"{gap}. Close the gap, or rename a column that is not an option.")
    if len(options) == 1:
        raise ValueError("there is only one option; a question needs at least two.")
    return _without_labels(options), own_labels


def _without_labels(options: list[str]) -> list[str]:
    """Drop "(A)", "B) " and the like where every option starts with its own letter, as the prompt adds them."""
    # Two options that start "A. " and "B. " may well be names with initials.
    for form in ("({})", "{}) ", "{}. ")[: 3 if len(options) > 2 else 2]:
        bare = [option.removeprefix(form.format(LETTERS[i])).strip() for i, option in enumerate(options)]
        if all(text not in ("", option) for text, option in zip(bare, options, strict=True)):
            return bare
    return options


def _with_ids(questions: list[Question], places: list[str], source: str) -> list[Question]:
    """Derive missing ids from what the model sees, so that neither the order of rows nor a gold changes one."""
    first: dict[str, int] = {}
    repeats: Counter[str] = Counter()
    named = []
    for i, question in enumerate(questions):
        id_ = question.id or digest(question.context, question.question, question.options)[:12]
        earlier = first.setdefault(id_, i)
        if earlier != i and (question.id or questions[earlier].id):
            raise CotdynError(f"{source}, {places[i]}: the id '{id_}' is also in {places[earlier]}. Change one.")
        if questions[earlier].gold != question.gold:
            raise CotdynError(f"{source}, {places[i]}: the same question as in {places[earlier]}, with another answer.")
        repeats[id_] += 1
        named.append(replace(question, id=id_ if earlier == i else f"{id_}-{repeats[id_]}"))
    return named
