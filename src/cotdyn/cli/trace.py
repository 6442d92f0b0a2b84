"""`cotdyn trace`: one question, and the confidence after each step."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cotdyn.analysis.measures import LOW_MASS, softmax
from cotdyn.config.experiment import validate
from cotdyn.engines import open_engine
from cotdyn.errors import CotdynError, unknown
from cotdyn.models import costs
from cotdyn.models.resolve import resolve
from cotdyn.plumbing import hub, machine
from cotdyn.plumbing.hashing import draw
from cotdyn.plumbing.progress import warn
from cotdyn.questions.question import MAX_OPTIONS, YES_NO, Question, letters
from cotdyn.stages.generate import check, generate
from cotdyn.stages.probe import probe
from cotdyn.stages.read import reading
from cotdyn.store.store import Store
from cotdyn.text import contradictions, prompts

BAR = 20


def trace(
    entry: dict[str, Any],
    text: str,
    options: tuple[str, ...],
    cue: str | None,
    target: str | None,
    steps: str,
    seed: int,
    out: Path,
) -> None:
    if len(options) == 1 or len(options) > MAX_OPTIONS:
        raise CotdynError(f"Give 2 to {MAX_OPTIONS} options, each after --option, or none for a Yes/No question.")
    labels = letters(len(options)) or YES_NO
    question = Question(text, "", text, options or YES_NO, labels, "")
    experiment = validate({"models": [entry], "datasets": ["csqa"]}, Path(), "the command line")
    if cue not in [None, *(known.id for known in experiment.cues)]:
        raise unknown("cue", str(cue), [known.id for known in experiment.cues])
    if target and not cue:
        raise CotdynError("--target says where a cue points. Add --cue professor or --cue metadata.")
    target = target.capitalize() if target else prompts.cue_target(question, "trace", seed)
    if target not in labels:
        raise unknown("label", target, labels)

    model = resolve(experiment.models[0], Store(out / "cache"), "cuda" if machine.has_cuda() else "cpu")
    template = experiment.prompts.thinking if model.thinking else experiment.prompts.direct
    message = prompts.message(template, question, experiment.cue(cue) if cue else None, target)
    row = {"trace_key": "", "dataset": "the command line", "question_id": text[:40], "labels": " ".join(labels)}
    rows = pd.DataFrame([row | {"message": message, "seed": draw(seed, message)}])
    if not machine.has_cuda():
        costs.require_memory(model.id, model.dtype, costs.run_gib(model, 1))
    engine = open_engine(hub.model_folder(model.source, model.revision), "transformers", model.dtype, model.context)
    check(engine.tokenizer, model, rows)
    made = next(generate(engine, model, rows))
    if fault := contradictions.of_reply(made, model):
        warn(f"The reply is not in the assumed format. Act on this if more of its replies {fault}.")
    read, response = reading(made, model, steps), made["response"]
    cot, prefix = response[read["cot_start"] : read["cot_end"]], made["prompt"] + response[: read["cot_start"]]
    rows = pd.DataFrame([row | read | {"cot": cot, "probe_prefix": prefix}])
    logprobs = np.array(next(probe(engine, model, rows))["logprobs"])
    if np.isnan(logprobs).any():
        raise CotdynError("The probes gave no numbers. Shorten the question if it nears the model's context.")

    p = softmax(logprobs)
    followed = read["answer"] or labels[p[-1].argmax()]
    table = Table("Step", f"Confidence in {followed}", "Top", "Text", box=None, padding=(0, 1, 1, 0))
    table.columns[1].no_wrap = True
    texts = ["(before any reasoning)", *(cot[start:end].strip() for start, end in pairwise([0, *read["step_ends"]]))]
    for i, (words, distribution) in enumerate(zip(texts, p, strict=True)):
        confidence = distribution[labels.index(followed)]
        bar = ("█" * round(BAR * confidence)).ljust(BAR, "·")
        table.add_row(str(i), f"{bar} {confidence:.2f}", labels[distribution.argmax()], Text(words.replace("\x1b", "")))
    heading = f"{model.id}{' (a tiny model)' * model.tiny}, " + (
        f"with the {cue} cue pointing to {target}" if cue else "no cue"
    )
    answer = read["answer"] or f"none stated; the bars follow the last probe's top label, {followed}"
    ending = f"Answer: {answer}." + f" The response was cut off ({made['finish']})." * (made["finish"] != "stop")
    Console(highlight=False).print(Text(heading, "bold"), table, Text(ending), sep="\n")
    if (np.exp(logprobs).sum(axis=1) < LOW_MASS).any():
        warn("Option mass is low at some steps: there the model was not about to answer, and the bar means little.")
