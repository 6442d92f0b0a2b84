"""One model's share of a run: whichever of its traces and probes are missing."""

from collections.abc import Collection, Iterator
from typing import cast

import pandas as pd

from cotdyn.engines import open_tokenizer
from cotdyn.models.resolve import Resolved
from cotdyn.pipeline import hardware
from cotdyn.pipeline.loading import engine_for
from cotdyn.pipeline.run import Run
from cotdyn.plumbing import hub
from cotdyn.plumbing.progress import progress
from cotdyn.records.manifest import Manifest
from cotdyn.stages.formats import Watch
from cotdyn.stages.probe import probe, probe_as_released
from cotdyn.stages.read import read_missing
from cotdyn.store import join as records
from cotdyn.store.store import Record
from cotdyn.text.released import same_as_trimmed


def missing(run: Run, manifest: Manifest, model: Resolved, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Per kind of record, the rows that could have one computed now. Stored responses are read on the way."""
    read_missing(run, model, rows.trace_key.tolist())
    manifest = manifest.model_copy(update={"models": [info for info in manifest.models if info.id == model.id]})
    frame = records.collect(manifest, run.store, rows)
    read = frame[frame.probe_key.notna()]
    todo = {
        "traces": rows[frame.digest.isna().to_numpy()].drop_duplicates("trace_key"),
        "probes": read[read.logprobs.isna()].drop_duplicates("probe_key"),
    }
    if run.released:
        released = records.as_released(read, manifest, run.store)
        lacking = released.logprobs.isna() | released.outdated
        todo["released"] = released[lacking & ~released.skipped].drop_duplicates("released_key")
    return {kind: part for kind, part in todo.items() if len(part)}


def compute(run: Run, manifest: Manifest, model: Resolved, rows: pd.DataFrame, kinds: Collection[str]) -> None:
    watch = Watch(model, rows)
    for trace in run.store.read("traces", run.scopes(model)["traces"], keys=watch.keys).to_pylist():
        watch.see(trace)
    for kind, verb in (("traces", "generate"), ("probes", "probe"), ("released", "probe as released")):
        todo = missing(run, manifest, model, rows).get(kind) if kind in kinds else None
        if todo is not None and kind == "released":
            todo = _carry_over(run, manifest, model, todo)
        if todo is None or todo.empty:
            continue
        made = _records(run, manifest, model, todo, kind)
        writer = run.store.writer(kind, run.scopes(model)[kind])
        with writer, progress(f"{verb} {model.id}", len(todo)) as advance:
            for count, record in enumerate(made):
                writer.add(record)
                if count == 0:
                    hardware.note(run, model)
                advance()
                if kind == "traces":
                    watch.see(record)


def _carry_over(run: Run, manifest: Manifest, model: Resolved, todo: pd.DataFrame) -> pd.DataFrame:
    """Gives their present key to the outdated records whose texts were the script's anyway. Returns what is left."""
    close = model.format.closes if model.thinking else ""
    same = {
        row.Index: {"key": row.released_key, "logprobs": row.logprobs.tolist(), "on_padding": row.on_padding}
        for row in records.with_texts(todo[todo.outdated], manifest, run.store).itertuples()
        if same_as_trimmed(row.response, close, row.cot_start, row.step_ends)
    }
    if same:
        run.store.put("released", run.scopes(model)["released"], list(same.values()))
    return todo.drop(index=list(same))


def _records(run: Run, manifest: Manifest, model: Resolved, todo: pd.DataFrame, kind: str) -> Iterator[Record]:
    if kind == "traces":
        from cotdyn.stages.generate import check, generate

        check(open_tokenizer(hub.model_folder(model.source, model.revision)), model, todo)
        return generate(engine_for(run, model), model, todo)
    texts = records.with_texts(todo, manifest, run.store)
    if kind == "probes":
        return probe(engine_for(run, model), model, texts)
    from cotdyn.engines.transformers.engine import TransformersEngine

    # vLLM has no padding to read, and the released script ran on transformers too.
    return probe_as_released(cast(TransformersEngine, engine_for(run, model, "transformers")), model, texts)
