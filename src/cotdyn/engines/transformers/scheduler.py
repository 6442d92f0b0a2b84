"""Continuous batching of requests and trees: what each pass computes, and who has a place in the cache."""

from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from cotdyn.engines.protocol import Completion, Pull, Request, Scored, Tally, Tree
from cotdyn.engines.transformers.batch import Batch
from cotdyn.engines.transformers.cache import Cache
from cotdyn.engines.transformers.jobs import Job, Scoring, Writing
from cotdyn.engines.transformers.sampling import pick_all
from cotdyn.models.tokenizer import Tokenizer
from cotdyn.plumbing import warn

GROWTH = 128  # tokens of room that a sequence is given at a time
SMALLEST_PASS = 16


class Runner(Protocol):
    tokenizer: Tokenizer
    context: int
    tally: Tally
    pass_tokens: int
    max_rows: int

    def forward(self, batch: Batch, cache: Cache) -> Tensor:
        """The logits at its `reads`."""

    def reencode(self, tree: Tree, rows: list[int]) -> np.ndarray: ...


def logprobs_of(logits: Tensor, targets: list[int]) -> np.ndarray:
    return (logits[:, targets] - logits.logsumexp(dim=-1, keepdim=True)).float().cpu().numpy()


class Scheduler:
    """A job that ends leaves the batch at once. What follows it up inherits its keys and values."""

    def __init__(self, runner: Runner, pull: Pull, cache_tokens: int) -> None:
        self._runner, self._pull, self._cache = runner, pull, Cache(cache_tokens)
        self._active: list[Job] = []
        self._waiting: deque[Job] = deque()
        self._ready: deque[Scored] = deque()

    def run(self, first_pass: int) -> Iterator[Completion | Scored]:
        """Passes double from `first_pass` tokens, so that a slow model soon has progress to show."""
        budget = first_pass
        while True:
            batch = Batch(budget := min(budget, self._runner.pass_tokens))
            ended = self._step(batch)
            budget *= 2
            for job, result in ended:
                yield result
                self._hand_on(job)
            while self._ready:
                yield self._ready.popleft()
            if not (ended or self._active or self._waiting):
                return

    @torch.inference_mode()
    def _step(self, batch: Batch) -> list[tuple[Job, Completion | Scored]]:
        try:
            self._make_room()
            for job in self._active:
                job.plan(batch)
            self._admit(batch)
            logits = self._runner.forward(batch, self._cache) if self._active else None
        except torch.OutOfMemoryError:
            if len(self._active) <= 1 and self._runner.pass_tokens <= SMALLEST_PASS:
                raise
            self._shrink(len(batch.tokens))
            return []
        return [] if logits is None else self._take(batch, logits)

    def _make_room(self) -> None:
        if any(len(job.tokens) > job.entry.room for job in self._active):
            while not self._fits(self._active, GROWTH):
                self._set_back(
                    min(self._active, key=lambda job: (isinstance(job, Scoring), len(job.tokens)))
                )
            self._cache.resize({job.entry: job.room(GROWTH) for job in self._active})

    def _admit(self, batch: Batch) -> None:
        while not batch.is_full and len(self._active) < self._runner.max_rows:
            if not self._waiting and (job := self._next()):
                self._waiting.append(job)
            if not self._waiting or not self._fits([*self._active, self._waiting[0]], 2 * GROWTH):
                return
            self._active.append(job := self._waiting.popleft())
            job.entry, donor = self._cache.open(job.reusable, job.room(GROWTH))
            if donor:
                batch.copies.append((donor, job.entry, len(job.entry.tokens)))
            job.plan(batch)

    def _next(self) -> Job | None:
        while item := self._pull():
            job = (
                Writing(item) if isinstance(item, Request) else Scoring(item, self._runner.context)
            )
            if isinstance(job, Writing) or job.rows:
                return job
            self._ready.append(Scored(item.key, job.logprobs))
        return None

    def _fits(self, jobs: list[Job], headroom: int) -> bool:
        return len(jobs) == 1 or sum(job.room(headroom) for job in jobs) <= self._cache.limit

    def _take(self, batch: Batch, logits: Tensor) -> list[tuple[Job, Completion | Scored]]:
        runner, readers = self._runner, [piece.reader for piece in batch.pieces if piece.reader]
        writers = [job for job in readers if isinstance(job, Writing)]  # they come before all tails
        runner.tally.read += len(batch.tokens) - sum(bool(job.written) for job in writers)
        runner.tally.written += len(writers)
        ended: list[tuple[Job, Completion | Scored]] = []
        tokens = pick_all(
            logits[: len(writers)],
            [job.request for job in writers],
            [len(j.written) for j in writers],
        )
        # A NaN passes through a mask, so one bad token spoils keys before it, which other sequences may share.
        for job, token in zip(writers, tokens, strict=True):
            if token is None and not job.alone:
                job.alone = True
                self._set_back(job)
            elif completion := job.advance(token, runner.tokenizer.stop_ids):
                ended.append((job, completion))
        at = len(writers)
        for scoring, reads in groupby(readers[at:]):
            assert isinstance(scoring, Scoring)
            count = len(list(reads))
            if scoring.advance(logprobs_of(logits[at : at + count], scoring.tree.targets)):
                if spoilt := scoring.spoilt:
                    scoring.logprobs[spoilt], scoring.entry.tokens = (
                        runner.reencode(scoring.tree, spoilt),
                        [],
                    )
                ended.append((scoring, Scored(scoring.tree.key, scoring.logprobs)))
            at += count
        return ended

    @torch.inference_mode()
    def _hand_on(self, job: Job) -> None:
        self._active.remove(job)
        heir = self._next() if isinstance(job, Writing) else None
        if (
            heir
            and isinstance(job, Writing)
            and (isinstance(heir, Scoring) or heir.request.key == job.request.key)
        ):
            # It takes no more room than there is. The next pass finds more if it must, and may be short of memory then.
            heir.entry = self._cache.reuse(
                job.entry, heir.reusable, min(job.entry.room, heir.room(GROWTH))
            )
            self._active.append(heir)
            return
        self._cache.retire(job.entry)
        self._waiting += [heir] if heir else []

    def _set_back(self, job: Job) -> None:
        self._active.remove(job)
        self._cache.drop(job.entry)
        self._waiting.appendleft(job)

    def _shrink(self, tokens: int) -> None:
        runner = self._runner
        runner.max_rows = max(1, len(self._active) // 2)
        runner.pass_tokens = max(SMALLEST_PASS, min(tokens, runner.pass_tokens) // 2)
        warn(
            f"Out of memory: going on with batches of {runner.max_rows}, and passes of {runner.pass_tokens} tokens."
        )
        self._waiting.extendleft(reversed(self._active))
        self._active, self._cache = [], Cache(self._cache.limit)
