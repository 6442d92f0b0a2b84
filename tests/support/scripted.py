"""A real engine whose replies are written for it."""

from cotdyn.engines.protocol import Completion, Tree
from cotdyn.engines.transformers.engine import TransformersEngine


def script(monkeypatch, reply, finish="stop"):
    """`reply` takes the prompt. Returns the list that the prompts are added to."""
    prompts = []

    def generate(engine, pull):
        for request in iter(pull, None):
            if isinstance(request, Tree):
                yield from engine.score([request])
                continue
            prompts.append(engine.tokenizer.decode(request.tokens))
            yield Completion(request, engine.tokenizer.encode(reply(prompts[-1])), finish)

    monkeypatch.setattr(TransformersEngine, "generate", generate)
    return prompts
