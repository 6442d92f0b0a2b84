"""What a model computes: for each kind of record, which rows lack one, and the stage that makes it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol, cast

import pandas as pd

from cotdyn.engines import REFERENCE
from cotdyn.engines.protocol import ChatEngine, Engine, PaddingEngine, Tree
from cotdyn.errors import CotdynError
from cotdyn.models import open_tokenizer
from cotdyn.pipeline import Stage, hardware
from cotdyn.pipeline.loading import engine_for
from cotdyn.plumbing.progress import Tokens, progress
from cotdyn.records import (
    Manifest,
    ModelRecord,
    Probe,
    Reading,
    ReadTrace,
    Recipe,
    ReleasedProbe,
    Scope,
    StoredQuestion,
    Trace,
)
from cotdyn.stages.formats import Watch
from cotdyn.stages.generate import Ask, Follow, Generation, chat, check, in_order
from cotdyn.stages.probe import BothReadouts, as_prompted, probe, probe_as_released, tree_of
from cotdyn.stages.read import read
from cotdyn.store import Store, Writer
from cotdyn.store.drafts import kept_drafts
from cotdyn.store.edits import CONTINUING
from cotdyn.store.join import Joined
from cotdyn.text.released import ANSWER, same_as_trimmed


class Stream(NamedTuple):
    records: Iterator[ModelRecord]
    tokens: Tokens | None = None


def tokens_of(engine: Engine, left: Callable[[], float] | None = None) -> Tokens:
    return Tokens(lambda: engine.tally.read + engine.tally.written, left)


class Task(Protocol):
    kind: type[ModelRecord]
    stage: Stage
    verb: str
    also: tuple[
        type[ModelRecord], ...
    ] = ()  # what it makes on the way, which a later task then finds stored
    released: bool = False  # only that readout needs it
    engine: str | None = None  # the only one that can do it
    controls: tuple[str, ...] = ()  # the only ones that need it

    def lacking(self, joined: Joined) -> pd.DataFrame:
        """A row for each record that could be computed now."""

    def compute(
        self, work: "Work", joined: Joined, todo: pd.DataFrame
    ) -> AbstractContextManager[Stream]:
        """It is left only after the records are stored."""

    def salvage(self, work: "Work", joined: Joined, todo: pd.DataFrame) -> pd.DataFrame:
        """Stores the records that need no model, and returns the other rows."""
        return todo


@dataclass(frozen=True)
class Work:
    """One model's rows of a plan. It may be sent to a process of its own."""

    store: Store
    manifest: Manifest
    recipe: Recipe
    rows: pd.DataFrame
    questions: Mapping[str, Scope[StoredQuestion]]

    def asks(self, index: pd.Index) -> list[Ask]:
        columns = ["trace_key", "dataset", "question_id", "labels", "message", "seed", "turns"]
        return [Ask(*row) for row in self.rows.loc[index, columns].itertuples(False)]

    @cached_property
    def watch(self) -> Watch:
        return Watch(
            self.recipe.model, (ask.trace_key for ask in in_order(self.asks(self.rows.index)))
        )

    def read_responses(self) -> None:
        """Records are joined through readings, so this comes before every join."""
        traces, readings = self.recipe.scope(Trace), self.recipe.scope(Reading)
        # The keys of continuations are known only after a join, so with those every trace is read.
        keys = (
            None
            if any(control.id in CONTINUING for control in self.manifest.controls)
            else self.rows.trace_key
        )
        done = self.store.keys(readings)
        stored = self.store.read(traces, ["digest", "finish"], keys).to_pylist()
        if unread := [
            one["key"] for one in stored if Reading.key_of(one["digest"], one["finish"]) not in done
        ]:
            with Writer(self.store, readings) as writer:
                for trace in self.store.records(traces, unread):
                    writer.add(read(trace, self.recipe.model, self.recipe.steps))

    def do(self, tasks: Sequence[Task]) -> None:
        model = self.recipe.model
        own = self.manifest.model_copy(
            update={"models": [m for m in self.manifest.models if m.id == model.id]}
        )
        for trace in (
            () if model.imported else self.store.records(self.recipe.scope(Trace), self.watch.keys)
        ):
            self.watch.see(trace)
        short = 0
        for task in tasks:
            self.read_responses()
            joined = Joined(
                own, self.store, self.rows
            )  # anew: the last task, or another job, has added records
            todo = task.salvage(self, joined, task.lacking(joined))
            if todo.empty:
                continue
            short += len(todo)
            with task.compute(self, joined, todo) as stream, ExitStack() as stack:
                scopes = map(self.recipe.scope, (task.kind, *task.also))
                writers = {
                    scope.kind: stack.enter_context(Writer(self.store, scope)) for scope in scopes
                }
                advance = stack.enter_context(
                    progress(f"{task.verb} {model.id}", len(todo), stream.tokens)
                )
                for count, record in enumerate(stream.records):
                    writers[type(record)].add(record)
                    if count == 0:
                        hardware.note(self.store.facts, self.recipe)
                    if isinstance(record, task.kind):
                        short -= 1
                        advance()
        if short > 0:
            raise CotdynError(
                f"{short:,} of its records could not be made. The next run tries them again."
            )


