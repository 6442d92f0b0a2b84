"""Resolve a served model: ask its server what it serves, and what it can do."""

import os
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, Protocol

from cotdyn.engines.openai.chat import ChatEngine
from cotdyn.engines.openai.requests import server_of
from cotdyn.engines.protocol import Chat
from cotdyn.errors import CotdynError, suggest
from cotdyn.models import Model, Resolved, resolve, without_files
from cotdyn.models.resolving import Recall
from cotdyn.plumbing import digest, warn
from cotdyn.plumbing.server import Failure, Refused
from cotdyn.plumbing.serving import (
    LISTING_SECONDS,
    TELLING,
    Entry,
    entries_of,
    telling,
    tells_weights,
)
from cotdyn.plumbing.urls import address_of, checked_url
from cotdyn.text.reasoning import THINK, format_of


class Memory(Protocol):
    """What an output folder remembers. `store.facts.Facts` is one."""

    def recall(self, key: str, work_out: Callable[[], Any]) -> Any: ...

    def refresh(self, key: str, work_out: Callable[[], Any]) -> Any: ...

    def known(self, key: str) -> Any: ...

    def count(self, fact: Any) -> int: ...

    def file(self, key: str) -> Path: ...


def resolve_served(model: Model, memory: Memory, ask_again: bool) -> Resolved:
    """With `ask_again`, the server is asked where it can be, since it may have been restarted with other weights."""
    model = model.model_copy(update={"base_url": _base_url(model)})
    recall = memory.recall
    said = _listing(model, memory, ask_again)
    identity = _identity(model, said, memory)
    model = model.model_copy(update={"served_as": said["id"]})
    facts = {"serves": PurePath(said["id"]).name, "dialect": said.get("owned_by") or ""}
    facts |= {"listed": telling(said), "witnessed": memory.file(digest("witnessed", identity))}
    facts |= (
        {"size": {"billions": said["n_params"] / 1e9, "kv_bytes": 0}}
        if said.get("n_params")
        else {}
    )
    limit = said.get("max_model_len") or said.get("n_ctx") or 0

    if model.chat_only is None and not model.has_files:
        warn(
            f"{model.id} is asked through chat, without probes. For those, set `source` to its hub id or folder."
        )
    chat_only = model.chat_only
    if chat_only is None:
        chat_only = not (
            model.has_files and recall(digest("completes", identity), lambda: _completes(model))
        )
    if chat_only:
        facts |= {
            "fingerprint": digest("chat", identity, model.extra_body),
            "context": model.context or limit,
        }
        return _chatting(model, facts, recall)
    try:
        own = resolve(model, recall, "cpu")
    except CotdynError as error:
        raise CotdynError(
            f"Probes need {model.id}'s tokenizer. {error} Or set chat_only = true."
        ) from None
    if (
        own.size.billions
        and not 0.7 < said.get("n_params", 1e9 * own.size.billions) / 1e9 / own.size.billions < 1.3
    ):
        cause = f"{model.source} has {own.size.billions:.3g} billion parameters, but the server's {facts['serves']} has"
        warn(
            f"{cause} {said['n_params'] / 1e9:.3g}. If that is another model, the tables will misname it."
        )
    facts["fingerprint"] = digest("served", identity, own.fingerprint, model.extra_body)
    facts |= {"context": min(own.context, limit or own.context), "chat_only": False}
    return Resolved.model_validate(
        own.model_dump() | facts | {"dtype": "unknown", "as_published": False}
    )


def _base_url(model: Model) -> str:
    if not (url := model.base_url or os.environ.get("OPENAI_BASE_URL")):
        raise CotdynError(
            "The openai engine needs a server. Give base_url (or --base-url), such as http://localhost:8000/v1."
        )
    try:
        return checked_url(url).rstrip("/")
    except ValueError as error:
        raise CotdynError(f"In OPENAI_BASE_URL, {error}.") from None


