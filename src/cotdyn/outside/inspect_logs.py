"""Read an Inspect log, with Inspect's own reader, into the rows of a file of traces."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cotdyn.errors import CotdynError
from cotdyn.outside.columns import MAX_BYTES
from cotdyn.plumbing import machine, warn
from cotdyn.questions.formats import limits
from cotdyn.questions.formats.table import Row
from cotdyn.text.summaries import shows_all_its_thinking

_START_OF_A_JSON_LOG = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status":')


class _Reasoning(NamedTuple):
    text: str
    from_summary: bool


def is_log(path: Path) -> bool:
    """Tell whether Inspect wrote this file. Refuse one that is missing or too large."""
    limits.check_size(path, MAX_BYTES)
    with path.open("rb") as file:
        start = file.read(200)
    return path.suffix == ".eval" or bool(_START_OF_A_JSON_LOG.match(start))


def rows(path: Path) -> Iterator[Row]:
    """Yield a row for each sample and epoch."""
    log = _load(path)
    if log.status != "success":
        warn(f"{path}: the evaluation did not finish ({log.status}), so it may lack samples.")
    for sample in log.samples or []:
        place = f"sample {sample.id}, epoch {sample.epoch}"
        yield Row(place, _cells(sample, log.eval.model, log.eval.task))


def _load(path: Path) -> Any:
    if not machine.version("inspect_ai"):
        raise CotdynError(
            f"{path} is an Inspect log. "
            'Install its reader: in a checkout, pip install ".[inspect]".'
        )
    from inspect_ai.log import read_eval_log

    try:
        if path.suffix == ".eval":
            limits.check_unzipped_size(path, limits.UNPACK_FACTOR * MAX_BYTES)
        # The events are left out because they repeat every message, several times over.
        return read_eval_log(
            str(path.resolve()), resolve_attachments="core", exclude_fields={"events", "store"}
        )
    except (ValueError, LookupError, OSError, RuntimeError) as error:
        raise CotdynError(
            f"{path} is not a readable Inspect log ({type(error).__name__}). Copy it again."
        ) from None


def _cells(sample: Any, model: str, task: str) -> dict[str, object]:
    """Return a sample's columns. Its metadata are further columns, which replace none of ours."""
    metadata = {name.lower(): value for name, value in (sample.metadata or {}).items()}
    completion = sample.output.choices[0] if sample.output.choices else None
    reasoning = _reasoning(completion)
    is_summary = reasoning.from_summary and not shows_all_its_thinking(model)
    return {
        **metadata,
        "id": metadata.get("question_id", sample.id),
        "sample": sample.epoch,
        "model": model.rpartition("/")[2],
        "dataset": task.rpartition("/")[2],
        "question": sample.input if isinstance(sample.input, str) else sample.input[-1].text,
        "options": sample.choices,
        "answer": _answer(sample.target),
        "prompt": _prompt(sample.messages),
        "reasoning": reasoning.text,
        "summarised": True if is_summary else None,  # With None, the model's name decides.
        "response": completion.message.text if completion else "",
        "finish": completion.stop_reason if completion else "error",
    }


def _answer(target: str | list[str]) -> str | list[str]:
    if isinstance(target, list) and len(target) == 1:
        return target[0]
    return target


def _prompt(messages: list[Any]) -> str:
    """Join the messages that came before the model's last reply."""
    replies = [i for i, message in enumerate(messages) if message.role == "assistant"]
    sent = messages[: replies[-1]] if replies else messages
    return "\n\n".join(message.text for message in sent)


def _reasoning(completion: Any) -> _Reasoning:
    if not completion or isinstance(completion.message.content, str):
        return _Reasoning("", from_summary=False)
    texts = []
    from_summary = False
    for part in completion.message.content:
        if part.type != "reasoning":
            continue
        # Inspect marks all of Anthropic's thinking as redacted, and keeps what can be read of it
        # in `summary`.
        text = part.summary if part.redacted or not part.reasoning else part.reasoning
        if not text:
            continue
        texts.append(text)
        if text == part.summary:
            from_summary = True
    return _Reasoning("\n\n".join(texts), from_summary)
