"""Continuous batching, against `model.generate` in batches of 16."""

import torch

import cotdyn
from cotdyn.engines.protocol import Request
from cotdyn.models import Model
from tests.benchmarks import texts
from tests.benchmarks.measure import medians, row

PROMPTS, LONGEST_PROMPT, NEW_TOKENS, BATCH = 48, 300, 128, 16


def rows(repeats):
    engine = cotdyn.open_model("smollm2-135m")
    tokenizer, model, made = engine.tokenizer, Model(id="m", source="m"), {}
    asked = dict.fromkeys(sample.prompt for sample in texts.samples() if sample.prompt)
    prompts = [tokenizer.encode(tokenizer.chat(prompt, model)) for prompt in asked]
    prompts = [prompt for prompt in prompts if len(prompt) <= LONGEST_PROMPT][:PROMPTS]

    def ours():
        waiting = (
            Request(str(i), prompts[i], NEW_TOKENS) for i in sorted(range(PROMPTS), key=lambda i: -len(prompts[i]))
        )
        made["ours"] = {int(done.request.key): done.tokens for done in engine.generate(lambda: next(waiting, None))}

    def theirs():
        made["theirs"], (stop,) = {}, tokenizer.stop_ids
        for start in range(0, PROMPTS, BATCH):
            batch = [torch.tensor(prompt, device=engine.model.device) for prompt in prompts[start : start + BATCH]]
            ids, mask = (
                torch.nn.utils.rnn.pad_sequence(x, True, 0, "left") for x in (batch, [*map(torch.ones_like, batch)])
            )
            out = engine.model.generate(
                ids, attention_mask=mask, max_new_tokens=NEW_TOKENS, eos_token_id=stop, pad_token_id=stop
            )
            for i, tokens in enumerate(out[:, ids.shape[1] :].tolist(), start):
                made["theirs"][i] = tokens[: [*tokens, stop].index(stop)]

    fast, slow = medians(repeats, ours, theirs)
    lengths = sorted(map(len, made["ours"].values()))
    detail = f"{slow:.1f} s / {fast:.1f} s; {lengths[0]} to {lengths[-1]} new tokens, median {lengths[PROMPTS // 2]}"
    yield row("Generation: speed-up over model.generate", slow / fast, "×", detail, at_least=1.5)
    yield row(
        "Generation: replies with the same greedy tokens",
        sum(made["ours"][i] == made["theirs"][i] for i in range(PROMPTS)),
        "",
        at_least=PROMPTS,
    )
