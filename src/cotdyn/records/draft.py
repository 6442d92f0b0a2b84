"""A draft holds the tokens of an unfinished trace. It is deleted once the trace is stored."""

from typing import Self

from cotdyn.plumbing import digest
from cotdyn.records.record import Record, Scope
from cotdyn.records.trace import Trace


class Draft(Record):
    KIND = "drafts"

    trace_key: str
    # The tokens of each request to the engine. A thinking budget makes two requests.
    parts: list[list[int]]

    @classmethod
    def of(cls, trace_key: str, parts: list[list[int]]) -> Self:
        copies = [list(part) for part in parts]
        return cls(digest(trace_key, copies), trace_key, copies)

    @classmethod
    def scope(cls, traces: Scope[Trace]) -> Scope[Self]:
        return Scope(cls, traces.id)

    @property
    def length(self) -> int:
        return sum(len(part) for part in self.parts)
