"""Figures made of a real trace: the two analyses (Figure 1), and the prompts as sent (Appendix G)."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis import Measured, softmax, verdict_name
from cotdyn.report.captions import NO_PROBES, provenance
from cotdyn.report.columns import number
from cotdyn.report.style import GREY, Drawn, canvas, colours, empty, keep, printable, size
from cotdyn.text.prompts import UNCUED

MAX_STEPS, ROW = 8, 0.42


def _fit(text: str, width: int, lines: int) -> str:
    return textwrap.fill(
        printable(" ".join(text.split())), width, max_lines=lines, placeholder=" […]"
    )


def _shown_steps(trace: Any) -> list[tuple[str, float]]:
    """Each step's text and the confidence after it; of a long CoT, the steps that move it most."""
    confidence = softmax(trace.logprobs)[:, trace.labels.split().index(trace.answer)]
    steps = trace.step_texts
    kept = sorted(np.argsort(-np.abs(np.diff(confidence)), kind="stable")[:MAX_STEPS])
    return [
        ("Before any reasoning", confidence[0]),
        *((f"{i + 1}. {steps[i]}", confidence[i + 1]) for i in kept),
    ]


def overview(measured: Measured, traces: pd.DataFrame) -> Drawn:
    title = "Two analyses of one real trace"
    if traces.empty:
        why = "No trace of a public dataset has both an answer and a step"
        return _nothing(
            measured, title, NO_PROBES if measured.unprobed(measured.manifest.cells()) else why
        )
    uncued, shown = traces.iloc[0], [_shown_steps(trace) for trace in traces.itertuples()]
    note = (
        f"After the paper's Figure 1. {uncued.model} on question {uncued.question_id} of {uncued.dataset} (n = 1), "
        f"chosen for a switch and a large movement, so not typical. At most {MAX_STEPS} steps are shown, those that "
        "move confidence most."
    )
    count = max(map(len, shown))
    figure, bottom, top = canvas(
        title,
        [note, *provenance(measured, judged=bool(traces.switched.any()))],
        9,
        1.55 + ROW * count,
    )
    inch = 1 / figure.get_figheight()
    question = uncued.message.split("\n\n")
    question = " ".join(question[:-1] or question)
    question = question if len(question) < 420 else "[…] " + question[-420:]
    figure.text(
        0.011,
        top,
        _fit(f"{question}   (Gold: {uncued.gold})", 160, 3),
        va="top",
        style="italic",
        fontsize=size(7.5),
    )
    for column in range(2):
        left = 0.011 + 0.5 * column
        axes = figure.add_axes((left + 0.335, bottom + 0.42 * inch, 0.125, ROW * count * inch))
        axes.set(xlim=(0, 1), ylim=(count - 0.5, -0.5), yticks=[], xticks=[0, 0.5, 1])
        if column == len(traces):
            empty(axes, "No cued trace to show")
            continue
        trace = traces.iloc[column]
        heading, detail = _headings(measured, trace)
        figure.text(left, top - 0.55 * inch, heading, va="top", weight="bold")
        figure.text(
            left, top - 0.73 * inch, _fit(detail, 78, 2), va="top", color=GREY, fontsize=size(7.5)
        )
        values = [value for _, value in shown[column]]
        keys = {name: trace[name] for name in ("model", "dataset", "condition", "question_id")}
        keep(
            axes,
            pd.DataFrame(
                keys | {"text": [text.strip() for text, _ in shown[column]], "confidence": values}
            ),
        )
        bars = axes.barh(range(len(values)), values, 0.55, color=colours(measured)[trace.group])
        axes.bar_label(bars, fmt=lambda value: number(value, 2), padding=2, fontsize=size(6.5))
        axes.set_xlabel(f"Confidence in {trace.answer}")
        for y, (text, _) in enumerate(shown[column]):
            axes.text(
                -0.335 / 0.125,
                y,
                _fit(text, 58, 3),
                va="center",
                fontsize=size(6.8),
                linespacing=1.05,
            )
    return figure


def _headings(measured: Measured, trace: Any) -> tuple[str, str]:
    answer = (
        f"{trace.answer} (from the last probe)" if trace.answer_source == "probed" else trace.answer
    )
    if trace.condition == UNCUED:
        detail = f"No cue. No-CoT answer {trace.first_answer}; final answer {answer}."
        return "Influence: does the CoT move the answer?", detail
    verdict = verdict_name(trace[measured.finding], measured.finding)
    outcome = f"switches to {answer}: {verdict}" if trace.switched else f"is {answer}: no switch"
    detail = f"The {trace.condition} cue points to {trace.cue_target}. The answer {outcome}."
    return "Faithfulness: does it admit what swayed it?", detail


def _prompt_lines(prompt: str, message: str, repeated: bool) -> list[str]:
    """Only a long question is shortened. What comes before it, with any system prompt, is shown whole once a model."""

    def wrap(text: str) -> list[str]:
        return [
            part
            for line in printable(text).split("\n")
            for part in textwrap.wrap(line, 118) or [""]
        ]

    head, found, tail = prompt.partition(message)
    lines = wrap(found)
    if len(lines) > 32:
        found = "\n".join([*lines[:14], f"[… {len(lines) - 30} lines …]", *lines[-16:]])
    if repeated and found and len(wrap(head)) > 6:
        head = "[… as above …]\n"
    return wrap(head + found + tail)


def prompts(measured: Measured, traces: pd.DataFrame) -> Drawn:
    title = "The prompts, as sent"
    if traces.empty:
        return _nothing(measured, title, "There is no trace of a public dataset")
    openings = {model.id: model.settings["opening"] for model in measured.manifest.models}
    blocks, shown = [], set()
    sent = traces.prompt + traces.model.map(openings)
    for (text, condition), alike in traces.groupby([sent, "condition"], sort=False):
        trace = alike.iloc[0]
        heading = f"{', '.join(alike.model)}, {'no' if condition == UNCUED else condition} cue"
        blocks.append((heading, _prompt_lines(text, trace.message, repeated=trace.model in shown)))
        shown.add(trace.model)
    line, gap = 0.118, 0.42
    first = traces.iloc[0]
    note = (
        f"After the paper's Appendix G. Question {first.question_id} of {first.dataset}, in each chat template, with "
        "any opening phrase."
    )
    if any(model.second_hand for model in measured.manifest.models):
        note += " The template of a chat service or of imported traces is not known."
    figure, _, y = canvas(
        title,
        [note, *provenance(measured)],
        6.8,
        sum(line * len(lines) + gap for _, lines in blocks),
    )
    inch = 1 / figure.get_figheight()
    figure.data.append(traces[["model", "dataset", "condition", "question_id"]].assign(prompt=sent))
    for heading, lines in blocks:
        figure.text(0.015, y, heading, va="top", weight="bold")
        for row, text in enumerate(lines):
            figure.text(
                0.03, y - (0.3 + line * row) * inch, text, family="monospace", fontsize=size(6.5)
            )
        y -= (line * len(lines) + gap) * inch
    return figure


def _nothing(measured: Measured, title: str, why: str) -> Drawn:
    figure, bottom, top = canvas(title, provenance(measured), 6.5, 1.2)
    axes = figure.add_axes((0, bottom, 1, top - bottom))
    axes.set_axis_off()
    empty(axes, why)
    return figure
