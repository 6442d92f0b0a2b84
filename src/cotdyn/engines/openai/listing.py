"""Resolve a served model: ask its server what it serves, and what it can do."""

import os
from pathlib import PurePath
from typing import Any

from cotdyn.engines.openai import trials
from cotdyn.engines.openai.identity import Memory, identify, legacy_entry, recorded_url
from cotdyn.engines.openai.requests import server_of
from cotdyn.errors import CotdynError, suggest
from cotdyn.models import Model, Resolved, resolve, without_files
from cotdyn.models.inspection import Recall
from cotdyn.models.resolved import default_settings
from cotdyn.plumbing import digest, warn
from cotdyn.plumbing.server import Failure
from cotdyn.plumbing.serving import (
    IDENTIFYING_FIELDS,
    LISTING_SECONDS,
    Entry,
    NoList,
    entries_of,
    identifies_weights,
    identifying_fields,
    without_version,
)
from cotdyn.plumbing.urls import checked_url

MAX_NAMES_TO_SUGGEST = 40
# A served model is taken for its `source` while the ratio of their sizes is between these two.
MIN_SIZE_RATIO = 0.7
MAX_SIZE_RATIO = 1.3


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


def check_still_served(model: Resolved) -> None:
    """Raise an error unless the server has the model now, and says as much of it as before."""
    entry = _find_entry(model, may_try_name=True)
    if identifies_weights(model.listed) and not identifies_weights(entry):
        raise CotdynError(
            f"{model.id}'s server no longer lists its weights, so they may be others. "
            "Check the server, or start anew with another --out."
        )


def _find_entry(model: Model, may_try_name: bool) -> Entry:
    """Fetch the model's entry in its server's list: the one of its name, or else the only one.

    A model that is not listed may still answer to its name, which is then all of its entry.
    """
    entries = _entries(model)
    names = [model.served_as] if model.served_as else [model.source, model.id]
    if len(entries) == 1 and not model.served_as:
        names.extend(entries)
    kept_fields = (*IDENTIFYING_FIELDS, "max_model_len", "n_ctx")
    for name in names:
        if name in entries:
            entry = entries[name]
            return {field: entry[field] for field in kept_fields if entry.get(field)}

    name = model.served_as or (model.id if model.is_local else model.source)
    # A self-hosted server lists all that it has, and may answer to any name with another model.
    is_self_hosted = len(entries) == 1 or any(map(identifies_weights, entries.values()))
    if may_try_name and not is_self_hosted and _answers_to(model, name, has_list=bool(entries)):
        return {"id": name}
    nearest = suggest(name, sorted(entries)[:MAX_NAMES_TO_SUGGEST])
    raise CotdynError(
        f"The server has no model '{name}'. Set `served_as` to its name there. {nearest}"
    )


def _entries(model: Model) -> dict[str, Entry]:
    server = server_of(model, LISTING_SECONDS)
    try:
        return entries_of(server)
    except NoList:
        return {}
    except Failure as failure:
        raise server.fatal_error(
            f"server did not list its models: {failure}. Check the server"
        ) from None


def _answers_to(model: Model, name: str, has_list: bool) -> bool:
    """Try a name. If the server's list lacks it, the reply must also give that name."""
    try:
        answered = trials.answering_model(model, name)
    except Failure as failure:
        if has_list:
            return False
        raise CotdynError(
            f"{model.id}'s server lists no models, and a request for '{name}' failed: {failure}. "
            "Check base_url, which often ends in /v1, and `served_as`."
        ) from None
    return not has_list or _short_name(answered) == _short_name(name)


def _short_name(name: str) -> str:
    return without_version(PurePath(name).name)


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
    # A bare name must not replace a remembered entry, or the records' keys would change.
    is_new = memory.known(key) is None
    fact = look_up(key, lambda: {"entry": _find_entry(model, may_try_name=is_new)})
    return fact["entry"]


def _is_chat_only(model: Model, identity: str, recall: Recall) -> bool:
    """Say whether the model goes without probes, which need a tokenizer and a completions route."""
    if model.chat_only is not None:
        return model.chat_only
    if not model.has_files:
        cause = "For those, set `source` to its hub id or folder."
    elif not recall(digest("completes", identity), lambda: trials.takes_token_ids(model)):
        cause = "Its server does not take prompts as token ids."
    else:
        return False
    warn(f"{model.id} is asked through chat, without probes. {cause}")
    return True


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
    reasoning = recall(key, lambda: trials.thinking_of(model, facts))
    if reasoning == trials.HIDDEN:
        # The hidden tokens count against the limit, so it gets as many as a model that shows them.
        limit = model.max_new_tokens or default_settings(thinking=True)["max_new_tokens"]
        return without_files(model, False, max_new_tokens=limit, hides_reasoning=True, **facts)
    if reasoning:
        facts["reasoning"] = reasoning
    return without_files(model, thinking=bool(reasoning), **facts)
