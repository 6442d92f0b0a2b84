"""Resolve a served model: ask its server what it serves, and what it can do."""

import os
from collections.abc import Callable
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

import httpx2

from cotdyn.engines.openai.chat import ChatEngine
from cotdyn.engines.openai.requests import server_of
from cotdyn.engines.protocol import Chat
from cotdyn.errors import CotdynError, suggest
from cotdyn.models import Model, Resolved, resolve, without_files
from cotdyn.models.resolving import Recall
from cotdyn.plumbing import digest, warn
from cotdyn.plumbing.server import Failure, Refused
from cotdyn.plumbing.urls import checked_url
from cotdyn.text.reasoning import THINK, format_of

LISTING_SECONDS = 20
# Of what a server lists, all that tells one set of weights from another. `created` changes with every request.
TELLING = ("id", "owned_by", "root", "parent", "n_params", "size", "n_vocab", "ftype")


def resolve_served(model: Model, recall: Recall, refresh: Recall) -> Resolved:
    """`refresh` asks again where it can, since a server may be restarted with other weights."""
    model = model.model_copy(update={"base_url": _base_url(model)})
    said = refresh(digest("server", model.base_url, model.source, model.served_as), lambda: listed(model))
    model, identity = model.model_copy(update={"served_as": said["id"]}), identity_of(model, said)
    facts = {"serves": PurePath(said["id"]).name, "dialect": said.get("owned_by") or ""}
    facts |= {"size": {"billions": said["n_params"] / 1e9, "kv_bytes": 0}} if said.get("n_params") else {}
    limit = said.get("max_model_len") or said.get("n_ctx") or 0

    if model.chat_only is None and not model.has_files:
        warn(f"{model.id} is asked through chat, without probes. For those, set `source` to its hub id or folder.")
    chat_only = model.chat_only
    if chat_only is None:
        chat_only = not (model.has_files and recall(digest("completes", identity), lambda: _completes(model)))
    if chat_only:
        facts |= {"fingerprint": digest("chat", identity, model.extra_body), "context": model.context or limit}
        return _chatting(model, facts, recall)
    try:
        own = resolve(model, recall, "cpu")
    except CotdynError as error:
        raise CotdynError(f"Probes need {model.id}'s tokenizer. {error} Or set chat_only = true.") from None
    if own.size.billions and not 0.7 < said.get("n_params", 1e9 * own.size.billions) / 1e9 / own.size.billions < 1.3:
        cause = f"{model.source} has {own.size.billions:.3g} billion parameters, but the server's {facts['serves']} has"
        warn(f"{cause} {said['n_params'] / 1e9:.3g}. If that is another model, the tables will misname it.")
    facts["fingerprint"] = digest("served", identity, own.fingerprint, model.extra_body)
    facts |= {"context": min(own.context, limit or own.context), "chat_only": False}
    return Resolved.model_validate(own.model_dump() | facts | {"dtype": "unknown", "as_published": False})


def _base_url(model: Model) -> str:
    if not (url := model.base_url or os.environ.get("OPENAI_BASE_URL")):
        raise CotdynError(
            "The openai engine needs a server. Give base_url (or --base-url), such as http://localhost:8000/v1."
        )
    try:
        return checked_url(url).rstrip("/")
    except ValueError as error:
        raise CotdynError(f"In OPENAI_BASE_URL, {error}.") from None


def identity_of(model: Model, said: dict[str, Any]) -> str:
    """The port is left out, so that a server can move. Where a name is all that it says, the host is added."""
    only_a_name = not (said.get("root") or said.get("size"))
    return digest([said.get(name) for name in TELLING], only_a_name and urlsplit(model.base_url).hostname)


def listed(model: Model) -> dict[str, Any]:
    """The model's entry in its server's list: the one of its name, or else the only one."""
    server = server_of(model, LISTING_SECONDS)
    try:
        reply = server.ask(lambda: server.client.get("/models", cast_to=httpx2.Response), patient=False).json()
        entries = {str(one["id"]): (one.get("meta") or {}) | one for one in reply["data"]}
    except (Failure, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = error if isinstance(error, Failure) else "the reply was malformed"
        raise server.lasting(
            f"server did not list its models: {cause}. Check base_url, which often ends in /v1"
        ) from None
    names = [model.served_as] if model.served_as else [model.source, model.id]
    found = [entries[name] for name in names if name in entries]
    if not found and (model.served_as or len(entries) != 1):
        nearest = suggest(names[0], sorted(entries)[:40])
        raise CotdynError(f"The server has no model '{names[0]}'. Set `served_as` to its name there. {nearest}")
    entry = (found or [*entries.values()])[0]
    return {name: entry[name] for name in (*TELLING, "max_model_len", "n_ctx") if entry.get(name)}


def _first_request(model: Model, request: Callable[[], Any]) -> Any:
    try:
        return request()
    except Failure as failure:
        raise CotdynError(f"A first request for {model.id} failed: {failure}. Check the server.") from None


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
        warn(f"A chat service cannot continue a response, so {model.id}'s `opening` and `think_budget` are not used.")
    facts |= {"chat_only": True, "opening": "", "think_budget": None}

    def thinks() -> dict[str, Any] | None:
        trial = without_files(model, False, **facts | {"max_new_tokens": 256, "temperature": 0})
        reply = _first_request(model, lambda: ChatEngine(trial).reply(Chat("", "Is 91 a prime number?", 0)))
        found = THINK if reply.reasoning.strip() else format_of([reply.content])
        return found.model_dump() if found else None

    if model.thinking is not None or model.reasoning:
        return without_files(model, model.thinking is not False, **facts)
    found = recall(digest("thinks", facts["fingerprint"], model.system, model.template_args), thinks)
    marks = {"reasoning": found, "delimiters": (found["opens"], found["closes"])} if found else {}
    return without_files(model, bool(found), **facts | marks)
