"""Join a run's stored records into one row per trace."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cotdyn.errors import CotdynError
from cotdyn.judges.protocol import verdict_key
from cotdyn.models.entry import PLAIN
from cotdyn.records.manifest import Manifest, ModelInfo
from cotdyn.store.store import Store, schema
from cotdyn.text import released

PUBLIC_COLUMNS = [
    *("model", "group", "dataset", "condition", "question_id", "labels", "gold", "cue_target", "prompt", "response"),
    *(
        "finish",
        "probe_prefix",
        "cot",
        "step_ends",
        "probe_suffix",
        "answer",
        "answer_source",
        "logprobs",
        "verbalised",
    ),
]


def collect(manifest: Manifest, store: Store, plan: pd.DataFrame | None = None) -> pd.DataFrame:
    """Every planned trace, without its texts. What has not been computed is null.

    `logprobs` holds (probes, labels) arrays. `switched` marks the cued traces that the judge is to see.
    """
    plan = (stored_plan(manifest, store) if plan is None else plan)[schema("plans").names[1:]]
    frame = pd.concat([_of_model(plan[plan.model == model.id], model, store) for model in manifest.models])
    question = ["model", "dataset", "question_id"]
    plain = frame.loc[frame.condition == PLAIN, [*question, "answer"]].rename(columns={"answer": "plain_answer"})
    frame = frame.merge(plain, on=question, how="left")
    frame["eligible"] = (
        frame.cue_target.notna()
        & frame.answer.notna()
        & frame.plain_answer.notna()
        & (frame.plain_answer != frame.cue_target)
    )
    frame["switched"] = frame.eligible & (frame.answer == frame.cue_target)
    switched = frame[frame.switched]
    keys = map(verdict_key, switched.cot_key, switched.condition.map(manifest.cues), switched.cue_target)
    frame["verdict_key"] = pd.Series(list(keys), switched.index, dtype="str")
    verdicts = store.read("verdicts", manifest.judge.scope, ["mentions", "relies"]).to_pandas().set_index("key")
    frame["verbalised"] = frame.verdict_key.map(verdicts.mentions & verdicts.relies).astype("boolean")
    return frame


def planted_verdicts(manifest: Manifest, store: Store) -> dict[str, bool]:
    tried = store.read("verdicts", manifest.judge.scope, ["mentions", "relies"], manifest.judge.planted).to_pylist()
    return {row["key"]: row["mentions"] and row["relies"] for row in tried}


def stored_plan(manifest: Manifest, store: Store) -> pd.DataFrame:
    plan = store.read("plans", manifest.plan).to_pandas()
    if plan.empty:
        raise CotdynError(f"{store.root} lacks this run's list of traces. Run `cotdyn tables {manifest.name}` again.")
    return plan


def _join(
    frame: pd.DataFrame, on: str, store: Store, kind: str, model: ModelInfo, columns: Sequence[str]
) -> pd.DataFrame:
    table = store.read(kind, model.scopes[kind], columns, keys=frame[on].dropna().tolist())
    found = table.drop_columns([name for name in columns if name == "logprobs"]).to_pandas()
    if "logprobs" in columns:
        found["logprobs"] = pd.Series(_matrices(table["logprobs"]), dtype=object)
    return frame.join(found.set_index("key"), on=on)


def _matrices(column: pa.ChunkedArray) -> list[np.ndarray]:
    """Views into one flat array: Python lists of the paper's 15 million numbers would take a gigabyte."""
    matrices = []
    for chunk in column.chunks:
        rows = chunk.flatten()
        values, heights = rows.flatten().to_numpy(zero_copy_only=False), chunk.value_lengths().to_numpy()
        ends = np.cumsum(rows.value_lengths().to_numpy())[np.cumsum(heights) - 1]
        matrices += [part.reshape(height, -1) for part, height in zip(np.split(values, ends), heights, strict=False)]
    return matrices


def _of_model(frame: pd.DataFrame, model: ModelInfo, store: Store) -> pd.DataFrame:
    frame = frame.astype("str").assign(group=model.group)
    frame = _join(frame, "trace_key", store, "traces", model, ["digest", "finish"])
    frame = _join(frame, "digest", store, "readings", model, ["steps", "answer", "literal", "probe_key", "cot_key"])
    frame = _join(frame, "probe_key", store, "probes", model, ["logprobs"])
    frame["answer_source"] = np.where(frame.answer.notna(), "stated", "missing")
    if model.missing_answer == "probe":
        silent = frame[frame.answer.isna() & frame.logprobs.notna()]
        for index, labels, logprobs in zip(silent.index, silent.labels, silent.logprobs, strict=True):
            if np.isfinite(logprobs[-1].max()):
                frame.loc[index, ["answer", "answer_source"]] = labels.split()[logprobs[-1].argmax()], "probed"
    return frame


