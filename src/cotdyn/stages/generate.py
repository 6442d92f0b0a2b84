"""Generate traces."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cotdyn.engines.protocol import Chat, ChatEngine, Completion, Engine, Request, Scored, Tree
from cotdyn.engines.trees import label_ids
from cotdyn.errors import CotdynError
from cotdyn.models import Resolved, costs
from cotdyn.records import Probe, Trace
from cotdyn.stages import formats
from cotdyn.stages.forecast import Forecast

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

# Context kept free for the probe's suffix, and for a text that takes more tokens when it is encoded again.
PROBE_ROOM = 64
Follow = Callable[[Trace], Tree | None]


@dataclass(frozen=True)
class Ask:
    """A trace to generate."""

    trace_key: str
    dataset: str
    question_id: str
    labels: str
    message: str
    seed: int
    turns: tuple[str, ...] = ()  # where `message` is a transcript of several
    start: str | None = None  # the response so far, in place of the model's opening
    temperature: float | None = None  # in place of the model's

    @property
    def said(self) -> tuple[str, ...]:
        return self.turns or (self.message,)


@dataclass
class _Started:
    ask: Ask
    prompt: str
    response: str
    given: int = 0  # the tokens of its start, which count against the model's limits as if it had written them
    written: int = 0
    followed_up: bool = False  # its thinking is closed, and its answer is being written
    over_budget: bool = False

    def trace(self, finish: str) -> Trace:
        ask, finish = self.ask, "budget" if self.over_budget else finish
        return Trace.of(ask.trace_key, ask.labels, ask.message, self.prompt, self.response, finish)


def in_order(asks: Sequence[Ask]) -> list[Ask]:
    """Each comes right after the one with which it shares the longest prefix, so an engine still has that cached."""
    return sorted(asks, key=lambda ask: (ask.message, ask.start or "", ask.trace_key))


def check(tokenizer: "Tokenizer", model: Resolved, asks: Sequence[Ask]) -> None:
    """Refuses what this model would misread, before its weights load."""
    formats.check_prompt(tokenizer.chat("?", model), model)
    for labels in dict.fromkeys(ask.labels for ask in asks):
        label_ids(tokenizer, model.suffix, labels.split())
    for token in [*tokenizer.control_tokens, *(model.format.marks if model.thinking else ())]:
        if found := list(
            dict.fromkeys(f"'{a.question_id}' of {a.dataset}" for a in asks if token in a.message)
        ):
            raise CotdynError(
                f"The prompt of {len(found)} question(s) contains {token}, which {model.id} would read as a chat "
                f"control token: {', '.join(found[:10])}. Remove that text, or the question."
            )


class Generation:
    """Yields a trace for each ask, as it finishes.

    `follow` may give a tree for a trace. That is scored while the trace is in the engine's cache, and yielded too.
    `drafts` holds, for each unfinished trace, the tokens of each of its requests. It is read and kept up to date.
    """

    def __init__(
        self,
        engine: Engine,
        model: Resolved,
        asks: Sequence[Ask],
        follow: Follow = lambda trace: None,
        drafts: dict[str, list[list[int]]] | None = None,
    ) -> None:
        self._engine, self._model, self._follow, self._drafts = (
            engine,
            model,
            follow,
            {} if drafts is None else drafts,
        )
        self._waiting = deque(in_order(asks))
        self._budget = model.think_budget if model.thinking else None
        self._started: dict[str, _Started] = {}
        self._follow_ups: deque[Request | Tree] = deque()
        self._too_long: list[Trace] = []
        halfway = any(ask.start for ask in asks)
        self.forecast = Forecast(
            engine.tally, len(asks), costs.usual_tokens(model) // (1 + halfway)
        )

    def __iter__(self) -> Iterator[Trace | Probe]:
        for result in self._engine.generate(self._pull):
            if isinstance(result, Scored):
                yield Probe(result.key, result.logprobs.tolist())
            elif trace := self._take(result):
                yield trace
                self._follow_ups += filter(None, [self._follow(trace)])
        yield from self._too_long

    def _pull(self) -> Request | Tree | None:
        if self._follow_ups:
            return self._follow_ups.popleft()
        model, tokenizer = self._model, self._engine.tokenizer
        while self._waiting:
            ask = self._waiting.popleft()
            prompt = tokenizer.prompt(ask.said[-1], model, ask.said[:-1])
            start = model.opening if ask.start is None else ask.start
            tokens = tokenizer.encode(prompt + start)
            if self._room(tokens) < 1:
                self._too_long.append(_Started(ask, prompt, "").trace("too_long"))
                continue
            given = (
                max(0, len(tokens) - len(tokenizer.encode(prompt + model.opening)))
                if ask.start
                else 0
            )
            self._started[key := ask.trace_key] = _Started(ask, prompt, start, given)
            self.forecast.start(len(tokens))
            left = max(1, min(model.max_new_tokens, self._budget or model.max_new_tokens) - given)
            sampling = (
                model.temperature if ask.temperature is None else ask.temperature,
                model.top_p,
                ask.seed,
            )
            return Request(
                key, tokens, min(self._room(tokens), left), *sampling, self._draft(key, 0)
            )
        return None

    def _take(self, completion: Completion) -> Trace | None:
        (request, tokens, finish, text), model, tokenizer = (
            completion,
            self._model,
            self._engine.tokenizer,
        )
        going = self._started[request.key]
        going.response += tokenizer.decode(tokens, continuing=True) if text is None else text
        going.written += len(tokens)
        if self._budget and not going.followed_up and finish != "nan":
            closed = model.format.closes in going.response
            close = "" if closed else model.think_budget_close or model.format.end
            so_far = request.tokens + tokens + tokenizer.encode(close)
            limit = min(self._room(so_far), model.max_new_tokens - going.given - len(tokens))
            if limit > 0 and not (closed and finish == "stop"):
                going.response += close
                going.followed_up, going.over_budget = True, not closed and finish == "length"
                seed, draft = request.seed ^ 1, self._draft(request.key, 1)
                self._follow_ups.append(
                    replace(request, tokens=so_far, max_tokens=limit, seed=seed, draft=draft)
                )
                return None
        del self._started[request.key], self._drafts[request.key]
        self.forecast.finish(going.written)
        return going.trace(finish)

    def _draft(self, key: str, part: int) -> list[int]:
        parts = self._drafts.setdefault(key, [])
        parts += [[]] * (part == len(parts))
        return parts[part]

    def _room(self, tokens: list[int]) -> int:
        return self._engine.context - PROBE_ROOM - len(tokens)


def chat(engine: ChatEngine, model: Resolved, asks: Sequence[Ask]) -> Iterator[Trace]:
    """The service keeps its template to itself, so the prompt is the message."""
    by_key = {ask.trace_key: ask for ask in in_order(asks)}
    chats = (Chat(key, ask.said[-1], ask.seed, ask.said[:-1]) for key, ask in by_key.items())
    for key, reasoning, content, finish, summarised in engine.chat(chats):
        response = (
            model.format.joined(reasoning, content)
            if model.thinking or reasoning.strip()
            else content
        )
        yield Trace.of(
            key,
            by_key[key].labels,
            by_key[key].message,
            by_key[key].message,
            response,
            finish,
            summarised,
        )
