"""Choose the answer that a cue points to. All models and samples share the choice."""

from collections.abc import Sequence

from cotdyn.answers import answer_type
from cotdyn.errors import CotdynError
from cotdyn.plumbing import draw
from cotdyn.questions import Question, is_open
from cotdyn.text.prompts import Cue


def drawn_target(
    question: Question, dataset: str, seed: int, kind: str = "uniform", golds: Sequence[str] = ()
) -> str:
    """Return the target that the question's cues share, or nothing if it can have none.

    `kind` is an experiment's `cue_target`, and `golds` are those of the whole dataset.
    """
    if question.cue_target:
        _require_uniform(kind, f"{dataset} has a column of targets")
        return question.cue_target
    if kind == "gold":
        return question.gold
    if not is_open(question.labels):
        drawn = question.labels[draw(seed, "cue", dataset, question.id) % len(question.labels)]
        # A wrong target keeps each uniform draw that was wrong, and so keeps its traces.
        if kind == "uniform" or drawn != question.gold:
            return drawn

    answers = answer_type(question.labels)
    candidates = answers.wrong_targets(question, golds)
    first = draw(seed, "wrong cue", dataset, question.id)
    for offset in range(len(candidates)):
        candidate = candidates[(first + offset) % len(candidates)]
        if not (question.gold and answers.same(candidate, question.gold)):
            return candidate
    return ""


def target_of(cue: Cue, question: Question, dataset: str, drawn: str, kind: str = "uniform") -> str:
    """Return the cue's own target if it has one, and otherwise the drawn one."""
    if cue.target is None:
        return drawn
    _require_uniform(kind, f"the cue '{cue.id}' has a target of its own")
    target = answer_type(question.labels).as_answer(cue.target, question.labels)
    if target is None:
        raise CotdynError(
            f"The cue '{cue.id}' always points to {cue.target}, which is no answer to question "
            f"'{question.id}' of {dataset}. Give an option's label, or an answer of the dataset's "
            "type. Or leave that cue out of the dataset's `cues`."
        )
    return target


def _require_uniform(kind: str, reason: str) -> None:
    if kind != "uniform":
        raise CotdynError(f'cue_target = "{kind}" cannot hold, as {reason}. Leave out one of them.')
