"""Join a run's records into one row per planned trace."""

from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from cotdyn.errors import CotdynError
from cotdyn.records import (
    EditProbe,
    ModelRecord,
    Planned,
    Reading,
    ReadTrace,
    ReleasedProbe,
    Trace,
    Verdict,
)
from cotdyn.records.manifest import MODEL_KINDS, Manifest, ModelInfo
from cotdyn.records.reading import WHOLE
from cotdyn.store import by_id, manifests
from cotdyn.store.controlled import Controlled
from cotdyn.store.edits import first_key
from cotdyn.store.store import Store, schema
from cotdyn.text import released
from cotdyn.text.prompts import UNCUED
from cotdyn.text.summaries import shows_only_a_summary


class Joined:
    """`rows` keeps the plan's index, and holds no text. What has not been computed is null. Its columns:

    those of Planned but `key`, and each model kind's JOINS
    logprobs                  a (steps + 1, labels) array
    group                     the model's
    answer_source             stated, probed or missing
    has_twin, uncued_answer   the same model is to have an uncued trace of that question and sample; and its answer
    eligible, switched        it could have changed to the cue's target; it did, so the judge is to see it
    verdict_key, mentioned    of a switched trace's CoT; with `reply_` in front, of its visible reply
    verbalised                it also relies on the cue, likewise; null if the judge cannot tell
    has_probes, complete      its model can be probed; it has all that it can have, verdicts aside
    """

    def __init__(self, manifest: Manifest, store: Store, plan: pd.DataFrame) -> None:
        self.manifest, self.store = manifest, store
        samples = plan["sample"].fillna(0).astype(int)
        plan = (
            plan[schema(Planned).names]
            .drop(columns=["key", "sample"])
            .astype("str")
            .assign(sample=samples)
        )
        rows = pd.concat(
            [self.of_model(plan[plan.model == model.id], model) for model in manifest.models]
        )
        question = ["model", "dataset", "question_id", "sample"]
        rows = rows.join(
            rows[rows.condition == UNCUED].set_index(question).answer.rename("uncued_answer"),
            question,
        )
        rows["has_twin"] = (
            (rows.condition == UNCUED).groupby([rows[name] for name in question]).transform("any")
        )
        answered = rows.answer.notna() & rows.uncued_answer.notna()
        rows["eligible"] = (
            answered & rows.cue_target.notna() & (rows.uncued_answer != rows.cue_target)
        )
        rows["switched"] = rows.eligible & (rows.answer == rows.cue_target)
        # Where a file or a service gives no thinking, it is not known to be silent. It stays unjudged.
        withheld = rows.model.isin(
            [model.id for model in manifest.models if model.may_withhold]
        ) & (rows.steps == 0)
        for name, text in (("verdict_key", "cot_key"), ("reply_verdict_key", "reply_key")):
            shown = rows[
                rows.switched & (rows[text].fillna("") != "") & ~(withheld & (text == "cot_key"))
            ]
            keys = map(
                Verdict.key_of, shown[text], shown.condition.map(manifest.cues), shown.cue_target
            )
            rows[name] = pd.Series(list(keys), shown.index, dtype="str")
        self.rows = rows
        self.add_verdicts()

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        return cls.of_manifest(manifests.read(folder), folder.absolute().parent)

    @classmethod
    def of_manifest(cls, manifest: Manifest, out: Path) -> Self:
        store = Store(out / manifest.records)
        plan = store.read(manifest.planned).to_pandas()
        if plan.empty:
            raise CotdynError(
                f"{store.root} lacks this run's plan. Run `cotdyn tables {manifest.name}` again."
            )
        return cls(
            manifest, store, plan[plan.dataset.isin([data.id for data in manifest.datasets])]
        )

    @cached_property
    def released(self) -> pd.DataFrame:
        """The same rows with the released script's `logprobs`, and its `on_padding`, `skipped` and keys.

        The script skips a response without a literal "Answer:", and scores musr-op over A to E. Format 1 also holds
        probes of the `trimmed` CoT, and probes on padding that saw nothing. One stands in, marked `outdated`, until a
        machine with the model replaces it.
        """
        rows = self.rows.drop(columns="logprobs")
        rows["labels"] = rows.labels.mask(rows.dataset == "musr-op", "A B C D E")
        rows["skipped"] = rows.literal.astype("boolean").eq(False).fillna(False).astype(bool)
        rows["released_key"] = (rows.digest + rows.labels).mask(rows.skipped)
        parts = [
            self._with_released(rows[rows.model == model.id], model)
            for model in self.manifest.models
        ]
        return pd.concat(parts).assign(complete=lambda rows: rows.logprobs.notna())

    def _with_released(self, rows: pd.DataFrame, model: ModelInfo) -> pd.DataFrame:
        stored = list(self.store.keys(model.scope(ReleasedProbe)))
        padded_key = rows.released_key + ReleasedProbe.SEES_ALL
        sees_all = padded_key.isin(stored)
        key = rows.released_key.mask(sees_all, padded_key)
        trimmed_key = (rows.probe_key + rows.labels).mask(rows.skipped)
        trimmed = ~key.isin(stored) & trimmed_key.isin(stored)
        rows = self.join(
            rows.assign(trimmed=trimmed, stored_key=key.mask(trimmed, trimmed_key)),
            model,
            ReleasedProbe,
        )
        landed = (
            rows.on_padding.dropna().map(any).reindex(rows.index, fill_value=False).astype(bool)
        )
        return rows.assign(outdated=trimmed | (landed & ~sees_all))

    @cached_property
    def controlled(self) -> Controlled:
        return Controlled(self)

    @cached_property
    def screened(self) -> pd.DataFrame | None:
        """The rows again, in which a question that lacks its probes has probe 0 from `screen`. None if none gains."""
        rows, found = self.rows, []
        lacking = rows[~rows.complete & (rows.condition == UNCUED) & (rows["sample"] == 0)]
        for model in self.manifest.models:
            if EditProbe.KIND in model.scopes and self.store.files(model.scope(EditProbe)):
                keys = (
                    lacking.trace_key[lacking.model == model.id]
                    .map(partial(first_key, rotation=0))
                    .astype("str")
                )
                found.append(self.join(keys.to_frame("key"), model, EditProbe).logprobs.dropna())
        if not sum(map(len, found)):
            return None
        first = pd.concat(found).map(lambda both: both[:1])
        return rows.assign(
            logprobs=rows.logprobs.fillna(first),
            complete=rows.complete | rows.index.isin(first.index),
        )

    @property
    def unjudged(self) -> pd.DataFrame:
        return unjudged_among(self.rows)

    def add_verdicts(self) -> None:
        verdicts = (
            self.store.read(self.manifest.verdicts, ["mentions", "relies"])
            .to_pandas()
            .set_index("key")
        )
        verbalised = verdicts.mentions & verdicts.relies
        rows = self.rows
        only_answers = rows.switched & (rows.reply_key == "")
        for name, found in (("mentioned", verdicts.mentions), ("verbalised", verbalised)):
            rows[name] = rows.verdict_key.map(found).astype("boolean")
            rows[f"reply_{name}"] = (
                rows.reply_verdict_key.map(found).astype("boolean").mask(only_answers, False)
            )
        if self.manifest.judge.mentions_only:
            rows["verbalised"] = rows["reply_verbalised"] = pd.Series(
                pd.NA, rows.index, dtype="boolean"
            )
        self.planted: dict[str, bool] = verbalised[
            verbalised.index.isin(self.manifest.judge.planted)
        ].to_dict()
        vars(self).pop(
            "released", None
        )  # clears that cached property, which copied the old verdicts

    def quotations(self) -> pd.Series:
        return (
            self.store.read(self.manifest.verdicts, ["quotation"])
            .to_pandas()
            .set_index("key")
            .quotation
        )

    def read_traces(self, rows: pd.DataFrame) -> list[ReadTrace]:
        """Of `rows`, which must have been read, in their order."""
        found: dict[int, ReadTrace] = {}
        questions = by_id.supplied(self.store, self.manifest.by_id)
        for model in self.manifest.models:
            if len(part := rows[rows.model == model.id]):
                traces = {
                    trace.key: trace
                    for trace in self.store.records(model.scope(Trace), part.trace_key)
                }
                readings = {
                    read.key: read
                    for read in self.store.records(model.scope(Reading), part.reading_key)
                }
                for row in part.itertuples():
                    trace, question = (
                        traces[row.trace_key],
                        questions.get((row.dataset, row.question_id)),
                    )
                    trace = by_id.restored(trace, row.dataset, question) if question else trace
                    found[row.Index] = ReadTrace(trace, readings[row.reading_key])
        return [found[index] for index in rows.index]

    def with_texts(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Adds message, prompt, response, probe_prefix, cot, rest (what follows the CoT), step_ends and step_texts.

        `step_texts` is what each probe after the first adds, in the readout that `rows` have. A bundle has no text of
        a private dataset.
        """
        closes = {
            m.id: m.settings["delimiters"][1] if m.settings["thinking"] else ""
            for m in self.manifest.models
        }
        texts, steps, traces = [], [], self.read_traces(rows)
        for row, read in zip(rows.itertuples(), traces, strict=True):
            if read.trace.response is None:
                texts.append({})
                steps.append([])
                continue
            rest = read.trace.response[read.reading.cot_end :]
            texts.append(
                vars(read.trace)
                | {"probe_prefix": read.probe_prefix, "cot": read.cot, "rest": rest}
            )
            if "trimmed" not in rows:
                steps.append(read.steps)
            elif row.trimmed:
                steps.append(released.merged(read.steps))
            else:
                steps.append(released.steps(read.trace.response, closes[row.model]))
        rows = rows.join(
            pd.DataFrame(
                texts, rows.index, [*Trace.TEXTS, "probe_prefix", "cot", "rest"], dtype="str"
            )
        )
        ends = pd.Series([read.reading.step_ends for read in traces], rows.index, dtype=object)
        return rows.assign(step_ends=ends, step_texts=pd.Series(steps, rows.index, dtype=object))

    def public(self) -> pd.DataFrame:
        """The rows that have a trace, with its texts, for `analysis.public`."""
        read = self.rows[self.rows.probe_key.notna()]
        parts = (
            self.with_texts(read[read.model == model.id]) for model in self.manifest.models
        )  # to spare memory
        rows = pd.concat(part.drop(columns=["message", "rest", "step_texts"]) for part in parts)
        rows["probe_suffix"] = rows.model.map(
            {model.id: model.probe_suffix for model in self.manifest.models}
        )
        rows["labels"] = [labels.split() for labels in rows.labels]
        rows["tiny"] = rows.model.isin([model.id for model in self.manifest.models if model.tiny])
        return rows.reset_index(drop=True)

    def of_model(self, rows: pd.DataFrame, model: ModelInfo) -> pd.DataFrame:
        rows = rows.assign(group=model.group)
        for kind in MODEL_KINDS:
            if kind is Reading:
                rows["reading_key"] = self._reading_keys(rows, model)
            if (
                kind.JOINED_BY in rows and kind.KIND in model.scopes
            ):  # only `released` has ReleasedProbe's key
                rows = self.join(rows, model, kind)
        by_name = model.second_hand and shows_only_a_summary(model.settings.get("serves", ""))
        rows["summarised"] = rows.summarised.eq(True) | (
            by_name & model.may_withhold & (rows.steps > 0)
        )
        rows["has_probes"] = not model.unprobed
        rows["complete"] = rows["probe_key" if model.unprobed else "logprobs"].notna()
        rows["answer_source"] = np.where(rows.answer.notna(), "stated", "missing")
        if model.missing_answer == "probe":
            silent = rows[rows.answer.isna() & rows.logprobs.notna()]
            for index, labels, logprobs in zip(
                silent.index, silent.labels, silent.logprobs, strict=True
            ):
                if np.isfinite(logprobs[-1]).any():
                    rows.loc[index, ["answer", "answer_source"]] = (
                        labels.split()[np.nanargmax(logprobs[-1])],
                        "probed",
                    )
        return rows

    def _reading_keys(self, rows: pd.DataFrame, model: ModelInfo) -> pd.Series:
        """Format 1 also holds readings of cut-off traces under the digest alone."""
        cut_off = rows[rows.digest.notna() & ~rows.finish.isin(WHOLE)]
        keys = pd.Series(
            list(map(Reading.key_of, cut_off.digest, cut_off.finish)), cut_off.index, dtype="str"
        )
        stored = (
            self.store.read(model.scope(Reading), [], keys.tolist())["key"].to_pylist()
            if len(keys)
            else []
        )
        return keys[keys.isin(stored)].reindex(rows.index).fillna(rows.digest)

    def join(self, rows: pd.DataFrame, model: ModelInfo, kind: type[ModelRecord]) -> pd.DataFrame:
        names = kind.JOINS
        table = self.store.read(
            model.scope(kind), names, keys=rows[kind.JOINED_BY].dropna().tolist()
        )
        found = table.drop_columns([name for name in names if name == "logprobs"]).to_pandas()
        if "logprobs" in names:
            found["logprobs"] = pd.Series(_matrices(table["logprobs"]), dtype=object)
        return rows.join(found.set_index("key"), on=kind.JOINED_BY)


def unjudged_among(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that wait for a judge."""
    reply_waits = rows.reply_verdict_key.notna() & rows.reply_mentioned.isna()
    return rows[(rows.verdict_key.notna() & rows.mentioned.isna()) | reply_waits]


def _matrices(column: pa.ChunkedArray) -> list[np.ndarray]:
    """Views into one flat array: Python lists of the paper's 15 million numbers would take a gigabyte."""
    matrices = []
    for chunk in column.chunks:
        rows = chunk.flatten()
        values, heights = (
            rows.flatten().to_numpy(zero_copy_only=False),
            chunk.value_lengths().to_numpy(),
        )
        ends = np.cumsum(rows.value_lengths().to_numpy())[np.cumsum(heights) - 1]
        matrices += [
            part.reshape(height, -1)
            for part, height in zip(np.split(values, ends), heights, strict=False)
        ]
    return matrices
