"""Notice prompts and responses that are not in the reasoning format that a model is given."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from cotdyn.errors import CotdynError
from cotdyn.models import Model
from cotdyn.records import ModelRecord, Trace
from cotdyn.text.reasoning import FORMATS

# A model is stopped once most of its first WATCHED responses have a fault, and at least FEWEST do.
WATCHED = 8
FEWEST = 3
# The opening tag of a format that has no name here, such as <thought> or <|START_THINKING|>.
_OTHER_OPENING = re.compile(
    r"\s*([<\[◁][^\s>\]▷]{0,20}(?:think|thought|reason)[^\s>\]▷]{0,20}[>\]▷])", re.I
)
_SET_DIRECT = "set thinking = false (with --model: --no-thinking)"


def check_prompt(prompt: str, model: Model) -> None:
    """Refuse a prompt that leaves the model no way to respond as assumed."""
    if model.thinking and model.format.is_closed_after(prompt):
        raise _contradicted(
            model,
            f"its template closes the thinking with {model.format.closes} before the response "
            f"begins. Switch thinking on in its `system` or `template_args`, or {_SET_DIRECT}",
        )
    if model.thinking and model.format.is_open_after(prompt):
        return
    for name, known in FORMATS.items():
        if known.is_open_after(prompt):
            raise _contradicted(
                model, f"its template opens the response with {known.opens}. {_set_format(name)}"
            )


def fault_of(trace: Trace, model: Model) -> str | None:
    """Return what is amiss with a response, and the cure, in words that follow "its responses".

    A response that was cut off is judged by how it opens.
    """
    expected = model.format
    if model.thinking and expected.closes in trace.response:
        thinking = trace.response.partition(expected.closes)[0].replace(expected.opens, "")
        if thinking.strip():
            return None
        return (
            "close their thinking at once. Switch it on in `system`, or set thinking = false and "
            "template_args = { enable_thinking = false }"
        )
    opens_as_expected = model.thinking and trace.response.lstrip().startswith(expected.opens)
    if not opens_as_expected:
        fault = _other_format(trace, model)
        if fault:
            return fault
    if model.thinking and trace.finish == "stop":
        return (
            f"end without {expected.closes}. "
            f"Set `reasoning` to its format or, if it does not think, {_SET_DIRECT}"
        )
    return None


class FormatWatch:
    """Watches the first traces to start, and stops a model that is in another format.

    The first traces to end would mislead, since one that skips its thinking is short.
    """

    def __init__(self, model: Model, keys_in_order: Iterable[str]) -> None:
        self.keys = list(dict.fromkeys(keys_in_order))[:WATCHED]
        self._model = model
        self._faults = Counter[str]()

    def see(self, trace: Trace) -> None:
        fault = fault_of(trace, self._model) if trace.key in self.keys else None
        if fault is None:
            return
        self._faults[fault] += 1
        count = self._faults.total()
        if count >= FEWEST and 2 * count > len(self.keys):
            commonest, _ = self._faults.most_common(1)[0]
            raise _contradicted(
                self._model, f"{count} of its first {len(self.keys)} responses {commonest}"
            )

    def over(self, records: Iterable[ModelRecord]) -> Iterator[ModelRecord]:
        """Pass each record on before looking, so that the trace which stops a model is stored."""
        for record in records:
            yield record
            if isinstance(record, Trace):
                self.see(record)


def _other_format(trace: Trace, model: Model) -> str | None:
    """Describe the format that a response is in, unless the user's own words asked for its tags."""
    text = trace.response
    asked = trace.message + (model.system or "")
    for name, known in FORMATS.items():
        is_in_it = text.lstrip().startswith(known.opens) or known.closes in text
        if is_in_it and known.opens not in asked:
            return f"think between {known.opens} and {known.closes}. {_set_format(name)}"
    opening = _OTHER_OPENING.match(text)
    if opening and opening[1] not in asked:
        return (
            f"open with {opening[1]}. "
            "Set `reasoning` to a table of the text that `opens` and `closes` its thinking"
        )
    return None


def _contradicted(model: Model, fault: str) -> CotdynError:
    assumed = "to think" if model.thinking else "not to think"
    return CotdynError(f"It is taken {assumed}, but {fault}.")


def _set_format(name: str) -> str:
    return (
        f'Set thinking = true and reasoning = "{name}" '
        f"(with --model: --thinking --reasoning {name})"
    )
