"""The controls as tasks: which edits lack a record, and the stage that makes it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import cast

import pandas as pd

from cotdyn.answers import asking
from cotdyn.engines import REFERENCE
from cotdyn.engines.protocol import Engine, PaddingEngine
from cotdyn.models import open_tokenizer
from cotdyn.pipeline import Stage
from cotdyn.pipeline.loading import engine_for
from cotdyn.pipeline.tasks import GeneratingAndProbing, Probing, Stream, Task, Work, tokens_of
from cotdyn.questions import Question
from cotdyn.records import EditProbe, PaddedProbe, ReadTrace
from cotdyn.stages import edits
from cotdyn.stages.edits import Edited, First
from cotdyn.stages.generate import Ask, Follow, Generation, check
from cotdyn.stages.probe import as_prompted
from cotdyn.stages.read import read
from cotdyn.store.drafts import kept_drafts
from cotdyn.store.edits import CONTINUING, FIRST
from cotdyn.store.join import Joined
from cotdyn.text.edits import rotated


def sources(joined: Joined, *rows: pd.Series) -> dict[int, ReadTrace]:
    """The traces of those rows of the plan."""
    wanted = joined.rows.loc[
        joined.rows.index.isin(pd.concat(rows)) & joined.rows.probe_key.notna()
    ]
    return dict(zip(wanted.index, joined.read_traces(wanted), strict=True))


def _firsts(work: Work, todo: pd.DataFrame) -> list[First]:
    if todo.empty:
        return []
    model, questions, asks = work.recipe.model, dict[tuple[str, str], Question](), []
    tokenizer, template = (
        open_tokenizer(model.folder()),
        work.manifest.prompts["thinking" if model.thinking else "direct"],
    )
    for dataset in todo.dataset.unique():
        questions |= {
            (dataset, q.key): q.restored() for q in work.store.records(work.questions[dataset])
        }
    for edit in todo.itertuples():
        message = asking.message(
            template, rotated(questions[edit.dataset, edit.question_id], edit.step)
        )
        asks.append(Ask(edit.key, edit.dataset, edit.question_id, edit.labels, message, 0))
    check(tokenizer, model, asks)
    return [First(ask.trace_key, ask.labels, tokenizer.prompt(ask.message, model)) for ask in asks]


class ProbingEdits(Task):
    kind, stage, verb = EditProbe, Stage.CONTROLS, "probe edits"
    controls = (*FIRST, "filler", "transplant", "drop")

    def lacking(self, joined: Joined) -> pd.DataFrame:
        rows = joined.controlled.probes
        return rows[~rows.done].drop_duplicates(["model", "key"])

    def compute(
        self, work: Work, joined: Joined, todo: pd.DataFrame
    ) -> AbstractContextManager[Stream]:
        model, of_traces = work.recipe.scorer, todo[~todo.control.isin(FIRST)]
        items: list[First | Edited] = [*_firsts(work, todo[todo.control.isin(FIRST)])]
        engine, traces = (
            engine_for(work.recipe.engine, model),
            sources(joined, of_traces.row, of_traces.other),
        )
        if work.recipe.prober:
            traces = {
                row: as_prompted(engine.tokenizer, model, trace) for row, trace in traces.items()
            }
        for edit in of_traces.itertuples():
            own = traces[edit.row]
            items.append(
                edits.edited(
                    engine.tokenizer,
                    edit.key,
                    edit.control,
                    own,
                    edit.step,
                    traces.get(edit.other, own),
                )
            )
        return nullcontext(Stream(edits.probe_edits(engine, model, items), tokens_of(engine)))


class ProbingPadded(Task):
    kind, stage, verb, engine, controls = (
        PaddedProbe,
        Stage.CONTROLS,
        "probe padded",
        REFERENCE,
        ("screen",),
    )

    def lacking(self, joined: Joined) -> pd.DataFrame:
        rows = joined.controlled.padded
        return rows[~rows.done].drop_duplicates(["model", "key"])

    def compute(
        self, work: Work, joined: Joined, todo: pd.DataFrame
    ) -> AbstractContextManager[Stream]:
        model, firsts = work.recipe.model, _firsts(work, todo)
        engine = cast(PaddingEngine, engine_for(replace(work.recipe.engine, name=REFERENCE), model))
        traces = sources(joined, todo.row[todo.padding == 0])
        true = {
            row: edits.true_padding(engine.tokenizer, model, trace) for row, trace in traces.items()
        }
        items = (
            first._replace(padding=edit.padding or true[edit.row], sees_all=edit.sees_all)
            for first, edit in zip(firsts, todo.itertuples(), strict=True)
        )
        return nullcontext(Stream(edits.probe_padded(engine, model, items), tokens_of(engine)))


class Continuing(GeneratingAndProbing):
    stage, verb, controls = Stage.CONTROLS, "continue", CONTINUING

    def lacking(self, joined: Joined) -> pd.DataFrame:
        rows = joined.controlled.continuations
        return rows[rows.digest.isna()].drop_duplicates(["model", "trace_key"])

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: pd.DataFrame) -> Iterator[Stream]:
        model, traces, texts, asks = work.recipe.model, sources(joined, todo.row), {}, []
        for control in work.manifest.controls:
            keys = [key for parts in todo.rewrites[todo.control == control.id] for _, key in parts]
            texts[control.id] = (
                {one.key: one.text for one in work.store.records(control.scope, keys)}
                if keys
                else {}
            )
        engine = engine_for(work.recipe.engine, model)
        for edit in todo.itertuples():
            new, source = (
                {step: texts[edit.control][key] for step, key in edit.rewrites},
                traces[edit.row],
            )
            start = edits.start_of(engine.tokenizer, model, source, edit.step, new)
            asked = (
                edit.trace_key,
                edit.dataset,
                edit.question_id,
                edit.labels,
                source.trace.message,
                edit.seed,
            )
            asks.append(Ask(*asked, start=start, temperature=edit.temperature))
        with kept_drafts(work.store, work.recipe, todo.trace_key) as drafts:
            going = Generation(engine, model, asks, self.follow(work, engine), drafts)
            yield Stream(iter(going), tokens_of(engine, going.forecast.tokens_left))

    def follow(self, work: Work, engine: Engine) -> Follow:
        """Only the answer is wanted, so only a trace that is to take its last probe's is probed."""
        model, tree = work.recipe.model, super().follow(work, engine)
        probes = model.missing_answer == "probe"
        return lambda trace: (
            tree(trace) if probes and not read(trace, model, work.recipe.steps).answer else None
        )


class ProbingContinued(Probing):
    stage, controls = Stage.CONTROLS, CONTINUING

    def lacking(self, joined: Joined) -> pd.DataFrame:
        rows = joined.controlled.continuations
        return rows[rows.unprobed].drop_duplicates(["model", "probe_key"])
