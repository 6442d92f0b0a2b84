"""The small requests that show what a server and its model do, before a run relies on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cotdyn.engines.openai.chat import ChatEngine
from cotdyn.engines.openai.requests import server_of
from cotdyn.engines.protocol import Chat, ChatReply
from cotdyn.errors import CotdynError
from cotdyn.models import Model, without_files
from cotdyn.plumbing.fitting import Fitter
from cotdyn.plumbing.server import Failure, Refused
from cotdyn.text.reasoning import THINK, format_of
from cotdyn.text.turns import alternating

QUESTION = "Is 91 a prime number?"
# The limit of a reply that need only name its model. Some services take no lower one.
NAMING_TOKENS = 16
# The limits of a reply that is to show whether its model thinks.
FIRST_TOKENS = 256
SECOND_TOKENS = 4096
# Every vocabulary has these ids.
TOKEN_IDS = list(range(40, 48))
# A server may add a BOS and an EOS to a prompt.
MAX_ADDED_TOKENS = 2
# What `thinking_of` returns for a model that thinks, and shows none of it.
HIDDEN = {"hidden": True}


def answering_model(model: Model, name: str) -> str:
    """Ask for a model by name, and return the name in the reply. Raise Failure if none comes."""
    messages = [{"role": "user", "content": QUESTION}]
    body = {"model": name, "messages": messages, "max_tokens": NAMING_TOKENS}
    fitter = Fitter(server_of(model))
    return fitter.post("/chat/completions", body, lambda reply: reply.get("model") or name).result


def takes_token_ids(model: Model) -> bool:
    """Tell whether the server has a completions route that reads token ids as they are."""

    def adds_no_template(reply: Any) -> bool:
        usage = reply.get("usage") or {}
        return int(usage.get("prompt_tokens") or 0) <= len(TOKEN_IDS) + MAX_ADDED_TOKENS

    body = {"model": model.served_as, "prompt": TOKEN_IDS, "max_tokens": 1}
    with _first_request(model, "Check the server, or set chat_only = true to go without probes."):
        try:
            return server_of(model).post("/completions", body, adds_no_template)
        except Refused:
            return False


def thinking_of(model: Model, facts: dict[str, Any]) -> dict[str, Any] | None:
    """Return the format of a chat model's thinking, or HIDDEN, or None if it does not think."""
    reply = _reply(model, facts, FIRST_TOKENS)
    if reply.hid_reasoning and reply.finish == "length":
        # A service may show a summary only once the reasoning has ended.
        reply = _reply(model, facts, SECOND_TOKENS)
    reasoning = THINK if reply.reasoning.strip() else format_of([reply.content])
    if reasoning:
        return reasoning.model_dump()
    return HIDDEN if reply.hid_reasoning else None


def _reply(model: Model, facts: dict[str, Any], tokens: int) -> ChatReply:
    tried = without_files(model, thinking=False, max_new_tokens=tokens, temperature=0, **facts)
    with _first_request(model, "Check the server."):
        return ChatEngine(tried).reply(Chat(key="", turns=alternating([QUESTION]), seed=0))


@contextmanager
def _first_request(model: Model, cure: str) -> Iterator[None]:
    """Turn a failed request into an error. Later in a run, a failure is only counted."""
    try:
        yield
    except Failure as failure:
        raise CotdynError(f"A first request for {model.id} failed: {failure}. {cure}") from None
