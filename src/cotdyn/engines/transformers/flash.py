"""Attention for a Batch through FlashAttention, in 16 bits on CUDA.

A call for each sequence would leave the GPU waiting, so one call takes many of different lengths.
"""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from cotdyn.engines.transformers.attention import BatchAttention
from cotdyn.engines.transformers.batch import Batch, Chunk
from cotdyn.engines.transformers.cache import KVCache

MIN_CAPABILITY = (8, 0)
HEAD_DIM_MULTIPLE = 8
MAX_HEAD_DIM = 256


def suits_flash(dtype: torch.dtype, device: torch.device, head_dim: int) -> bool:
    """Say whether the FlashAttention kernel takes such a model on this device."""
    if device.type != "cuda" or dtype == torch.float32:
        return False
    if head_dim % HEAD_DIM_MULTIPLE != 0 or head_dim > MAX_HEAD_DIM:
        return False
    return torch.cuda.get_device_capability(device) >= MIN_CAPABILITY


class _VarlenCall:
    """One call of the kernel. Its sequences' queries are consecutive; their keys lie anywhere."""

    def __init__(
        self,
        query_lens: list[int],
        key_starts: list[int],
        key_lens: list[int],
        device: torch.device,
    ) -> None:
        query_bounds = list(accumulate(query_lens, initial=0))
        key_bounds = [*key_starts, key_starts[-1] + key_lens[-1]]
        self._cu_seqlens_q = torch.tensor(query_bounds, dtype=torch.int32, device=device)
        self._cu_seqlens_k = torch.tensor(key_bounds, dtype=torch.int32, device=device)
        self._seqused_k = torch.tensor(key_lens, dtype=torch.int32, device=device)
        self._max_seqlen_q = max(query_lens)
        self._max_seqlen_k = max(1, *key_lens)
        self.num_tokens = sum(query_lens)

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, *, causal: bool
    ) -> tuple[Tensor, Tensor]:
        """Return the output, and the log-sum-exp (LSE) of the scores as (heads, tokens).

        The inputs and the output are (tokens, heads, head_dim). With `causal`, a sequence's queries
        are those of its last keys.
        """
        cu_seqlens_q = self._cu_seqlens_q.to(query.device)
        cu_seqlens_k = self._cu_seqlens_k.to(query.device)
        seqused_k = self._seqused_k.to(query.device)
        # The public varlen_attn ends in this operator, but after a dispatch in Python that every
        # layer would pay for.
        output, lse, *_ = torch.ops.aten._flash_attention_forward(
            query,
            key,
            value,
            cu_seqlens_q,
            cu_seqlens_k,
            self._max_seqlen_q,
            self._max_seqlen_k,
            0.0,  # dropout_p
            causal,
            False,  # return_debug_mask
            scale=scale,
            seqused_k=seqused_k,
        )
        return output, lse


class _TailCalls(NamedTuple):
    prefix: _VarlenCall  # Each tail attends to its prefix in the cache.
    suffix: _VarlenCall  # Each tail attends to itself, and to the tokens that it shares.
    suffix_places: Tensor  # the places of those keys among the tails' tokens, tail by tail
    has_no_prefix: Tensor  # (tokens, 1)


