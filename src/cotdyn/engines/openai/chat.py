"""A service that only chats. It applies the template itself, and gives no probabilities."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from cotdyn.engines.openai.requests import each, sampling, server_of, text_of, witness_of
from cotdyn.engines.protocol import Chat, ChatReply
from cotdyn.models import Resolved
from cotdyn.plumbing import warn
from cotdyn.plumbing.server import Failure, Refused
from cotdyn.text.prompts import with_roles
from cotdyn.text.summaries import marks_a_summary

FINISHES = {"stop": "stop", "length": "length", "content_filter": "filtered"}


class ChatEngine:
    def __init__(self, model: Resolved) -> None:
        self._model, self._server = model, server_of(model)
        self._witness = witness_of(model, self._server)
        self._refused: set[str] = set()

    def close(self) -> None:
        self._server.client.close()

    def chat(self, chats: Iterable[Chat]) -> Iterator[ChatReply]:
        return each(partial(next, iter(chats), None), self.reply, self._model, self._witness)

    def reply(self, chat: Chat) -> ChatReply:
        model = self._model
        system = [] if model.system is None else [{"role": "system", "content": model.system}]
        body = sampling(model, model.temperature, model.top_p, chat.seed)
        body["messages"] = [*system, *with_roles([*chat.earlier, chat.message])]
        if not 0 < model.context <= model.max_new_tokens:  # otherwise the server fills its context
            body["max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"] = (
                model.max_new_tokens
            )
        if model.template_args:
            body["chat_template_kwargs"] = model.template_args
        body = {name: value for name, value in body.items() if name not in self._refused}
        try:
            return self._server.post(
                "/chat/completions", body | model.extra_body, partial(self._read, chat.key)
            )
        except Refused as refusal:
            # Hosted reasoning models take only their own sampling, and another name for the limit.
            name = refusal.parameter
            if name not in body or name not in ("temperature", "top_p", "seed", "max_tokens"):
                raise
            if name not in self._refused and name != "max_tokens":
                warn(f"{model.id}'s server refuses `{name}`, so it uses its own.")
            self._refused.add(name)
            return self.reply(chat)

    def _read(self, key: str, reply: Any) -> ChatReply:
        self._witness.check_name(reply.get("model"))
        choice = reply["choices"][0]
        message = choice["message"]
        if choice["finish_reason"] not in FINISHES:
            raise Failure("the server did not finish the reply")
        finish = FINISHES[choice["finish_reason"]]
        content = text_of(message.get("content") or message.get("refusal"))
        if finish == "stop" and not content.strip():
            raise Failure("the reply had no content")
        reasoning = text_of(message.get("reasoning_content") or message.get("reasoning"))
        is_summary = marks_a_summary(message.get("reasoning_details"))
        return ChatReply(key, reasoning, content, finish, is_summary and bool(reasoning.strip()))
