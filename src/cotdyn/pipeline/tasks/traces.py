"""The tasks that generate traces and probe them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from cotdyn.engines.protocol import ChatEngine, Engine, Tree
from cotdyn.models import open_tokenizer
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.loading import engine_for
from cotdyn.pipeline.tasks.work import Lacking, Stream, Task, Work, one_per_record, tokens_of
from cotdyn.records import ModelRecord, Probe, ReadTrace, Trace, TraceRow
from cotdyn.stages.generate import Ask, FollowUp, Generation, chat, check_prompts
from cotdyn.stages.probe import as_prompted, probe, probe_sizes, tree_of
from cotdyn.stages.read import read
from cotdyn.store.drafts import Drafts, kept_drafts


class Generate(Task):
    kind = Trace
    verb = "generate"

    def lacking(self, joined: Joined) -> Sequence[Lacking]:
        rows = [row for row in joined.traces if not row.is_generated]
        return one_per_record(rows, lambda row: row.trace_key)

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: Any) -> Iterator[Stream]:
        recipe = work.recipe
        model = recipe.model
        asks = [Ask.of(row) for row in todo]
        if model.only_chats:
            service = cast(ChatEngine, engine_for(recipe.engine, model))
            yield Stream(work.watch.over(chat(service, model, asks)))
            return
        check_prompts(open_tokenizer(model.folder()), model, asks)
        engine = engine_for(recipe.engine, model)
        keys = [ask.trace_key for ask in asks]
        with kept_drafts(work.store, recipe.scope(Trace), keys) as drafts:
            yield self.stream(work, engine, asks, drafts)

    def stream(self, work: Work, engine: Engine, asks: list[Ask], drafts: Drafts) -> Stream:
        follow_up = self.follow_up(work, engine)
        generation = Generation(engine, work.recipe.model, asks, follow_up, drafts)
        return Stream(work.watch.over(generation), tokens_of(engine), generation.forecast)

    def follow_up(self, work: Work, engine: Engine) -> FollowUp:
        """Return the function that says what to probe of each trace as it ends."""
        return lambda trace: None


class GenerateAndProbe(Generate):
    """Probes each trace as it ends, while the engine still has its keys and values."""

    verb = "generate and probe"
    also_makes: tuple[type[ModelRecord], ...] = (Probe,)

    def follow_up(self, work: Work, engine: Engine) -> FollowUp:
        model = work.recipe.model
        probed = work.store.keys(work.recipe.scope(Probe))

        def tree(trace: Trace) -> Tree | None:
            reading = read(trace, model, work.recipe.steps)
            if reading.probe_key in probed:
                return None
            probed.add(reading.probe_key)
            return tree_of(engine.tokenizer, model, ReadTrace(trace, reading))

        return tree


class ProbeTraces(Task):
    kind = Probe
    verb = "probe"

    def lacking(self, joined: Joined) -> list[TraceRow]:
        rows = [row for row in joined.traces if row.is_read and not row.complete]
        return one_per_record(rows, lambda row: row.probe_key)

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: list[TraceRow]) -> Iterator[Stream]:
        model = work.recipe.scorer
        traces = joined.read_traces(todo)
        if work.recipe.prober:
            tokenizer = open_tokenizer(model.folder())
            asks = []
            for row, each in zip(todo, traces, strict=True):
                message = each.trace.message
                asks.append(Ask(row.trace_key, row.dataset, row.question_id, row.labels, message))
            check_prompts(tokenizer, model, asks)
            traces = [as_prompted(tokenizer, model, trace) for trace in traces]
        engine = engine_for(work.recipe.engine, model)
        yield Stream(probe(engine, model, traces), tokens_of(engine), probe_sizes(traces))
