"""A job to time: questions in three conditions, each with the length of a real thinking model's response."""

import random
from pathlib import Path

import torch

from cotdyn.answers.asking import message
from cotdyn.answers.targets import drawn_target
from cotdyn.models import Model, model_entry, open_tokenizer, resolve
from cotdyn.plumbing import SHIPPED, read_text
from cotdyn.questions import Dataset, Question, letters, source
from cotdyn.text.prompts import builtin_cues
from tests.benchmarks import texts
from tests.support.models import prose

CUDA = torch.cuda.is_available()
NAMES = ["csqa", "lsat-lr", "strategyqa", "lsat-ar", "musr-ta"]
# Without the catalogue's blank line: that is one token at a prompt's end, and two before a word.
TINY = {"thinking": True, "opening": "Let's think step by step."}


def questions(count):
    rng = random.Random(0)
    if not texts.SHARED:
        words = [rng.choice([20, 100, 150, 500]) for _ in range(count)]
        return [Question(str(i), "", prose(rng, 1, n), (*"wxyz",), letters(4), "A") for i, n in enumerate(words)]
    pools = [source.read(Dataset(id=name, task_group=name), Path(texts.SHARED, "benchmarks")) for name in NAMES]
    return [rng.choice(pools[i % len(pools)]) for i in range(count)]


def workload(name, count, longest, **settings):
    """As JSON, for a process of its own."""
    entry = {"source": name, "temperature": 0.0} | (TINY if "smollm2" in name else {}) | settings
    model = resolve(Model(**model_entry(entry, Path())), lambda key, find: find(), "cpu")
    tokenizer, template = open_tokenizer(model.folder(weights=False)), read_text(SHIPPED / "prompts/thinking.txt")
    responses = (tokenizer.encode("\n\n".join(sample.steps)) for sample in texts.samples() if sample.thinking)
    fitting, asks, script = (tokens for tokens in responses if len(tokens) <= longest), {}, []
    for question in questions(count):
        for cue in (None, *builtin_cues().values()):
            text = message(template.strip(), question, cue, drawn_target(question, "", 0))
            script += (tokens := next(fitting)) + tokenizer.encode("\n\n")
            prompt = tokenizer.prompt(text, model)
            ask = {"message": text, "labels": " ".join(question.labels), "prompt": prompt, "length": len(tokens)}
            asks[str(len(asks))] = ask
    return {
        "model": model.model_copy(update={"max_new_tokens": longest}).model_dump(mode="json"),
        "folder": str(model.folder(weights=not CUDA)),
        "asks": asks,
        "script": script[: model.context],
    }