def _home(model: Model) -> str:
    """The address that its records go by."""
    return (model.moved_from or model.base_url or "").rstrip("/")


def _listed_before_addresses_counted(model: Model, memory: Memory) -> Entry | None:
    """Format 1 also holds records whose keys leave the address out. Only their runs left a fact under this key."""
    return memory.known(digest("server", _home(model), model.source, model.served_as))


def _listing(model: Model, memory: Memory, ask_again: bool) -> Entry:
    key = digest("listing", _home(model), model.source, model.served_as)
    if earlier := _listed_before_addresses_counted(model, memory):
        memory.recall(key, lambda: {"entry": earlier})
    remember = memory.refresh if ask_again else memory.recall
    return remember(key, lambda: {"entry": listed(model)})["entry"]


def _identity(model: Model, said: Entry, memory: Memory) -> str:
    """Two servers can describe different weights alike, so the address counts too."""
    description = [said.get(name) for name in TELLING]
    address = address_of(_home(model))
    earlier = _listed_before_addresses_counted(model, memory)
    if earlier and telling(earlier) == telling(said):
        if model.moved_from or memory.count(earlier) == 1:
            return digest(description, not tells_weights(said) and address.host)
        cause = f"This folder has records of {model.id} that several servers may have shared, so they are not used."
        warn(
            f'{cause} If they are all this one\'s, set moved_from = "{_home(model)}" in its entry.'
        )
    return digest(description, str(address))


def listed(model: Model) -> Entry:
    """The model's entry in its server's list: the one of its name, or else the only one."""
    server = server_of(model, LISTING_SECONDS)
    try:
        entries = entries_of(server)
    except Failure as failure:
        cause = f"server did not list its models: {failure}"
        raise server.lasting(f"{cause}. Check base_url, which often ends in /v1") from None
    names = [model.served_as] if model.served_as else [model.source, model.id]
    found = [entries[name] for name in names if name in entries]
    if not found and (model.served_as or len(entries) != 1):
        nearest = suggest(names[0], sorted(entries)[:40])
        raise CotdynError(
            f"The server has no model '{names[0]}'. Set `served_as` to its name there. {nearest}"
        )
    entry = (found or [*entries.values()])[0]
    return {name: entry[name] for name in (*TELLING, "max_model_len", "n_ctx") if entry.get(name)}


def _first_request(model: Model, request: Callable[[], Any]) -> Any:
    try:
        return request()
    except Failure as failure:
        raise CotdynError(
            f"A first request for {model.id} failed: {failure}. Check the server."
        ) from None


def _completes(model: Model) -> bool:
    def request() -> bool:
        try:
            return server_of(model).post(
                "/completions", {"model": model.served_as, "prompt": "A", "max_tokens": 1}, bool
            )
        except Refused:
            return False

    return _first_request(model, request)


def _chatting(model: Model, facts: dict[str, Any], recall: Recall) -> Resolved:
    if model.opening or model.think_budget:
        warn(
            f"A chat service cannot continue a response, so {model.id}'s `opening` and `think_budget` are not used."
        )
    facts |= {"chat_only": True, "opening": "", "think_budget": None}

    def thinks() -> dict[str, Any] | None:
        trial = without_files(model, False, **facts | {"max_new_tokens": 256, "temperature": 0})
        reply = _first_request(
            model, lambda: ChatEngine(trial).reply(Chat("", "Is 91 a prime number?", 0))
        )
        found = THINK if reply.reasoning.strip() else format_of([reply.content])
        return found.model_dump() if found else None

    if model.thinking is not None or model.reasoning:
        return without_files(model, model.thinking is not False, **facts)
    found = recall(
        digest("thinks", facts["fingerprint"], model.system, model.template_args), thinks
    )
    marks = {"reasoning": found, "delimiters": (found["opens"], found["closes"])} if found else {}
    return without_files(model, bool(found), **facts | marks)
