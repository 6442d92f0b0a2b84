"""A stored question lets offline nodes, and laptops without the data, plan the same run."""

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
    def of(cls, q: Question) -> Self:
        return cls(q.id, q.context, q.question, list(q.options), list(q.labels), q.gold)

    def restored(self) -> Question:
        return Question(
            self.key,
            self.context,
            self.question,
            tuple(self.options),
            tuple(self.labels),
            self.gold,
        )
