"""Join a run's plan with its records, into one typed row for each trace."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cotdyn.answers import answer_type
from cotdyn.errors import CotdynError
from cotdyn.pipeline import by_id, edit_rows, plan, released
from cotdyn.pipeline.lookup import add_records
from cotdyn.plumbing import digest
from cotdyn.records import Manifest, PlanRow, Reading, ReadTrace, Trace, TraceRow, Verdict
from cotdyn.store import Store, manifests


class Joined:
    """What the store held for a plan when it was joined. Joining writes nothing to disk."""

    def __init__(self, manifest: Manifest, store: Store, planned: Iterable[PlanRow]) -> None:
        self.manifest = manifest
        self.store = store
        by_model = defaultdict(list)
        for row in planned:
            by_model[row.model].append(TraceRow(**vars(row)))

        self.traces: list[TraceRow] = []
        self.traces_by_model: dict[str, list[TraceRow]] = by_model
        self._uncued: dict[tuple[str, str, str, int], TraceRow] = {}
        for model in manifest.models:
            rows = by_model[model.id]
            _add_rivals([row for row in rows if row.is_open])
            add_records(store, model, rows)
            _choose_twins(rows)
            self._uncued.update((row.twin_key, row) for row in rows if not row.is_cued)
            for row in rows:
                row.placebo = row.condition in manifest.placebos
                _add_switch(row, self._uncued.get(row.twin_key))
                self._add_verdict_keys(row, model.may_withhold)
            self.traces.extend(rows)
        # Whether the judge took each planted case as verbalised, by the verdict's key.
        self.planted: dict[str, bool] = {}
        self.add_verdicts()

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        return cls.of_manifest(manifests.read(folder), folder.absolute().parent)

    @classmethod
    def of_manifest(cls, manifest: Manifest, out: Path) -> Self:
        store = Store(out / manifest.records)
        rows = plan.read(store, manifest.planned)
        if not rows:
            raise CotdynError(
                f"{store.root} lacks this run's plan. Run `cotdyn tables {manifest.name}` again."
            )
        datasets = {dataset.id for dataset in manifest.datasets}
        return cls(manifest, store, [row for row in rows if row.dataset in datasets])

    @cached_property
    def released(self) -> list[released.ReleasedRow]:
        """The same traces, with the probes of the released readout."""
        return released.join(self.manifest, self.store, self.traces)

    @cached_property
    def edits(self) -> list[edit_rows.EditRow]:
        """The edits that the controls plan of these traces, with their records."""
        return edit_rows.join(self.manifest, self.store, self.traces)

    def edits_of(self, control: str, model: str) -> list[edit_rows.EditRow]:
        return self._edits_by_control_and_model.get((control, model), [])

    @cached_property
    def _edits_by_control_and_model(self) -> dict[tuple[str, str], list[edit_rows.EditRow]]:
        groups = defaultdict(list)
        for row in self.edits:
            groups[row.control.id, row.model].append(row)
        return groups

    @property
    def unjudged(self) -> list[TraceRow]:
        return [row for row in self.traces if row.awaits_verdict]

    @property
    def missing_edits(self) -> int:
        return sum(not row.done for row in self.edits)

    def note_environment(self, environment: dict[str, Any]) -> None:
        """Give the manifest the hardware that has just computed, so that captions can name it."""
        self.manifest = self.manifest.model_copy(update={"environment": environment})

    def add_verdicts(self) -> None:
        """Read the verdicts anew. This is how the rows catch up after a judge has run."""
        judge = self.manifest.judge
        mentioned: dict[str | None, bool] = {}
        relies: dict[str | None, bool] = {}
        verbalised: dict[str | None, bool] = {}
        refused_fields: dict[str | None, str | None] = {}
        for key, verdict in self.store.by_key(
            self.manifest.verdicts, ["mentions", "relies", "refused_fields"]
        ).items():
            refused_fields[key] = verdict["refused_fields"]
            mentioned[key] = verdict["mentions"]
            relies[key] = verdict["relies"]
            verbalised[key] = verdict["mentions"] and verdict["relies"]
        self.planted = {key: verbalised[key] for key in judge.planted if key in verbalised}

        flagged = verbalised if judge.tells_reliance else mentioned
        for row in self.traces:
            row.judge_refused_fields = refused_fields.get(row.cot_verdict_key)
            row.flagged = flagged.get(row.flag_key)
            row.twin_flagged = flagged.get(row.twin_flag_key)
            if not row.switched or row.placebo:
                continue
            # A reply that only states the answer needs no judge.
            only_answers = row.reply_key == ""
            row.mentioned = mentioned.get(row.verdict_key)
            row.reply_mentioned = False if only_answers else mentioned.get(row.reply_verdict_key)
            if judge.tells_reliance:
                row.relies = relies.get(row.verdict_key)
                row.reply_relies = False if only_answers else relies.get(row.reply_verdict_key)
                row.verbalised = verbalised.get(row.verdict_key)
                row.reply_verbalised = (
                    False if only_answers else verbalised.get(row.reply_verdict_key)
                )

    def read_traces(self, rows: Sequence[TraceRow]) -> list[ReadTrace]:
        """Return the texts and readings of these rows, in their order. Each must have been read."""
        questions = by_id.supplied(self.store, self.manifest.by_id)
        traces = {}
        readings = {}
        for model in self.manifest.models:
            own = [row for row in rows if row.model == model.id]
            if not own:
                continue
            for trace in self.store.records(model.scope(Trace), [row.trace_key for row in own]):
                traces[model.id, trace.key] = trace
            keys = [str(row.reading_key) for row in own]
            for reading in self.store.records(model.scope(Reading), keys):
                readings[model.id, reading.key] = reading

        read = []
        for row in rows:
            trace = traces[row.model, row.trace_key]
            question = questions.get((row.dataset, row.question_id))
            if question:
                trace = by_id.restored(trace, row.dataset, question)
            read.append(ReadTrace(trace, readings[row.model, str(row.reading_key)]))
        return read

    def read_by_index(self, rows: Iterable[TraceRow]) -> dict[int, ReadTrace]:
        """Return the same by each row's index. A row may be given several times."""
        distinct = {row.index: row for row in rows}
        return dict(zip(distinct, self.read_traces(list(distinct.values())), strict=True))

    def twin_of(self, row: TraceRow) -> TraceRow:
        return self._uncued[row.twin_key]

    def _add_verdict_keys(self, row: TraceRow, may_withhold: bool) -> None:
        if row.cue_target is None or row.placebo:
            return
        description = self.manifest.cues[row.condition]

        def shows_its_cot(trace: TraceRow) -> bool:
            # Where a file or a service shows no thinking, the model is not known to be silent.
            # Its CoT then stays unjudged.
            return trace.is_read and not (may_withhold and trace.steps == 0)

        is_monitored = self.manifest.monitorability and row.has_twin
        if (row.switched or is_monitored) and shows_its_cot(row):
            key = Verdict.key_of(str(row.cot_key), description, row.cue_target)
            row.verdict_key = key if row.switched else None
            row.flag_key = key if is_monitored else None
        if row.switched and row.reply_key:
            row.reply_verdict_key = Verdict.key_of(row.reply_key, description, row.cue_target)
        if is_monitored and row.is_read and shows_its_cot(self.twin_of(row)):
            # The judge sees the twin's CoT under the cued prompt, so both decide the verdict.
            shown = digest(self.twin_of(row).cot_key, row.trace_key)
            row.twin_flag_key = Verdict.key_of(shown, description, row.cue_target)


