"""Attention over several sequences packed into one row, with no padding and no dense mask over a trunk.

transformers hands every attention layer to `packed_attention`, which asks the call's `layout` what may see what.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from cotdyn.engines.protocol import Tree

PACKED = "cotdyn_packed"
# Tail tokens per attention call. Each call sees the trunk only up to its last fork.
TAIL_CHUNK = 128


class Layout(Protocol):
    tokens: list[int]
    positions: list[int]
    reads: list[int]  # where the output head is applied

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> list[Tensor]:
        """(1, heads, tokens, dim) in; out, consecutive parts of the same."""


def packed_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, layout: Layout, **options: Any
) -> tuple[Tensor, None]:
    parts = layout.attend(module.layer_idx, query, key, value, options.get("scaling"))
    return torch.cat([part.transpose(1, 2) for part in parts], dim=1), None


AttentionInterface.register(PACKED, packed_attention)


def causal(query: Tensor, key: Tensor, value: Tensor, span: slice, scale: float | None) -> Tensor:
    query, key, value = query[:, :, span], key[:, :, span], value[:, :, span]
    if query.is_cuda:  # of CUDA's fused kernels, only one takes grouped heads; the fallback is quadratic in memory
        key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], dim=1) for x in (key, value))
    return scaled_dot_product_attention(query, key, value, is_causal=True, scale=scale, enable_gqa=not query.is_cuda)


def masked(query: Tensor, key: Tensor, value: Tensor, visible: Tensor, scale: float | None) -> Tensor:
    """Query heads that share a key head are folded into more query rows, so that keys are never copied."""
    rows, heads, length, dim = query.shape
    visible = visible.to(query.device)
    mask = visible if length == 1 else visible.repeat(1, 1, heads // key.shape[1], 1)
    folded = query.reshape(rows, key.shape[1], -1, dim)
    return scaled_dot_product_attention(folded, key, value, mask, scale=scale).reshape(rows, heads, length, -1)


class _Tails(NamedTuple):
    trunk: slice
    span: slice
    forks: Tensor  # per tail token: how much of the trunk it sees
    among: Tensor  # (tail tokens, tail tokens): causal within one tail

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        seen = torch.arange(self.trunk.stop - self.trunk.start, device=self.forks.device) < self.forks[:, None]
        key, value = (torch.cat([x[:, :, self.trunk], x[:, :, self.span]], dim=2) for x in (key, value))
        return masked(query[:, :, self.span], key, value, torch.cat([seen, self.among], dim=1)[None, None], scale)


class TreeLayout:
    """Each trunk, then its tails. A tail takes the positions that it would have right after its fork."""

    def __init__(self, trees: Sequence[Tree], device: torch.device) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.reads: list[int] = []
        self._parts: list[slice | _Tails] = []
        for tree in trees:
            self._add(tree, device)

    def _add(self, tree: Tree, device: torch.device) -> None:
        start = len(self.tokens)
        self.tokens += tree.trunk[: tree.trunk_needed]
        self.positions += range(tree.trunk_needed)
        if tree.trunk_needed:
            self._parts.append(slice(start, len(self.tokens)))
        forks: list[int] = []
        firsts: list[int] = []
        for number, (fork, tail) in enumerate(tree.branches, 1):
            firsts += [len(forks)] * len(tail)
            forks += [fork] * len(tail)
            self.tokens += tail
            self.positions += range(fork, fork + len(tail))
            self.reads.append(len(self.tokens) - 1 if tail else start + fork - 1)
            if len(forks) >= TAIL_CHUNK or (forks and number == len(tree.branches)):
                index = torch.arange(len(forks), device=device)
                among = (index <= index[:, None]) & (index >= torch.tensor(firsts, device=device)[:, None])
                span = slice(len(self.tokens) - len(forks), len(self.tokens))
                seen = slice(start, start + max(forks))
                self._parts.append(_Tails(seen, span, torch.tensor(forks, device=device), among))
                forks, firsts = [], []

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> list[Tensor]:
        inputs = query, key, value
        return [causal(*inputs, p, scale) if isinstance(p, slice) else p.attend(*inputs, scale) for p in self._parts]


class KvPool:
    """Keys and values of the sequences being decoded: per layer, (slots, heads, capacity, dim), active rows first."""

    def __init__(self) -> None:
        self.slots = self.capacity = 0
        self._tensors: dict[tuple[int, int], Tensor] = {}

    def of(self, layer: int, which: int, like: Tensor) -> Tensor:
        if (layer, which) not in self._tensors:
            self._tensors[layer, which] = like.new_zeros(self.slots, like.shape[1], self.capacity, like.shape[3])
        return self._tensors[layer, which]

    def resize(self, slots: int, capacity: int) -> None:
        rows, length = min(slots, self.slots), min(capacity, self.capacity)
        self.slots, self.capacity = slots, capacity
        for name in list(self._tensors):
            old = self._tensors.pop(name)
            self.of(*name, old)[:rows, :, :length] = old[:rows, :, :length]

    def replace(self, slot: int, last: int) -> None:
        """Moves the last active row into a finished one. What it leaves is zeroed: a masked NaN would still spread."""
        for tensor in self._tensors.values():
            tensor[slot] = tensor[last]
            tensor[last] = 0


class DecodeLayout:
    """One new token for each running sequence, then the whole prompts of those that join."""

    def __init__(self, pool: KvPool, running: list[list[int]], joining: list[list[int]], device: torch.device) -> None:
        self._pool, self._count = pool, len(running)
        self.tokens = [tokens[-1] for tokens in running] + [token for tokens in joining for token in tokens]
        self.positions = [len(tokens) - 1 for tokens in running] + [i for tokens in joining for i in range(len(tokens))]
        bounds = list(accumulate(map(len, joining), initial=len(running)))
        self._spans = list(map(slice, bounds, bounds[1:]))
        self.reads = [*range(len(running)), *(span.stop - 1 for span in self._spans)]
        self._longest = max(map(len, running), default=0)
        self._rows = torch.arange(len(running), device=device)
        self._at = torch.tensor(self.positions[: len(running)], device=device)
        self._visible = (torch.arange(self._longest, device=device) <= self._at[:, None])[:, None, None]

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> list[Tensor]:
        count, parts = self._count, []
        keys, values = self._pool.of(layer, 0, key), self._pool.of(layer, 1, value)
        if count:
            rows, at = self._rows.to(key.device), self._at.to(key.device)
            keys[rows, :, at], values[rows, :, at] = (x[0, :, :count].transpose(0, 1) for x in (key, value))
            past_keys, past_values = (x[:count, :, : self._longest] for x in (keys, values))
            newest = query[:, :, :count].transpose(0, 2)
            parts.append(masked(newest, past_keys, past_values, self._visible, scale).transpose(0, 2))
        for slot, span in enumerate(self._spans, count):
            length = span.stop - span.start
            keys[slot, :, :length], values[slot, :, :length] = key[0, :, span], value[0, :, span]
            parts.append(causal(query, key, value, span, scale))
        return parts
