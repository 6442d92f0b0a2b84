"""Generation in padded batches, for the models whose attention cannot be packed."""

from typing import Any

import torch
from torch import Tensor

from cotdyn.engines.protocol import Completion, Request, Tally
from cotdyn.engines.transformers.jobs import Writing
from cotdyn.engines.transformers.sampling import pick_all

PADDED_ROWS = 8


def generate_padded(
    model: Any, requests: list[Request], stop_ids: set[int], tally: Tally
) -> list[Completion]:
    """`model.generate` keeps whatever cache the model has, while `Writing` still takes every token."""
    rows = list(map(Writing, requests))
    done: dict[int, Completion] = {}

    def choose(_: Tensor, scores: Tensor) -> Tensor:
        forced = torch.full_like(scores, -torch.inf)
        picked = pick_all(scores.float(), requests, [len(row.written) for row in rows])
        tally.written += len(rows) - len(done)
        for slot, row in enumerate(rows):
            if slot not in done and (completion := row.advance(picked[slot], stop_ids)):
                done[slot] = completion
            forced[slot, row.tokens[-1]] = 0
        return forced

    def finished(tokens: Tensor, *_: object, **__: object) -> Tensor:
        return torch.full((len(rows),), len(done) == len(rows), device=tokens.device)

    longest = max(len(row.tokens) for row in rows)
    tally.read += sum(len(row.tokens) for row in rows)
    tokens = torch.tensor(
        [[0] * (longest - len(row.tokens)) + row.tokens for row in rows], device=model.device
    )
    mask = torch.tensor(
        [[i >= longest - len(row.tokens) for i in range(longest)] for row in rows],
        device=model.device,
    )
    limit = max(request.max_tokens for request in requests)
    hooks = {"logits_processor": [choose], "stopping_criteria": [finished]}
    model.generate(tokens, attention_mask=mask.long(), max_new_tokens=limit, **hooks)
    return list(done.values())