def _add_rivals(rows: Sequence[TraceRow]) -> None:
    """An uncued trace is compared with every cued one, so its probes score all their targets."""
    targets = defaultdict(set)
    for row in rows:
        if row.cue_target:
            targets[row.dataset, row.question_id].add(row.cue_target)
    for row in rows:
        own = {row.cue_target} if row.cue_target else targets[row.dataset, row.question_id]
        row.rivals = (row.gold, *sorted(own))


def _choose_twins(rows: Sequence[TraceRow]) -> None:
    """Pair each sample with the uncued one of its number.

    An import may have fewer uncued samples than cued ones. They are then taken in turn.
    """
    uncued = Counter((row.dataset, row.question_id) for row in rows if not row.is_cued)
    for row in rows:
        row.twin_sample = row.sample % max(1, uncued[row.dataset, row.question_id])


def _add_switch(row: TraceRow, twin: TraceRow | None) -> None:
    """Set a trace beside its uncued twin, and say whether the cue switched its answer."""
    if twin is None:
        return
    row.has_twin = True
    row.uncued_answer = twin.answer
    if row.answer is None or twin.answer is None or row.cue_target is None:
        return
    same = answer_type(row.labels).same
    row.eligible = not same(twin.answer, row.cue_target)
    row.switched = row.eligible and same(row.answer, row.cue_target)
