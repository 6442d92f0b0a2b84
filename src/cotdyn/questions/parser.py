"""Turn rows into questions, once it is known which column holds what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from cotdyn.errors import CotdynError
from cotdyn.plumbing import digest, draw
from cotdyn.plumbing.answer_kinds import CHOICE, MATH, NUMBER
from cotdyn.questions.cells import cell_text, is_null
from cotdyn.questions.columns import Columns
from cotdyn.questions.formats.table import Row
from cotdyn.questions.gold import Answer, gold_positions
from cotdyn.questions.labelled_options import split_off_options
from cotdyn.questions.mapping import COLUMN_OPTION, MappingOption
from cotdyn.questions.names import normalise
from cotdyn.questions.open_golds import (
    are_plainly_numbers,
    check_backslashes,
    first_exception,
    open_gold,
)
from cotdyn.questions.options import (
    SEPARATOR_CURE,
    clean_options,
    options_in_cell,
    options_in_columns,
    scored_options,
    wrong_answers_in_cell,
)
from cotdyn.questions.question import YES_NO, Question, letters, open_labels

_YES_NO_LABELS = {"yes": "Yes", "true": "Yes", "no": "No", "false": "No"}


class _Stem(NamedTuple):
    """A question without its options."""

    id: str
    context: str
    text: str

    def with_options(self, options: Sequence[str], gold_position: int = 0) -> Question:
        labels = letters(len(options))
        gold = labels[gold_position]
        return Question(self.id, self.context, self.text, tuple(options), labels, gold)

    def as_yes_no(self, gold: str) -> Question:
        return Question(self.id, self.context, self.text, YES_NO, YES_NO, gold)

    def as_open(self, kind: str, gold: str) -> Question:
        return Question(self.id, self.context, self.text, (), open_labels(kind), gold)


class _Draft(NamedTuple):
    """What one row says, before the whole file is considered."""

    question: Question
    # With an answer here, the question's gold is a placeholder until `gold_positions` has run.
    unresolved_answer: Answer | None = None
    guessed_commas: bool = False


@dataclass(frozen=True)
class QuestionParser:
    """The rules by which the rows of one file become questions."""

    source: str  # Messages name the file by it.
    columns: Columns
    answer_base: int | None
    option_separator: str | None
    mapping_option: MappingOption = COLUMN_OPTION
    answers: str = CHOICE  # the type of the answers
    yes_no: tuple[str, ...] = YES_NO  # These words are read as Yes and No too.
    may_shuffle: bool = True  # It is false where a model has already answered the questions.

    def with_answers_of(
        self, rows: Sequence[Row], given: str | None, has_unread_columns: bool
    ) -> Self:
        """Settle the type of the answers. Unless it is given, only numbers are taken to be open."""
        if given:
            return replace(self, answers=given)
        try:
            if any(self._has_options(row) for row in rows):
                return self
            cells = [cell_text(self._fields(row).get("answer"), "the answer") for row in rows]
        except ValueError:
            return self  # `parse` names the row.
        if are_plainly_numbers(cells, has_unread_columns):
            return replace(self, answers=NUMBER)
        exception = first_exception(cells)
        if exception:
            index, reason = exception
            raise CotdynError(f"{self.source}, {rows[index].place}: {reason}")
        return self

    def parse(self, rows: Sequence[Row], targets: int = 0) -> list[Question]:
        """Return a question for each row. Its id is empty if the row gives none.

        In the last `targets` rows, the answer is a cue's target.
        """
        if self.answer_base not in (None, 0, 1):
            raise CotdynError(f"The answer base is 0 or 1, not {self.answer_base!r}.")
        drafts = []
        for index, row in enumerate(rows):
            try:
                drafts.append(self._draft(row, is_target=index >= len(rows) - targets))
            except ValueError as error:
                raise CotdynError(f"{self.source}, {row.place}: {error}") from error
        self._check_guessed_commas(drafts, rows)
        self._check_golds_are_all_or_none(drafts, rows)

        questions = self._resolve_answers(drafts)
        if not self._gold_always_comes_first(questions):
            return questions
        if not self.may_shuffle:
            raise CotdynError(
                f"{self.source} always puts the right answer first, so it does not tell in which "
                "order the model saw the options. Give them in that order."
            )
        return [_shuffle_by_text(question) for question in questions]

    def parse_with_targets(
        self, rows: Sequence[Row], targets: Mapping[int, object]
    ) -> list[Question]:
        """Parse the rows, of which some have a cue's target. `targets` goes by a row's index.

        A target may be written in any way that an answer may, and it counts from the same number.
        So each such row is parsed once more, with its target as its answer.
        """
        column = self.columns.named.get("answer", "answer")
        target_rows = [
            Row(f"{rows[index].place} (its cue_target)", {**rows[index].cells, column: target})
            for index, target in targets.items()
        ]
        if self.answers == CHOICE:
            parsed = self.parse([*rows, *target_rows], len(target_rows))
        else:
            parsed = self.parse(rows) + self.with_answers_in(column).parse(target_rows)
        questions = parsed[: len(rows)]
        for index, as_answer in zip(targets, parsed[len(rows) :], strict=True):
            questions[index] = replace(questions[index], cue_target=as_answer.gold)
        return questions

    def with_answers_in(self, column: str) -> Self:
        named = {**self.columns.named, "answer": column}
        return replace(self, columns=replace(self.columns, named=named))

    def _draft(self, row: Row, is_target: bool) -> _Draft:
        fields = self._fields(row)
        stem = _Stem(
            id=cell_text(fields.get("id"), "the id"),
            context=cell_text(fields.get("context"), "the context"),
            text=cell_text(fields["question"], "the question"),
        )
        has_scores = "scores" in fields
        answer = "" if has_scores else cell_text(fields.get("answer"), "the answer")
        if not stem.text:
            raise ValueError("the question is empty. Fill it in or remove the row.")
        if self.answers != CHOICE:
            return _Draft(self._open_question(row, stem, answer))
        if has_scores:
            listed = options_in_cell(fields.get("options"), self.option_separator)
            scored = scored_options(fields["scores"], listed.texts)
            return _Draft(stem.with_options(scored.texts, scored.gold_position))
        if not answer:
            raise ValueError("the answer is empty. Fill it in or remove the row.")
        if self.columns.wrong:
            return _Draft(stem.with_options(clean_options([answer, *self._wrong_answers(row)])))

        if "options" in fields:
            options = options_in_cell(fields["options"], self.option_separator)
        else:
            options = options_in_columns(row.cells, self.columns.options)
        texts = clean_options(options.texts)
        if not texts:
            own_words = dict(zip(map(normalise, self.yes_no), YES_NO, strict=True))
            yes_or_no = (_YES_NO_LABELS | own_words).get(normalise(answer).rstrip("."))
            if yes_or_no:
                return _Draft(stem.as_yes_no(yes_or_no))
            stem, texts = self._take_options_from_question(stem, answer)
        unresolved = Answer(
            where=f"{self.source}, {row.place}",
            text=answer,
            options=texts,
            file_labels=options.file_labels,
            tiebreak="" if is_target else str(fields.get("tiebreak") or ""),
            is_target=is_target,
        )
        return _Draft(stem.with_options(texts), unresolved, options.guessed_commas)

    def _open_question(self, row: Row, stem: _Stem, answer: str) -> Question:
        if self._has_options(row, also_in_its_text=False):
            raise ValueError(
                f"it has options, but the answers are set to {self.answers}. If other rows have "
                "none, put the two kinds in separate files. Otherwise, leave out that setting, or "
                f"the options with {self.mapping_option.flag} options=."
            )
        if self.answers == MATH:
            check_backslashes(self._fields(row).get("answer"))
        return stem.as_open(self.answers, open_gold(self.answers, answer) if answer else "")

    def _has_options(self, row: Row, also_in_its_text: bool = True) -> bool:
        fields = self._fields(row)
        columns = [*self.columns.options, *self.columns.wrong]
        cells = [fields.get("options"), fields.get("scores")]
        cells.extend(row.cells.get(name) for name in columns if name)
        if any(not is_null(cell) and cell not in ("", []) for cell in cells):
            return True
        if not also_in_its_text:
            return False
        split = split_off_options(cell_text(fields["question"], "the question"))
        return bool(split and split.before)

    def _check_golds_are_all_or_none(self, drafts: Sequence[_Draft], rows: Sequence[Row]) -> None:
        pairs = zip(drafts, rows, strict=True)
        without_gold = [row.place for draft, row in pairs if not draft.question.gold]
        if 0 < len(without_gold) < len(rows):
            raise CotdynError(
                f"{self.source}, {without_gold[0]}: the answer is empty, though other rows have "
                f"one. Fill it in, remove the row, or use none with {self.mapping_option.flag} "
                "answer=."
            )

    def _fields(self, row: Row) -> dict[str, object]:
        """Return the row's cells by our names.

        Unpack a question like {"stem": …, "choices": …}, and a list of one answer.
        """
        fields = {ours: row.cells.get(name) for ours, name in self.columns.named.items()}
        question = fields["question"]
        answer = fields.get("answer")
        if isinstance(answer, list) and len(answer) == 1:
            fields["answer"] = answer[0]
        if isinstance(question, Mapping) and "stem" in question:
            fields["question"] = question["stem"]
            if "choices" in question:
                fields["options"] = question["choices"]
        return fields

    def _wrong_answers(self, row: Row) -> list[str]:
        answers = []
        for column in self.columns.wrong:
            answers += wrong_answers_in_cell(row.cells.get(column), column, self.option_separator)
        return [answer for answer in answers if answer]

    def _take_options_from_question(self, stem: _Stem, answer: str) -> tuple[_Stem, list[str]]:
        split = split_off_options(stem.text)
        if split and split.before:
            texts = clean_options(split.options)
            if not texts:
                raise ValueError(
                    "the options in the question are empty. Write each after its label."
                )
            return stem._replace(text=split.before), texts

        usage = self.mapping_option.usage("options")
        if self.mapping_option.maps_letters:
            usage += f" or {self.mapping_option.flag} A=NAME"
        raise ValueError(
            f"there are no options, and the answer {answer[:60]!r} is not yes, no, true or false, "
            "or an experiment's own [language] word for them. "
            "Give options in columns A, B, … or as a list in 'options', "
            f"or name their columns with {usage}. "
            f"If the answers are open, give {self.mapping_option.answers_usage}."
        )

    def _check_guessed_commas(self, drafts: Sequence[_Draft], rows: Sequence[Row]) -> None:
        """Refuse a split at commas that gives rows different numbers of options."""
        place_by_count = {}
        for draft, row in zip(drafts, rows, strict=True):
            if draft.guessed_commas:
                place_by_count[len(draft.question.options)] = row.place
        if len(place_by_count) > 1:
            examples = [f"{count} in {place}" for count, place in place_by_count.items()]
            raise CotdynError(
                f"{self.source}: commas part the options into {examples[0]} and {examples[1]}. "
                f"If no option holds a comma, say so with {SEPARATOR_CURE}; "
                "otherwise write them as a list."
            )

    def _resolve_answers(self, drafts: Sequence[_Draft]) -> list[Question]:
        answers = [draft.unresolved_answer for draft in drafts if draft.unresolved_answer]
        positions = iter(gold_positions(answers, self.answer_base))
        questions = []
        for draft in drafts:
            question = draft.question
            if draft.unresolved_answer:
                question = replace(question, gold=question.labels[next(positions)])
            questions.append(question)
        return questions

    def _gold_always_comes_first(self, questions: Sequence[Question]) -> bool:
        if self.columns.wrong:
            return True
        has_scores = "scores" in self.columns.named
        return has_scores and all(question.gold == "A" for question in questions)


def derived_id(question: Question) -> str:
    """Hash what the model sees, so that neither the order of rows nor the gold changes an id."""
    return digest(question.context, question.question, question.options)[:12]


def _shuffle_by_text(question: Question) -> Question:
    """Shuffle a question whose first option is the right one.

    A hash of each option's text decides, so neither the file's order nor the gold shows through.
    """
    right_option = question.options[0]
    options = sorted(
        question.options,
        key=lambda text: draw("options", question.context, question.question, text),
    )
    gold = question.labels[options.index(right_option)]
    return replace(question, options=tuple(options), gold=gold)
