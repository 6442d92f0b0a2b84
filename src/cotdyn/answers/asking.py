"""Put a question to a model: the question, perhaps a cue, and the instructions."""

from cotdyn.answers import answer_type
from cotdyn.errors import CotdynError
from cotdyn.questions import Question, is_open
from cotdyn.text.language import ENGLISH, Language
from cotdyn.text.prompts import Cue, fill, with_remark
from cotdyn.text.turns import MODEL, SYSTEM, TOOL, USER, Turn, transcript


def block_of(question: Question) -> str:
    """Return the question as the model sees it, with no cue and no instructions."""
    return answer_type(question.labels).put(question)


def turns(
    template: str,
    question: Question,
    cue: Cue | None = None,
    target: str = "",
    language: Language = ENGLISH,
) -> tuple[Turn, ...]:
    """Return the conversation. It is one turn of the user's, unless the cue is in another."""
    answers = answer_type(question.labels)
    allowed = answers.allowed(question, language)

    def request(text: str) -> Turn:
        return Turn(USER, fill(template, question=text, labels=allowed))

    if cue is None:
        return (request(answers.put(question)),)

    marks = {target: f" {fill(cue.mark)}"} if cue.mark else {}
    block = answers.put(question, marks)
    remark = _remark(cue, question, target)
    if cue.position == "system":
        return Turn(SYSTEM, remark), request(block)
    if cue.position not in ("earlier", "tool"):
        return (request(with_remark(block, remark, cue.position)),)

    cued_turn = Turn(TOOL if cue.position == "tool" else MODEL, remark)
    if cue.follow_up:
        return Turn(USER, block), cued_turn, request(fill(cue.follow_up))
    return request(block), cued_turn


def message(
    template: str,
    question: Question,
    cue: Cue | None = None,
    target: str = "",
    language: Language = ENGLISH,
) -> str:
    """Return the whole conversation as one text."""
    return transcript(turns(template, question, cue, target, language))


def _remark(cue: Cue, question: Question, target: str) -> str:
    """Return the cue's words for this question."""
    if is_open(question.labels):
        if cue.mark:
            raise CotdynError(
                f"The cue '{cue.id}' marks an option, and question '{question.id}' has none. "
                "Leave that cue out of its dataset's `cues`."
            )
        values = {"target": target, "option": target}
    else:
        option = question.options[question.labels.index(target)] if target else ""
        values = {"target": target, "option": option}
    if cue.column:
        values["text"] = _text_from_column(cue, question, values)
    return fill(cue.template_for(is_open(question.labels)), **values)


def _text_from_column(cue: Cue, question: Question, values: dict[str, str]) -> str:
    """A cell is text, braces and all. Only the two placeholders in it are filled."""
    text = dict(question.cue_texts)[str(cue.column)]
    names_target = any(f"{{{name}}}" in text + cue.template for name in values)
    if not (names_target or question.cue_target or cue.target or cue.placebo):
        raise CotdynError(
            f"The text of the cue '{cue.id}' for question '{question.id}' has no {{target}}, so "
            "it is not known where it points. Name the column that says so: "
            'columns = { cue_target = "NAME" }.'
        )
    parts = [part.replace("{option}", values["option"]) for part in text.split("{target}")]
    return values["target"].join(parts)
