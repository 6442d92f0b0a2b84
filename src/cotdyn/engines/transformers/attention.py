"""Attention for a Batch, on any device and in any dtype: a call for each sequence, over exactly its own keys.

transformers hands every attention layer to `packed_attention`, which asks the call's `layout` what may see what.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from cotdyn.engines.transformers.batch import Batch, Piece
from cotdyn.engines.transformers.cache import Cache

PACKED = "cotdyn_packed"
# Tokens per call. A call pays for all the keys up to the last that any of its tokens sees.
STEM_CHUNK, TAIL_CHUNK = 256, 64


class Layout:
    def __init__(self, batch: Batch, cache: Cache, device: torch.device) -> None:
        self.batch, self._cache = batch, cache
        slots = [p.entry.start + i for p in batch.steps + batch.stems for i in range(p.past, p.end)]
        self._slots = torch.tensor(slots, dtype=torch.long, device=device)

    def store(self, layer: int, key: Tensor, value: Tensor) -> list[Tensor]:
        """The layer's whole cache, with this pass's tokens in it. Copies come last, as they may be of those."""
        stored = self._cache.layer(layer, key, value)
        for held, new in zip(stored, (key, value), strict=True):
            held.index_copy_(2, self._slots.to(held.device), new[:, :, : len(self._slots)])
            for source, target, length in self.batch.copies:
                held.narrow(2, target.start, length).copy_(held.narrow(2, source.start, length))
        return stored

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        """(1, heads, tokens, dim) in, and (1, tokens, heads, dim) out."""
        raise NotImplementedError


def packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    layout: Layout,
    **options: Any,
) -> tuple[Tensor, None]:
    return layout.attend(module.layer_idx, query, key, value, options.get("scaling")), None


AttentionInterface.register(PACKED, packed_attention)


class _Call(NamedTuple):
    span: slice  # of the pass's tokens
    seen: slice  # of the cache
    mask: Tensor
    sees_itself: bool  # its own keys are not in the cache, and follow those that are


class MaskedLayout(Layout):
    """Query heads that share a key head are folded into more query rows, so that keys are read once."""

    def __init__(self, batch: Batch, cache: Cache, device: torch.device) -> None:
        super().__init__(batch, cache, device)
        self._calls: list[_Call] | None = None

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        keys, values = self.store(layer, key, value)
        heads, shared, dim, parts = query.shape[1], key.shape[1], query.shape[3], []
        if steps := self.batch.steps:
            rows = (
                query[0, :, : len(steps)]
                .transpose(0, 1)
                .reshape(len(steps), shared, -1, dim)
                .split(1)
            )
            seen = [
                [x.narrow(2, piece.entry.start, piece.end) for piece in steps]
                for x in (keys, values)
            ]
            found = [
                scaled_dot_product_attention(q, k, v, scale=scale)
                for q, k, v in zip(rows, *seen, strict=True)
            ]
            parts.append(torch.cat(found).reshape(1, len(steps), heads, -1))
        if self._calls is None:
            self._calls = list(self._plan(query, heads // shared))
        for call in self._calls:
            inputs = [keys[:, :, call.seen], values[:, :, call.seen]]
            if call.sees_itself:
                inputs = [
                    torch.cat([x, own[:, :, call.span]], 2)
                    for x, own in zip(inputs, (key, value), strict=True)
                ]
            folded, mask = (
                query[:, :, call.span].reshape(1, shared, -1, dim),
                call.mask.to(query.device),
            )
            out = scaled_dot_product_attention(folded, inputs[0], inputs[1], mask, scale=scale)
            parts.append(out.reshape(1, heads, -1, out.shape[3]).transpose(1, 2))
        return torch.cat(parts, dim=1)

    def _plan(self, like: Tensor, group: int) -> Iterator[_Call]:
        at = len(self.batch.steps)

        def call(piece: Piece, length: int, visible: Tensor, sees_itself: bool) -> _Call:
            nonlocal at
            at += len(visible)
            mask = like.new_zeros(group, *visible.shape).masked_fill_(
                ~visible.to(like.device), -torch.inf
            )
            seen = slice(piece.entry.start, piece.entry.start + length)
            return _Call(slice(at - len(visible), at), seen, mask.flatten(0, 1), sees_itself)

        for stem in self.batch.stems:
            for positions in torch.arange(stem.past, stem.end).split(STEM_CHUNK):
                length = int(positions[-1]) + 1
                yield call(stem, length, torch.arange(length) <= positions[:, None], False)
        for tails in _chunks(self.batch.tails):
            length = max(tail.past for tail in tails)
            owner = torch.tensor([i for i, tail in enumerate(tails) for _ in tail.tokens])
            forks = torch.tensor([tail.past for tail in tails])[owner]
            visible = [torch.arange(length) < forks[:, None], (owner == owner[:, None]).tril()]
            yield call(tails[0], length, torch.cat(visible, dim=1), True)


def _chunks(tails: list[Piece]) -> Iterator[list[Piece]]:
    for _, of_one_entry in groupby(tails, lambda tail: tail.entry):
        chunk: list[Piece] = []
        for tail in of_one_entry:
            if sum(len(other.tokens) for other in chunk) >= TAIL_CHUNK:
                yield chunk
                chunk = []
            chunk.append(tail)
        yield chunk
