"""What numbers, formulas and short texts share: they are written out, and have no options."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from cotdyn.answers.protocol import AnswerType, Labels
from cotdyn.questions import Question
from cotdyn.questions.open_golds import open_gold
from cotdyn.questions.question import MAX_ANSWER_CHARACTERS
from cotdyn.text import closing
from cotdyn.text.labels import Statement
from cotdyn.text.language import Language, translate
from cotdyn.text.open_statements import Found, Value, last_open_statement, without_ending
from cotdyn.text.response import Response, split_response

_THE_ANSWER_IS = re.compile(r"\Athe (?:final |correct )?answer is:? ", re.I)


class OpenAnswer(AnswerType):
    # What the prompt calls such an answer.
    described_as: str
    # Whether it is made of words.
    is_words = False

    @abstractmethod
    def plain(self, words: str) -> str | None:
        """Return the plain spelling of words that are one answer and nothing else."""

    @abstractmethod
    def find(self, words: str, concludes: bool) -> Found | None:
        """Return the answer in the words that a response announces as its answer.

        They `conclude` it if no more working follows them.
        """

    def is_ambiguous(self, written: str, context: str) -> bool:
        """Return whether this spelling has two meanings in the language of the text around it."""
        return False

    def is_within(self, part: str, answer: str) -> bool:
        """Return whether an answer that differs from another holds it, among other words."""
        return False

    def can_be_compared(self, answer: str) -> bool:
        return True

    def could_not_compare(self, first: str, second: str) -> bool:
        """Return whether `same` gave up on these two, and so took them to differ."""
        return False

    def put(self, question: Question, marks: Mapping[str, str] | None = None) -> str:
        return "\n\n".join(part for part in (question.context, question.question) if part)

    def allowed(self, question: Question, language: Language) -> str:
        return self.described_as

    def read(
        self,
        response: str,
        labels: Labels,
        *,
        thinking: bool,
        marks: tuple[str, str],
        steps: str,
        finished: bool | None,
        language: Language,
    ) -> Response:
        read = split_response(
            response,
            partial(translate, language=language, yes_no=False, joiners=not self.is_words),
            partial(self._last_statement, finished=finished),
            marks=marks if thinking else None,
            steps=steps,
        )
        if read.answer is not None and self.is_ambiguous(str(read.written), response):
            return replace(read, answer=None, written=None)
        if read.answer is not None and self.can_be_compared(read.answer):
            return read
        is_too_long = len(read.written or "") > MAX_ANSWER_CHARACTERS
        return replace(read, answer=None, written=None, refused=bool(read.answer) or is_too_long)

    def read_without_cot(self, suffix: str, text: str, finished: bool) -> str | None:
        """Return the answer on the line that follows probe 0's suffix, unless it reasons."""
        line, line_break, _ = text.partition("\n")
        if not (line_break or finished) or self.is_ambiguous(line, suffix):
            return None
        return self.at_once(_THE_ANSWER_IS.sub("", without_ending(line)))

    def at_once(self, words: str) -> str | None:
        """Return the answer in words that were written with no CoT. A working is none."""
        return self.plain(words)

    def only_answers(self, reply: str, labels: Labels, language: Language) -> bool:
        in_english = translate(reply, language, yes_no=False, joiners=False).text
        statement = self._last_statement(in_english, finished=True)
        return closing.only_answers(in_english, [statement.written or ""] if statement else [])

    def as_answer(self, text: str, labels: Labels) -> str | None:
        try:
            return open_gold(self.kind, text)
        except ValueError:
            return None

    def chance(self, labels: Labels) -> float:
        return 0

    def _last_statement(self, text: str, finished: bool | None) -> Statement | None:
        return last_open_statement(text, Value(self._find_if_short, self.is_words), finished)

    def _find_if_short(self, words: str, concludes: bool) -> Found | None:
        found = self.find(words, concludes)
        return found if found and len(found.written) <= MAX_ANSWER_CHARACTERS else None
