"""The commands that need no experiment: list some questions, or ask one."""

import json
from dataclasses import asdict
from pathlib import Path

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cotdyn.analysis.measures import LOW_MASS, confidence_in, option_mass, top_labels
from cotdyn.config.choosing import dataset_entry_of
from cotdyn.config.options import Options
from cotdyn.models import with_remarks
from cotdyn.pipeline.one_question import Followed, follow
from cotdyn.plumbing import escape_controls, warn
from cotdyn.questions import Dataset, dataset_entry, is_open, source
from cotdyn.text.prompts import nameable_cues

# The width of a full confidence bar, in characters.
BAR = 20


def list_questions(name_or_file: str, options: Options) -> None:
    entry = dataset_entry(dataset_entry_of(name_or_file, options), Path(), ())
    dataset = Dataset(**entry)
    questions = source.read(dataset, options.data)
    for question in source.sample(dataset, questions, options.seed or 0, options.limit):
        fields = asdict(question)
        del fields["cue_texts"]  # Only an experiment's cues name such columns.
        if not question.cue_target:
            del fields["cue_target"]
        click.echo(escape_controls(json.dumps(fields, ensure_ascii=False)))


def trace(question: str, options: Options) -> None:
    followed = follow(question, options)
    read = followed.read
    answer = read.reading.answer
    ending = f"Answer: {answer}."
    if answer is None and is_open(read.trace.labels):
        answer = followed.target or None
        ending = "Answer: none stated"
        ending += f"; the bars follow the cue's target, {answer}." if answer else "."
    elif answer is None:
        answer = top_labels(followed.logprobs, read.trace.labels)[-1]
        ending = f"Answer: none stated; the bars follow the last probe's top label, {answer}."
    if read.trace.finish != "stop":
        ending += f" The response was cut off ({read.trace.finish})."
    heading = Text(_heading(followed, options.cue), "bold")
    steps = _steps_table(followed, answer)
    Console(highlight=False).print(heading, steps, Text(escape_controls(ending)), sep="\n")

    if (option_mass(followed.logprobs) < LOW_MASS).any():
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


def _steps_table(followed: Followed, answer: str | None) -> Table:
    labels = followed.read.trace.labels
    heading = Text(escape_controls(f"Confidence in {answer or 'no answer'}"))
    table = Table(box=None, padding=(0, 1, 1, 0))
    table.add_column("Step")
    table.add_column(heading, no_wrap=True, max_width=2 * BAR)
    table.add_column("Top")
    table.add_column("Text")
    texts = ["(before any reasoning)", *followed.read.steps]
    confidences = confidence_in(answer, followed.logprobs, labels)
    tops = top_labels(followed.logprobs, labels)
    for number, (text, confidence, top) in enumerate(zip(texts, confidences, tops, strict=True)):
        bar = ""
        if answer:
            bar = ("█" * round(BAR * confidence)).ljust(BAR, "·") + f" {confidence:.2f}"
        top_text = "" if top is None else top or "other"
        cells = [Text(escape_controls(words)) for words in (top_text, text.strip())]
        table.add_row(str(number), bar, *cells)
    return table
