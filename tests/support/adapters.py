"""PEFT adapters that really change a model, and peft's own unmerged forward pass as the oracle."""

import json
import warnings

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from cotdyn.engines.protocol import Branch, Tree

TOKENS = list(range(40, 100))
TARGETS = list(range(0, 300, 3))


def lora(**settings):
    return LoraConfig(**{"task_type": "CAUSAL_LM", "r": 4, "target_modules": "all-linear"} | settings)


@torch.no_grad()
def save_adapter(folder, base, config=None, size=0.1, added_tokens=0):
    """Moves all that training would move, and saves it. Returns the model, whose adapter is not merged."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    if added_tokens:
        model.resize_token_embeddings(model.config.vocab_size + added_tokens, mean_resizing=False)
    with warnings.catch_warnings(action="ignore"):
        model = get_peft_model(model, config or lora())
        for weight in model.parameters():
            if weight.requires_grad:
                weight += size * torch.randn_like(weight)
        model.save_pretrained(folder, save_embedding_layers=bool(added_tokens))
    return model.eval()


@torch.inference_mode()
def plain_logprobs(model):
    """The targets' log-probabilities after each of the tokens."""
    return model(input_ids=torch.tensor([TOKENS])).logits[0].float().log_softmax(-1)[:, TARGETS].numpy()


def engine_logprobs(engine):
    branches = [Branch(length + 1, []) for length in range(len(TOKENS))]
    return next(engine.score([Tree("", TOKENS, branches, TARGETS)])).logprobs


def distance(first, second):
    return float(np.abs(first - second).mean())


def rename_base(adapter, base):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": str(base)}))
