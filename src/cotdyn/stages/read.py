"""Read a trace's response into its CoT, its steps and its answer."""

from cotdyn.answers import answer_type
from cotdyn.models import Resolved
from cotdyn.plumbing import digest
from cotdyn.questions import is_open
from cotdyn.records import Reading, Trace
from cotdyn.records.reading import FINISHED
from cotdyn.text.language import ENGLISH, Language
from cotdyn.text.steps import merges_numbered_steps


def read(trace: Trace, model: Resolved, steps: str, language: Language = ENGLISH) -> Reading:
    text = trace.response
    answers = answer_type(trace.labels)
    finished = trace.finish in FINISHED
    response = answers.read(
        text,
        trace.labels,
        thinking=model.thinking,
        marks=model.format.marks,
        steps=steps,
        finished=finished,
        language=language,
    )
    cot_end = response.cot_start + len(response.cot)

    reply_start = cot_end
    if model.thinking:
        _, _, after_thinking = text[cot_end:].partition(model.format.closes)
        reply_start = len(text) - len(after_thinking)
    reply = text[reply_start:].strip()
    only_answers = answers.only_answers(reply, trace.labels, language)

    # A file or a chat service may give thinking that never closed as if it were the reply.
    # A guess in such a text is no answer.
    second_hand = model.imported or bool(model.serves and model.chat_only)
    may_be_thinking = second_hand and model.thinking and not finished and not response.cot

    before_cot = text[: response.cot_start]
    probe_key = digest(
        trace.prompt, before_cot, response.cot, response.step_ends, list(trace.labels)
    )
    return Reading(
        key=Reading.key_of(trace.digest, trace.finish),
        cot_start=response.cot_start,
        cot_end=cot_end,
        step_ends=response.step_ends,
        steps=len(response.step_ends),
        answer=None if may_be_thinking else response.answer,
        literal="Answer:" in text and not is_open(trace.labels),
        probe_key=probe_key,
        cot_key=digest(trace.message, response.cot),
        reply_start=reply_start,
        reply_key="" if only_answers else digest(trace.message, reply),
        merged_steps=merges_numbered_steps(response.cot, response.step_ends),
        written=None if may_be_thinking else response.written,
        refused=response.refused or None,
        no_cot_key=digest(trace.prompt, before_cot) if is_open(trace.labels) else None,
    )
