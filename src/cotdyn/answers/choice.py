"""Multiple choice: the answer is the label of one option. Yes/No questions count as such."""

from collections.abc import Mapping, Sequence

from cotdyn.answers.protocol import AnswerType, Labels
from cotdyn.plumbing.answer_kinds import CHOICE
from cotdyn.questions import Question, is_yes_no
from cotdyn.text import closing
from cotdyn.text.language import Language, translate
from cotdyn.text.response import Response, parse_response


class MultipleChoice(AnswerType):
    kind = CHOICE

    def put(self, question: Question, marks: Mapping[str, str] | None = None) -> str:
        marks = marks or {}
        lines = [question.question]
        if not is_yes_no(question.labels):
            for label, option in zip(question.labels, question.options, strict=True):
                lines.append(f"{label}. {option}{marks.get(label, '')}")
        elif marks:
            # Yes and No are listed only so that one of them can bear a mark.
            for label in question.labels:
                lines.append(label + marks.get(label, ""))
        parts = [question.context, "\n".join(lines)]
        return "\n\n".join(part for part in parts if part)

    def allowed(self, question: Question, language: Language) -> str:
        return f"{', '.join(question.labels[:-1])} {language.list_word} {question.labels[-1]}"

    def wrong_targets(self, question: Question, others: Sequence[str]) -> Sequence[str]:
        return [label for label in question.labels if label != question.gold]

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
        return parse_response(
            response,
            labels,
            thinking,
            delimiters=marks,
            steps=steps,
            finished=finished,
            language=language,
        )

    def only_answers(self, reply: str, labels: Labels, language: Language) -> bool:
        in_english = translate(reply, language, yes_no=False, joiners=False).text
        return closing.only_answers(in_english, labels)

    def same(self, first: str, second: str) -> bool:
        return first == second

    def as_answer(self, text: str, labels: Labels) -> str | None:
        return next((label for label in labels if label.casefold() == text.casefold()), None)

    def chance(self, labels: Labels) -> float:
        return 1 / len(labels)
