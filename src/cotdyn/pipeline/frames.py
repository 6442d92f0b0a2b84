"""Turn a run's typed rows into the pandas frames that the analysis works on."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cotdyn.controls.data import Edits
from cotdyn.controls.planning import (
    Continuation,
    CotProbe,
    PaddedQuestionProbe,
    QuestionProbe,
    StepRewrite,
)
from cotdyn.controls.rotations import rotation_key, rotations_of
from cotdyn.pipeline import stored_questions
from cotdyn.pipeline.edit_rows import COLUMNS, EditRow, of_kind
from cotdyn.pipeline.joined import Joined
from cotdyn.records import EditProbe, ModelInfo, PaddedProbe, ReadTrace, Rewrite, TraceRow
from cotdyn.text import released as released_text
from cotdyn.text.readout import Readout

# The columns of a frame of traces, by their type. `TraceRow` explains them.
TRACE_COLUMNS = {
    "str": (
        *("model", "dataset", "condition", "question_id", "cluster", "gold", "cue_target"),
        *("trace_key", "digest", "finish", "probe_key", "cot_key", "reply_key"),
        *("answer", "answer_source", "uncued_answer", "verdict_key", "reply_verdict_key"),
        *("refused_fields", "judge_refused_fields"),
    ),
    "int": ("sample", "twin_sample"),
    "float": ("steps",),
    "bool": (
        *("is_open", "summarised", "has_probes", "complete"),
        *("has_twin", "eligible", "switched", "placebo"),
    ),
    "boolean": (
        *("mentioned", "relies", "verbalised"),
        *("reply_mentioned", "reply_relies", "reply_verbalised"),
        *("flagged", "twin_flagged", "merged_steps", "refused"),
    ),
    "object": ("labels", "literal", "logprobs"),
}
# The columns that an edit takes from the trace that it edits.
EDITED_TRACE_COLUMNS = {
    "str": ("model", "dataset", "condition", "question_id", "gold"),
    "object": ("labels",),
}
CONTINUED_COLUMNS = {
    "str": ("answer", "answer_source", "finish"),
    "float": ("steps",),
}
QUESTION_COLUMNS = {"question": "str", "context": "str", "options": "object"}
TEXT_COLUMNS = ["message", "prompt", "response", "probe_prefix", "cot", "rest"]


class Frames:
    """Each frame is indexed by the rows' places in the plan. What is not computed yet is null."""

    def __init__(self, joined: Joined) -> None:
        self.joined = joined
        self.manifest = joined.manifest

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        return cls(Joined.of_folder(folder))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """A row for each planned trace, with TRACE_COLUMNS and its model's `group`."""
        traces = self.joined.traces
        rows = _frame(traces, TRACE_COLUMNS, index=[trace.index for trace in traces])
        groups = {model.id: model.group for model in self.manifest.models}
        return rows.assign(group=rows.model.map(groups).astype("str"))

    @cached_property
    def released(self) -> pd.DataFrame:
        """The same rows with the released readout's labels and probes. `ReleasedRow` has more."""
        columns = {
            "object": ("labels", "logprobs", "on_padding"),
            "bool": ("skipped", "trimmed", "outdated"),
        }
        own = _frame(self.joined.released, columns, index=self.rows.index)
        return self.rows.assign(**own, complete=own.logprobs.notna())

    def in_readout(self, readout: Readout) -> pd.DataFrame:
        return self.rows if readout == Readout.TEXT else self.released

    @cached_property
    def screened(self) -> pd.DataFrame | None:
        """The rows, where a question that lacks its probes has probe 0 from `screen` or `rotate`.

        This is None if no question gains a probe.
        """
        probes = {}
        for model in self.manifest.models:
            if EditProbe.KIND not in model.scopes:
                continue
            keys = {}
            for trace in self.joined.traces_by_model[model.id]:
                is_first_uncued = not trace.is_cued and trace.sample == 0
                if is_first_uncued and not trace.complete and not trace.is_open:
                    keys[trace.index] = rotation_key(trace, rotation=0)
            if not keys:
                continue
            stored = self.joined.store.by_key(model.scope(EditProbe), ["logprobs"], keys.values())
            for index, key in keys.items():
                if key in stored:
                    probes[index] = stored[key]["logprobs"][:1]
        if not probes:
            return None
        logprobs = [probes.get(trace.index, trace.logprobs) for trace in self.joined.traces]
        return self.rows.assign(
            logprobs=_column(logprobs, "object", self.rows.index),
            complete=self.rows.complete | self.rows.index.isin(list(probes)),
        )

    def edits(self) -> Edits:
        rows = self.joined.edits
        probes = of_kind(rows, CotProbe, QuestionProbe)
        padded = of_kind(rows, PaddedQuestionProbe)
        rewrites = of_kind(rows, StepRewrite)
        continuations = of_kind(rows, Continuation)
        others = [getattr(row.edit, "other", None) for row in probes]
        return Edits(
            probes=_edit_frame(probes, ["logprobs"]).assign(
                other=_column([other.index if other else -1 for other in others], "int")
            ),
            padded=_edit_frame(padded, COLUMNS[PaddedProbe]).assign(
                sees_all=_column([row.edit.sees_all for row in padded], "bool"),
                pad_tokens=lambda frame: frame.pad_tokens.astype(float),
            ),
            rewrites=_edit_frame(rewrites, COLUMNS[Rewrite]),
            continuations=_edit_frame(continuations).assign(
                rewrites=_column([row.edit.rewrites for row in continuations], "object"),
                **_frame([row.continued for row in continuations], CONTINUED_COLUMNS),
            ),
        )

    def with_texts(self, rows: pd.DataFrame, readout: Readout = Readout.TEXT) -> pd.DataFrame:
        """Add TEXT_COLUMNS, `step_ends` and `step_texts` to some rows of that readout.

        `rest` is what follows the CoT. `step_texts` is what each probe after the first adds. A
        bundle has no text of a private dataset.
        """
        # The rows of `Measured` have a new index, and keep their place in the plan as `row`.
        places = rows.row if "row" in rows else rows.index
        traces = self.joined.read_traces([self._traces[place] for place in places])
        texts = pd.DataFrame(map(_texts, traces), rows.index, TEXT_COLUMNS, dtype="str")
        steps = [
            self._step_texts(read, row, readout)
            for read, row in zip(traces, rows.itertuples(), strict=True)
        ]
        return rows.join(texts).assign(
            step_ends=_column([read.reading.step_ends for read in traces], "object", rows.index),
            step_texts=_column(steps, "object", rows.index),
        )

    def quotations(self) -> pd.Series:
        """Return what the judge quoted, by the verdict's key."""
        table = self.joined.store.read(self.manifest.verdicts, ["quotation"])
        return table.to_pandas().set_index("key").quotation

    def public(self) -> pd.DataFrame:
        """Return the rows that have a trace, with their texts, for `analysis.public`."""
        read = self.rows[self.rows.probe_key.notna()]
        parts = []
        for model in self.manifest.models:  # One model at a time spares memory.
            part = self.with_texts(read[read.model == model.id])
            part = part.drop(columns=["message", "rest", "step_texts"])
            part = part.assign(probe_suffix=model.probe_suffix, tiny=model.tiny, int8=model.int8)
            part["rotated_logprobs"] = self._rotated_logprobs(part, model)
            parts.append(self._with_questions(part, model))
        return pd.concat(parts, ignore_index=True)

    def _rotated_logprobs(self, rows: pd.DataFrame, model: ModelInfo) -> pd.Series:
        """Give probe 0 under each rotation of the options, where all of those are stored."""
        if all(control.id != "rotate" for control in self.manifest.controls):
            return _column([None] * len(rows), "object", rows.index)
        keys = {}
        for index in rows.index[~rows.is_open]:
            trace = self._traces[index]
            keys[index] = [rotation_key(trace, rotation) for rotation in rotations_of(trace)]
        wanted = list(chain.from_iterable(keys.values()))
        stored = self.joined.store.by_key(model.scope(EditProbe), ["logprobs"], wanted)
        probes = {}
        for index, own in keys.items():
            if all(key in stored for key in own):
                probes[index] = [stored[key]["logprobs"][0].tolist() for key in own]
        return _column([probes.get(index) for index in rows.index], "object", rows.index)

    def _with_questions(self, rows: pd.DataFrame, model: ModelInfo) -> pd.DataFrame:
        """Add `question`, `context` and `options`. They are null where the store lacks them."""
        stored = {
            dataset: stored_questions.read(self.joined.store, self.manifest, model, dataset, ids)
            for dataset, ids in rows.groupby("dataset").question_id.agg(set).items()
        }
        questions = [stored[row.dataset].get(row.question_id) for row in rows.itertuples()]
        columns = {}
        for name, dtype in QUESTION_COLUMNS.items():
            values = [getattr(question, name, None) for question in questions]
            columns[name] = _column(values, dtype, rows.index)
        return rows.assign(**columns)

    @cached_property
    def _traces(self) -> dict[int, TraceRow]:
        return {trace.index: trace for trace in self.joined.traces}

    def _step_texts(self, read: ReadTrace, row: Any, readout: Readout) -> list[str]:
        if read.trace.response is None:
            return []
        if readout == Readout.TEXT:
            return read.steps
        if row.trimmed:
            return released_text.merged(read.steps)
        close = self.manifest.model(row.model).thinking_close
        return released_text.steps(read.trace.response, close)


