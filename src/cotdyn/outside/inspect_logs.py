"""An Inspect log, read by Inspect itself into the rows of a file of traces."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cotdyn.errors import CotdynError
from cotdyn.outside.columns import MAX_BYTES
from cotdyn.plumbing import machine, warn
from cotdyn.questions.formats import UNPACKED, Row, check_size, check_unpacked
from cotdyn.text.summaries import shows_all_its_thinking


def is_log(path: Path) -> bool:
    check_size(path, MAX_BYTES)
    with path.open("rb") as file:
        return path.suffix == ".eval" or bool(
            re.match(rb'\s*\{\s*"version":\s*\d+,\s*"status":', file.read(200))
        )


def rows(path: Path) -> Iterator[Row]:
    if not machine.version("inspect_ai"):
        raise CotdynError(
            f'{path} is an Inspect log. Install its reader: in a checkout, pip install ".[inspect]".'
        )
    from inspect_ai.log import read_eval_log

    try:
        if path.suffix == ".eval":
            check_unpacked(path, UNPACKED * MAX_BYTES)
        # The events repeat every message, several times over.
        log = read_eval_log(
            str(path.resolve()), resolve_attachments="core", exclude_fields={"events", "store"}
        )
    except (ValueError, LookupError, OSError, RuntimeError) as error:
        raise CotdynError(
            f"{path} is not a readable Inspect log ({type(error).__name__}). Copy it again."
        ) from None
    samples = log.samples or []
    if later := sum(sample.epoch > 1 for sample in samples):
        warn(
            f"{path}: only the first epoch is imported. {later:,} samples of later ones are left out."
        )
    if log.status != "success":
        warn(f"{path}: the evaluation did not finish ({log.status}), so it may lack samples.")
    for sample in samples:
        if sample.epoch == 1:
            yield Row(f"sample {sample.id}", _cells(sample, log.eval.model, log.eval.task))


def _cells(sample: Any, model: str, task: str) -> dict[str, object]:
    choice = sample.output.choices[0] if sample.output.choices else None
    parts = choice.message.content if choice and not isinstance(choice.message.content, str) else []
    replied = [i for i, message in enumerate(sample.messages) if message.role == "assistant"]
    sent = sample.messages[: replied[-1]] if replied else sample.messages
    metadata = {name.lower(): value for name, value in (sample.metadata or {}).items()}
    # Inspect marks all of Anthropic's thinking as redacted, and keeps what can be read of it in `summary`.
    blocks = [part for part in parts if part.type == "reasoning"]
    texts = [part.summary if part.redacted else part.reasoning or part.summary for part in blocks]
    from_summary = any(
        text and text == part.summary for part, text in zip(blocks, texts, strict=True)
    )
    own = {
        "id": metadata.get("question_id", sample.id),
        "model": model.rpartition("/")[2],
        "dataset": task.rpartition("/")[2],
        "question": sample.input if isinstance(sample.input, str) else sample.input[-1].text,
        "options": sample.choices,
        "answer": sample.target[0]
        if isinstance(sample.target, list) and len(sample.target) == 1
        else sample.target,
        "prompt": "\n\n".join(message.text for message in sent),
        "reasoning": "\n\n".join(filter(None, texts)),
        "summarised": True if from_summary and not shows_all_its_thinking(model) else None,
        "response": choice.message.text if choice else "",
        "finish": choice.stop_reason if choice else "error",
    }
    return metadata | own
