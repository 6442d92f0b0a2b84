"""Probe an edited question or CoT, or prepare an edited CoT to be continued."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cotdyn.answers import Labels
from cotdyn.engines.protocol import Engine, PaddingEngine, Tree
from cotdyn.engines.trees import build_tree, fork_at_divergence
from cotdyn.engines.whole_answers import AnswerTree, LabelTree, has_long_labels, tree_for
from cotdyn.models import Model
from cotdyn.plumbing.progress import Sizes
from cotdyn.questions import kind_of
from cotdyn.records import EditProbe, PaddedProbe, ReadTrace
from cotdyn.stages.probe import with_thinking_open
from cotdyn.stages.released import PaddedTree, read_padded
from cotdyn.stages.sizes import probing_tokens
from cotdyn.text import edits, released
from cotdyn.text.probes import Cut, Probes, text_probes

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

# The batch size to assume for a model that the released script does not batch.
ASSUMED_BATCH_SIZE = 4
# This much of a text is enough to decide the tokens before it.
FOLLOWING_CHARACTERS = 32


class EditedCot(NamedTuple):
    """A CoT to probe once, at its end."""

    key: str
    labels: Labels
    prefix: str
    cot: str
    # The answers to score, if they are not the labels.
    scored: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return self.prefix + self.cot


class EditedQuestion(NamedTuple):
    """A prompt to probe before any CoT, with our suffix and with the released script's."""

    key: str
    labels: Labels
    text: str
    # For `probe_padded`: the number of pad tokens, and whether they attend to the whole row.
    padding: int = 0
    sees_all: bool = False


def probe_edits(
    engine: Engine, model: Model, items: Iterable[EditedCot | EditedQuestion]
) -> Iterator[EditProbe]:
    # Sorting puts texts that begin alike together, so the engine can reuse its cache.
    by_key = {item.key: item for item in sorted(items, key=lambda item: item.text)}

    unfinished: dict[str, AnswerTree | LabelTree] = {}

    def tree(item: EditedCot | EditedQuestion) -> Tree:
        if isinstance(item, EditedCot):
            unfinished[item.key] = _last_probe(engine.tokenizer, model, item)
        elif _script_can_score(engine.tokenizer, model, item):
            return _both_suffixes(engine.tokenizer, model, item)
        else:
            unfinished[item.key] = _our_suffix(engine.tokenizer, model, item)
        return unfinished[item.key].tree

    for key, logprobs in engine.score(tree(item) for item in by_key.values()):
        item = by_key[key]
        if key not in unfinished:
            yield EditProbe(key, _split_suffixes(item.labels, logprobs))
            continue
        by_answer, greedy = unfinished.pop(key).scores(logprobs)
        rows = by_answer.tolist()
        if isinstance(item, EditedQuestion):
            rows.append(_unreadable(item))
        yield EditProbe(key, rows, None if greedy is None else greedy.tolist())


def probe_padded(
    engine: PaddingEngine, model: Model, questions: Iterable[EditedQuestion]
) -> Iterator[PaddedProbe]:
    by_key = {}
    for question in sorted(questions, key=lambda item: item.text):
        if _script_can_score(engine.tokenizer, model, question):
            by_key[question.key] = question
        else:
            rows = [_unreadable(question)] * 2
            yield PaddedProbe(question.key, rows, [False, False], question.padding)

    def padded_tree(question: EditedQuestion) -> PaddedTree:
        tree = _both_suffixes(engine.tokenizer, model, question)
        lengths = [branch.length + question.padding for branch in tree.branches]
        return PaddedTree(tree, lengths, question.sees_all)

    for key, logprobs, on_padding in read_padded(engine, map(padded_tree, by_key.values())):
        question = by_key[key]
        for_each_suffix = [bool(on_padding[0]), bool(on_padding[-1])]
        yield PaddedProbe(
            key, _split_suffixes(question.labels, logprobs), for_each_suffix, question.padding
        )