class Generating(Task):
    kind, stage, verb = Trace, Stage.GENERATE, "generate"

    def lacking(self, joined: Joined) -> pd.DataFrame:
        return joined.rows[joined.rows.digest.isna()].drop_duplicates(["model", "trace_key"])

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: pd.DataFrame) -> Iterator[Stream]:
        recipe, model, asks = work.recipe, work.recipe.model, work.asks(todo.index)
        if model.serves and model.chat_only:
            yield Stream(
                work.watch.over(
                    chat(cast(ChatEngine, engine_for(recipe.engine, model)), model, asks)
                )
            )
            return
        check(open_tokenizer(model.folder()), model, asks)
        engine = engine_for(recipe.engine, model)
        with kept_drafts(work.store, recipe, todo.trace_key) as drafts:
            yield self.stream(work, engine, partial(Generation, engine, model, asks, drafts=drafts))

    def stream(self, work: Work, engine: Engine, start: Callable[[Follow], Generation]) -> Stream:
        going = start(self.follow(work, engine))
        return Stream(work.watch.over(going), tokens_of(engine, going.forecast.tokens_left))

    def follow(self, work: Work, engine: Engine) -> Follow:
        return lambda trace: None


class GeneratingAndProbing(Generating):
    """Each trace is probed as it ends, while the engine still has its keys and values."""

    verb = "generate and probe"
    also: tuple[type[ModelRecord], ...] = (Probe,)

    def follow(self, work: Work, engine: Engine) -> Follow:
        model, probed = work.recipe.model, work.store.keys(work.recipe.scope(Probe))

        def tree(trace: Trace) -> Tree | None:
            if (reading := read(trace, model, work.recipe.steps)).probe_key in probed:
                return None
            probed.add(reading.probe_key)
            return tree_of(engine.tokenizer, model, ReadTrace(trace, reading))

        return tree


class GeneratingAndProbingBoth(GeneratingAndProbing):
    """With the released readout too. What that cannot take from the same pass is left to `ProbingAsReleased`."""

    also = (Probe, ReleasedProbe)

    def stream(self, work: Work, engine: Engine, start: Callable[[Follow], Generation]) -> Stream:
        both, own = BothReadouts(engine.tokenizer, work.recipe.model), self.follow(work, engine)

        def tree(trace: Trace) -> Tree | None:
            ours = own(trace)
            return both.join(ours, trace) if ours and ANSWER in trace.response else ours

        going = start(tree)
        return Stream(
            both.split(work.watch.over(going)), tokens_of(engine, going.forecast.tokens_left)
        )


class Probing(Task):
    kind, stage, verb = Probe, Stage.PROBE, "probe"

    def lacking(self, joined: Joined) -> pd.DataFrame:
        rows = joined.rows
        return rows[rows.probe_key.notna() & ~rows.complete].drop_duplicates(["model", "probe_key"])

    def compute(
        self, work: Work, joined: Joined, todo: pd.DataFrame
    ) -> AbstractContextManager[Stream]:
        model, traces = work.recipe.scorer, joined.read_traces(todo)
        if work.recipe.prober:
            tokenizer, pairs = (
                open_tokenizer(model.folder()),
                zip(todo.itertuples(), traces, strict=True),
            )
            check(
                tokenizer,
                model,
                [Ask("", r.dataset, r.question_id, r.labels, t.trace.message, 0) for r, t in pairs],
            )
            traces = [as_prompted(tokenizer, model, trace) for trace in traces]
        engine = engine_for(work.recipe.engine, model)
        return nullcontext(Stream(probe(engine, model, traces), tokens_of(engine)))


class ProbingAsReleased(Task):
    kind, stage, verb, released, engine = (
        ReleasedProbe,
        Stage.PROBE,
        "probe as released",
        True,
        REFERENCE,
    )

    def lacking(self, joined: Joined) -> pd.DataFrame:
        rows = joined.released[joined.released.probe_key.notna() & ~joined.released.skipped]
        return rows[rows.logprobs.isna() | rows.outdated].drop_duplicates(["model", "released_key"])

    def compute(
        self, work: Work, joined: Joined, todo: pd.DataFrame
    ) -> AbstractContextManager[Stream]:
        model, pairs = work.recipe.model, zip(joined.read_traces(todo), todo.labels, strict=True)
        engine = cast(PaddingEngine, engine_for(replace(work.recipe.engine, name=REFERENCE), model))
        traces = (replace(found.trace, labels=labels) for found, labels in pairs)
        return nullcontext(Stream(probe_as_released(engine, model, traces), tokens_of(engine)))

    def salvage(self, work: Work, joined: Joined, todo: pd.DataFrame) -> pd.DataFrame:
        """Gives their present key to the outdated records whose texts were the script's anyway."""
        outdated, close = todo[todo.trimmed], work.recipe.model.thinking_close
        same = {
            row.Index: ReleasedProbe(row.released_key, row.logprobs.tolist(), row.on_padding)
            for row, found in zip(outdated.itertuples(), joined.read_traces(outdated), strict=True)
            if not any(row.on_padding)
            and same_as_trimmed(
                found.trace.response, close, found.reading.cot_start, found.reading.step_ends
            )
        }
        if same:
            work.store.put(work.recipe.scope(ReleasedProbe), list(same.values()))
        return todo.drop(index=list(same))
