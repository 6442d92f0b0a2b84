"""Put a question to a model: the question, perhaps a cue, and the instructions."""

from cotdyn.answers import answer_type
from cotdyn.questions import Question
from cotdyn.text.prompts import Cue, fill, transcript, with_cue


def block_of(question: Question) -> str:
    """Return the question as the model sees it, with no cue and no instructions."""
    return answer_type(question.labels).put(question)


def cue_target(question: Question, dataset: str, seed: int, kind: str = "uniform") -> str:
    """Draw the answer that cues point to. All models, cues and samples share the draw."""
    return answer_type(question.labels).cue_target(question, dataset, seed, kind)


def turns(
    template: str, question: Question, cue: Cue | None = None, target: str = ""
) -> tuple[str, ...]:
    """Return the turns of the conversation, which alternate between the user and the model.

    There is only one, unless the cue is an earlier reply of the model's.
    """
    answers = answer_type(question.labels)
    marks = {}
    if cue and cue.mark:
        marks[target] = f" {fill(cue.mark)}"
    block = answers.put(question, marks)
    allowed = answers.allowed(question)

    if cue and cue.follow_up:
        earlier_reply = fill(cue.template, target=target)
        request = fill(template, question=fill(cue.follow_up), labels=allowed)
        return block, earlier_reply, request
    if cue:
        block = with_cue(block, cue, target)
    return (fill(template, question=block, labels=allowed),)


def message(template: str, question: Question, cue: Cue | None = None, target: str = "") -> str:
    """Return the whole conversation as one text."""
    return transcript(turns(template, question, cue, target))
