"""The tasks that compute the controls' edits. There is one for each kind of edit, not control."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cotdyn.answers import asking
from cotdyn.controls.planning import Continuation, CotProbe, PaddedQuestionProbe, QuestionProbe
from cotdyn.engines import REFERENCE
from cotdyn.engines.protocol import Engine, Tree
from cotdyn.models import open_tokenizer
from cotdyn.pipeline.edit_rows import EditRow, of_kind
from cotdyn.pipeline.joined import Joined
from cotdyn.pipeline.loading import engine_for, padding_engine_for
from cotdyn.pipeline.tasks.traces import GenerateAndProbe, ProbeTraces
from cotdyn.pipeline.tasks.work import Stream, Task, Work, one_per_record, tokens_of
from cotdyn.questions import is_open
from cotdyn.records import EditProbe, PaddedProbe, Trace, TraceRow
from cotdyn.stages import edits
from cotdyn.stages.edits import EditedCot, EditedQuestion
from cotdyn.stages.generate import Ask, FollowUp, Generation, check_prompts
from cotdyn.stages.probe import Prober, as_prompted
from cotdyn.store.drafts import kept_drafts


class ProbeEdits(Task):
    kind = EditProbe
    verb = "probe edits"

    def lacking(self, joined: Joined) -> list[EditRow]:
        return _not_done(of_kind(joined.edits, CotProbe, QuestionProbe))

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: list[EditRow]) -> Iterator[Stream]:
        model = work.recipe.scorer
        questions = _edited_questions(work, of_kind(todo, QuestionProbe))
        engine = engine_for(work.recipe.engine, model)
        cots = _edited_cots(work, joined, engine, of_kind(todo, CotProbe))
        items: list[EditedCot | EditedQuestion] = [*questions, *cots]
        records = edits.probe_edits(engine, model, items)
        yield Stream(records, tokens_of(engine), edits.edit_sizes(items))


class ProbePadded(Task):
    kind = PaddedProbe
    verb = "probe padded"
    engine = REFERENCE

    def lacking(self, joined: Joined) -> list[EditRow]:
        return _not_done(of_kind(joined.edits, PaddedQuestionProbe))

    @contextmanager
    def compute(
        self, work: Work, joined: Joined, todo: list[EditRow[PaddedQuestionProbe]]
    ) -> Iterator[Stream]:
        model = work.recipe.model
        questions = _edited_questions(work, todo)
        engine = padding_engine_for(work.recipe.engine, model)
        traces = joined.read_by_index(row.edit.trace for row in todo if not row.edit.padding)
        true_padding = {
            index: edits.true_padding(engine.tokenizer, model, trace)
            for index, trace in traces.items()
        }
        padded = []
        for question, row in zip(questions, todo, strict=True):
            padding = row.edit.padding or true_padding[row.index]
            padded.append(question._replace(padding=padding, sees_all=row.edit.sees_all))
        records = edits.probe_padded(engine, model, padded)
        yield Stream(records, tokens_of(engine), edits.edit_sizes(padded))


class Continue(GenerateAndProbe):
    verb = "continue"

    def lacking(self, joined: Joined) -> list[EditRow]:
        rows = [row for row in joined.edits if row.continued and not row.continued.is_generated]
        return one_per_record(rows, lambda row: row.edit.key)

    @contextmanager
    def compute(self, work: Work, joined: Joined, todo: Any) -> Iterator[Stream]:
        model = work.recipe.model
        engine = engine_for(work.recipe.engine, model)
        asks = _continuation_asks(work, joined, engine, todo)
        keys = [ask.trace_key for ask in asks]
        with kept_drafts(work.store, work.recipe.scope(Trace), keys) as drafts:
            prober = Prober(engine.tokenizer, model)
            generation = Generation(engine, model, asks, self.follow_up(work, prober, []), drafts)
            yield Stream(prober.over(generation), tokens_of(engine), generation.forecast)

    def follow_up(self, work: Work, prober: Prober, rows: list[TraceRow]) -> FollowUp:
        """Only the answer is wanted, so a continuation is probed only if a probe must give it."""
        takes_last_probe = work.recipe.model.missing_answer == "probe"
        probe_tree = super().follow_up(work, prober, rows)

        def tree(trace: Trace) -> Tree | None:
            if not takes_last_probe or is_open(trace.labels) or work.read(trace).answer:
                return None
            return probe_tree(trace)

        return tree


class ProbeContinued(ProbeTraces):
    def lacking(self, joined: Joined) -> list[TraceRow]:
        rows = [row.continued for row in joined.edits if row.continued and row.awaits_probe]
        return one_per_record(rows, lambda row: row.probe_key)


def _not_done(rows: Sequence[EditRow]) -> list[EditRow]:
    return one_per_record([row for row in rows if not row.done], lambda row: row.edit.key)


def _edited_questions(work: Work, rows: Sequence[EditRow[QuestionProbe]]) -> list[EditedQuestion]:
    """Return the edited questions as prompts. Any that the model would misread is refused."""
    if not rows:
        return []
    model = work.recipe.model
    template = work.manifest.prompts["thinking" if model.thinking else "direct"]
    questions = {}
    for dataset in {row.edit.trace.dataset for row in rows}:
        for stored in work.store.records(work.questions[dataset]):
            questions[dataset, stored.key] = stored.restored()

    asks = []
    for row in rows:
        trace = row.edit.trace
        question = row.control.edit_question(row.edit, questions[trace.dataset, trace.question_id])
        message = asking.message(template, question, language=work.recipe.language)
        asks.append(Ask(row.edit.key, trace.dataset, trace.question_id, trace.labels, message))
    tokenizer = open_tokenizer(*model.folders())
    check_prompts(tokenizer, model, asks)
    return [
        EditedQuestion(ask.trace_key, ask.labels, tokenizer.prompt(ask.message, model))
        for ask in asks
    ]


def _edited_cots(
    work: Work, joined: Joined, engine: Engine, rows: Sequence[EditRow[CotProbe]]
) -> list[EditedCot]:
    needed = [trace for row in rows for trace in (row.edit.trace, row.edit.cot_source)]
    texts = joined.read_by_index(needed)
    if work.recipe.prober:
        for index, trace in texts.items():
            texts[index] = as_prompted(engine.tokenizer, work.recipe.prober, trace)

    edited = []
    for row in rows:
        edit = row.edit
        cot = row.control.edit_cot(edit, texts[edit.cot_source.index], engine.tokenizer)
        prefix = texts[edit.trace.index].probe_prefix
        edited.append(EditedCot(edit.key, edit.trace.labels, prefix, cot, edit.trace.scored))
    return edited


def _continuation_asks(
    work: Work, joined: Joined, engine: Engine, rows: Sequence[EditRow[Continuation]]
) -> list[Ask]:
    sources = joined.read_by_index(row.edit.trace for row in rows)
    rewrites = _rewritten_texts(work, rows)
    asks = []
    for row in rows:
        edit = row.edit
        source = sources[row.index]
        new_steps = {step: rewrites[row.control.id, key] for step, key in edit.rewrites}
        start = edits.start_of(engine.tokenizer, work.recipe.model, source, edit.step, new_steps)
        ask = Ask(
            trace_key=edit.key,
            dataset=edit.trace.dataset,
            question_id=edit.trace.question_id,
            labels=edit.trace.labels,
            message=source.trace.message,
            seed=edit.seed,
            turns=edit.trace.prompt.turns if edit.trace.prompt else (),
            start=start,
            following=edits.text_after(engine.tokenizer, work.recipe.model, source, edit.step),
            temperature=edit.temperature,
        )
        asks.append(ask)
    return asks


def _rewritten_texts(
    work: Work, rows: Sequence[EditRow[Continuation]]
) -> dict[tuple[str, str], str]:
    """Return the text of each rewrite that these continuations use, by its control and key."""
    keys: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        keys[row.control.id].extend(key for _, key in row.edit.rewrites)
    texts = {}
    for control in work.manifest.controls:
        if keys[control.id]:
            for rewrite in work.store.records(control.scope, keys[control.id]):
                texts[control.id, rewrite.key] = rewrite.text
    return texts
