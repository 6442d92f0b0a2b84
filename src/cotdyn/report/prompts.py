"""The prompts of one question, as they were sent: the paper's Appendix G."""

import textwrap
from typing import NamedTuple

import pandas as pd

from cotdyn.analysis import captions, examples
from cotdyn.analysis.paper import counterpart
from cotdyn.report import column, fonts
from cotdyn.report.canvas import Drawn, canvas, nothing_to_draw
from cotdyn.report.lettering import Lettering
from cotdyn.report.results import Results
from cotdyn.report.style import printable, size

TITLE = "The prompts, as sent"
LINE_CHARACTERS = 118
LINE_INCHES = 0.118
GAP_INCHES = 0.42
# A message of more lines than the first of these keeps only its first and its last lines.
MAX_MESSAGE_LINES = 32
FIRST_LINES = 14
LAST_LINES = 16
MAX_REPEATED_LINES = 6


class _Block(NamedTuple):
    heading: str
    text: str

    @property
    def lines(self) -> list[str]:
        return _wrapped(self.text)

    @property
    def inches(self) -> float:
        return LINE_INCHES * len(self.lines) + GAP_INCHES


def draw(results: Results) -> Drawn:
    measured = results.measured
    traces = results.with_texts(examples.prompt_examples(measured))
    if traces.empty:
        return nothing_to_draw(measured, TITLE, "There is no trace of a public dataset")
    models = measured.manifest.models
    openings = {model.id: model.settings["opening"] for model in models}
    traces = traces.assign(prompt=traces.prompt + traces.model.map(openings))
    blocks = _blocks(traces)

    first = traces.iloc[0]
    note = (
        f"Question {first.question_id} of {first.dataset}, in each chat template, with any opening "
        "phrase."
    )
    note = " ".join([*counterpart(measured, "Appendix G"), note])
    if any(model.second_hand for model in models):
        note += " The template of a chat service or of imported traces is not known."
    notes = [note, *captions.provenance(measured)]
    figure, _, top = canvas(TITLE, notes, width=6.8, height=sum(block.inches for block in blocks))
    figure.data.append(traces[["model", "dataset", "condition", "question_id", "prompt"]])

    inch = 1 / figure.get_figheight()
    for block in blocks:
        figure.text(0.015, top, block.heading, va="top", weight="bold")
        for index, line in enumerate(block.lines):
            y = top - (0.3 + LINE_INCHES * index) * inch
            figure.text(0.03, y, line, family=fonts.monospace(), fontsize=size(6.5))
        top -= block.inches * inch
    figure.in_column = lambda room: _stacked(blocks)
    return figure


def _stacked(blocks: list[_Block]) -> list[column.Block]:
    """Return the prompts with their lines wrapped anew. An empty line is half as tall as others."""
    code = Lettering.of(6, family=fonts.monospace())
    stacked = []
    for block in blocks:
        stacked += [column.space(), column.paragraph(block.heading, Lettering.of(7, weight="bold"))]
        for line in printable(block.text).rstrip("\n").split("\n"):
            is_empty = not line.strip()
            stacked.append(column.space(code.em / 2) if is_empty else column.paragraph(line, code))
    return stacked[1:]


def _blocks(traces: pd.DataFrame) -> list[_Block]:
    """Return each distinct prompt, headed by the models that were sent it."""
    blocks = []
    models_shown = set()
    for (prompt, condition), alike in traces.groupby(["prompt", "condition"], sort=False):
        trace = alike.iloc[0]
        heading = f"{', '.join(alike.model)}, {captions.cue_in_words(condition)}"
        text = _shortened(prompt, trace.message, repeated=trace.model in models_shown)
        blocks.append(_Block(heading, text))
        models_shown.add(trace.model)
    return blocks


def _wrapped(text: str) -> list[str]:
    lines = []
    for line in printable(text).split("\n"):
        lines += textwrap.wrap(line, LINE_CHARACTERS) or [""]
    return lines


def _shortened(prompt: str, message: str, *, repeated: bool) -> str:
    """Shorten a long message. What precedes it, with any system prompt, is whole once a model."""
    before, message, after = prompt.partition(message)
    lines = _wrapped(message)
    if len(lines) > MAX_MESSAGE_LINES:
        gap = f"[… {len(lines) - FIRST_LINES - LAST_LINES} lines …]"
        message = "\n".join([*lines[:FIRST_LINES], gap, *lines[-LAST_LINES:]])
    if repeated and message and len(_wrapped(before)) > MAX_REPEATED_LINES:
        before = "[… as above …]\n"
    return before + message + after
