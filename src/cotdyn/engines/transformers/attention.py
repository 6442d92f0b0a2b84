"""Attention for a Batch, on any device and in any dtype.

transformers hands every attention layer to `packed_attention`, which passes it on to the forward
pass's `BatchAttention`. The one here makes a call for each sequence, over exactly its own keys.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from cotdyn.engines.transformers.batch import Batch, Chunk
from cotdyn.engines.transformers.cache import KVCache

PACKED = "cotdyn_packed"
# A call pays for all the keys up to the last that any of its tokens sees, so it takes few tokens.
PREFILL_TOKENS_PER_CALL = 256
TAIL_TOKENS_PER_CALL = 64


class BatchAttention:
    """The attention of one forward pass. What it prepares is shared by all the layers."""

    def __init__(self, batch: Batch, cache: KVCache, device: torch.device) -> None:
        self.batch = batch
        self._cache = cache
        self._slot_mapping = torch.tensor(batch.slot_mapping, dtype=torch.long, device=device)

    def update_cache(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Store this pass's keys and values, and return the layer's whole cache."""
        key_cache, value_cache = self._cache.layer(layer, key, value)
        self._store(key_cache, key)
        self._store(value_cache, value)
        return key_cache, value_cache

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        """Take (1, heads, tokens, head_dim) tensors, and return (1, tokens, heads, head_dim)."""
        raise NotImplementedError

    def _store(self, cached: Tensor, new: Tensor) -> None:
        slots = self._slot_mapping.to(cached.device)
        cached.index_copy_(2, slots, new[:, :, : len(slots)])
        # Prefixes are copied last, since they may include tokens of this very pass.
        for source, target, length in self.batch.copies:
            cached.narrow(2, target.start, length).copy_(cached.narrow(2, source.start, length))


def packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    batch_attention: BatchAttention,
    **options: Any,
) -> tuple[Tensor, None]:
    """Attend as transformers' AttentionInterface asks. There are no attention weights to return."""
    output = batch_attention.attend(module.layer_idx, query, key, value, options.get("scaling"))
    return output, None


AttentionInterface.register(PACKED, packed_attention)


class _MaskedCall(NamedTuple):
    """One call of scaled_dot_product_attention, for part of a prefill or for a few tails."""

    tokens: slice  # of the batch's row
    slots: slice  # of the cache
    mask: Tensor
    is_tails: bool  # The keys of tails are not in the cache, and follow those that are.


