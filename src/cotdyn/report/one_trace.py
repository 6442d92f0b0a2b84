"""One trace as a figure, for a notebook. It takes the caller's own matplotlib style."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cotdyn.analysis.answers import probed_answers
from cotdyn.analysis.captions import cue_in_words
from cotdyn.analysis.measures import lead_step, softmax
from cotdyn.errors import CotdynError
from cotdyn.models import remarks_on, with_remarks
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
    p = softmax(np.array(row.logprobs))
    labels = tuple(row.labels)
    figure, axes = pyplot.subplots(layout="constrained", figsize=(6.4, 3.4))
    for label, probabilities in zip(probed_answers(labels), p.T, strict=True):
        axes.plot(
            probabilities,
            marker="." if len(p) <= MAX_MARKED_PROBES else "",
            linewidth=2.5 if label == row.answer else 1.2,
            label=_with_roles(label, row),
        )
    lead = lead_step(p, labels, row.answer)
    if lead is not None:
        axes.axvline(lead, color=GREY, linestyle=":", label=f"{row.answer} leads from here")
    axes.set_title(_title(row), parse_math=False, usetex=False)
    axes.set(xlabel="Steps read", ylabel="Probability", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), ncols=1 + len(labels) // LEGEND_ROWS)
    return figure


def _with_roles(label: str, row: Any) -> str:
    holders = {"answer": row.answer, "gold": row.gold, "cued": row.cue_target}
    roles = [role for role, holder in holders.items() if holder == label]
    return f"{label} ({', '.join(roles)})" if roles else label


def _title(row: Any) -> str:
    model = with_remarks(row.model, remarks_on(row.tiny, row.int8))
    lines = [
        f"{model}, {cue_in_words(row.condition)}",
        f"{row.dataset}, question {row.question_id}",
    ]
    if row.summarised:
        lines.append("A summary of its reasoning, not the CoT")
    return printable("\n".join(lines))
