"""Traces whose benchmark question is only named. The instructions, the cue and the response stay."""

from collections.abc import Iterable
from dataclasses import replace

from cotdyn.answers.asking import block_of
from cotdyn.plumbing import digest
from cotdyn.questions import Question
from cotdyn.records import Scope, StoredQuestion, Trace
from cotdyn.store.store import Store


def _name(dataset: str, question: Question) -> str:
    return f"[Question {question.id} of {dataset}. Its text comes from the benchmark's files: give --data.]"


def withheld(trace: Trace, dataset: str, question: Question) -> Trace:
    """Where a cue has marked an option, the question is not in the text as it was. Then all of the text goes."""
    block, name = block_of(question), _name(dataset, question)
    message, prompt = (
        text.replace(block, name) if block in text else name
        for text in (trace.message, trace.prompt)
    )
    return replace(trace, message=message, prompt=prompt)


def restored(trace: Trace, dataset: str, question: Question) -> Trace:
    """Only if that gives back the very trace, as its digest shows."""
    block, name = block_of(question), _name(dataset, question)
    message, prompt = (text.replace(name, block) for text in (trace.message, trace.prompt))
    whole = Trace.of(trace.key, trace.labels, message, prompt, trace.response, trace.finish)
    return replace(trace, message=message, prompt=prompt) if whole.digest == trace.digest else trace


def scope(dataset: str) -> Scope[StoredQuestion]:
    """Of the questions that a user has supplied to an unpacked bundle."""
    return Scope(StoredQuestion, digest("by id", dataset))


def supplied(store: Store, datasets: Iterable[str]) -> dict[tuple[str, str], Question]:
    return {
        (name, one.key): one.restored() for name in datasets for one in store.records(scope(name))
    }