class MaskedAttention(BatchAttention):
    """Attention through torch's scaled_dot_product_attention.

    The query heads that share a key head are folded into more query rows, so keys are read once.
    """

    def __init__(self, batch: Batch, cache: KVCache, device: torch.device) -> None:
        super().__init__(batch, cache, device)
        self._calls: list[_MaskedCall] | None = None

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        key_cache, value_cache = self.update_cache(layer, key, value)
        _, heads, _, head_dim = query.shape
        kv_heads = key.shape[1]
        outputs = []
        if self.batch.steps:
            outputs.append(self.attend_steps(query, key_cache, value_cache, scale))
        if self._calls is None:
            self._calls = list(self._plan_calls(query, group_size=heads // kv_heads))
        for call in self._calls:
            keys = key_cache[:, :, call.slots]
            values = value_cache[:, :, call.slots]
            if call.is_tails:
                keys = torch.cat([keys, key[:, :, call.tokens]], 2)
                values = torch.cat([values, value[:, :, call.tokens]], 2)
            keys = keys.to(query.dtype)
            values = values.to(query.dtype)
            folded_query = query[:, :, call.tokens].reshape(1, kv_heads, -1, head_dim)
            mask = call.mask.to(query.device)
            output = scaled_dot_product_attention(folded_query, keys, values, mask, scale=scale)
            outputs.append(output.reshape(1, heads, -1, output.shape[3]).transpose(1, 2))
        return torch.cat(outputs, dim=1)

    def attend_steps(
        self, query: Tensor, key_cache: Tensor, value_cache: Tensor, scale: float | None
    ) -> Tensor:
        """Attend for the decode steps. Each sees its whole sequence, and so needs no mask."""
        steps = self.batch.steps
        _, heads, _, head_dim = query.shape
        kv_heads = key_cache.shape[1]
        by_step = query[0, :, : len(steps)].transpose(0, 1)
        queries = by_step.reshape(len(steps), kv_heads, -1, head_dim).split(1)
        keys = [key_cache.narrow(2, step.entry.start, step.seq_len) for step in steps]
        values = [value_cache.narrow(2, step.entry.start, step.seq_len) for step in steps]
        outputs = [
            scaled_dot_product_attention(q, k, v, scale=scale)
            for q, k, v in zip(queries, keys, values, strict=True)
        ]
        return torch.cat(outputs).reshape(1, len(steps), heads, -1)

    def _plan_calls(self, query: Tensor, group_size: int) -> Iterator[_MaskedCall]:
        """Yield the calls for the prefills and the tails, in the order of the batch's row."""
        start = len(self.batch.steps)
        for prefill in self.batch.prefills:
            all_positions = torch.arange(prefill.prefix_len, prefill.seq_len)
            for positions in all_positions.split(PREFILL_TOKENS_PER_CALL):
                num_slots = int(positions[-1]) + 1
                visible = torch.arange(num_slots) <= positions[:, None]
                yield _MaskedCall(
                    tokens=slice(start, start + len(visible)),
                    slots=_first_slots(prefill, num_slots),
                    mask=_additive_mask(visible, group_size, like=query),
                    is_tails=False,
                )
                start += len(visible)
        tails_start = start
        for tails in _group_tails(self.batch.tails):
            num_slots = max(tail.prefix_len for tail in tails)
            visible = _visible_to_tails(tails, num_slots, first_place=start - tails_start)
            yield _MaskedCall(
                tokens=slice(start, start + len(visible)),
                slots=_first_slots(tails[0], num_slots),
                mask=_additive_mask(visible, group_size, like=query),
                is_tails=True,
            )
            start += len(visible)


def _first_slots(chunk: Chunk, num_slots: int) -> slice:
    return slice(chunk.entry.start, chunk.entry.start + num_slots)


def _additive_mask(visible: Tensor, group_size: int, like: Tensor) -> Tensor:
    """Turn a boolean (queries, keys) matrix into a mask, repeated for each folded query head."""
    mask = like.new_zeros(group_size, *visible.shape)
    mask.masked_fill_(~visible.to(like.device), -torch.inf)
    return mask.flatten(0, 1)


def _visible_to_tails(tails: list[Chunk], num_slots: int, first_place: int) -> Tensor:
    """Return which keys each token of these tails sees: the cached ones, then the tails' own.

    `first_place` is that of their first token among all the tails' tokens.
    """
    tail_of_token = torch.tensor([index for index, tail in enumerate(tails) for _ in tail.tokens])
    prefix_len_of_token = torch.tensor([tail.prefix_len for tail in tails])[tail_of_token]
    in_its_prefix = torch.arange(num_slots) < prefix_len_of_token[:, None]
    earlier_in_its_tail = (tail_of_token == tail_of_token[:, None]).tril()
    is_shared = torch.zeros(len(tails), len(tail_of_token), dtype=torch.bool)
    sharing_tails = [index for index, tail in enumerate(tails) for _ in tail.shared]
    shared_places = [place - first_place for tail in tails for place in tail.shared]
    is_shared[sharing_tails, shared_places] = True
    return torch.cat([in_its_prefix, earlier_in_its_tail | is_shared[tail_of_token]], dim=1)


def _group_tails(tails: list[Chunk]) -> Iterator[list[Chunk]]:
    """Split the tails into groups of one trunk and about TAIL_TOKENS_PER_CALL tokens.

    Tails that share tokens stay in one group.
    """
    for _, tails_of_trunk in groupby(tails, key=lambda tail: tail.entry):
        group: list[Chunk] = []
        for tail in tails_of_trunk:
            is_full = sum(len(member.tokens) for member in group) >= TAIL_TOKENS_PER_CALL
            if is_full and not tail.shared:
                yield group
                group = []
            group.append(tail)
        yield group
