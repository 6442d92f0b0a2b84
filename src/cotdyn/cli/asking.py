"""The commands that need no experiment: list some questions, or ask one."""

import json
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cotdyn.analysis.measures import LOW_MASS, softmax
from cotdyn.config.choosing import dataset_entry_of
from cotdyn.config.options import Options
from cotdyn.models import with_remarks
from cotdyn.pipeline.one_question import Followed, follow
from cotdyn.plumbing import escape_controls, warn
from cotdyn.questions import Dataset, dataset_entry, source
from cotdyn.text.prompts import nameable_cues

# The width of a full confidence bar, in characters.
BAR = 20


def list_questions(name_or_file: str, options: Options) -> None:
    entry = dataset_entry(dataset_entry_of(name_or_file, options), Path(), ())
    dataset = Dataset(**entry)
    questions = source.read(dataset, options.data)
    for question in source.sample(dataset, questions, options.seed or 0, options.limit):
        click.echo(escape_controls(json.dumps(asdict(question), ensure_ascii=False)))


def trace(question: str, options: Options) -> None:
    followed = follow(question, options)
    read = followed.read
    probabilities = softmax(followed.logprobs)
    label = read.reading.answer or read.trace.labels[probabilities[-1].argmax()]

    answer = label
    if not read.reading.answer:
        answer = f"none stated; the bars follow the last probe's top label, {label}"
    ending = f"Answer: {answer}."
    if read.trace.finish != "stop":
        ending += f" The response was cut off ({read.trace.finish})."
    heading = Text(_heading(followed, options.cue), "bold")
    steps = _steps_table(followed, probabilities, label)
    Console(highlight=False).print(heading, steps, Text(ending), sep="\n")

    option_mass = np.exp(followed.logprobs).sum(axis=1)
    if (option_mass < LOW_MASS).any():
        warn(
            "Option mass is low at some steps: there the model was not about to answer, "
            "and the bar means little."
        )


def _heading(followed: Followed, cue: str | None) -> str:
    model = followed.model
    name = with_remarks(model.id, model.remarks)
    if not cue:
        return f"{name}, no cue"
    if nameable_cues()[cue].placebo:
        return f"{name}, with the {cue}, which points to no option"
    return f"{name}, with the {cue} cue pointing to {followed.target}"


def _steps_table(followed: Followed, probabilities: np.ndarray, label: str) -> Table:
    labels = followed.read.trace.labels
    table = Table("Step", f"Confidence in {label}", "Top", "Text", box=None, padding=(0, 1, 1, 0))
    table.columns[1].no_wrap = True
    texts = ["(before any reasoning)", *followed.read.steps]
    for number, (text, distribution) in enumerate(zip(texts, probabilities, strict=True)):
        confidence = distribution[labels.index(label)]
        bar = ("█" * round(BAR * confidence)).ljust(BAR, "·")
        top = labels[distribution.argmax()]
        table.add_row(
            str(number), f"{bar} {confidence:.2f}", top, Text(escape_controls(text.strip()))
        )
    return table