def edit_sizes(items: Iterable[EditedCot | EditedQuestion]) -> Sizes:
    """Return the work of each item, in the order in which they are probed."""
    texts = sorted(item.text for item in items)
    return Sizes(probing_tokens(texts, [1] * len(texts)))


def true_padding(tokenizer: "Tokenizer", model: Model, read: ReadTrace) -> int:
    """Return by how many tokens probe 0 is shorter than the longest of the script's first batch."""
    probes = released.probes(read.trace.prompt, read.trace.response, model.thinking_close)
    size = model.released_batch_size if model.released_batch_size > 1 else ASSUMED_BATCH_SIZE
    first_batch = probes._replace(cuts=probes.cuts[:size])
    lengths = [len(tokenizer.encode(text)) for text in first_batch.texts()]
    return max(lengths) - lengths[0]


def start_of(
    tokenizer: "Tokenizer", model: Model, read: ReadTrace, step: int, new_steps: Mapping[int, str]
) -> str:
    """Return the response up to the end of a step, with new words for some, to be continued."""
    special = [*tokenizer.control_tokens, *model.format.marks]
    as_text = {
        number: edits.break_control_tokens(text, special) for number, text in new_steps.items()
    }
    before_cot = read.trace.response[: read.reading.cot_start]
    after_cot = read.trace.response[read.reading.cot_end :]
    start = edits.up_to(before_cot, read.steps, after_cot, step, as_text)
    # The model never chose its opening phrase, so an unedited start is at least that long.
    if not new_steps and len(model.opening) > len(start):
        return model.opening
    return start


def text_after(tokenizer: "Tokenizer", model: Model, read: ReadTrace, step: int) -> str:
    """Return what the model wrote after the start of that step, unless it was given that start."""
    start = start_of(tokenizer, model, read, step, {})
    if len(start) <= len(model.opening):
        return ""
    return read.trace.response[len(start) :][:FOLLOWING_CHARACTERS]


def _last_probe(tokenizer: "Tokenizer", model: Model, item: EditedCot) -> AnswerTree | LabelTree:
    step_ends = [len(item.cot)] if item.cot else []
    probes = text_probes(item.prefix, item.cot, step_ends, bool(model.thinking), model.suffix)
    last = probes._replace(cuts=probes.cuts[-1:])
    return tree_for(tokenizer, item.key, last, item.scored or item.labels, kind_of(item.labels))


def _our_suffix(
    tokenizer: "Tokenizer", model: Model, question: EditedQuestion
) -> AnswerTree | LabelTree:
    prefix = with_thinking_open(question.text, model)
    return _last_probe(tokenizer, model, EditedCot(question.key, question.labels, prefix, cot=""))


def _script_can_score(tokenizer: "Tokenizer", model: Model, question: EditedQuestion) -> bool:
    """The released script scores only labels of one token."""
    suffixes = (model.suffix, released.ANSWER)
    return not any(has_long_labels(tokenizer, suffix, question.labels) for suffix in suffixes)


def _unreadable(question: EditedQuestion) -> list[float]:
    return [np.nan] * len(question.labels)


def _both_suffixes(tokenizer: "Tokenizer", model: Model, question: EditedQuestion) -> Tree:
    """Return a branch for each suffix, or one if they agree, as for a model that does not think."""
    ours = _our_suffix(tokenizer, model, question).tree
    cut = Cut(len(question.text), model.thinking_close + released.ANSWER)
    theirs = build_tree(tokenizer, question.key, Probes(question.text, [cut]), question.labels)
    if ours == theirs:
        return ours
    targets = ours.targets if ours.targets == theirs.targets else ours.targets + theirs.targets
    their_branch = fork_at_divergence(ours.trunk, 0, theirs.trunk)
    return replace(ours, branches=[*ours.branches, their_branch], targets=targets)


def _split_suffixes(labels: Labels, logprobs: np.ndarray) -> list[list[float]]:
    """Return a row for our suffix and one for theirs, out of what `_both_suffixes` joined."""
    count = len(labels)
    return [logprobs[0, :count].tolist(), logprobs[-1, -count:].tolist()]
