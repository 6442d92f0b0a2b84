"""Continuous batching of requests and trees: what each pass computes, and which jobs are cached."""

from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from cotdyn.engines.protocol import Completion, Pull, Request, Scored, Tally, Tree
from cotdyn.engines.transformers.batch import Batch, PrefixCopy
from cotdyn.engines.transformers.cache import KVCache
from cotdyn.engines.transformers.jobs import Job, Scoring, Writing
from cotdyn.engines.transformers.sampling import logprobs_of, sample_batch
from cotdyn.models.tokenizer import Tokenizer
from cotdyn.plumbing import warn

# A growing sequence is given this many cache slots at a time.
LOOKAHEAD_SLOTS = 128
MIN_PASS_TOKENS = 16


class ModelRunner(Protocol):
    """What the scheduler needs of the engine."""

    tokenizer: Tokenizer
    context: int
    tally: Tally
    pass_tokens: int  # the token budget of a forward pass
    max_rows: int  # the most jobs that run at once
    cheap_rows: int  # A pass with fewer rows than this is filled up with guesses.

    def forward(self, batch: Batch, cache: KVCache) -> Tensor:
        """Run the batch, and return the logits at its `logits_indices`."""

    def reencode(self, tree: Tree, rows: list[int]) -> np.ndarray:
        """Score these branches in a plain pass each, with no cache."""


class _Finished(NamedTuple):
    job: Job
    result: Completion | Scored


