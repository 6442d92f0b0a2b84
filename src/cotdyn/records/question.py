"""Questions are stored so that offline nodes, and machines without the data, plan the same run."""

from typing import Self

from cotdyn.questions import Question
from cotdyn.records.record import Record


class StoredQuestion(Record):
    KIND = "questions"

    context: str
    question: str
    options: list[str]
    labels: list[str]
    gold: str

    @classmethod
    def of(cls, question: Question) -> Self:
        return cls(
            key=question.id,
            context=question.context,
            question=question.question,
            options=list(question.options),
            labels=list(question.labels),
            gold=question.gold,
        )

    def restored(self) -> Question:
        return Question(
            id=self.key,
            context=self.context,
            question=self.question,
            options=tuple(self.options),
            labels=tuple(self.labels),
            gold=self.gold,
        )
