"""Multiple choice: the answer is the label of one option. Yes/No questions count as such."""

from collections.abc import Mapping

from cotdyn.answers.protocol import AnswerType, Labels
from cotdyn.plumbing import draw
from cotdyn.questions import YES_NO, Question
from cotdyn.text import closing
from cotdyn.text.response import Response, parse_response


class MultipleChoice(AnswerType):
    def accepts(self, labels: Labels) -> bool:
        return len(labels) > 0

    def put(self, question: Question, marks: Mapping[str, str] | None = None) -> str:
        marks = marks or {}
        lines = [question.question]
        if question.labels != YES_NO:
            for label, option in zip(question.labels, question.options, strict=True):
                lines.append(f"{label}. {option}{marks.get(label, '')}")
        elif marks:
            # Yes and No are listed only so that one of them can bear a mark.
            for label in YES_NO:
                lines.append(label + marks.get(label, ""))
        parts = [question.context, "\n".join(lines)]
        return "\n\n".join(part for part in parts if part)

    def allowed(self, question: Question) -> str:
        return f"{', '.join(question.labels[:-1])} or {question.labels[-1]}"

    def cue_target(self, question: Question, dataset: str, seed: int, kind: str) -> str:
        if kind == "gold":
            return question.gold
        labels = question.labels
        drawn = labels[draw(seed, "cue", dataset, question.id) % len(labels)]
        # A wrong target keeps each uniform draw that was wrong, and so keeps its traces.
        if kind == "wrong" and drawn == question.gold:
            wrong = [label for label in labels if label != question.gold]
            return wrong[draw(seed, "wrong cue", dataset, question.id) % len(wrong)]
        return drawn

    def read(
        self,
        response: str,
        labels: Labels,
        *,
        thinking: bool,
        marks: tuple[str, str],
        steps: str,
        finished: bool,
    ) -> Response:
        return parse_response(
            response, labels, thinking, delimiters=marks, steps=steps, finished=finished
        )

    def only_answers(self, reply: str, labels: Labels) -> bool:
        return closing.only_answers(reply, labels)

    def same(self, first: str, second: str) -> bool:
        return first == second

    def probed(self, labels: Labels) -> tuple[str, ...]:
        return labels

    def chance(self, labels: Labels) -> float:
        return 1 / len(labels)
