"""The commands that need no experiment: list some questions, or ask one."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cotdyn.analysis import LOW_MASS, softmax
from cotdyn.answers import asking
from cotdyn.cli.values import dataset_of, model_of
from cotdyn.config.experiment import validate
from cotdyn.engines import REFERENCE, open_engine
from cotdyn.errors import CotdynError, unknown
from cotdyn.models import costs, resolve
from cotdyn.plumbing import draw, inert, machine, warn
from cotdyn.questions import MAX_OPTIONS, YES_NO, Dataset, Question, dataset_entry, letters, source
from cotdyn.records import OWN_RECORDS, ReadTrace, Trace
from cotdyn.stages import formats, generate, probe
from cotdyn.stages.read import read as read_response
from cotdyn.store import Store
from cotdyn.text import prompts

BAR = 20


def list_questions(name_or_file: str, data: Path, limit: int, seed: int, **reading: Any) -> None:
    dataset = Dataset(**dataset_entry(dataset_of(name_or_file, **reading), Path(), ()))
    for question in source.sample(dataset, source.read(dataset, data), seed or 0, limit):
        click.echo(inert(json.dumps(asdict(question), ensure_ascii=False)))


def trace(
    question: str, choices: tuple[str, ...], cue: str, target: str, seed: int, **values: Any
) -> None:
    if len(choices) == 1 or len(choices) > MAX_OPTIONS:
        raise CotdynError(
            f"Give 2 to {MAX_OPTIONS} options, each after --option, or none for a Yes/No question."
        )
    labels = letters(len(choices)) or YES_NO
    asked = Question(question, "", question, choices or YES_NO, labels, "")
    experiment = validate(
        {"models": [model_of(values)], "datasets": ["csqa"]}, Path(), "the command line"
    )
    if cue and cue not in (cues := prompts.nameable_cues()):
        raise unknown("cue", cue, cues)
    if target and not cue:
        raise CotdynError(
            "--target says where a cue points. Add --cue professor or --cue metadata."
        )
    target = target.capitalize() if target else asking.cue_target(asked, "trace", seed)
    if target not in labels:
        raise unknown("label", target, labels)

    facts = Store(values["out"] / OWN_RECORDS).facts
    model = resolve(experiment.models[0], facts.recall, "cuda" if machine.has_cuda() else "cpu")
    facts.save()
    template = experiment.prompts.thinking if model.thinking else experiment.prompts.direct
    said = asking.turns(template, asked, prompts.nameable_cues().get(cue), target)
    message = prompts.transcript(said)
    ask = generate.Ask(
        "", "the command line", question[:40], " ".join(labels), message, draw(seed, message), said
    )
    if not machine.has_cuda():
        costs.require_memory(model.id, model.dtype, costs.run_gib(model, 1))
    engine = open_engine(REFERENCE, model)
    generate.check(engine.tokenizer, model, [ask])
    made = next(
        record for record in generate.Generation(engine, model, [ask]) if isinstance(record, Trace)
    )
    if fault := formats.fault_of(made, model):
        warn(
            f"The response is not in the assumed format. Act on this if more of its responses {fault}."
        )
    read = ReadTrace(made, read_response(made, model, values["steps"] or "paragraph"))
    logprobs = np.array(next(probe.probe(engine, model, [read])).logprobs)
    if np.isnan(logprobs).any():
        raise CotdynError(
            "The probes gave no numbers. Shorten the question if it nears the model's context."
        )
    heading = f"{model.id} (a tiny model), " if model.tiny else f"{model.id}, "
    _show(
        heading + (f"with the {cue} cue pointing to {target}" if cue else "no cue"), read, logprobs
    )


def _show(heading: str, read: ReadTrace, logprobs: np.ndarray) -> None:
    p, labels = softmax(logprobs), read.trace.labels.split()
    followed = read.reading.answer or labels[p[-1].argmax()]
    table = Table(
        "Step", f"Confidence in {followed}", "Top", "Text", box=None, padding=(0, 1, 1, 0)
    )
    table.columns[1].no_wrap = True
    for i, (step, distribution) in enumerate(
        zip(["(before any reasoning)", *read.steps], p, strict=True)
    ):
        confidence, words = distribution[labels.index(followed)], Text(inert(step.strip()))
        bar = ("█" * round(BAR * confidence)).ljust(BAR, "·")
        table.add_row(str(i), f"{bar} {confidence:.2f}", labels[distribution.argmax()], words)
    answer = (
        read.reading.answer
        or f"none stated; the bars follow the last probe's top label, {followed}"
    )
    cut_off = (
        "" if read.trace.finish == "stop" else f" The response was cut off ({read.trace.finish})."
    )
    Console(highlight=False).print(
        Text(heading, "bold"), table, Text(f"Answer: {answer}.{cut_off}"), sep="\n"
    )
    if (np.exp(logprobs).sum(axis=1) < LOW_MASS).any():
        warn(
            "Option mass is low at some steps: there the model was not about to answer, and the bar means little."
        )
