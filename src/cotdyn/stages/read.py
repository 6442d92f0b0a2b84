"""Read stored responses into CoT, steps and answer. The result is stored too, so that tables need no text."""

from collections.abc import Collection

from cotdyn.models.resolve import Resolved
from cotdyn.pipeline.run import Run
from cotdyn.plumbing.hashing import digest
from cotdyn.store.store import Record
from cotdyn.text.response import parse_response

BATCH = 2000


def reading(trace: Record, model: Resolved, steps: str) -> Record:
    text, labels = trace["response"], trace["labels"].split()
    read = parse_response(text, labels, model.thinking, delimiters=model.format.marks, steps=steps)
    return {
        "key": trace["digest"],
        "cot_start": read.cot_start,
        "cot_end": read.cot_start + len(read.cot),
        "step_ends": read.step_ends,
        "steps": len(read.step_ends),
        "answer": read.answer,
        "literal": "Answer:" in text,
        "probe_key": digest(trace["prompt"], text[: read.cot_start], read.cot, read.step_ends, labels),
        "cot_key": digest(trace["message"], read.cot),
    }


def read_missing(run: Run, model: Resolved, trace_keys: Collection[str]) -> None:
    scopes, store = run.scopes(model), run.store
    done = store.keys("readings", scopes["readings"])
    traces = store.read("traces", scopes["traces"], ["digest"], trace_keys).to_pydict()
    missing = [key for key, content in zip(traces["key"], traces["digest"], strict=True) if content not in done]
    if missing:
        with store.writer("readings", scopes["readings"]) as writer:
            for batch in store.read("traces", scopes["traces"], keys=missing).to_batches(BATCH):
                for trace in batch.to_pylist():
                    writer.add(reading(trace, model, run.experiment.steps))
