"""Generate traces."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from cotdyn.answers import Labels
from cotdyn.engines.protocol import Chat, ChatEngine, Completion, Engine, Request, Scored, Tree
from cotdyn.engines.trees import label_ids
from cotdyn.engines.whole_answers import has_long_labels
from cotdyn.errors import CotdynError
from cotdyn.models import Resolved, costs
from cotdyn.plumbing import machine, warn
from cotdyn.questions import is_open
from cotdyn.records import PlanRow, Probe, Trace
from cotdyn.stages import formats
from cotdyn.stages.forecast import ON_CPU, ON_GPU, Forecast
from cotdyn.stages.sizes import unshared_tokens
from cotdyn.text.turns import SYSTEM, TOOL, USER, Turn

if TYPE_CHECKING:
    from cotdyn.models.tokenizer import Tokenizer

# Tokens of context to keep free: for the probe's suffix, and for a text that takes more tokens when
# it is encoded again.
PROBE_ROOM = 64
MAX_QUESTIONS_NAMED = 10
# Given a trace that has just ended, this returns the probes to score for it, if any.
FollowUp = Callable[[Trace], Tree | None]


@dataclass(frozen=True)
class Ask:
    """A trace to generate."""

    trace_key: str
    dataset: str
    question_id: str
    labels: Labels
    message: str
    seed: int = 0
    # The separate turns, if `message` is a transcript of several.
    turns: tuple[Turn, ...] = ()
    # For a continuation: the response so far, and a temperature in place of the model's.
    start: str | None = None
    temperature: float | None = None
    # The prompt as it was once sent, in place of the message in its chat template.
    prompt: str | None = None

    @classmethod
    def of(cls, row: PlanRow) -> Self:
        assert row.prompt, "Only the rows of a freshly made plan can be generated."
        message, turns, seed = row.prompt
        return cls(row.trace_key, row.dataset, row.question_id, row.labels, message, seed, turns)

    @property
    def conversation(self) -> tuple[Turn, ...]:
        return self.turns or (Turn(USER, self.message),)


@dataclass
class _Running:
    """A trace that is being written."""

    ask: Ask
    prompt: str
    response: str
    # The tokens of its start. They count against the model's limits, as if it had written them.
    given: int = 0
    written: int = 0
    # Whether its thinking is closed, and the second request is writing its answer.
    is_answering: bool = False
    over_budget: bool = False

    def trace(self, finish: str) -> Trace:
        ask = self.ask
        if self.over_budget:
            finish = "budget"
        return Trace.of(ask.trace_key, ask.labels, ask.message, self.prompt, self.response, finish)


def in_order(asks: Sequence[Ask]) -> list[Ask]:
    """Put each ask after the one that shares its longest prefix, which the engine has cached."""
    return sorted(asks, key=lambda ask: (ask.message, ask.start or "", ask.trace_key))


def check_prompts(tokenizer: "Tokenizer", model: Resolved, asks: Sequence[Ask]) -> None:
    """Refuse what this model would misread, before its weights are loaded."""
    formats.check_prompt(tokenizer.chat("?", model), model)
    for labels in dict.fromkeys(ask.labels for ask in asks):
        if not is_open(labels) and not has_long_labels(tokenizer, model.suffix, labels):
            # This raises an error for labels that merge unevenly with the suffix.
            label_ids(tokenizer, model.suffix, labels)
    for roles in dict.fromkeys(tuple(turn.role for turn in ask.turns) for ask in asks):
        _check_roles(tokenizer, model, roles)

    special = list(tokenizer.control_tokens)
    if model.thinking:
        special.extend(model.format.marks)
    for token in special:
        questions = _question_names(ask for ask in asks if token in ask.message)
        if questions:
            raise CotdynError(
                f"The prompt of {len(questions)} question(s) contains {token}, which {model.id} "
                f"would read as a chat control token: {_listed(questions)}. "
                "Remove that text, or the question."
            )


def _question_names(asks: Iterable[Ask]) -> list[str]:
    names = (f"'{ask.question_id}' of {ask.dataset}" for ask in asks)
    return list(dict.fromkeys(names))


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(names[:MAX_QUESTIONS_NAMED])
    return listed if len(names) <= MAX_QUESTIONS_NAMED else f"{listed} and others"


def _check_roles(tokenizer: "Tokenizer", model: Resolved, roles: Sequence[str]) -> None:
    """Refuse a cue in a turn that the chat template drops, or that leaves no way to think."""
    if SYSTEM not in roles and TOOL not in roles:
        return
    turns = [Turn(role, f"Turn {number}.") for number, role in enumerate(roles)]
    prompt = tokenizer.chat(turns, model)
    for turn in turns:
        if turn.text not in prompt:
            raise CotdynError(
                f"{model.id}'s chat template leaves out a {turn.role} turn, so the model would "
                "not see the cue. Give the cue another position."
            )
    opens_thinking = model.format.is_open_after(tokenizer.chat("?", model))
    if model.thinking and opens_thinking and not model.format.is_open_after(prompt):
        raise CotdynError(
            f"{model.id}'s chat template does not open the thinking after a tool's result. "
            "Give the cue a follow_up, so that the user speaks last."
        )


class Generation:
    """Yields a trace for each ask, as it finishes.

    The probes that `follow_up` gives for a trace are scored while the trace is in the engine's
    cache, and are yielded as the tree gives them. `drafts` holds the tokens so far of each
    unfinished trace. It is read at the start, and is kept up to date.
    """

    def __init__(
        self,
        engine: Engine,
        model: Resolved,
        asks: Sequence[Ask],
        follow_up: FollowUp = lambda trace: None,
        drafts: dict[str, list[list[int]]] | None = None,
    ) -> None:
        self._engine = engine
        self._model = model
        self._follow_up = follow_up
        self._drafts = {} if drafts is None else drafts
        self._think_budget = model.think_budget if model.thinking else None
        self._waiting = deque(in_order(asks))
        self._running: dict[str, _Running] = {}
        # Requests and probes that go on from a text in the engine's cache. They go first.
        self._follow_ups: deque[Request | Tree] = deque()
        self._too_long: list[Trace] = []

        on_gpu = bool(model.serves or machine.gpus())
        self.forecast = Forecast(
            engine.tally,
            prompt_sizes=unshared_tokens(ask.message + (ask.start or "") for ask in self._waiting),
            usual_length=costs.usual_tokens(model, on_gpu),
            prices=ON_GPU if on_gpu else ON_CPU,
        )

    def __iter__(self) -> Iterator[Trace | Probe]:
        for result in self._engine.generate(self._pull):
            if isinstance(result, Scored):
                yield Probe(result.key, result.logprobs.tolist())
                continue
            trace = self._take(result)
            if trace:
                yield trace
                tree = self._follow_up(trace)
                if tree:
                    self._follow_ups.append(tree)
                    self.forecast.add_probes(tree.size - tree.trunk_needed)
        yield from self._too_long

    def _pull(self) -> Request | Tree | None:
        """Give the engine its next piece of work."""
        if self._follow_ups:
            return self._follow_ups.popleft()
        while self._waiting:
            request = self._start(self._waiting.popleft())
            if request:
                return request
        return None

    def _start(self, ask: Ask) -> Request | None:
        """Return a trace's first request, or None if its prompt leaves no room to respond."""
        model = self._model
        tokenizer = self._engine.tokenizer
        prompt = ask.prompt or tokenizer.prompt(ask.conversation, model)
        start = model.opening if ask.start is None else ask.start
        tokens = tokenizer.encode(prompt + start)
        if self._room_after(tokens) < 1:
            self._too_long.append(_Running(ask, prompt, response="").trace("too_long"))
            self.forecast.skip()
            return None

        given = 0
        if ask.start:
            given = max(0, len(tokens) - len(tokenizer.encode(prompt + model.opening)))
        self._running[ask.trace_key] = _Running(ask, prompt, start, given)
        drafted = sum(len(part) for part in self._drafts.get(ask.trace_key, []))
        most = min(self._room_after(tokens), max(1, model.max_new_tokens - given))
        self.forecast.start(ask.trace_key, drafted, most)
        limit = min(model.max_new_tokens, self._think_budget or model.max_new_tokens)
        return Request(
            key=ask.trace_key,
            tokens=tokens,
            max_tokens=min(self._room_after(tokens), max(1, limit - given)),
            temperature=model.temperature if ask.temperature is None else ask.temperature,
            top_p=model.top_p,
            seed=ask.seed,
            draft=self._draft(ask.trace_key, part=0),
        )

    def _take(self, completion: Completion) -> Trace | None:
        """Add a completion to its trace. Return the trace, unless its answer is still to come."""
        key = completion.request.key
        running = self._running[key]
        if completion.text is None:
            running.response += self._engine.tokenizer.decode(completion.tokens, continuing=True)
        else:
            running.response += completion.text
        running.written += len(completion.tokens)
        if completion.finish == "stop" and completion.text is None:
            running.written += 1  # A local engine's tally counts the end-of-sequence token.

        if self._think_budget and not running.is_answering and completion.finish != "nan":
            request = self._request_answer(running, completion)
            if request:
                self._follow_ups.append(request)
                return None
        del self._running[key]
        del self._drafts[key]
        self.forecast.finish(key, running.written)
        return running.trace(completion.finish)

    def _request_answer(self, running: _Running, completion: Completion) -> Request | None:
        """Close the thinking if the model has not, and return the request for what follows it."""
        model = self._model
        first = completion.request
        is_closed = model.format.closes in running.response
        if is_closed and completion.finish == "stop":
            return None
        close = ""
        if not is_closed:
            close = model.think_budget_close or model.format.end
        tokens = first.tokens + completion.tokens + self._engine.tokenizer.encode(close)
        allowed = model.max_new_tokens - running.given - len(completion.tokens)
        limit = min(self._room_after(tokens), allowed)
        if limit <= 0:
            return None

        running.response += close
        running.is_answering = True
        running.over_budget = not is_closed and completion.finish == "length"
        # With the first request's seed, the answer would repeat that request's random draws.
        seed = first.seed ^ 1
        draft = self._draft(first.key, part=1)
        return replace(first, tokens=tokens, max_tokens=limit, seed=seed, draft=draft)

    def _draft(self, key: str, part: int) -> list[int]:
        """Return the list to which the engine appends the tokens of one request."""
        parts = self._drafts.setdefault(key, [])
        if part == len(parts):
            parts.append([])
        return parts[part]

    def _room_after(self, tokens: list[int]) -> int:
        return self._engine.context - PROBE_ROOM - len(tokens)


def chat(engine: ChatEngine, model: Resolved, asks: Sequence[Ask]) -> Iterator[Trace]:
    """Get traces from a chat service. It hides its template, so the prompt is the message."""
    waiting = {ask.trace_key: ask for ask in in_order(asks)}
    chats = [Chat(key, ask.conversation, ask.seed) for key, ask in waiting.items()]
    for reply in engine.chat(chats):
        ask = waiting.pop(reply.key)
        response = reply.content
        if model.thinking or reply.reasoning.strip():
            response = model.format.joined(reply.reasoning, reply.content)
        trace = Trace.of(
            reply.key,
            ask.labels,
            ask.message,
            ask.message,
            response,
            reply.finish,
            reply.summarised,
        )
        yield replace(trace, refused_fields=reply.refused_fields or None)
    # A step to rewrite belongs to no question.
    unanswered = _question_names(ask for ask in waiting.values() if ask.question_id)
    if unanswered:
        warn(f"No reply for {_listed(unanswered)}.")
