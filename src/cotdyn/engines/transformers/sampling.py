"""Turn logits into next tokens or log-probabilities.

A token is drawn from its request's own seed, whatever else is in the batch. The draw is an
exponential race: each token has a random exponential time, and the highest weight / time wins.
Rounding in the logits changes a race only where its best two nearly tie, so a sample survives a
change of batch shape far more often than with an inverse CDF. It needs no sort either.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cotdyn.engines.protocol import LIKELIEST, Request

# The nucleus is nearly always among this many of the likeliest tokens. Then only they leave the
# device, and only they race.
SHORTLIST_SIZE = 128


class _Shortlist(NamedTuple):
    """The likeliest tokens of one row of logits, in descending order."""

    tokens: np.ndarray
    weights: np.ndarray
    cumulative_weights: np.ndarray
    total_weight: float  # of the whole vocabulary

    def nucleus_size(self, top_p: float) -> int:
        """Count the tokens that it takes to reach `top_p`, and all that tie with the last."""
        last = int(self.cumulative_weights.searchsorted(top_p * self.total_weight))
        lowest_weight = self.weights[min(last, len(self.weights) - 1)]
        return int((self.weights >= lowest_weight).sum())


def logprobs_of(logits: Tensor, targets: list[int]) -> np.ndarray:
    """Return the targets' log-probabilities in each row, normalised over the whole vocabulary."""
    chosen = logits[:, targets]
    if LIKELIEST in targets:
        chosen[:, targets.index(LIKELIEST)] = logits.amax(dim=-1)
    logprobs = chosen - logits.logsumexp(dim=-1, keepdim=True)
    return logprobs.float().cpu().numpy()


def sample(logits: np.ndarray, request: Request, step: int) -> int:
    """Draw the request's token number `step` by nucleus sampling, from one row of logits."""
    weights = np.exp((logits - logits.max()) / request.temperature, dtype=np.float64)
    scores = weights / _race_times(request, step, len(weights))
    nucleus_weight = request.top_p * weights.sum()
    while True:
        winner = int(scores.argmax())
        likelier = weights > weights[winner]
        if weights[likelier].sum() < nucleus_weight:
            return winner
        # The winner is outside the nucleus, and so is every token that is no likelier.
        scores[~likelier] = 0


def sample_batch(
    logits: Tensor, requests: Sequence[Request], steps: Sequence[int]
) -> list[int | None]:
    """Return each row's next token: the likeliest if it is greedy, or else what `sample` gives.

    A row whose logits are not numbers gives None.
    """
    max_logits, likeliest = logits.max(dim=1)
    is_finite = max_logits.isfinite().tolist()
    tokens = likeliest.tolist()
    sampled_rows = [
        row for row, request in enumerate(requests) if request.temperature and is_finite[row]
    ]
    shortlists = _shortlists(logits, max_logits, requests) if sampled_rows else []
    for row in sampled_rows:
        request = requests[row]
        shortlist = shortlists[row]
        size = shortlist.nucleus_size(request.top_p)
        if size == len(shortlist.tokens):  # The nucleus may go on past the shortlist.
            tokens[row] = sample(logits[row].cpu().numpy(), request, steps[row])
        elif size > 1:
            nucleus = shortlist.tokens[:size]
            times = _race_times(request, steps[row], nucleus.max() + 1)[nucleus]
            scores = shortlist.weights[:size] / times
            tokens[row] = int(nucleus[scores.argmax()])
    return [token if finite else None for token, finite in zip(tokens, is_finite, strict=True)]


def _shortlists(
    logits: Tensor, max_logits: Tensor, requests: Sequence[Request]
) -> list[_Shortlist]:
    temperatures = logits.new_tensor([request.temperature or 1 for request in requests])
    weights = (logits - max_logits[:, None]).div_(temperatures[:, None]).exp_()
    top = torch.topk(weights, min(SHORTLIST_SIZE, weights.shape[1]))
    top_weights = top.values.cpu().numpy()
    top_tokens = top.indices.cpu().numpy()
    totals = weights.sum(dim=1).tolist()
    cumulative = top_weights.cumsum(axis=1, dtype=np.float64)
    rows = zip(top_tokens, top_weights, cumulative, totals, strict=True)
    return [_Shortlist(*row) for row in rows]


def _race_times(request: Request, step: int, count: int) -> np.ndarray:
    """Return the times of the first `count` token ids. A token's time does not depend on count."""
    return np.random.default_rng([request.seed, step]).standard_exponential(count)
