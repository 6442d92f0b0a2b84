"""Generation through the chat route. The server applies the template and gives no probabilities."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from cotdyn.engines.openai.requests import (
    FINISHES,
    fitter_of,
    guard_of,
    sampling_body,
    send_all,
    server_of,
    storable_text,
)
from cotdyn.engines.protocol import Chat, ChatReply
from cotdyn.models import Resolved
from cotdyn.plumbing import warn
from cotdyn.plumbing.fitting import SAMPLING
from cotdyn.plumbing.server import Failure
from cotdyn.text.summaries import marks_a_summary
from cotdyn.text.turns import chat_messages

# Fewer tokens of reasoning than this may be only the marks around no thinking.
MIN_REASONING_TOKENS = 10


class ChatEngine:
    def __init__(self, model: Resolved) -> None:
        self._model = model
        self._server = server_of(model)
        self._guard = guard_of(model, self._server)
        self._fitter = fitter_of(model, self._server, optional=SAMPLING)

    def close(self) -> None:
        self._server.client.close()

    def chat(self, chats: Iterable[Chat]) -> Iterator[ChatReply]:
        remaining = iter(chats)
        announced = {""}
        for reply in send_all(lambda: next(remaining, None), self.reply, self._model, self._guard):
            refused = reply.refused_fields
            if refused not in announced:
                warn(f"{self._model.id}'s server refuses `{refused}`, so it uses its own.")
                announced.add(refused)
            yield reply

    def reply(self, chat: Chat) -> ChatReply:
        read = partial(self._read_reply, chat.key)
        reply, refused_fields = self._fitter.post("/chat/completions", self._body(chat), read)
        return reply._replace(refused_fields=refused_fields)

    def _body(self, chat: Chat) -> dict[str, Any]:
        model = self._model
        body = sampling_body(
            model, temperature=model.temperature, top_p=model.top_p, seed=chat.seed
        )
        body["messages"] = chat_messages(chat.turns, model.system, no_arguments="{}")
        # Given no limit, the server fills its context. A context of 0 is one that is not known.
        context_is_the_limit = 0 < model.context <= model.max_new_tokens
        if not context_is_the_limit:
            body["max_tokens"] = model.max_new_tokens
        if model.template_args:
            body["chat_template_kwargs"] = model.template_args
        return body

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
        if reasoning.strip():
            summarised = marks_a_summary(message.get("reasoning_details"))
            return ChatReply(key, reasoning, content, finish, summarised)
        ran_out_unseen = finish == "length" and not content.strip()
        reasoned = ran_out_unseen or _reasoning_tokens(reply) >= MIN_REASONING_TOKENS
        return ChatReply(key, reasoning, content, finish, hid_reasoning=reasoned)


def _reasoning_tokens(reply: Any) -> int:
    """Return the tokens that are counted as reasoning, or that only the total includes."""
    usage = reply.get("usage") or {}
    named = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    if usage.get("prompt_tokens") is None or usage.get("completion_tokens") is None:
        return named
    unnamed = (usage.get("total_tokens") or 0) - usage["prompt_tokens"] - usage["completion_tokens"]
    return max(named, unnamed)
