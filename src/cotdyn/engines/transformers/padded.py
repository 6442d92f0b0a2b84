"""Generation in padded batches, for the models whose attention cannot be packed."""

from typing import Any

import torch
from torch import Tensor

from cotdyn.engines.protocol import Completion, Request, Tally
from cotdyn.engines.transformers.jobs import Writing
from cotdyn.engines.transformers.sampling import sample_batch

PADDED_ROWS = 8


def generate_padded(
    model: Any, requests: list[Request], stop_ids: set[int], tally: Tally
) -> list[Completion]:
    """Complete the requests as one batch, and return them in the order in which they finished.

    `model.generate` keeps whatever kind of cache the model has. It does not choose the tokens: a
    logits processor samples them as in a packed batch, and leaves it no other choice.
    """
    jobs = [Writing(request) for request in requests]
    completions: dict[int, Completion] = {}  # by row

    def force_sampled_tokens(_: Tensor, logits: Tensor) -> Tensor:
        forced = torch.full_like(logits, -torch.inf)
        steps = [len(job.output_tokens) for job in jobs]
        sampled = sample_batch(logits.float(), requests, steps)
        tally.written += len(jobs) - len(completions)
        for row, job in enumerate(jobs):
            if row not in completions:
                completion = job.append_token(sampled[row], stop_ids)
                if completion is not None:
                    completions[row] = completion
            # A finished row repeats its last token until the whole batch has finished.
            forced[row, job.tokens[-1]] = 0
        return forced

    def all_finished(tokens: Tensor, *_: object, **__: object) -> Tensor:
        return torch.full((len(jobs),), len(completions) == len(jobs), device=tokens.device)

    tally.read += sum(len(job.tokens) for job in jobs)
    input_ids, attention_mask = _pad_left([job.tokens for job in jobs], model.device)
    model.generate(
        input_ids,
        attention_mask=attention_mask,
        max_new_tokens=max(request.max_tokens for request in requests),
        logits_processor=[force_sampled_tokens],
        stopping_criteria=[all_finished],
    )
    return list(completions.values())


def _pad_left(sequences: list[list[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the sequences as rows of one length, and their attention mask."""
    longest = max(len(tokens) for tokens in sequences)
    rows = []
    masks = []
    for tokens in sequences:
        padding = longest - len(tokens)
        rows.append([0] * padding + tokens)
        masks.append([False] * padding + [True] * len(tokens))
    return torch.tensor(rows, device=device), torch.tensor(masks, device=device).long()
