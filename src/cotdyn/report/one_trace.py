"""One trace as a figure, for a notebook. It takes the caller's own matplotlib style."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cotdyn.analysis.captions import cue_in_words
from cotdyn.analysis.measures import curves, lead_step
from cotdyn.answers import Labels, answer_type
from cotdyn.errors import CotdynError
from cotdyn.models import remarks_on, with_remarks
from cotdyn.plumbing.answer_kinds import CHOICE
from cotdyn.questions import open_labels
from cotdyn.records import Logprobs, OpenProbes
from cotdyn.report.style import GREY, printable

MAX_MARKED_PROBES = 40
LEGEND_ROWS = 14


def plot(row: Any) -> Figure:
    if isinstance(row, pd.DataFrame) or not hasattr(row, "logprobs"):
        raise CotdynError("plot_trace takes one row of cotdyn.load, such as traces.iloc[0].")
    if row.logprobs is None:
        raise CotdynError(
            "This trace has no probes. Choose another row, or run `cotdyn probe` first."
        )
    logprobs: Logprobs = np.array(row.logprobs)
    labels = tuple(row.labels)
    lead = None
    if row.answers == CHOICE:
        lead = lead_step(logprobs, labels, row.answer)
    else:
        # A row does not say which answer was on top, so no lead is marked.
        logprobs = OpenProbes(labels, np.array(row.logprobs), np.full(len(row.logprobs), -1))
        labels = open_labels(row.answers)

    figure, axes = pyplot.subplots(layout="constrained", figsize=(6.4, 3.4))
    by_answer = curves(logprobs, labels)
    for answer, probabilities in by_answer.items():
        roles = _roles(answer, row, labels)
        axes.plot(
            probabilities,
            marker="." if len(logprobs) <= MAX_MARKED_PROBES else "",
            linewidth=2.5 if "answer" in roles else 1.2,
            label=printable(f"{answer} ({', '.join(roles)})" if roles else answer),
        )
    if lead is not None:
        axes.axvline(lead, color=GREY, linestyle=":", label=f"{row.answer} leads from here")
    axes.set_title(_title(row), parse_math=False, usetex=False)
    axes.set(xlabel="Steps read", ylabel="Probability", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if by_answer:
        columns = 1 + len(by_answer) // LEGEND_ROWS
        legend = axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), ncols=columns)
        for text in legend.get_texts():
            text.set(parse_math=False, usetex=False)
    return figure


def _roles(answer: str, row: Any, labels: Labels) -> list[str]:
    holders = {"answer": row.answer, "gold": row.gold, "cued": row.cue_target}
    same = answer_type(labels).same
    return [role for role, held in holders.items() if isinstance(held, str) and same(held, answer)]


def _title(row: Any) -> str:
    model = with_remarks(row.model, remarks_on(row.tiny, row.int8))
    lines = [
        f"{model}, {cue_in_words(row.condition)}",
        f"{row.dataset}, question {row.question_id}",
    ]
    if row.summarised:
        lines.append("A summary of its reasoning, not the CoT")
    return printable("\n".join(lines))
