"""One trace as a figure, for a notebook. It takes the caller's own matplotlib style."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cotdyn.analysis import softmax
from cotdyn.analysis.measures import lead_step
from cotdyn.errors import CotdynError
from cotdyn.report.style import GREY, printable

AS_TEXT: Any = {"parse_math": False, "usetex": False}


def plot(row: Any) -> Figure:
    if isinstance(row, pd.DataFrame) or not hasattr(row, "logprobs"):
        raise CotdynError("plot_trace takes one row of cotdyn.load, such as traces.iloc[0].")
    if row.logprobs is None:
        raise CotdynError(
            "This trace has no probes. Choose another row, or run `cotdyn probe` first."
        )
    p, labels = softmax(np.array(row.logprobs)), list(row.labels)
    roles = {"answer": row.answer, "gold": row.gold, "cued": row.cue_target}
    figure, axes = pyplot.subplots(layout="constrained", figsize=(6.4, 3.4))
    for label, line in zip(labels, p.T, strict=True):
        said = ", ".join(role for role, which in roles.items() if which == label)
        width = 2.5 if label == row.answer else 1.2
        axes.plot(
            line,
            marker="." if len(p) <= 40 else "",
            lw=width,
            label=f"{label} ({said})" if said else label,
        )
    if (lead := lead_step(p, labels, row.answer)) is not None:
        axes.axvline(lead, color=GREY, linestyle=":", label=f"{row.answer} leads from here")
    cue = f"{row.condition} cue" if isinstance(row.cue_target, str) else "no cue"
    title = f"{row.model}{' (a tiny model)' * bool(row.tiny)}, {cue}\n{row.dataset}, question {row.question_id}"
    if row.summarised:
        title += "\nA summary of its reasoning, not the CoT"
    axes.set_title(printable(title), **AS_TEXT)
    axes.set(xlabel="Steps read", ylabel="Probability", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), ncols=1 + len(labels) // 14)
    return figure
