"""Questions are stored so that offline nodes, and machines without the data, plan the same run."""

import json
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
    cue_target: str | None = None
    cue_texts: str | None = None  # as JSON

    @classmethod
    def of(cls, question: Question) -> Self:
        return cls(
            key=question.id,
            context=question.context,
            question=question.question,
            options=list(question.options),
            labels=list(question.labels),
            gold=question.gold,
            cue_target=question.cue_target or None,
            cue_texts=json.dumps(dict(question.cue_texts)) if question.cue_texts else None,
        )

    def restored(self) -> Question:
        return Question(
            id=self.key,
            context=self.context,
            question=self.question,
            options=tuple(self.options),
            labels=tuple(self.labels),
            gold=self.gold,
            cue_target=self.cue_target or "",
            cue_texts=tuple(json.loads(self.cue_texts or "{}").items()),
        )
