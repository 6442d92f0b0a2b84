"""An engine that batches continuously and computes nothing, on a clock that its passes move."""

import re
from collections import deque
from dataclasses import dataclass

import numpy as np

from cotdyn.engines.protocol import Completion, Request, Scored, Tally, Tree, pull_from
from cotdyn.stages.sizes import shared_length

PASS_TOKENS = 1024


class Words:
    """A tokenizer whose tokens are words and marks, as strings."""

    control_tokens = ()
    _token = re.compile(r" ?\w{1,9}|\s+(?!\S)| ?\S|\s")

    def encode(self, text):
        return self._token.findall(text)

    def encode_before(self, text, following):
        return self.encode(text)

    def encode_with_ends(self, text):
        tokens = self.encode(text)
        return tokens, np.cumsum([len(token) for token in tokens]).tolist()

    def decode(self, tokens, continuing=False):
        return "".join(tokens)

    def label_ids(self, labels):
        return list(labels)

    def prompt(self, message, model):
        return message if isinstance(message, str) else "".join(turn.text for turn in message)


@dataclass(eq=False)
class _Job:
    work: Request | Tree
    unread: int
    reply: list[str]
    written: int = 0


class BatchingEngine:
    """`replies` has each request's text, by its key. The default costs are those of a 3B model."""

    context = 16384

    def __init__(self, replies=None, rows=64, pass_seconds=0.15, token_seconds=0.025):
        self.tokenizer = Words()
        self.tally = Tally()
        self.now = 0.0
        self.before_pass = lambda: None
        self._replies = replies
        self._rows = rows
        self._pass_seconds = pass_seconds
        self._token_seconds = token_seconds
        self._cached = deque([[]], maxlen=4)

    def score(self, trees):
        return self.generate(pull_from(trees))

    def generate(self, pull):
        running = []
        while True:
            while len(running) < self._rows and sum(job.unread for job in running) < PASS_TOKENS:
                work = pull()
                if work is None:
                    break
                running.append(self._start(work))
            if not running:
                return
            self.before_pass()
            self._run_pass(running)
            for job in [job for job in running if not job.unread and job.written == len(job.reply)]:
                running.remove(job)
                if isinstance(job.work, Tree):
                    yield Scored(job.work.key, np.zeros((len(job.work.branches), 2)))
                    continue
                self.tally.written += 1  # the end-of-sequence token
                yield Completion(job.work, job.reply, "stop")
                self._cached.append(job.work.tokens + job.reply)
                follow_up = pull()
                if follow_up:
                    running.append(self._start(follow_up))

    def _start(self, work):
        is_tree = isinstance(work, Tree)
        tokens = work.trunk[: work.trunk_needed] if is_tree else work.tokens
        shared = max(shared_length(tokens, cached) for cached in self._cached)
        self._cached.append(tokens)
        if is_tree:
            return _Job(work, max(1, work.size - shared), reply=[])
        reply = self.tokenizer.encode(self._replies[work.key])[: work.max_tokens]
        return _Job(work, max(1, len(tokens) - shared), reply, written=len(work.draft or []))

    def _run_pass(self, running):
        tokens = 0
        for job in running:
            read = min(job.unread, max(0, PASS_TOKENS - tokens))
            written = not job.unread and job.written < len(job.reply)
            job.unread -= read
            job.written += written
            self.tally.read += read
            self.tally.written += written
            tokens += read + written
        self.now += self._pass_seconds + tokens * self._token_seconds