def _texts(read: ReadTrace) -> dict[str, str]:
    trace = read.trace
    if trace.response is None:
        return {}
    return {
        "message": trace.message,
        "prompt": trace.prompt,
        "response": trace.response,
        "probe_prefix": read.probe_prefix,
        "cot": read.cot,
        "rest": trace.response[read.reading.cot_end :],
    }


def _edit_frame(rows: Sequence[EditRow], record_columns: Sequence[str] = ()) -> pd.DataFrame:
    frame = _frame([row.edit.trace for row in rows], EDITED_TRACE_COLUMNS)
    frame["control"] = _column([row.control.id for row in rows], "str")
    frame["row"] = _column([row.index for row in rows], "int")
    frame["key"] = _column([row.edit.key for row in rows], "str")
    frame["step"] = _column([row.edit.step for row in rows], "int")
    frame["done"] = _column([row.done for row in rows], "bool")
    for name in record_columns:
        frame[name] = _column([row.record[name] if row.record else None for row in rows], "object")
    return frame


def _frame(rows: Sequence[Any], columns: dict[str, Any], index: Any = None) -> pd.DataFrame:
    """Make a column of each of these attributes of the rows."""
    index = pd.Index(range(len(rows)) if index is None else index, dtype=int)
    data = {}
    for dtype, names in columns.items():
        for name in names:
            values = [getattr(row, name) for row in rows]
            if name == "gold":
                values = [gold or None for gold in values]
            data[name] = _column(values, dtype, index)
    return pd.DataFrame(data, index)


def _column(values: Sequence[Any], dtype: str, index: Any = None) -> pd.Series:
    if dtype != "object":
        return pd.Series(values, index, dtype=dtype)
    # Each value is one cell, even if it is a tuple or a matrix.
    return pd.Series(np.fromiter(values, object, len(values)), index, dtype=object)
