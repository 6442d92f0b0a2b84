"""A draft: the tokens so far of a trace that is not finished. It is deleted once the trace is stored."""

from typing import Self

from cotdyn.plumbing import digest
from cotdyn.records.record import Recipe, Record, Scope
from cotdyn.records.trace import Trace


class Draft(Record):
    KIND = "drafts"
    trace_key: str
    parts: list[list[int]]  # one for each request: a thinking budget makes two

    @classmethod
    def of(cls, trace_key: str, parts: list[list[int]]) -> Self:
        copies = [list(part) for part in parts]
        return cls(digest(trace_key, copies), trace_key, copies)

    @classmethod
    def scope(cls, recipe: Recipe) -> Scope[Self]:
        return Scope(cls, recipe.scope(Trace).id)

    @property
    def length(self) -> int:
        return sum(map(len, self.parts))