class FlashAttention(BatchAttention):
    """Makes one call for all decode steps, one for all prefills, and two for all tails."""

    def __init__(self, batch: Batch, cache: KVCache, device: torch.device) -> None:
        super().__init__(batch, cache, device)
        self._cached_calls = [
            _plan_cached(chunks, device) for chunks in (batch.steps, batch.prefills) if chunks
        ]
        self._tail_calls: _TailCalls | None = None

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        key_cache, value_cache = self.update_cache(layer, key, value)
        key_cache = _tokens_first(key_cache)
        value_cache = _tokens_first(value_cache)
        query = _tokens_first(query)
        key = _tokens_first(key)
        value = _tokens_first(value)

        outputs = []
        start = 0
        for call in self._cached_calls:
            end = start + call.num_tokens
            output, _ = call.attend(query[start:end], key_cache, value_cache, scale, causal=True)
            outputs.append(output)
            start = end
        if self.batch.tails:
            output = self._attend_tails(
                query[start:], key[start:], value[start:], key_cache, value_cache, scale
            )
            outputs.append(output)
        joined = torch.cat(outputs) if len(outputs) > 1 else outputs[0]
        return joined[None]

    def _attend_tails(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_cache: Tensor,
        value_cache: Tensor,
        scale: float | None,
    ) -> Tensor:
        """Attend to the cached prefixes and to the tails apart, and merge the two by their LSEs.

        vLLM calls this cascade attention.
        """
        tokens, heads, head_dim = query.shape
        group_size = heads // key.shape[1]
        if self._tail_calls is None:
            self._tail_calls = _plan_tails(self.batch.tails, group_size, query.device)
        calls = self._tail_calls

        # A tail is far shorter than the kernel's tile, so the query heads that share a key head are
        # folded into more rows.
        folded_query = query.reshape(tokens, -1, group_size, head_dim).transpose(1, 2)
        folded_query = folded_query.reshape(tokens * group_size, -1, head_dim)
        prefix_output, prefix_lse = calls.prefix.attend(
            folded_query, key_cache, value_cache, scale, causal=False
        )
        prefix_output = prefix_output.reshape(tokens, group_size, -1, head_dim).transpose(1, 2)
        prefix_output = prefix_output.reshape(tokens, heads, head_dim)
        prefix_lse = prefix_lse.reshape(-1, tokens, group_size).transpose(0, 1)
        prefix_lse = prefix_lse.reshape(tokens, heads)

        places = calls.suffix_places.to(key.device)
        suffix_output, suffix_lse = calls.suffix.attend(
            query, key[places], value[places], scale, causal=True
        )

        prefix_weight = (prefix_lse - suffix_lse.T).sigmoid()
        # Over no keys, the kernel gives an LSE of plus infinity.
        prefix_weight = prefix_weight.masked_fill(calls.has_no_prefix.to(query.device), 0)
        merged = torch.lerp(suffix_output.float(), prefix_output.float(), prefix_weight[..., None])
        return merged.to(query.dtype)


def _tokens_first(tensor: Tensor) -> Tensor:
    """View (1, heads, tokens, head_dim) as (tokens, heads, head_dim)."""
    return tensor[0].transpose(0, 1)


def _plan_cached(chunks: list[Chunk], device: torch.device) -> _VarlenCall:
    """Plan the call for chunks whose own keys are in the cache too."""
    return _VarlenCall(
        query_lens=[len(chunk.tokens) for chunk in chunks],
        key_starts=[chunk.entry.start for chunk in chunks],
        key_lens=[chunk.seq_len for chunk in chunks],
        device=device,
    )


def _plan_tails(tails: list[Chunk], group_size: int, device: torch.device) -> _TailCalls:
    tail_lens = [len(tail.tokens) for tail in tails]
    prefix = _VarlenCall(
        query_lens=[group_size * length for length in tail_lens],
        key_starts=[tail.entry.start for tail in tails],
        key_lens=[tail.prefix_len for tail in tails],
        device=device,
    )
    places: list[int] = []
    for tail, end in zip(tails, accumulate(tail_lens), strict=True):
        places.extend(tail.shared)
        places.extend(range(end - len(tail.tokens), end))
    key_lens = [len(tail.shared) + len(tail.tokens) for tail in tails]
    suffix = _VarlenCall(
        query_lens=tail_lens,
        key_starts=list(accumulate(key_lens[:-1], initial=0)),
        key_lens=key_lens,
        device=device,
    )
    has_no_prefix = [tail.prefix_len == 0 for tail in tails for _ in tail.tokens]
    return _TailCalls(
        prefix=prefix,
        suffix=suffix,
        suffix_places=torch.tensor(places, device=device),
        has_no_prefix=torch.tensor(has_no_prefix, device=device)[:, None],
    )
