"""Read a trace's response into CoT, steps and answer."""

from cotdyn.models import Resolved
from cotdyn.plumbing import digest
from cotdyn.records import Reading, Trace
from cotdyn.records.reading import WHOLE
from cotdyn.text.closing import only_answers
from cotdyn.text.response import parse_response


def read(trace: Trace, model: Resolved, steps: str) -> Reading:
    text, labels = trace.response, trace.labels.split()
    finished = trace.finish in WHOLE
    found = parse_response(
        text, labels, model.thinking, delimiters=model.format.marks, steps=steps, finished=finished
    )
    reply_start = cot_end = found.cot_start + len(found.cot)
    if model.thinking:
        reply_start = len(text) - len(text[cot_end:].partition(model.format.closes)[2])
    reply = text[reply_start:].strip()
    # A file or a chat service may give thinking that never closed as the reply. A guess in it is no answer.
    second_hand = model.imported or bool(model.serves and model.chat_only)
    may_be_thinking = second_hand and model.thinking and not finished and not found.cot
    return Reading(
        key=Reading.key_of(trace.digest, trace.finish),
        cot_start=found.cot_start,
        cot_end=cot_end,
        step_ends=found.step_ends,
        steps=len(found.step_ends),
        answer=None if may_be_thinking else found.answer,
        literal="Answer:" in text,
        probe_key=digest(trace.prompt, text[: found.cot_start], found.cot, found.step_ends, labels),
        cot_key=digest(trace.message, found.cot),
        reply_start=reply_start,
        reply_key="" if only_answers(reply, labels) else digest(trace.message, reply),
    )
