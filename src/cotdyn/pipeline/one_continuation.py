"""Have a model go on from one step of a stored trace, for a notebook. Nothing is stored."""

from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cotdyn.engines import Engine
from cotdyn.errors import CotdynError
from cotdyn.models import Resolved
from cotdyn.pipeline import by_id
from cotdyn.plumbing.answer_kinds import CHOICE
from cotdyn.questions import open_labels
from cotdyn.records import Manifest, ModelInfo, ReadTrace, Trace
from cotdyn.stages.edits import start_of
from cotdyn.stages.generate import Ask, Generation
from cotdyn.stages.probe import as_prompted
from cotdyn.stages.read import read
from cotdyn.store import manifests

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer


class Continued(NamedTuple):
    """A continued trace, whole. Each field is like the column of that name in `cotdyn.load`."""

    response: str
    finish: str
    answer: str | None
    cot: str
    step_ends: list[int]
    probe_prefix: str


def continue_trace(
    engine: Engine,
    folder: Path,
    row: Any,
    step: int,
    text: str | None,
    seed: int,
    settings: dict[str, object],
) -> Continued:
    """`settings` replace those that the row's model had in its run."""
    manifest = manifests.read(folder)
    _check_row(row, manifest)
    _check_step(step, text, len(row.step_ends))
    info = manifest.model(row.model)
    model = _local_model(info, settings)
    source = _in_template(engine.tokenizer, model, info, _source(row, model, manifest))

    start = start_of(engine.tokenizer, model, source, step, {} if text is None else {step: text})
    prompt = source.trace.prompt
    labels = source.trace.labels
    ask = Ask("", row.dataset, row.question_id, labels, prompt, seed, start=start, prompt=prompt)
    (trace,) = Generation(engine, model, [ask])
    assert isinstance(trace, Trace), "No probe was asked for."
    whole = ReadTrace(trace, read(trace, model, manifest.steps, manifest.language))
    return Continued(
        response=trace.response,
        finish=trace.finish,
        answer=whole.reading.answer,
        cot=whole.cot,
        step_ends=whole.reading.step_ends,
        probe_prefix=whole.probe_prefix,
    )


def _check_row(row: Any, manifest: Manifest) -> None:
    name = getattr(row, "model", None)
    if not isinstance(name, str) or name not in [model.id for model in manifest.models]:
        raise CotdynError("Give one row of cotdyn.load for the same folder, as traces.iloc[0].")
    if not isinstance(row.prompt, str):
        raise CotdynError(
            f"A bundle has no text of {row.dataset}. Use the run that it was made of."
        )
    if by_id.is_withheld(row.prompt, row.dataset, row.question_id):
        raise CotdynError(
            "This trace's prompt only names its question. Build the run again with --data "
            "(in Python, data=FOLDER), and then load it."
        )


def _check_step(step: object, text: object, steps: int) -> None:
    if not isinstance(step, Integral) or not 0 <= int(step) <= steps:
        raise CotdynError(f"This trace has {steps} steps. Give a `step` from 0 to {steps}.")
    if text is not None and (step == 0 or not isinstance(text, str)):
        raise CotdynError("`text` replaces a step. Give a string, and a `step` from 1.")


def _local_model(info: ModelInfo, settings: dict[str, object]) -> Resolved:
    """Return the run's entry, as one that is now loaded here and shows all that it writes."""
    local = {"serves": "", "imported": False, "chat_only": None}
    try:
        return Resolved.model_validate(info.settings | local | settings)
    except ValueError:
        raise CotdynError("`temperature` and `max_new_tokens` must be numbers.") from None


def _source(row: Any, model: Resolved, manifest: Manifest) -> ReadTrace:
    """Return the row as a trace, with the steps that the row shows."""
    labels = tuple(row.labels) if row.answers == CHOICE else open_labels(row.answers)
    trace = Trace.of("", labels, row.prompt, row.prompt, row.response, row.finish)
    cot_start = len(row.probe_prefix) - len(row.prompt)
    reading = replace(
        read(trace, model, manifest.steps, manifest.language),
        cot_start=cot_start,
        cot_end=cot_start + len(row.cot),
        step_ends=list(row.step_ends),
    )
    return ReadTrace(trace, reading)


def _in_template(
    tokenizer: "Tokenizer", model: Resolved, info: ModelInfo, source: ReadTrace
) -> ReadTrace:
    """Put a bare prompt in the engine's chat template, and refuse one that is in another."""
    _, _, after_message = tokenizer.chat("?", model).rpartition("?")
    if after_message.strip() and after_message in source.trace.prompt:
        return source
    if info.second_hand:
        return as_prompted(tokenizer, model, source)
    if after_message.strip():
        raise CotdynError(
            f"This engine has another chat template than {info.id} had. Open the same model."
        )
    return source
