"""Choose the next token, from the request's own seed whatever the batch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cotdyn.engines.protocol import Request

SHORTLIST = 128


def pick(logits: np.ndarray, request: Request, step: int) -> int:
    """A nucleus sample by the exponential race.

    Rounding in the logits changes a race only where its best two nearly tie, so a sample survives a change of batch
    shape far more often than with an inverse CDF. It needs no sort either.
    """
    weights = np.exp((logits - logits.max()) / request.temperature, dtype=np.float64)
    score = weights / _times(request, step, len(weights))
    nucleus = request.top_p * weights.sum()
    while True:
        token = int(score.argmax())
        likelier = weights > weights[token]
        if weights[likelier].sum() < nucleus:
            return token
        score[~likelier] = 0


def pick_all(logits: Tensor, requests: Sequence[Request], steps: Sequence[int]) -> list[int | None]:
    """Greedy, or what `pick` gives; None where the logits are not numbers.

    The nucleus is nearly always among the likeliest few. Then only they leave the device, and only they race.
    """
    top, best = logits.max(dim=1)
    finite, tokens = top.isfinite().tolist(), best.tolist()
    if sampled := [i for i, request in enumerate(requests) if request.temperature and finite[i]]:
        temperatures = logits.new_tensor([request.temperature or 1 for request in requests])
        weights = (logits - top[:, None]).div_(temperatures[:, None]).exp_()
        listed, ids = (
            x.cpu().numpy() for x in torch.topk(weights, min(SHORTLIST, weights.shape[1]))
        )
        totals, masses = weights.sum(dim=1).tolist(), listed.cumsum(axis=1, dtype=np.float64)
        for i in sampled:
            last = masses[i].searchsorted(requests[i].top_p * totals[i])
            size = (
                listed[i] >= listed[i, min(last, listed.shape[1] - 1)]
            ).sum()  # with all that tie
            if size == listed.shape[1]:
                tokens[i] = pick(logits[i].cpu().numpy(), requests[i], steps[i])
            elif size > 1:
                runners = ids[i, :size]
                times = _times(requests[i], steps[i], runners.max() + 1)[runners]
                tokens[i] = int(runners[(listed[i, :size] / times).argmax()])
    return [token if is_number else None for token, is_number in zip(tokens, finite, strict=True)]


def _times(request: Request, step: int, count: int) -> np.ndarray:
    """Of the first `count` tokens. A token's time does not depend on that count."""
    return np.random.default_rng([request.seed, step]).standard_exponential(count)
