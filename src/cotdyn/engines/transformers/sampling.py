"""Choose a sequence's next token from its own seed, whatever else is in the batch."""

from dataclasses import dataclass, field

import numpy as np

from cotdyn.engines.protocol import Completion, Request


def pick(logits: np.ndarray, request: Request, step: int) -> int:
    """Greedy, or a nucleus sample by the exponential race.

    Rounding in the logits changes a race only where its best two nearly tie, so a sample survives a change of batch
    shape far more often than with an inverse CDF. It needs no sort either.
    """
    if request.temperature == 0:
        return int(logits.argmax())
    weights = np.exp((logits - logits.max()) / request.temperature, dtype=np.float64)
    score = weights / np.random.default_rng([request.seed, step]).standard_exponential(len(weights))
    nucleus = request.top_p * weights.sum()
    while True:
        token = int(score.argmax())
        likelier = weights > weights[token]
        if weights[likelier].sum() < nucleus:
            return token
        score[~likelier] = 0


@dataclass
class Running:
    request: Request
    tokens: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.tokens = list(self.request.tokens)

    def advance(self, logits: np.ndarray, stop_ids: set[int]) -> Completion | None:
        """Takes one more token; the completion, if that ends it."""
        start = len(self.request.tokens)
        if not np.isfinite(logits.max()):
            return Completion(self.request, self.tokens[start:], "nan")
        token = pick(logits, self.request, len(self.tokens) - start)
        if token in stop_ids:
            return Completion(self.request, self.tokens[start:], "stop")
        self.tokens.append(token)
        if len(self.tokens) - start >= self.request.max_tokens:
            return Completion(self.request, self.tokens[start:], "length")
        return None