def released_inputs(frame: pd.DataFrame) -> pd.DataFrame:
    """The released script skips a response without a literal "Answer:", and scores musr-op over A to E."""
    labels = frame.labels.mask(frame.dataset == "musr-op", "A B C D E")
    skipped = frame.literal.astype("boolean").eq(False).fillna(False).astype(bool)
    keys = {"released_key": frame.digest + labels, "trimmed_key": frame.probe_key + labels}
    return frame.assign(labels=labels, skipped=skipped, **{name: key.mask(skipped) for name, key in keys.items()})


def as_released(frame: pd.DataFrame, manifest: Manifest, store: Store) -> pd.DataFrame:
    """The same traces, with the released script's probes in place of the paper's.

    Format 1 also holds probes of the trimmed CoT, under `trimmed_key`. One stands in, marked `outdated`, until a
    machine with the model replaces it.
    """
    frame, parts = released_inputs(frame).drop(columns="logprobs"), []
    for model in manifest.models:
        part, stored = frame[frame.model == model.id], list(store.keys("released", model.scopes["released"]))
        outdated = ~part.released_key.isin(stored) & part.trimmed_key.isin(stored)
        part = part.assign(outdated=outdated, stored_key=part.released_key.mask(outdated, part.trimmed_key))
        parts.append(_join(part, "stored_key", store, "released", model, ["logprobs", "on_padding"]))
    return pd.concat(parts)


def with_texts(rows: pd.DataFrame, manifest: Manifest, store: Store) -> pd.DataFrame:
    """`rows`, which must have been read, with their texts. A bundle has none for a private dataset."""
    parts = []
    for model in manifest.models:
        part = rows[rows.model == model.id].assign(probe_suffix=model.probe_suffix)
        keys = part.trace_key.tolist()
        traces = store.read("traces", model.scopes["traces"], ["digest", "message", "prompt", "response"], keys)
        part = part.join(traces.drop_columns("digest").to_pandas().set_index("key"), on="trace_key")
        part = _join(part, "digest", store, "readings", model, ["cot_start", "cot_end", "step_ends"])
        spans = list(zip(part.prompt, part.response, part.cot_start, part.cot_end, strict=True))
        part["cot"] = [text[start:end] if isinstance(text, str) else None for _, text, start, end in spans]
        part["probe_prefix"] = [
            prompt + text[:start] if isinstance(text, str) else None for prompt, text, start, _ in spans
        ]
        parts.append(part)
    return pd.concat(parts).loc[rows.index]


def with_steps(rows: pd.DataFrame, manifest: Manifest, store: Store) -> pd.DataFrame:
    """As `with_texts`, and `step_texts`: what each probe after the first adds, in the readout that `rows` have."""
    rows = with_texts(rows, manifest, store)
    closes = {m.id: m.settings["delimiters"][1] if m.settings["thinking"] else "" for m in manifest.models}

    def steps(row: Any) -> list[str]:
        if not isinstance(row.response, str):
            return []
        own = [row.cot[start:end] for start, end in pairwise([0, *row.step_ends])]
        if "outdated" not in rows:
            return own
        return released.merged(own) if row.outdated else released.steps(row.response, closes[row.model])

    return rows.assign(step_texts=pd.Series([steps(row) for row in rows.itertuples()], rows.index, dtype=object))


def load(folder: Path) -> pd.DataFrame:
    manifest = Manifest.read(folder)
    store = manifest.store(folder)
    frame = collect(manifest, store)
    frame = with_texts(frame[frame.probe_key.notna()], manifest, store)
    frame["labels"] = [labels.split() for labels in frame.labels]
    frame["step_ends"] = [ends.tolist() for ends in frame.step_ends]
    frame["logprobs"] = [rows.tolist() if isinstance(rows, np.ndarray) else None for rows in frame.logprobs]
    return frame[PUBLIC_COLUMNS].reset_index(drop=True)
