"""The two analyses, shown on one real question: the paper's Figure 1."""

import textwrap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cotdyn.analysis import captions, examples
from cotdyn.analysis.examples import MAX_STEPS
from cotdyn.analysis.judged import verdict_name
from cotdyn.analysis.measures import confidence_in
from cotdyn.analysis.paper import counterpart
from cotdyn.layout.columns import number
from cotdyn.report import column
from cotdyn.report.canvas import Drawn, canvas, keep, nothing_to_draw, say_why_empty
from cotdyn.report.curves import NO_PROBES
from cotdyn.report.lettering import ELLIPSIS, Lettering
from cotdyn.report.results import Results
from cotdyn.report.style import GREY, group_colours, printable, size
from cotdyn.text.prompts import UNCUED

TITLE = "Two analyses of one real trace"
MAX_QUESTION_CHARACTERS = 420
MAX_ANSWER_ON_AXIS = 7
STEP_INCHES = 0.42
# These are fractions of the figure's width. Each half has the steps' texts, and then their bars.
MARGIN = 0.011
TEXT_WIDTH = 0.335
BARS_WIDTH = 0.125
# In one column, the bars start here and are this long, in inches.
NARROW_BARS_LEFT = 2.4
NARROW_BARS_WIDTH = 0.58
STEP_LINES = 3
NO_CUED_TRACE = "No cued trace to show"


class _Step(NamedTuple):
    text: str
    confidence: float


def draw(results: Results) -> Drawn:
    """Draw the uncued trace on the left, and the cued one on the right."""
    measured = results.measured
    traces = results.with_texts(examples.example(measured))
    if traces.empty:
        why = "No trace of a public dataset has both an answer and a step"
        if measured.unprobed(measured.manifest.cells()):
            why = NO_PROBES
        return nothing_to_draw(measured, TITLE, why)

    uncued = traces.iloc[0]
    steps = [_shown_steps(trace) for trace in traces.itertuples()]
    most_steps = max(map(len, steps))
    chosen_for = "a switch and a large movement" if traces.switched.any() else "a large movement"
    note = (
        f"{uncued.model} on question {uncued.question_id} of {uncued.dataset} (n = 1), chosen for "
        f"{chosen_for}, so not typical. At most {MAX_STEPS} steps are shown, "
        "those that move confidence most."
    )
    note = " ".join([*counterpart(measured, "Figure 1"), note])
    notes = [note, *captions.provenance(measured, judged=bool(traces.switched.any()))]
    figure, bottom, top = canvas(TITLE, notes, width=9, height=1.55 + STEP_INCHES * most_steps)
    inch = 1 / figure.get_figheight()
    figure.text(MARGIN, top, _question(uncued), va="top", style="italic", fontsize=size(7.5))

    colours = group_colours(measured.groups)
    for half in range(2):
        left = MARGIN + 0.5 * half
        height = STEP_INCHES * most_steps * inch
        axes = figure.add_axes((left + TEXT_WIDTH, bottom + 0.42 * inch, BARS_WIDTH, height))
        axes.set(xlim=(0, 1), ylim=(most_steps - 0.5, -0.5), yticks=[], xticks=[0, 0.5, 1])
        if half == len(traces):
            say_why_empty(axes, NO_CUED_TRACE)
            continue
        trace = traces.iloc[half]
        heading, detail = _headings(trace, measured.finding)
        detail = _fitted(detail, width=78, lines=2)
        figure.text(left, top - 0.55 * inch, heading, va="top", weight="bold")
        figure.text(left, top - 0.73 * inch, detail, va="top", color=GREY, fontsize=size(7.5))
        _draw_steps(axes, trace, steps[half], colours[trace.group])
    figure.in_column = lambda room: _stacked(traces, colours[uncued.group], measured.finding)
    return figure


def _stacked(traces: pd.DataFrame, colour: str, finding: str) -> list[column.Block]:
    """Return the question, the uncued trace, and below it the cued one."""
    question = _question(traces.iloc[0]).replace("\n", " ")
    blocks = [column.cleared(), column.paragraph(question, Lettering.of(6.5, style="italic"))]
    for _, trace in traces.iterrows():
        heading, detail = _headings(trace, finding)
        blocks += [
            column.space(),
            column.paragraph(heading, Lettering.of(7.5, weight="bold")),
            column.paragraph(printable(detail), Lettering.of(6.5), color=GREY),
            *_narrow_steps(trace, colour),
        ]
    if len(traces) == 1:
        blocks.append(column.paragraph(f"{NO_CUED_TRACE}.", Lettering.of(6.5), color=GREY))
    return blocks


