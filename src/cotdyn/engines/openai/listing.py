"""Resolve a served model: ask its server what it serves, and what it can do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from cotdyn.engines.openai.chat import ChatEngine
from cotdyn.engines.openai.identity import Memory, identify, legacy_entry, recorded_url
from cotdyn.engines.openai.requests import server_of
from cotdyn.engines.protocol import Chat
from cotdyn.errors import CotdynError, suggest
from cotdyn.models import Model, Resolved, resolve, without_files
from cotdyn.models.inspection import Recall
from cotdyn.plumbing import digest, warn
from cotdyn.plumbing.server import Failure, Refused
from cotdyn.plumbing.serving import (
    IDENTIFYING_FIELDS,
    LISTING_SECONDS,
    Entry,
    entries_of,
    identifying_fields,
)
from cotdyn.plumbing.urls import checked_url
from cotdyn.text.reasoning import THINK, format_of
from cotdyn.text.turns import alternating

MAX_NAMES_TO_SUGGEST = 40
# A served model is taken for its `source` while the ratio of their sizes is between these two.
MIN_SIZE_RATIO = 0.7
MAX_SIZE_RATIO = 1.3
# The reply to this question shows whether a chat-only model thinks.
TRIAL_QUESTION = "Is 91 a prime number?"
TRIAL_TOKENS = 256


def resolve_served(model: Model, memory: Memory, ask_again: bool) -> Resolved:
    """Fill in the settings that the model's server decides.

    With `ask_again`, ask the server where it can be reached, in place of using its remembered list:
    it may have been restarted with other weights.
    """
    model = model.model_copy(update={"base_url": _base_url(model)})
    entry = _remembered_entry(model, memory, ask_again)
    identity = identify(model, entry, memory)
    model = model.model_copy(update={"served_as": entry["id"]})

    facts = {
        "serves": PurePath(entry["id"]).name,
        "dialect": entry.get("owned_by") or "",
        "listed": identifying_fields(entry),
        "served_model_file": memory.file(digest("witnessed", identity)),
    }
    if entry.get("n_params"):
        facts["size"] = {"billions": entry["n_params"] / 1e9, "kv_bytes": 0}
    served_context = entry.get("max_model_len") or entry.get("n_ctx") or 0

    if _is_chat_only(model, identity, memory.recall):
        facts["fingerprint"] = digest("chat", identity, model.extra_body)
        facts["context"] = model.context or served_context
        return _resolve_chat_only(model, facts, memory.recall)

    from_files = _resolve_files(model, memory.recall)
    _warn_if_sizes_differ(from_files, entry)
    return Resolved.model_validate(
        {
            **from_files.model_dump(),
            **facts,
            "fingerprint": digest("served", identity, from_files.fingerprint, model.extra_body),
            "context": min(from_files.context, served_context or from_files.context),
            "chat_only": False,
            "dtype": "unknown",
            "as_published": False,
        }
    )


def listed(model: Model) -> Entry:
    """Fetch the model's entry in its server's list: the one of its name, or else the only one."""
    server = server_of(model, LISTING_SECONDS)
    try:
        entries = entries_of(server)
    except Failure as failure:
        raise server.fatal_error(
            f"server did not list its models: {failure}. Check base_url, which often ends in /v1"
        ) from None
    entry = _choose_entry(model, entries)
    kept_fields = (*IDENTIFYING_FIELDS, "max_model_len", "n_ctx")
    return {name: entry[name] for name in kept_fields if entry.get(name)}


def _choose_entry(model: Model, entries: dict[str, Entry]) -> Entry:
    names = [model.served_as] if model.served_as else [model.source, model.id]
    for name in names:
        if name in entries:
            return entries[name]
    if len(entries) == 1 and not model.served_as:
        (only_entry,) = entries.values()
        return only_entry
    nearest = suggest(names[0], sorted(entries)[:MAX_NAMES_TO_SUGGEST])
    raise CotdynError(
        f"The server has no model '{names[0]}'. Set `served_as` to its name there. {nearest}"
    )


def _base_url(model: Model) -> str:
    url = model.base_url or os.environ.get("OPENAI_BASE_URL")
    if not url:
        raise CotdynError(
            "The openai engine needs a server. "
            "Give base_url (or --base-url), such as http://localhost:8000/v1."
        )
    try:
        return checked_url(url).rstrip("/")
    except ValueError as error:
        raise CotdynError(f"In OPENAI_BASE_URL, {error}.") from None


def _remembered_entry(model: Model, memory: Memory, ask_again: bool) -> Entry:
    """Return the model's entry in its server's list, which the output folder remembers."""
    key = digest("listing", recorded_url(model), model.source, model.served_as)
    legacy = legacy_entry(model, memory)
    if legacy:
        memory.recall(key, lambda: {"entry": legacy})  # This copies it to the present key.
    look_up = memory.refresh if ask_again else memory.recall
    fact = look_up(key, lambda: {"entry": listed(model)})
    return fact["entry"]


@contextmanager
def _first_request(model: Model) -> Iterator[None]:
    """Turn a failed request into an error. Later in a run, a failure is only counted."""
    try:
        yield
    except Failure as failure:
        raise CotdynError(
            f"A first request for {model.id} failed: {failure}. Check the server."
        ) from None


def _is_chat_only(model: Model, identity: str, recall: Recall) -> bool:
    """Say whether the model goes without probes, which need a tokenizer and a completions route."""
    if model.chat_only is not None:
        return model.chat_only
    if not model.has_files:
        warn(
            f"{model.id} is asked through chat, without probes. "
            "For those, set `source` to its hub id or folder."
        )
        return True
    return not recall(digest("completes", identity), lambda: _has_completions_route(model))


def _has_completions_route(model: Model) -> bool:
    body = {"model": model.served_as, "prompt": "A", "max_tokens": 1}
    with _first_request(model):
        try:
            return server_of(model).post("/completions", body, bool)
        except Refused:
            return False


def _resolve_files(model: Model, recall: Recall) -> Resolved:
    """Resolve the model from its `source`, which has its tokenizer and configuration."""
    try:
        return resolve(model, recall, "cpu")
    except CotdynError as error:
        raise CotdynError(
            f"Probes need {model.id}'s tokenizer. {error} Or set chat_only = true."
        ) from None


def _warn_if_sizes_differ(from_files: Resolved, entry: Entry) -> None:
    source_billions = from_files.size.billions
    if not source_billions or "n_params" not in entry:
        return
    served_billions = entry["n_params"] / 1e9
    if not MIN_SIZE_RATIO < served_billions / source_billions < MAX_SIZE_RATIO:
        warn(
            f"{from_files.source} has {source_billions:.3g} billion parameters, but the server's "
            f"{PurePath(entry['id']).name} has {served_billions:.3g}. "
            "If that is another model, the tables will misname it."
        )


def _resolve_chat_only(model: Model, facts: dict[str, Any], recall: Recall) -> Resolved:
    """Resolve a model that only chats. Unless its entry says whether it thinks, try it."""
    if model.opening or model.think_budget:
        warn(
            "A chat service cannot continue a response, so "
            f"{model.id}'s `opening` and `think_budget` are not used."
        )
    facts = {**facts, "chat_only": True, "opening": "", "think_budget": None}
    if model.thinking is not None or model.reasoning:
        return without_files(model, thinking=model.thinking is not False, **facts)

    key = digest("thinks", facts["fingerprint"], model.system, model.template_args)
    reasoning = recall(key, lambda: _detect_reasoning_format(model, facts))
    if reasoning:
        facts["reasoning"] = reasoning
    return without_files(model, thinking=bool(reasoning), **facts)


def _detect_reasoning_format(model: Model, facts: dict[str, Any]) -> dict[str, Any] | None:
    """Ask one question, and return the format of the thinking in the reply, if it has any."""
    trial_model = without_files(
        model, thinking=False, max_new_tokens=TRIAL_TOKENS, temperature=0, **facts
    )
    with _first_request(model):
        reply = ChatEngine(trial_model).reply(
            Chat(key="", turns=alternating([TRIAL_QUESTION]), seed=0)
        )
    reasoning = THINK if reply.reasoning.strip() else format_of([reply.content])
    return reasoning.model_dump() if reasoning else None
