"""Resolve a model entry: pin its weights, and fill in the settings that its own files decide."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cotdyn.errors import CotdynError
from cotdyn.models.entry import NAME_THE_BASE, PAPER_GROUPS, Model, catalogue
from cotdyn.models.inspection import Recall, folder_digest, inspect
from cotdyn.models.resolved import Resolved, default_settings
from cotdyn.plumbing import digest, hub, warn
from cotdyn.text import templates
from cotdyn.text.reasoning import FORMATS, THINK, Reasoning

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

COMMIT_HASH = re.compile(r"[0-9a-f]{40}")
# This is part of the keys of adapters' records. engines/merging.py says when to raise it.
MERGING_VERSION = 1


def open_tokenizer(*folders: Path) -> "Tokenizer":
    """Open the tokenizer of a model's `folders()`. Only then is transformers imported."""
    hub.require("transformers")
    from cotdyn.models.tokenizer import Tokenizer

    return Tokenizer(*folders)


def resolve(model: Model, recall: Recall, device: str) -> Resolved:
    """Pin the model's weights, and fill in each setting that its entry leaves open."""
    if not model.has_files:
        raise CotdynError(
            f"'{model.source}' is not a folder or a hub id, so only a server can run it. "
            "Give its base_url."
        )
    if model.is_local:
        fingerprint = folder_digest(Path(model.source), recall)
    else:
        fingerprint = f"{model.source}@{model.revision}"
    if model.base:
        of_base, revision = _pin_base(model.base, model.is_adapter, recall)
        fingerprint = digest(fingerprint, of_base, MERGING_VERSION if model.is_adapter else None)
        model = model.model_copy(update={"revision": revision})

    if _is_fully_specified(model):
        settings = model.model_dump(exclude_none=True)
        if not _is_in_catalogue(model):
            settings |= _thinking_settings(model, fingerprint, recall, known=settings)
    else:
        fingerprint, settings = _complete_from_files(model, fingerprint, recall)

    return Resolved.model_validate(
        {
            **default_settings(settings["thinking"]),
            "fingerprint": fingerprint,
            "dtype": "bfloat16" if device == "cuda" else "float32",
            "as_published": _is_as_published(model),
            **settings,
        }
    )


def pin_key(model: Model, fingerprint: str, marks: tuple[str, str] = THINK.marks) -> str:
    """Return the key of the fact that holds a model's pinned revision, its context and its size."""
    return digest("model", fingerprint, marks, model.template_args, model.thinking is None)


def _pin_base(base: Model, weights: bool, recall: Recall) -> tuple[str, str | None]:
    """Return the fingerprint of a base's weights, or only of its tokenizer, and its commit."""
    if base.is_local:
        return folder_digest(Path(base.source), recall, weights), None
    unpinned = f"{base.source}@{base.revision}"
    try:
        if weights:
            # An entry for the base itself has the same key, and so gets the same commit.
            revision = recall(pin_key(base, unpinned), lambda: inspect(base))["revision"]
        else:
            revision = recall(digest("commit", unpinned), lambda: base.folder(weights=False).name)
    except CotdynError as error:
        raise CotdynError(
            f"{base.id} needs its base. {error} If that is not its base, give {NAME_THE_BASE}."
        ) from None
    return f"{base.source}@{revision}", revision


def _is_fully_specified(model: Model) -> bool:
    """Say whether the entry pins a commit, and gives all that would be read from its files."""
    if model.is_local or not COMMIT_HASH.fullmatch(model.revision or ""):
        return False
    return model.thinking is not None and model.context is not None and model.size is not None


def _is_in_catalogue(model: Model) -> bool:
    return any(known["source"] == model.source for known in catalogue().values())


def _is_as_published(model: Model) -> bool:
    """Say whether this is one of the paper's models, changed in nothing but its number of GPUs."""
    known = catalogue().get(model.id, {})
    if known.get("group") not in PAPER_GROUPS:
        return False
    return Model(id=model.id, gpus=model.gpus, **known) == model


def _complete_from_files(
    model: Model, fingerprint: str, recall: Recall
) -> tuple[str, dict[str, Any]]:
    """Return the fingerprint of the pinned weights, and the entry's settings with their facts."""
    # A branch is pinned when an output folder first meets it, so a resumed run keeps its weights.
    facts = recall(pin_key(model, fingerprint), lambda: inspect(model))
    revision = model.revision if model.base else facts["revision"]
    if not model.is_local:
        fingerprint = f"{model.source}@{revision}"

    settings = {**facts, **model.model_dump(exclude_none=True), "revision": revision}
    pinned_model = model.model_copy(update={"revision": revision})
    settings |= _thinking_settings(pinned_model, fingerprint, recall, known=settings)
    # Only the facts in older output folders say whether a model thinks.
    if model.thinking is None and "thinking" in facts:
        _warn_if_thinking_changed(model, before=facts["thinking"], now=settings["thinking"])
    return fingerprint, settings


def _warn_if_thinking_changed(model: Model, before: bool, now: bool) -> None:
    if before == now:
        return
    verb = "thinks" if now else "does not think"
    warn(
        f"{model.id}'s template says that it {verb}. Any records that this folder made with "
        f"thinking = {str(before).lower()} are kept, and that setting brings them back."
    )


def _thinking_settings(
    model: Model, fingerprint: str, recall: Recall, known: dict[str, Any]
) -> dict[str, Any]:
    """Return the settings that the chat template decides: whether the model thinks, and how."""
    if model.thinking is False:
        return {}
    try:
        template = _template_facts(model, fingerprint, recall)
    except CotdynError:
        # A machine with no engine or no model can still read the records, by what the entry or the
        # store says.
        if "thinking" in known:
            return {}
        raise

    thinks = {"thinking": True, "reasoning": template["reasoning"]}
    entry_wants_thinking = model.thinking or model.reasoning is not None
    if template["mode"] == "switched off" and "enable_thinking" not in model.template_args:
        if entry_wants_thinking:
            return {**thinks, "template_args": {**model.template_args, "enable_thinking": True}}
        warn(
            f"{model.id} can think, but its template leaves that off. "
            "Choose with thinking = true or false (with --model: --thinking or --no-thinking)."
        )
    if entry_wants_thinking or template["mode"] == "thinks":
        return thinks
    return {"thinking": False}


def _template_facts(model: Model, fingerprint: str, recall: Recall) -> dict[str, Any]:
    """Return the `reasoning` format and the `mode` that the model's chat template shows."""
    formats = [model.reasoning] if model.reasoning else list(FORMATS.values())
    format_keys = [reasoning.key() for reasoning in formats]
    key = digest(
        "template", templates.VERSION, fingerprint, model.system, model.template_args, format_keys
    )
    return recall(key, lambda: _read_template(model, formats))


def _read_template(model: Model, formats: list[Reasoning]) -> dict[str, Any]:
    tokenizer = open_tokenizer(*model.folders(weights=False))
    recognised = templates.recognise(tokenizer.template(model), formats)
    reasoning, mode = recognised or (model.format, "direct")
    return {"reasoning": reasoning.model_dump(), "mode": mode}
