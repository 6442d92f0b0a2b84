"""The tasks that probe traces as the authors' released script does."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from cotdyn.engines import REFERENCE
from cotdyn.engines.protocol import Engine, Tree
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.loading import padding_engine_for
from cotdyn.pipeline.released import ReleasedRow
from cotdyn.pipeline.tasks.traces import GenerateAndProbe
from cotdyn.pipeline.tasks.work import Stream, Task, Work, one_per_record, tokens_of
from cotdyn.questions import is_open
from cotdyn.records import Probe, ReleasedProbe, Trace, TraceRow
from cotdyn.stages.generate import Ask, Generation
from cotdyn.stages.probe import Prober
from cotdyn.stages.released import BothReadouts, probe_as_released, released_sizes
from cotdyn.store.drafts import Drafts
from cotdyn.text.released import ANSWER, same_as_trimmed


class GenerateAndProbeBoth(GenerateAndProbe):
    """Probes by both readouts in one pass, where it can. `ProbeAsReleased` does the rest."""

    also_makes = (Probe, ReleasedProbe)

    def stream(
        self, work: Work, engine: Engine, asks: list[Ask], drafts: Drafts, rows: list[TraceRow]
    ) -> Stream:
        both = BothReadouts(engine.tokenizer, work.recipe.model)
        prober = Prober(engine.tokenizer, work.recipe.model)
        text_tree = self.follow_up(work, prober, rows)

        def tree(trace: Trace) -> Tree | None:
            ours = text_tree(trace)
            if ours and ANSWER in trace.response and not is_open(trace.labels):
                return both.join(ours, trace)
            return ours

        generation = Generation(engine, work.recipe.model, asks, tree, drafts)
        records = prober.over(both.split(work.watch.over(generation)))
        return Stream(records, tokens_of(engine), generation.forecast)


class ProbeAsReleased(Task):
    kind = ReleasedProbe
    verb = "probe as released"
    engine = REFERENCE

    def lacking(self, joined: Joined) -> list[ReleasedRow]:
        wanted = [row for row in joined.released if row.trace.is_read and not row.skipped]
        rows = [row for row in wanted if row.logprobs is None or row.outdated]
        return one_per_record(rows, lambda row: row.key)

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: list[ReleasedRow]) -> Iterator[Stream]:
        model = work.recipe.model
        traces = []
        for row, read in zip(todo, joined.read_traces([row.trace for row in todo]), strict=True):
            traces.append(replace(read.trace, labels=row.labels))
        engine = padding_engine_for(work.recipe.engine, model)
        records = probe_as_released(engine, model, traces)
        yield Stream(records, tokens_of(engine), released_sizes(traces))

    def store_without_model(
        self, work: Work, joined: Joined, todo: list[ReleasedRow]
    ) -> list[ReleasedRow]:
        """Store older probes under today's key, if trimming the CoT did not change their texts."""
        trimmed = [row for row in todo if row.trimmed]
        close = work.recipe.model.thinking_close
        unchanged = {}
        for row, read in zip(trimmed, joined.read_traces([r.trace for r in trimmed]), strict=True):
            assert row.key and row.logprobs is not None and row.on_padding is not None
            reading = read.reading
            same = same_as_trimmed(read.trace.response, close, reading.cot_start, reading.step_ends)
            if same and not row.on_padding.any():
                record = ReleasedProbe(row.key, row.logprobs.tolist(), row.on_padding.tolist())
                unchanged[row.index] = record
        if unchanged:
            work.store.put(work.recipe.scope(ReleasedProbe), list(unchanged.values()))
        return [row for row in todo if row.index not in unchanged]