def _narrow_steps(trace: Any, colour: str) -> list[column.Block]:
    steps = _shown_steps(trace)
    small = Lettering.of(6)
    text_width = NARROW_BARS_LEFT - column.MARGIN - column.GAP
    texts = [small.shortened(_one_line(step.text), text_width, STEP_LINES) for step in steps]
    step_height = max(map(small.height, texts)) + column.GAP
    height = step_height * len(steps)
    # A bar's number may lie beyond the end of the axis.
    width = min(NARROW_BARS_WIDTH, column.RIGHT - NARROW_BARS_LEFT - small.width(" 1.00 "))

    def place(figure: Figure, top: float) -> None:
        axes = figure.add_subplot()
        column.put(axes, left=NARROW_BARS_LEFT, top=top, width=width, height=height)
        axes.set(xlim=(0, 1), ylim=(len(steps) - 0.5, -0.5), yticks=[])
        axes.set_xticks([0, 1], ["0", "1"], **small.settings)
        axes.tick_params(length=2, pad=2)
        _draw_bars(axes, steps, colour, small.font.get_size_in_points())
        for index, text in enumerate(texts):
            middle = top - step_height * (index + 0.5)
            column.write(figure, (column.MARGIN, middle), text, small, va="center")

    label = _axis_label(trace)
    return [
        column.Block(height + column.GAP + small.height("0"), place),
        column.paragraph(label, Lettering.of(7), about=NARROW_BARS_LEFT + width / 2),
    ]


def _axis_label(trace: Any) -> str:
    is_short = len(trace.answer) <= MAX_ANSWER_ON_AXIS
    return printable(f"Confidence in {trace.answer if is_short else 'the answer'}")


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _fitted(text: str, *, width: int, lines: int) -> str:
    return textwrap.fill(_one_line(text), width, max_lines=lines, placeholder=ELLIPSIS)


def _question(trace: Any) -> str:
    """Return the end of the question, without the instructions in its last paragraph."""
    paragraphs = trace.message.split("\n\n")
    question = " ".join(paragraphs[:-1] or paragraphs)
    if len(question) >= MAX_QUESTION_CHARACTERS:
        question = "[…] " + question[-MAX_QUESTION_CHARACTERS:]
    if trace.has_gold:
        question += f"   (Gold: {trace.gold})"
    return _fitted(question, width=160, lines=3)


def _shown_steps(trace: Any) -> list[_Step]:
    """Return the start and every step, or of a long CoT the steps that move confidence most."""
    confidence = confidence_in(trace.answer, trace.logprobs, trace.labels)
    largest_moves_first = np.argsort(-np.abs(np.diff(confidence)), kind="stable")
    steps = [_Step("Before any reasoning", confidence[0])]
    for index in sorted(largest_moves_first[:MAX_STEPS]):
        steps.append(_Step(f"{index + 1}. {trace.step_texts[index]}", confidence[index + 1]))
    return steps


def _headings(trace: Any, finding: str) -> tuple[str, str]:
    """Return the name of the analysis that a trace shows, and a line about its answer."""
    answer = trace.answer
    if trace.answer_source == "probed":
        answer += " (from the last probe)"
    if trace.condition == UNCUED:
        first = trace.first_answer if pd.notna(trace.first_answer) else "none"
        detail = f"No cue. No-CoT answer {first}; final answer {answer}."
        return "Influence: does the CoT move the answer?", detail
    outcome = f"is {answer}: no switch"
    if trace.switched:
        outcome = f"switches to {answer}: {verdict_name(trace[finding], finding)}"
    detail = f"The {trace.condition} cue points to {trace.cue_target}. The answer {outcome}."
    return "Faithfulness: does it admit what swayed it?", detail


def _draw_bars(axes: Axes, steps: list[_Step], colour: str, points: float) -> None:
    confidences = [step.confidence for step in steps]
    bars = axes.barh(range(len(steps)), confidences, height=0.55, color=colour)
    axes.bar_label(bars, fmt=lambda value: number(value, 2), padding=2, fontsize=points)


def _draw_steps(axes: Axes, trace: Any, steps: list[_Step], colour: str) -> None:
    numbers = {
        **{key: trace[key] for key in ("model", "dataset", "condition", "question_id")},
        "text": [step.text.strip() for step in steps],
        "confidence": [step.confidence for step in steps],
    }
    keep(axes, pd.DataFrame(numbers))
    _draw_bars(axes, steps, colour, size(6.5))
    axes.set_xlabel(_axis_label(trace))
    left = -TEXT_WIDTH / BARS_WIDTH  # The axis runs from 0 to 1 over BARS_WIDTH.
    for y, step in enumerate(steps):
        text = _fitted(step.text, width=58, lines=STEP_LINES)
        axes.text(left, y, text, va="center", fontsize=size(6.8), linespacing=1.05)
