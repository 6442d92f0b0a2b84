"""The keys and values of many sequences, each in a stretch of its own in one tensor per layer. Nothing is padded."""

from dataclasses import dataclass, field
from itertools import accumulate

import torch
from torch import Tensor

from cotdyn.plumbing import machine

MAX_IDLE = 4


@dataclass(eq=False)
class Entry:
    """Where one sequence lies. It holds `tokens`, or will once the pass that is being planned has run."""

    tokens: list[int] = field(default_factory=list)
    start: int = 0
    room: int = 0

    def shares(self, tokens: list[int]) -> int:
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next(
            (i for i, (own, other) in pairs if own != other), min(len(self.tokens), len(tokens))
        )


class Cache:
    """It grows with the need up to `limit` tokens, and past that only for a single sequence that is longer."""

    def __init__(self, limit: int) -> None:
        self.limit, self.capacity = limit, 0
        self._entries: list[Entry] = []
        self._idle: list[
            Entry
        ] = []  # finished, and kept for their prefixes until their room is needed
        self._tensors: dict[tuple[int, int], Tensor] = {}

    def layer(self, index: int, key: Tensor, value: Tensor) -> list[Tensor]:
        """Its keys and values, as (1, heads, capacity, dim). What no entry holds is garbage."""
        for which, like in enumerate((key, value)):
            if (index, which) not in self._tensors:
                self._tensors[index, which] = self._empty(like)
        return [self._tensors[index, 0], self._tensors[index, 1]]

    def open(self, tokens: list[int], room: int) -> tuple[Entry, Entry | None]:
        """An entry with the longest prefix of `tokens` that is here, and the entry to copy that prefix from, if any."""
        donor, shared = None, 0
        for other in [*self._idle, *self._entries]:
            if other.tokens[: shared + 1] == tokens[: shared + 1] and shared < len(tokens):
                donor, shared = other, other.shares(tokens)
        if donor and donor in self._idle:
            self._idle.remove(donor)
            return self.reuse(donor, tokens, room), None
        self._entries.append(entry := Entry())
        self._place(entry, room)
        entry.tokens = tokens[:shared]
        return entry, donor

    def reuse(self, entry: Entry, tokens: list[int], room: int) -> Entry:
        del entry.tokens[entry.shares(tokens) :]
        self._place(entry, room)
        return entry

    def retire(self, entry: Entry) -> None:
        self._idle.append(entry)
        if len(self._idle) > MAX_IDLE:
            self.drop(self._idle.pop(0))

    def drop(self, entry: Entry) -> None:
        self._entries.remove(entry)

    def resize(self, rooms: dict[Entry, int]) -> None:
        """Lays the entries end to end."""
        for entry, room in rooms.items():
            entry.room = room
        while (needed := sum(entry.room for entry in self._entries)) > self.limit and self._idle:
            self.drop(self._idle.pop(0))
        if 1.25 * needed > self.capacity or self.capacity > self.limit:
            self.capacity = max(needed, min(2 * needed, self.limit))
        starts = accumulate((entry.room for entry in self._entries), initial=0)
        self._move(dict(zip(self._entries, starts, strict=False)))

    def _place(self, entry: Entry, room: int) -> None:
        while True:
            others = sorted(
                (other.start, other.room)
                for other in self._entries
                if other is not entry and other.room
            )
            ends, starts = [0, *map(sum, others)], [*(start for start, _ in others), self.capacity]
            holes = [
                (low, high) for low, high in zip(ends, starts, strict=True) if high - low >= room
            ]
            if holes or not self._idle:
                break
            self.drop(self._idle.pop(0))
        if not holes:
            self.resize({entry: room})
            return
        entry.room = room
        if not any(low <= entry.start <= high - room for low, high in holes):
            self._move({entry: holes[0][0]})

    def _move(self, starts: dict[Entry, int]) -> None:
        """A layer at a time, so that growing takes little more memory than the result."""
        spans = [(entry.start, start, len(entry.tokens)) for entry, start in starts.items()]
        sources, targets = (
            torch.cat([torch.arange(s[i], s[i] + s[2]) for s in spans]) for i in (0, 1)
        )
        outgrown = any(
            old.is_cpu and old.shape[2] != self.capacity for old in self._tensors.values()
        )
        for name, old in self._tensors.items():
            sources, targets = sources.to(old.device), targets.to(old.device)
            if old.shape[2] != self.capacity:
                self._tensors[name] = self._empty(old)
            if len(sources):
                self._tensors[name].index_copy_(2, targets, old.index_select(2, sources))
        for entry, start in starts.items():
            entry.start = start
        if outgrown:
            machine.release_memory()

    def _empty(self, like: Tensor) -> Tensor:
        return like.new_empty(1, like.shape[1], self.capacity, like.shape[3])
