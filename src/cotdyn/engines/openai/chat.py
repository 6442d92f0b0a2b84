"""Generation through the chat route. The server applies the template and gives no probabilities."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from cotdyn.engines.openai.requests import (
    guard_of,
    sampling_body,
    send_all,
    server_of,
    storable_text,
)
from cotdyn.engines.protocol import Chat, ChatReply
from cotdyn.models import Resolved
from cotdyn.plumbing import warn
from cotdyn.plumbing.server import Failure, Refused
from cotdyn.text.summaries import marks_a_summary
from cotdyn.text.turns import chat_messages

# This maps the API's `finish_reason` to a trace's `finish`.
FINISHES = {"stop": "stop", "length": "length", "content_filter": "filtered"}
# Hosted reasoning models take only their own sampling, and another name for `max_tokens`. If one of
# these parameters is refused, the request is sent again without it.
OPTIONAL_PARAMETERS = ("temperature", "top_p", "seed", "max_tokens")


class ChatEngine:
    def __init__(self, model: Resolved) -> None:
        self._model = model
        self._server = server_of(model)
        self._guard = guard_of(model, self._server)
        self._refused_parameters: set[str] = set()

    def close(self) -> None:
        self._server.client.close()

    def chat(self, chats: Iterable[Chat]) -> Iterator[ChatReply]:
        remaining = iter(chats)
        return send_all(lambda: next(remaining, None), self.reply, self._model, self._guard)

    def reply(self, chat: Chat) -> ChatReply:
        """Send one chat, and send it again without any optional parameter that is refused."""
        body = self._body(chat)
        read = partial(self._read_reply, chat.key)
        try:
            return self._server.post("/chat/completions", body | self._model.extra_body, read)
        except Refused as refusal:
            name = refusal.parameter
            if name not in body or name not in OPTIONAL_PARAMETERS:
                raise
            if name not in self._refused_parameters and name != "max_tokens":
                warn(f"{self._model.id}'s server refuses `{name}`, so it uses its own.")
            self._refused_parameters.add(name)
            return self.reply(chat)

    def _body(self, chat: Chat) -> dict[str, Any]:
        model = self._model
        refused = self._refused_parameters
        body = sampling_body(
            model, temperature=model.temperature, top_p=model.top_p, seed=chat.seed
        )
        body["messages"] = chat_messages(chat.turns, model.system, no_arguments="{}")
        # Given no limit, the server fills its context. A context of 0 is one that is not known.
        context_is_the_limit = 0 < model.context <= model.max_new_tokens
        if not context_is_the_limit:
            limit_name = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
            body[limit_name] = model.max_new_tokens
        if model.template_args:
            body["chat_template_kwargs"] = model.template_args
        return {name: value for name, value in body.items() if name not in refused}

    def _read_reply(self, key: str, reply: Any) -> ChatReply:
        self._guard.check_name(reply.get("model"))
        choice = reply["choices"][0]
        message = choice["message"]
        if choice["finish_reason"] not in FINISHES:
            raise Failure("the server did not finish the reply")
        finish = FINISHES[choice["finish_reason"]]
        content = storable_text(message.get("content") or message.get("refusal"))
        if finish == "stop" and not content.strip():
            raise Failure("the reply had no content")
        reasoning = storable_text(message.get("reasoning_content") or message.get("reasoning"))
        summarised = marks_a_summary(message.get("reasoning_details")) and bool(reasoning.strip())
        return ChatReply(key, reasoning, content, finish, summarised)
