"""What a task is, and how one model does its tasks."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

from cotdyn import controls
from cotdyn.controls.planning import Continuation
from cotdyn.engines.protocol import Engine
from cotdyn.errors import CotdynError
from cotdyn.pipeline import hardware
from cotdyn.pipeline.joined import Joined
from cotdyn.plumbing.batches import batch_slices
from cotdyn.plumbing.progress import Gauge, Tokens, progress
from cotdyn.records import (
    Manifest,
    ModelRecord,
    PlanRow,
    Reading,
    Recipe,
    Scope,
    StoredQuestion,
    Trace,
)
from cotdyn.stages.formats import FormatWatch
from cotdyn.stages.generate import Ask, in_order
from cotdyn.stages.read import read
from cotdyn.store import Store, Writer


class Lacking(Protocol):
    """A trace, or an edit of one, that lacks a record."""

    @property
    def model(self) -> str: ...

    @property
    def index(self) -> int:
        """The trace's place in the plan."""


L = TypeVar("L", bound=Lacking)


class Stream(NamedTuple):
    """Records as they are computed, and how to count the tokens and gauge the work left."""

    records: Iterator[ModelRecord]
    tokens: Tokens | None = None
    gauge: Gauge | None = None


class Task(Protocol):
    kind: type[ModelRecord]
    # Its name in the progress line.
    verb: str
    # Other kinds that it makes on the way. A later task then finds those stored.
    also_makes: tuple[type[ModelRecord], ...] = ()
    # The only engine that can do it, if not every one can.
    engine: str | None = None

    def lacking(self, joined: Joined) -> Sequence[Lacking]:
        """Return a row for each record that could be computed now."""

    def compute(self, work: "Work", joined: Joined, todo: Any) -> AbstractContextManager[Stream]:
        """Compute the records of those rows. The context is left only after they are stored."""

    def store_without_model(self, work: "Work", joined: Joined, todo: Any) -> Sequence[Lacking]:
        """Store the records that need no model, and return the other rows."""
        return todo


@dataclass(frozen=True)
class Work:
    """One model's rows of a plan. It may be sent to a process of its own."""

    store: Store
    manifest: Manifest
    recipe: Recipe
    rows: list[PlanRow]
    questions: Mapping[str, Scope[StoredQuestion]]

    @cached_property
    def watch(self) -> FormatWatch:
        keys = [ask.trace_key for ask in in_order([Ask.of(row) for row in self.rows])]
        return FormatWatch(self.recipe.model, keys)

    def read(self, trace: Trace) -> Reading:
        return read(trace, self.recipe.model, self.recipe.steps, self.recipe.language)

    def read_responses(self) -> None:
        """Store a reading of each trace that lacks one. Every join needs this first."""
        traces = self.recipe.scope(Trace)
        readings = self.recipe.scope(Reading)
        # The keys of continuations are known only after a join, so then every trace is read.
        keys = None if self._has_continuations() else [row.trace_key for row in self.rows]
        done = self.store.keys(readings)
        unread = []
        for key, trace in self.store.by_key(traces, ["digest", "finish"], keys).items():
            if Reading.key_of(trace["digest"], trace["finish"]) not in done:
                unread.append(key)
        if unread:
            with Writer(self.store, readings) as writer:
                for batch in batch_slices(len(unread)):
                    for record in self.store.records(traces, unread[batch]):
                        writer.add(self.read(record))

    def do(self, tasks: Sequence[Task]) -> None:
        model = self.recipe.model
        if not model.imported:
            for trace in self.store.records(self.recipe.scope(Trace), self.watch.keys):
                self.watch.see(trace)

        manifest = self.manifest.model_copy(update={"models": [self.manifest.model(model.id)]})
        not_made = 0
        for task in tasks:
            # The last task, or another job, has added records. So each task joins anew.
            self.read_responses()
            joined = Joined(manifest, self.store, self.rows)
            todo = task.store_without_model(self, joined, task.lacking(joined))
            if todo:
                with task.compute(self, joined, todo) as stream:
                    not_made += len(todo) - self._store(task, stream, len(todo))
        if not_made > 0:
            raise CotdynError(
                f"{not_made:,} of its records could not be made. The next run tries them again."
            )

    def _store(self, task: Task, stream: Stream, total: int) -> int:
        """Store the records as they come, and return how many were of the task's own kind."""
        made = 0
        with ExitStack() as stack:
            writers = {}
            for kind in (task.kind, *task.also_makes):
                writers[kind] = stack.enter_context(Writer(self.store, self.recipe.scope(kind)))
            title = f"{task.verb} {self.recipe.model.id}"
            advance = stack.enter_context(progress(title, total, stream.tokens, stream.gauge))
            for number, record in enumerate(stream.records):
                writers[type(record)].add(record)
                if number == 0:
                    hardware.note(self.store.facts, self.recipe)
                if isinstance(record, task.kind):
                    made += 1
                    advance()
        return made

    def _has_continuations(self) -> bool:
        return any(Continuation in controls.kind(info.id).makes for info in self.manifest.controls)


def tokens_of(engine: Engine) -> Tokens:
    return lambda: engine.tally.read + engine.tally.written


def one_per_record(rows: Iterable[L], key: Callable[[L], Hashable]) -> list[L]:
    """Keep the first of the rows that would make the same record of the same model."""
    first: dict[Hashable, L] = {}
    for row in rows:
        first.setdefault((row.model, key(row)), row)
    return list(first.values())
