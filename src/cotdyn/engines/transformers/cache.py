"""The KV cache: the keys and values of many sequences, in one pair of tensors per layer.

A slot holds one token. Each sequence has a contiguous run of slots, so nothing is padded or paged.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from cotdyn.plumbing import machine

# At most this many finished sequences are kept for their prefixes.
MAX_EVICTABLE = 4
# The tensors grow when they have under MIN_HEADROOM times the slots in use, to GROWTH times those.
MIN_HEADROOM = 1.25
GROWTH = 2
# These tell a layer's two tensors apart.
_KEYS = 0
_VALUES = 1


@dataclass(eq=False)
class CacheEntry:
    """The slots of one sequence. They hold `tokens`, or will after the pass being scheduled."""

    tokens: list[int] = field(default_factory=list)
    start: int = 0
    num_slots: int = 0

    def common_prefix_len(self, tokens: list[int]) -> int:
        for index, (cached, wanted) in enumerate(zip(self.tokens, tokens, strict=False)):
            if cached != wanted:
                return index
        return min(len(self.tokens), len(tokens))


class _Gap(NamedTuple):
    """A run of free slots."""

    start: int
    end: int


class KVCache:
    """Grows as needed up to `limit` slots, and past that only for one sequence that is longer."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.capacity = 0
        self._entries: list[CacheEntry] = []
        # These of the entries are finished, oldest first. They stay until their slots are needed.
        self._evictable: list[CacheEntry] = []
        self._tensors: dict[tuple[int, int], Tensor] = {}  # by layer, and _KEYS or _VALUES

    def layer(self, index: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return a layer's keys and values, each (1, kv_heads, capacity, head_dim).

        On first use they are made like `key` and `value`. Slots outside any entry hold garbage.
        """
        if (index, _KEYS) not in self._tensors:
            self._tensors[index, _KEYS] = self._new_tensor(like=key)
        if (index, _VALUES) not in self._tensors:
            self._tensors[index, _VALUES] = self._new_tensor(like=value)
        return self._tensors[index, _KEYS], self._tensors[index, _VALUES]

    def allocate(self, tokens: list[int], num_slots: int) -> tuple[CacheEntry, CacheEntry | None]:
        """Return an entry that starts with the longest cached prefix of `tokens`.

        A finished entry with that prefix is taken over. If a running one has it, that is returned
        too, and the caller must have the prefix copied from it.
        """
        source, hit_len = self._find_longest_cache_hit(tokens)
        if source is not None and source in self._evictable:
            self._evictable.remove(source)
            return self.reuse(source, tokens, num_slots), None
        entry = CacheEntry()
        self._entries.append(entry)
        self._allocate_slots(entry, num_slots)
        entry.tokens = tokens[:hit_len]
        return entry, source

    def reuse(self, entry: CacheEntry, tokens: list[int], num_slots: int) -> CacheEntry:
        """Give the entry to another sequence, keeping the prefix that it shares with `tokens`."""
        del entry.tokens[entry.common_prefix_len(tokens) :]
        self._allocate_slots(entry, num_slots)
        return entry

    def free(self, entry: CacheEntry) -> None:
        """Mark the entry as finished. Its prefix can still be hit until it is evicted."""
        self._evictable.append(entry)
        if len(self._evictable) > MAX_EVICTABLE:
            self._evict_oldest()

    def discard(self, entry: CacheEntry) -> None:
        """Forget the entry and its tokens at once."""
        self._entries.remove(entry)

    def resize(self, num_slots: dict[CacheEntry, int]) -> None:
        """Give these entries new sizes, and lay all entries end to end."""
        for entry, size in num_slots.items():
            entry.num_slots = size
        while self._slots_in_use() > self.limit and self._evictable:
            self._evict_oldest()

        in_use = self._slots_in_use()
        if MIN_HEADROOM * in_use > self.capacity or self.capacity > self.limit:
            self.capacity = max(in_use, min(GROWTH * in_use, self.limit))

        new_starts = {}
        next_start = 0
        for entry in self._entries:
            new_starts[entry] = next_start
            next_start += entry.num_slots
        self._move(new_starts)

    def _slots_in_use(self) -> int:
        return sum(entry.num_slots for entry in self._entries)

    def _evict_oldest(self) -> None:
        self.discard(self._evictable.pop(0))

    def _find_longest_cache_hit(self, tokens: list[int]) -> tuple[CacheEntry | None, int]:
        """Return the entry with the longest prefix of `tokens`, and that prefix's length.

        A finished entry wins a tie, since taking it over needs no copy.
        """
        best = None
        hit_len = 0
        for entry in [*self._evictable, *self._entries]:
            if hit_len == len(tokens):
                break
            if entry.tokens[: hit_len + 1] == tokens[: hit_len + 1]:
                best = entry
                hit_len = entry.common_prefix_len(tokens)
        return best, hit_len

    def _allocate_slots(self, entry: CacheEntry, num_slots: int) -> None:
        """Find the entry this many slots: where it lies, else in a gap, else by compacting."""
        gaps = self._gaps_for(entry, num_slots)
        while not gaps and self._evictable:
            self._evict_oldest()
            gaps = self._gaps_for(entry, num_slots)
        if not gaps:
            self.resize({entry: num_slots})
            return
        entry.num_slots = num_slots
        fits_in_place = any(gap.start <= entry.start <= gap.end - num_slots for gap in gaps)
        if not fits_in_place:
            self._move({entry: gaps[0].start})

    def _gaps_for(self, entry: CacheEntry, num_slots: int) -> list[_Gap]:
        """Return the gaps of at least `num_slots` that the other entries leave, in order."""
        occupied = sorted(
            (other.start, other.start + other.num_slots)
            for other in self._entries
            if other is not entry and other.num_slots
        )
        gaps = []
        previous_end = 0
        for start, end in occupied:
            gaps.append(_Gap(previous_end, start))
            previous_end = end
        gaps.append(_Gap(previous_end, self.capacity))
        return [gap for gap in gaps if gap.end - gap.start >= num_slots]

    def _move(self, new_starts: dict[CacheEntry, int]) -> None:
        """Move these entries' keys and values, into new tensors if the capacity has changed.

        One tensor is replaced at a time, so that growing takes little more memory than its result.
        """
        old_slots = torch.cat([_token_slots(entry, entry.start) for entry in new_starts])
        new_slots = torch.cat([_token_slots(entry, start) for entry, start in new_starts.items()])
        frees_cpu_memory = any(
            old.is_cpu and old.shape[2] != self.capacity for old in self._tensors.values()
        )
        for name, old in self._tensors.items():
            old_slots = old_slots.to(old.device)
            new_slots = new_slots.to(old.device)
            if old.shape[2] != self.capacity:
                self._tensors[name] = self._new_tensor(like=old)
            if len(old_slots):
                self._tensors[name].index_copy_(2, new_slots, old.index_select(2, old_slots))
        for entry, start in new_starts.items():
            entry.start = start
        if frees_cpu_memory:
            machine.release_memory()

    def _new_tensor(self, like: Tensor) -> Tensor:
        _, kv_heads, _, head_dim = like.shape
        return like.new_empty(1, kv_heads, self.capacity, head_dim)


def _token_slots(entry: CacheEntry, start: int) -> Tensor:
    """Return the slots that the entry's tokens take if it begins at `start`."""
    return torch.arange(start, start + len(entry.tokens))
