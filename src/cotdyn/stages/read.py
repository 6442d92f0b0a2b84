"""Read a trace's response into CoT, steps and answer."""

from cotdyn.models import Resolved
from cotdyn.plumbing import digest
from cotdyn.records import Reading, Trace
from cotdyn.text.response import parse_response


def read(trace: Trace, model: Resolved, steps: str) -> Reading:
    text, labels = trace.response, trace.labels.split()
    found = parse_response(text, labels, model.thinking, delimiters=model.format.marks, steps=steps)
    return Reading(
        key=trace.digest,
        cot_start=found.cot_start,
        cot_end=found.cot_start + len(found.cot),
        step_ends=found.step_ends,
        steps=len(found.step_ends),
        answer=found.answer,
        literal="Answer:" in text,
        probe_key=digest(trace.prompt, text[: found.cot_start], found.cot, found.step_ends, labels),
        cot_key=digest(trace.message, found.cot),
    )
