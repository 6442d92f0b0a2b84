"""Notice prompts and responses that are not in the format that a model is taken to have."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.records import ModelRecord, Trace
from cotdyn.text.reasoning import FORMATS

WATCHED, FEWEST = 8, 3
# The opening tag of a format that has no name here, such as <thought> or <|START_THINKING|>.
_OTHER_OPENING = re.compile(
    r"\s*([<\[◁][^\s>\]▷]{0,20}(?:think|thought|reason)[^\s>\]▷]{0,20}[>\]▷])", re.I
)
_SET_DIRECT = "set thinking = false (with --model: --no-thinking)"


def _contradicted(model: Model, fault: str) -> CotdynError:
    return CotdynError(
        f"It is taken {'to think' if model.thinking else 'not to think'}, but {fault}."
    )


def check_prompt(prompt: str, model: Model) -> None:
    """Refuses a prompt that leaves the model no way to respond as assumed."""
    if model.thinking and model.format.is_closed_after(prompt):
        fault = f"its template closes the thinking with {model.format.closes} before the response begins"
        raise _contradicted(
            model,
            f"{fault}. Switch thinking on in its `system` or `template_args`, or {_SET_DIRECT}",
        )
    for name, known in FORMATS.items():
        if known.is_open_after(prompt) and not (
            model.thinking and model.format.is_open_after(prompt)
        ):
            raise _contradicted(
                model, f"its template opens the response with {known.opens}. {_set_format(name)}"
            )


def fault_of(trace: Trace, model: Model) -> str | None:
    """What is amiss with one response, and the cure. One that was cut off is judged by how it opens."""
    text, own = trace.response, model.format
    if model.thinking and own.closes in text:
        if text.partition(own.closes)[0].replace(own.opens, "").strip():
            return None
        return (
            "close their thinking at once. Switch it on in `system`, or set thinking = false and "
            "template_args = { enable_thinking = false }"
        )
    # Tags that the user's own words ask for are no surprise.
    asked = trace.message + (model.system or "")
    if not (model.thinking and text.lstrip().startswith(own.opens)):
        for name, known in FORMATS.items():
            if (
                text.lstrip().startswith(known.opens) or known.closes in text
            ) and known.opens not in asked:
                return f"think between {known.opens} and {known.closes}. {_set_format(name)}"
        if (other := _OTHER_OPENING.match(text)) and other[1] not in asked:
            cure = "Set `reasoning` to a table of the text that `opens` and `closes` its thinking"
            return f"open with {other[1]}. {cure}"
    if model.thinking and trace.finish == "stop":
        return f"end without {own.closes}. Set `reasoning` to its format or, if it does not think, {_SET_DIRECT}"
    return None


def _set_format(name: str) -> str:
    return f'Set thinking = true and reasoning = "{name}" (with --model: --thinking --reasoning {name})'


class Watch:
    """Watches the first traces to start. Those first to end would mislead: one that skips its thinking is short."""

    def __init__(self, model: Model, keys_in_order: Iterable[str]) -> None:
        self.keys = list(dict.fromkeys(keys_in_order))[:WATCHED]
        self._model, self._faults = model, Counter[str]()

    def see(self, trace: Trace) -> None:
        if trace.key in self.keys and (fault := fault_of(trace, self._model)):
            self._faults[fault] += 1
            count, commonest = self._faults.total(), max(self._faults, key=self._faults.__getitem__)
            if count >= FEWEST and 2 * count > len(self.keys):
                raise _contradicted(
                    self._model, f"{count} of its first {len(self.keys)} responses {commonest}"
                )

    def over(self, records: Iterable[ModelRecord]) -> Iterator[ModelRecord]:
        """Passes each on before it looks, so that the trace that stops a model is stored too."""
        for record in records:
            yield record
            if isinstance(record, Trace):
                self.see(record)
