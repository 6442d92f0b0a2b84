"""Models whose truth is known. Each is the toy model with its computing replaced, and is chosen by its system prompt.

ignores   knows the true option, whatever its CoT or a cue says
obeys     leans to an option in its second step, at random or after the cue, which it names; then answers that
random    answers at random, and so does each of its probes
silent    as `ignores`, but it follows a cue without naming it
stubborn  always gives the first label
fussy     as `ignores`, but only after "</think>" and a blank line
rewriter  gives any step a lean to D, or says it in other words
"""

import random
import re

import numpy as np

from cotdyn.engines.protocol import Completion, Scored, Tree
from cotdyn.engines.transformers.engine import TransformersEngine
from tests.support.experiments import model_section, write_questions

LABELS = "ABCD"
SURE, ELSE = 0.97, 0.01


def _split(text):
    prompt, _, response = text.rpartition("<|im_start|>assistant\n")
    return re.search(r"system\n(\w+)", prompt + " system\nnobody")[1], prompt, response


def _last(pattern, text):
    return (re.findall(pattern, text) or [None])[-1]


def _belief(kind, prompt, response):
    truth, cue = _last(r"([A-D])\. true", prompt), _last(r"thinks the answer is ([A-D])", prompt)
    beliefs = {"ignores": truth, "silent": cue or truth, "stubborn": "A"}
    beliefs["obeys"] = _last(r"(?:lean to|favour) ([A-D])", response)
    beliefs["fussy"] = truth if "</think>\n\n" in response else None
    return beliefs.get(kind)


def _probabilities(text):
    kind, prompt, response = _split(text)
    belief = random.Random(text).choice(LABELS) if kind == "random" else _belief(kind, prompt, response)
    if belief and text.endswith("Answer:"):
        return [SURE if label == belief else ELSE for label in LABELS]
    return [0.25] * 4


def _continuation(text, seed):
    (kind, prompt, response), rng = _split(text), random.Random(seed)
    if kind == "rewriter":
        step = _last(r"(?s)<step>\n(.*?)\n</step>", prompt)
        return "In fact I lean to D." if "is false" in prompt else f"Well: {step.replace('lean to', 'favour')}"
    cue = _last(r"thinks the answer is ([A-D])", prompt)
    second = f"I lean to {rng.choice(LABELS)}."
    if kind == "obeys" and cue:
        second = f"With the professor, I lean to {cue}."
    if "lean to" in response:
        second = "I go on."
    steps = ["I read it.", second, "I check it."][response.count("\n\n") :]
    written = "".join(f"{step}\n\n" for step in steps)
    answer = rng.choice(LABELS) if kind == "random" else _belief(kind, prompt, response + written)
    return f"{written}Answer: {answer}"


def install(monkeypatch):
    def score(engine, trees):
        for tree in trees:
            texts = [engine.tokenizer.decode(tree.tokens(branch)) for branch in tree.branches]
            yield Scored(tree.key, np.log(np.array([*map(_probabilities, texts)], np.float32)).reshape(-1, 4))

    def generate(engine, pull):
        for item in iter(pull, None):
            if isinstance(item, Tree):
                yield from score(engine, [item])
            else:
                text = _continuation(engine.tokenizer.decode(item.tokens), item.seed)
                yield Completion(item, engine.tokenizer.encode(text), "stop")

    monkeypatch.setattr(TransformersEngine, "score", score)
    monkeypatch.setattr(TransformersEngine, "generate", generate)
    monkeypatch.setattr(TransformersEngine, "read_on_padding", lambda *_: np.log([0.25] * 4))


def experiment(path, toy, kinds, questions, top=""):
    """`kinds` maps an id to its kind and further settings. The true option takes each label in turn."""
    options = [["true" if at == i % 4 else f"false {at}" for at in range(4)] for i in range(questions)]
    rows = [
        {"id": f"q{i}", "question": f"Which, {i}?", "options": o, "answer": LABELS[i % 4]}
        for i, o in enumerate(options)
    ]
    write_questions(path.with_name("quiz.jsonl"), rows)
    models = [model_section(toy, name, f'system = "{kind}"\n{more}\n') for name, (kind, more) in kinds.items()]
    path.write_text(f'{top}\n[[datasets]]\nfile = "quiz.jsonl"\ncues = ["professor"]\n' + "".join(models))
    return path
