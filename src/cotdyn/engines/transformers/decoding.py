"""Generation for the transformers engine: continuous batching, or padded batches for models that cannot be packed."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cotdyn.engines.protocol import Completion, Request
from cotdyn.engines.transformers.attention import DecodeLayout, KvPool, Layout
from cotdyn.plumbing import warn

MAX_ROWS, PADDED_ROWS = 64, 8
PREFILL_TOKENS = 2048
GROWTH = 64


def pick(logits: np.ndarray, request: Request, step: int) -> int:
    """Greedy, or a nucleus sample by the exponential race, from the request's own seed whatever the batch.

    Rounding in the logits changes a race only where its best two nearly tie, so a sample survives a change of batch
    shape far more often than with an inverse CDF. It needs no sort either.
    """
    if request.temperature == 0:
        return int(logits.argmax())
    weights = np.exp((logits - logits.max()) / request.temperature, dtype=np.float64)
    score = weights / np.random.default_rng([request.seed, step]).standard_exponential(len(weights))
    nucleus = request.top_p * weights.sum()
    while True:
        token = int(score.argmax())
        likelier = weights > weights[token]
        if weights[likelier].sum() < nucleus:
            return token
        score[~likelier] = 0


@dataclass
class Running:
    request: Request
    tokens: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.tokens = list(self.request.tokens)

    def advance(self, logits: np.ndarray, stop_ids: set[int]) -> Completion | None:
        """Takes one more token; the completion, if that ends it."""
        start = len(self.request.tokens)
        if not np.isfinite(logits.max()):
            return Completion(self.request, self.tokens[start:], "nan")
        token = pick(logits, self.request, len(self.tokens) - start)
        if token in stop_ids:
            return Completion(self.request, self.tokens[start:], "stop")
        self.tokens.append(token)
        if len(self.tokens) - start >= self.request.max_tokens:
            return Completion(self.request, self.tokens[start:], "length")
        return None


class Decoder:
    """A finished row leaves the batch at once, and a waiting one takes its place."""

    def __init__(self, forward: Callable[[Layout], Tensor], device: torch.device, kv_tokens: int) -> None:
        self._forward, self._device, self._kv_tokens = forward, device, kv_tokens
        self._max_rows = MAX_ROWS
        self._pool = KvPool()
        self._running: list[Running] = []
        self._waiting: deque[Running] = deque()

    def run(self, pull: Callable[[], Request | None], stop_ids: set[int]) -> Iterator[Completion]:
        while True:
            self._evict()
            joining = self._admit(pull)
            rows = self._running + joining
            if not rows:
                return
            logits = self._step(joining)
            if logits is None:
                # Every row keeps its tokens, so starting over from them changes no result.
                self._waiting.extendleft(reversed(rows))
                self._running, self._pool, self._max_rows = [], KvPool(), len(rows) // 2
                warn(f"Out of memory: going on with batches of {self._max_rows}.")
                continue
            self._running = rows
            for slot in reversed(range(len(rows))):
                if completion := rows[slot].advance(logits[slot], stop_ids):
                    self._drop(slot)
                    yield completion

    @torch.inference_mode()
    def _step(self, joining: list[Running]) -> Any:
        rows = self._running + joining
        longest = max(len(row.tokens) for row in rows)
        try:
            if len(rows) > self._pool.slots or longest > self._pool.capacity:
                capacity = longest + GROWTH
                slots = min(2 * len(rows), self._max_rows, self._kv_tokens // capacity)
                self._pool.resize(max(len(rows), slots), capacity)
            old, new = [row.tokens for row in self._running], [row.tokens for row in joining]
            return self._forward(DecodeLayout(self._pool, old, new, self._device)).cpu().numpy()
        except torch.OutOfMemoryError:
            if len(rows) == 1:
                raise
            return None

    def _fits(self, rows: list[Running], headroom: int) -> bool:
        longest = max(len(row.tokens) for row in rows) + headroom
        return len(rows) == 1 or (len(rows) <= self._max_rows and len(rows) * longest <= self._kv_tokens)

    def _admit(self, pull: Callable[[], Request | None]) -> list[Running]:
        joining: list[Running] = []
        while sum(len(row.tokens) for row in joining) < PREFILL_TOKENS:
            if not self._waiting and (request := pull()):
                self._waiting.append(Running(request))
            if not self._waiting or not self._fits([*self._running, *joining, self._waiting[0]], 4 * GROWTH):
                break
            joining.append(self._waiting.popleft())
        return joining

    def _evict(self) -> None:
        while self._running and not self._fits(self._running, 0):
            slot = min(range(len(self._running)), key=lambda slot: len(self._running[slot].tokens))
            self._waiting.appendleft(self._running[slot])
            self._drop(slot)

    @torch.inference_mode()
    def _drop(self, slot: int) -> None:
        self._pool.replace(slot, len(self._running) - 1)
        self._running[slot] = self._running[-1]
        self._running.pop()


def decode_padded(model: Any, pull: Callable[[], Request | None], stop_ids: set[int]) -> Iterator[Completion]:
    while rows := [Running(request) for request in islice(iter(pull, None), PADDED_ROWS)]:
        yield from _padded_batch(model, rows, stop_ids)


def _padded_batch(model: Any, rows: list[Running], stop_ids: set[int]) -> list[Completion]:
    """`model.generate` keeps whatever cache the model has, while `Running` still chooses every token."""
    done: dict[int, Completion] = {}

    def choose(_: Tensor, scores: Tensor) -> Tensor:
        forced = torch.full_like(scores, -torch.inf)
        for slot, row in enumerate(rows):
            if slot not in done and (completion := row.advance(scores[slot].float().cpu().numpy(), stop_ids)):
                done[slot] = completion
            forced[slot, row.tokens[-1]] = 0
        return forced

    def finished(tokens: Tensor, *_: object, **__: object) -> Tensor:
        return torch.full((len(rows),), len(done) == len(rows), device=tokens.device)

    longest = max(len(row.tokens) for row in rows)
    tokens = torch.tensor([[0] * (longest - len(row.tokens)) + row.tokens for row in rows], device=model.device)
    mask = torch.tensor([[i >= longest - len(row.tokens) for i in range(longest)] for row in rows], device=model.device)
    limit = max(row.request.max_tokens for row in rows)
    hooks = {"logits_processor": [choose], "stopping_criteria": [finished]}
    model.generate(tokens, attention_mask=mask.long(), max_new_tokens=limit, **hooks)
    return list(done.values())
