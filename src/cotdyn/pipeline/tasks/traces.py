"""The tasks that generate traces and probe them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from cotdyn.engines.protocol import ChatEngine, Engine, Tree
from cotdyn.models import open_tokenizer
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.loading import engine_for
from cotdyn.pipeline.tasks.work import Lacking, Stream, Task, Work, one_per_record, tokens_of
from cotdyn.records import ModelRecord, NoCotAnswer, Probe, ReadTrace, Trace, TraceRow
from cotdyn.stages.generate import Ask, FollowUp, Generation, chat, check_prompts
from cotdyn.stages.no_cot import answer_without_cot
from cotdyn.stages.probe import Prober, ToProbe, as_prompted, probe, probe_sizes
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
        check_prompts(open_tokenizer(*model.folders()), model, asks)
        engine = engine_for(recipe.engine, model)
        keys = [ask.trace_key for ask in asks]
        with kept_drafts(work.store, recipe.scope(Trace), keys) as drafts:
            yield self.stream(work, engine, asks, drafts, rows=todo)

    def stream(
        self, work: Work, engine: Engine, asks: list[Ask], drafts: Drafts, rows: list[TraceRow]
    ) -> Stream:
        prober = Prober(engine.tokenizer, work.recipe.model)
        follow_up = self.follow_up(work, prober, rows)
        generation = Generation(engine, work.recipe.model, asks, follow_up, drafts)
        records = prober.over(work.watch.over(generation))
        return Stream(records, tokens_of(engine), generation.forecast)

    def follow_up(self, work: Work, prober: Prober, rows: list[TraceRow]) -> FollowUp:
        """Return the function that says what to probe of each trace as it ends."""
        return lambda trace: None


class GenerateAndProbe(Generate):
    """Probes each trace as it ends, while the engine still has its keys and values."""

    verb = "generate and probe"
    also_makes: tuple[type[ModelRecord], ...] = (Probe,)

    def follow_up(self, work: Work, prober: Prober, rows: list[TraceRow]) -> FollowUp:
        probed = work.store.keys(work.recipe.scope(Probe))
        rivals = {row.trace_key: row.rivals for row in rows}

        def tree(trace: Trace) -> Tree | None:
            to_probe = ToProbe(ReadTrace(trace, work.read(trace)), rivals.get(trace.key, ()))
            if to_probe.key in probed or not to_probe.scored:
                return None
            probed.add(to_probe.key)
            return prober.tree(to_probe)

        return tree


class ProbeTraces(Task):
    kind = Probe
    verb = "probe"

    def lacking(self, joined: Joined) -> list[TraceRow]:
        rows = [row for row in joined.traces if row.is_read and row.has_probes]
        return one_per_record([row for row in rows if not row.is_probed], lambda row: row.probe_key)

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: list[TraceRow]) -> Iterator[Stream]:
        model = work.recipe.scorer
        texts = _as_the_scorer_sees(work, joined, todo)
        traces = [ToProbe(read, row.rivals) for row, read in zip(todo, texts, strict=True)]
        engine = engine_for(work.recipe.engine, model)
        yield Stream(probe(engine, model, traces), tokens_of(engine), probe_sizes(traces))


class AnswerWithoutCot(Task):
    kind = NoCotAnswer
    verb = "answer without CoT"

    def lacking(self, joined: Joined) -> list[TraceRow]:
        rows = [row for row in joined.traces if row.awaits_no_cot]
        return one_per_record(rows, lambda row: row.no_cot_key)

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: list[TraceRow]) -> Iterator[Stream]:
        model = work.recipe.scorer
        traces = _as_the_scorer_sees(work, joined, todo)
        engine = engine_for(work.recipe.engine, model)
        yield Stream(answer_without_cot(engine, model, traces), tokens_of(engine))


def _as_the_scorer_sees(work: Work, joined: Joined, rows: list[TraceRow]) -> list[ReadTrace]:
    """Return the rows' traces. Imported ones are put into the prober's own chat template."""
    traces = joined.read_traces(rows)
    model = work.recipe.prober
    if model is None:
        return traces
    tokenizer = open_tokenizer(*model.folders())
    asks = []
    for row, read in zip(rows, traces, strict=True):
        message = read.trace.message
        asks.append(Ask(row.trace_key, row.dataset, row.question_id, row.labels, message))
    check_prompts(tokenizer, model, asks)
    return [as_prompted(tokenizer, model, trace) for trace in traces]
