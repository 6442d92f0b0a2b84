"""Put a benchmark question's id in place of its text in a trace, and put the text back.

The instructions, the cue and the response stay, so such traces can be published.
"""

from collections.abc import Iterable
from dataclasses import replace

from cotdyn.answers.asking import block_of
from cotdyn.plumbing import digest
from cotdyn.questions import Question
from cotdyn.records import Scope, StoredQuestion, Trace
from cotdyn.store import Store

# Questions by their dataset and id.
Questions = dict[tuple[str, str], Question]


def withheld(trace: Trace, dataset: str, question: Question) -> Trace:
    block = block_of(question)
    placeholder = _placeholder(dataset, question.id)

    def without_question(text: str) -> str:
        # If a cue has marked an option, the question is not there as it was. Then all text goes.
        return text.replace(block, placeholder) if block in text else placeholder

    return replace(
        trace, message=without_question(trace.message), prompt=without_question(trace.prompt)
    )


def restored(trace: Trace, dataset: str, question: Question) -> Trace:
    """Put the question back, if the digest shows that this gives the very same trace."""
    block = block_of(question)
    placeholder = _placeholder(dataset, question.id)
    message = trace.message.replace(placeholder, block)
    prompt = trace.prompt.replace(placeholder, block)
    whole = Trace.of(trace.key, trace.labels, message, prompt, trace.response, trace.finish)
    if whole.digest != trace.digest:
        return trace
    return replace(trace, message=message, prompt=prompt)


def is_withheld(text: str, dataset: str, question_id: str) -> bool:
    return _placeholder(dataset, question_id) in text


def scope(dataset: str) -> Scope[StoredQuestion]:
    """Return the scope of the questions that a user has supplied to an unpacked bundle."""
    return Scope(StoredQuestion, digest("by id", dataset))


def supplied(store: Store, datasets: Iterable[str]) -> Questions:
    questions = {}
    for dataset in datasets:
        for stored in store.records(scope(dataset)):
            questions[dataset, stored.key] = stored.restored()
    return questions


def _placeholder(dataset: str, question_id: str) -> str:
    return (
        f"[Question {question_id} of {dataset}. "
        "Its text comes from the benchmark's files: give --data.]"
    )
