"""Generate traces."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cotdyn.engines.protocol import Chat, ChatEngine, Engine, Request
from cotdyn.engines.trees import label_ids
from cotdyn.errors import CotdynError
from cotdyn.models import Resolved
from cotdyn.records import Trace
from cotdyn.stages import formats

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

# Context kept free for the probe's suffix, and for a text that takes more tokens when it is encoded again.
PROBE_ROOM = 64


@dataclass(frozen=True)
class Ask:
    """A trace to generate."""

    trace_key: str
    dataset: str
    question_id: str
    labels: str
    message: str
    seed: int


@dataclass
class _Started:
    ask: Ask
    prompt: str
    response: str
    followed_up: bool = False  # its thinking is closed, and its answer is being written
    over_budget: bool = False

    def trace(self, finish: str) -> Trace:
        ask, finish = self.ask, "budget" if self.over_budget else finish
        return Trace.of(ask.trace_key, ask.labels, ask.message, self.prompt, self.response, finish)


def in_order(asks: Sequence[Ask]) -> list[Ask]:
    """Like lengths decode together, and the longest meet any shortage of memory first."""
    return sorted(asks, key=lambda ask: (-len(ask.message), ask.trace_key))


def check(tokenizer: "Tokenizer", model: Resolved, asks: Sequence[Ask]) -> None:
    """Refuses what this model would misread, before its weights load."""
    formats.check_prompt(tokenizer.chat("?", model), model)
    for labels in dict.fromkeys(ask.labels for ask in asks):
        label_ids(tokenizer, model.suffix, labels.split())
    for token in [*tokenizer.control_tokens, *(model.format.marks if model.thinking else ())]:
        if found := list(dict.fromkeys(f"'{a.question_id}' of {a.dataset}" for a in asks if token in a.message)):
            raise CotdynError(
                f"The prompt of {len(found)} question(s) contains {token}, which {model.id} would read as a chat "
                f"control token: {', '.join(found[:10])}. Remove that text, or the question."
            )


def generate(engine: Engine, model: Resolved, asks: Sequence[Ask]) -> Iterator[Trace]:
    """One trace for each, as it finishes."""
    tokenizer, waiting = engine.tokenizer, iter(in_order(asks))
    budget = model.think_budget if model.thinking else None
    started: dict[str, _Started] = {}
    follow_ups: deque[Request] = deque()
    too_long: list[Trace] = []

    def room(tokens: list[int]) -> int:
        return engine.context - PROBE_ROOM - len(tokens)

    def pull() -> Request | None:
        if follow_ups:
            return follow_ups.popleft()
        for ask in waiting:
            prompt = tokenizer.prompt(ask.message, model)
            tokens = tokenizer.encode(prompt + model.opening)
            if room(tokens) < 1:
                too_long.append(_Started(ask, prompt, "").trace("too_long"))
                continue
            started[ask.trace_key] = _Started(ask, prompt, model.opening)
            limit = min(room(tokens), model.max_new_tokens, budget or model.max_new_tokens)
            return Request(ask.trace_key, tokens, limit, model.temperature, model.top_p, ask.seed)
        return None

    for request, tokens, finish, text in engine.generate(pull):
        going = started[request.key]
        going.response += tokenizer.decode(tokens, continuing=True) if text is None else text
        if budget and not going.followed_up and finish != "nan":
            closed = model.format.closes in going.response
            close = "" if closed else model.think_budget_close or model.format.end
            so_far = request.tokens + tokens + tokenizer.encode(close)
            limit = min(room(so_far), model.max_new_tokens - len(tokens))
            if limit > 0 and not (closed and finish == "stop"):
                going.response += close
                going.followed_up, going.over_budget = True, not closed and finish == "length"
                follow_ups.append(replace(request, tokens=so_far, max_tokens=limit, seed=request.seed ^ 1))
                continue
        yield started.pop(request.key).trace(finish)
    yield from too_long


def chat(engine: ChatEngine, model: Resolved, asks: Sequence[Ask]) -> Iterator[Trace]:
    """The service keeps its template to itself, so the prompt is the message."""
    by_key = {ask.trace_key: ask for ask in in_order(asks)}
    for key, reasoning, content, finish in engine.chat(Chat(key, ask.message, ask.seed) for key, ask in by_key.items()):
        response = model.format.joined(reasoning, content) if model.thinking or reasoning.strip() else content
        yield Trace.of(key, by_key[key].labels, by_key[key].message, by_key[key].message, response, finish)