class Scheduler:
    """A finished job leaves the batch at once, and its follow-up takes over its cache entry."""

    def __init__(self, runner: ModelRunner, pull: Pull, cache_tokens: int) -> None:
        self._runner = runner
        self._pull = pull
        self._cache = KVCache(cache_tokens)
        self._running: list[Job] = []
        self._waiting: deque[Job] = deque()
        # These are the results of trees of which no branch fits the context.
        self._too_long: deque[Scored] = deque()

    def run(self, first_pass_tokens: int) -> Iterator[Completion | Scored]:
        """Yield results until no work is left.

        Passes double from `first_pass_tokens`, so that a slow model soon has progress to show.
        """
        token_budget = first_pass_tokens
        while True:
            token_budget = min(token_budget, self._runner.pass_tokens)
            batch = Batch(token_budget)
            finished = self._step(batch)
            token_budget *= 2
            for job, result in finished:
                yield result
                self._finish(job)
            while self._too_long:
                yield self._too_long.popleft()
            if not (finished or self._running or self._waiting):
                return

    @torch.inference_mode()
    def _step(self, batch: Batch) -> list[_Finished]:
        """Fill the batch and run it. Return the jobs that it finished."""
        try:
            self._schedule_running(batch)
            self._schedule_waiting(batch)
            if not self._running:
                return []
            self._schedule_guesses(batch)
            logits = self._runner.forward(batch, self._cache)
        except torch.OutOfMemoryError:
            if len(self._running) <= 1 and self._runner.pass_tokens <= MIN_PASS_TOKENS:
                raise
            self._restart_smaller(len(batch.tokens))
            return []
        return self._update_from_output(batch, logits)

    def _schedule_running(self, batch: Batch) -> None:
        if any(len(job.tokens) > job.entry.num_slots for job in self._running):
            self._grow_entries()
        for job in self._running:
            job.schedule(batch)

    def _grow_entries(self) -> None:
        """Give every running job new lookahead slots, preempting jobs until the rest fit."""
        while not self._fit_in_cache(self._running, LOOKAHEAD_SLOTS):
            self._preempt(min(self._running, key=_preemption_order))
        self._cache.resize({job.entry: job.slots_needed(LOOKAHEAD_SLOTS) for job in self._running})

    def _schedule_waiting(self, batch: Batch) -> None:
        """Start new and preempted jobs while the batch and the cache have room."""
        while not batch.is_full and len(self._running) < self._runner.max_rows:
            if not self._waiting:
                pulled = self._pull_job()
                if pulled is None:
                    return
                self._waiting.append(pulled)
            # The doubled lookahead keeps a job from being started only to be preempted.
            if not self._fit_in_cache([*self._running, self._waiting[0]], 2 * LOOKAHEAD_SLOTS):
                return
            self._start(self._waiting.popleft(), batch)

    def _schedule_guesses(self, batch: Batch) -> None:
        """Give the spare rows of a small decoding pass to the longest sequences that can guess."""
        if batch.prefills or batch.tails:
            return
        jobs = [step.logits_for for step in batch.steps if isinstance(step.logits_for, Writing)]
        for job in sorted(jobs, key=lambda job: len(job.output_tokens), reverse=True):
            spare_rows = self._runner.cheap_rows - len(batch.steps)
            if spare_rows > 0:
                job.schedule_guesses(batch, spare_rows)

    def _start(self, job: Job, batch: Batch) -> None:
        # It counts as running first, so that it is not lost if allocating runs out of memory.
        self._running.append(job)
        num_slots = job.slots_needed(LOOKAHEAD_SLOTS)
        job.entry, prefix_source = self._cache.allocate(job.reusable_tokens, num_slots)
        if prefix_source is not None:
            batch.copies.append(PrefixCopy(prefix_source, job.entry, len(job.entry.tokens)))
        job.schedule(batch)

    def _pull_job(self) -> Job | None:
        """Return the next job that has anything to compute, if there is one."""
        while True:
            work = self._pull()
            if work is None:
                return None
            if isinstance(work, Request):
                return Writing(work)
            scoring = Scoring(work, self._runner.context)
            if scoring.rows:
                return scoring
            self._too_long.append(Scored(work.key, scoring.logprobs))

    def _fit_in_cache(self, jobs: list[Job], lookahead: int) -> bool:
        """Say whether these jobs may run together. One alone always may."""
        if len(jobs) == 1:
            return True
        return sum(job.slots_needed(lookahead) for job in jobs) <= self._cache.limit

    def _update_from_output(self, batch: Batch, logits: Tensor) -> list[_Finished]:
        """Hand each row of logits to its job. The rows of Writing jobs come before all tails."""
        jobs = [chunk.logits_for for chunk in batch.chunks if chunk.logits_for]
        writings = [job for job in jobs if isinstance(job, Writing)]

        # A generated token was counted as written, so feeding it back does not count as reading.
        # Nor does a guess.
        num_prompts_ended = len({job for job in writings if not job.output_tokens})
        self._runner.tally.read += len(batch.tokens) - len(writings) + num_prompts_ended

        finished = self._update_writings(writings, logits[: len(writings)])
        start = len(writings)
        for scoring, its_rows in groupby(jobs[start:]):
            assert isinstance(scoring, Scoring)
            end = start + len(list(its_rows))
            scoring.append_logprobs(logprobs_of(logits[start:end], scoring.tree.targets))
            if scoring.is_finished:
                self._recompute_nan_rows(scoring)
                finished.append(_Finished(scoring, Scored(scoring.tree.key, scoring.logprobs)))
            start = end
        return finished

    def _update_writings(self, jobs: list[Writing], logits: Tensor) -> list[_Finished]:
        """Sample a token from each row. A job's further rows follow its guesses, in order."""
        rows_by_job: dict[Writing, list[int]] = {}
        steps = []
        for row, job in enumerate(jobs):
            its_rows = rows_by_job.setdefault(job, [])
            steps.append(len(job.output_tokens) + len(its_rows))
            its_rows.append(row)
        tokens = sample_batch(logits, [job.request for job in jobs], steps)

        finished = []
        for job, rows in rows_by_job.items():
            completion = self._take_tokens(job, [tokens[row] for row in rows])
            if completion is not None:
                finished.append(_Finished(job, completion))
        return finished

    def _take_tokens(self, job: Writing, tokens: list[int | None]) -> Completion | None:
        """Append the sampled tokens for as long as they are those that were guessed."""
        for token in tokens:
            self._runner.tally.written += 1
            if token is None and not job.skips_prefix_cache:
                # A NaN passes through a mask, so one bad token corrupts the keys before it, which
                # other sequences may share. The job is tried once more, with keys of its own.
                job.skips_prefix_cache = True
                self._preempt(job)
                return None
            completion = job.append_token(token, self._runner.tokenizer.stop_ids)
            if completion is not None:
                return completion
            if not job.guessed_right:
                break
        # The wrong guesses' keys are forgotten.
        del job.entry.tokens[len(job.tokens) - 1 :]
        return None

    def _recompute_nan_rows(self, scoring: Scoring) -> None:
        """Score in plain passes the branches that gave NaN, which may have come from another."""
        nan_rows = scoring.nan_rows
        if nan_rows:
            scoring.logprobs[nan_rows] = self._runner.reencode(scoring.tree, nan_rows)
            scoring.entry.tokens = []  # No later job may take these keys as a cache hit.

    @torch.inference_mode()
    def _finish(self, job: Job) -> None:
        """Hand the job's cache entry to its follow-up, if the caller has one, or else free it."""
        self._running.remove(job)
        if isinstance(job, Scoring):
            self._cache.free(job.entry)
            return
        next_job = self._pull_job()
        if next_job is not None and _is_follow_up(next_job, job):
            # The entry does not grow here. The next pass grows it if it must, where running out of
            # memory is handled.
            num_slots = min(job.entry.num_slots, next_job.slots_needed(LOOKAHEAD_SLOTS))
            next_job.entry = self._cache.reuse(job.entry, next_job.reusable_tokens, num_slots)
            self._running.append(next_job)
            return
        self._cache.free(job.entry)
        if next_job is not None:
            self._waiting.append(next_job)

    def _preempt(self, job: Job) -> None:
        """Put the job first among the waiting ones. Its keys and values will be recomputed."""
        self._running.remove(job)
        self._cache.discard(job.entry)
        self._waiting.appendleft(job)

    def _restart_smaller(self, failed_pass_tokens: int) -> None:
        """Recover from running out of memory: halve the limits, and preempt every job."""
        runner = self._runner
        runner.max_rows = max(1, len(self._running) // 2)
        runner.pass_tokens = max(MIN_PASS_TOKENS, min(failed_pass_tokens, runner.pass_tokens) // 2)
        warn(
            f"Out of memory: going on with batches of {runner.max_rows}, "
            f"and passes of {runner.pass_tokens} tokens."
        )
        self._waiting.extendleft(reversed(self._running))
        self._running = []
        self._cache = KVCache(self._cache.limit)


def _preemption_order(job: Job) -> tuple[bool, int]:
    """Rank requests before trees, and then the shortest first, which is cheapest to recompute."""
    return isinstance(job, Scoring), len(job.tokens)


def _is_follow_up(next_job: Job, finished: Writing) -> bool:
    return isinstance(next_job, Scoring) or next_job.request.key == finished.request.key
