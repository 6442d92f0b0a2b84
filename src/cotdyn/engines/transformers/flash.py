"""Attention for a Batch in 16 bits on CUDA, where a call for each sequence would leave the GPU waiting."""

from itertools import accumulate

import torch
from torch import Tensor

from cotdyn.engines.transformers.attention import Layout
from cotdyn.engines.transformers.batch import Batch, Piece
from cotdyn.engines.transformers.cache import Cache


def suits_flash(dtype: torch.dtype, device: torch.device, head_dim: int) -> bool:
    fits = dtype != torch.float32 and head_dim % 8 == 0 and head_dim <= 256
    return device.type == "cuda" and fits and torch.cuda.get_device_capability(device) >= (8, 0)


class _Ragged:
    """Consecutive runs of queries, each with a stretch of keys."""

    def __init__(
        self, runs: list[int], starts: list[int], lengths: list[int], device: torch.device
    ) -> None:
        parts = list(accumulate(runs, initial=0)), [*starts, starts[-1] + lengths[-1]], lengths
        self._bounds, self._starts, self._lengths = (
            torch.tensor(x, dtype=torch.int32, device=device) for x in parts
        )
        self._longest_run, self._longest = max(runs), max(1, *lengths)
        self.tokens = sum(runs)

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, causal: bool
    ) -> list[Tensor]:
        """(tokens, heads, dim) in and out, with the scores' log-sum-exp. A causal run is the end of its stretch."""
        bounds, starts, lengths = (
            x.to(query.device) for x in (self._bounds, self._starts, self._lengths)
        )
        # The public varlen_attn ends in this operator, after a dispatch in Python that every layer would pay for.
        sizes = bounds, starts, self._longest_run, self._longest
        return torch.ops.aten._flash_attention_forward(
            query, key, value, *sizes, 0.0, causal, False, scale=scale, seqused_k=lengths
        )[:2]


class FlashLayout(Layout):
    def __init__(self, batch: Batch, cache: Cache, device: torch.device) -> None:
        super().__init__(batch, cache, device)
        self._stored = [
            _Ragged(_sizes(pieces), _starts(pieces), [piece.end for piece in pieces], device)
            for pieces in (batch.steps, batch.stems)
            if pieces
        ]
        self._tails: tuple[_Ragged, _Ragged, Tensor] | None = None

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        keys, values, query, key, value = (
            x[0].transpose(0, 1) for x in (*self.store(layer, key, value), query, key, value)
        )
        at, parts = 0, []
        for ragged in self._stored:
            parts.append(
                ragged.attend(query[at : at + ragged.tokens], keys, values, scale, True)[0]
            )
            at += ragged.tokens
        if self.batch.tails:
            parts.append(self._attend_tails(query[at:], key[at:], value[at:], keys, values, scale))
        return (torch.cat(parts) if len(parts) > 1 else parts[0])[None]

    def _attend_tails(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        keys: Tensor,
        values: Tensor,
        scale: float | None,
    ) -> Tensor:
        """To their prefixes and to themselves apart, weighed together by the two sums of scores."""
        count, heads, dim = query.shape
        group, tails = heads // key.shape[1], self.batch.tails
        if self._tails is None:
            sizes, forks, device = _sizes(tails), [tail.past for tail in tails], query.device
            self._tails = (
                _Ragged([group * size for size in sizes], _starts(tails), forks, device),
                _Ragged(sizes, list(accumulate(sizes[:-1], initial=0)), sizes, device),
                torch.tensor([not tail.past for tail in tails for _ in tail.tokens], device=device)[
                    :, None
                ],
            )
        before, among, sees_no_prefix = self._tails
        # A tail is far shorter than the kernel's tile, so the query heads of a key head become more rows.
        folded = (
            query.reshape(count, -1, group, dim).transpose(1, 2).reshape(count * group, -1, dim)
        )
        far, far_sum = before.attend(folded, keys, values, scale, False)
        far = far.reshape(count, group, -1, dim).transpose(1, 2).reshape(count, heads, dim)
        far_sum = far_sum.reshape(-1, count, group).transpose(0, 1).reshape(count, heads)
        near, near_sum = among.attend(query, key, value, scale, True)
        share = (far_sum - near_sum.T).sigmoid().masked_fill(sees_no_prefix.to(query.device), 0)
        return torch.lerp(near.float(), far.float(), share[..., None]).to(query.dtype)


def _sizes(pieces: list[Piece]) -> list[int]:
    return [len(piece.tokens) for piece in pieces]


def _starts(pieces: list[Piece]) -> list[int]:
    return [piece.entry.start for piece in pieces]
