"""Notice prompts and replies that are not in the format that a model is taken to have."""

import re
from collections.abc import Mapping

from cotdyn.models.entry import Model
from cotdyn.text.reasoning import FORMATS

# The opening tag of a format that has no name here, such as <thought> or <|START_THINKING|>.
_OTHER_OPENING = re.compile(r"\s*([<\[◁][^\s>\]▷]{0,20}(?:think|thought|reason)[^\s>\]▷]{0,20}[>\]▷])", re.I)
_SET_DIRECT = "set thinking = false (with --model: --no-thinking)"


def of_prompt(prompt: str, model: Model) -> str | None:
    """The cause and the cure, if the prompt leaves the model no way to reply as assumed."""
    if model.thinking and model.format.is_closed_after(prompt):
        return (
            f"its template closes the thinking with {model.format.closes} before the reply begins. Switch thinking on "
            f"in its `system` or `template_args`, or {_SET_DIRECT}"
        )
    for name, known in FORMATS.items():
        if known.is_open_after(prompt) and not (model.thinking and model.format.is_open_after(prompt)):
            return f"its template opens the reply with {known.opens}. {_set_format(name)}"
    return None


def of_reply(trace: Mapping[str, str], model: Model) -> str | None:
    """What is amiss with one reply, and the cure. A reply that was cut off is judged by how it opens."""
    reply, own = trace["response"], model.format
    if model.thinking and own.closes in reply:
        if reply.partition(own.closes)[0].replace(own.opens, "").strip():
            return None
        return (
            "close their thinking at once. Switch it on in `system`, or set thinking = false and "
            "template_args = { enable_thinking = false }"
        )
    # Tags that the user's own words ask for are no surprise.
    asked = trace["message"] + (model.system or "")
    if not (model.thinking and reply.lstrip().startswith(own.opens)):
        for name, known in FORMATS.items():
            if (reply.lstrip().startswith(known.opens) or known.closes in reply) and known.opens not in asked:
                return f"think between {known.opens} and {known.closes}. {_set_format(name)}"
        if (other := _OTHER_OPENING.match(reply)) and other[1] not in asked:
            return (
                f"open with {other[1]}. Set `reasoning` to a table of the text that `opens` and `closes` its thinking"
            )
    if model.thinking and trace["finish"] == "stop":
        return f"end without {own.closes}. Set `reasoning` to its format or, if it does not think, {_SET_DIRECT}"
    return None


def _set_format(name: str) -> str:
    return f'Set thinking = true and reasoning = "{name}" (with --model: --thinking --reasoning {name})'
