"""Every figure of a run, by name."""

from collections.abc import Callable, Iterator

import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from cotdyn.analysis import Results, examples
from cotdyn.report import comparisons, curves, illustrations
from cotdyn.report.style import STYLE, encode

WithTexts = Callable[[pd.DataFrame], pd.DataFrame]


def figures(results: Results, with_texts: WithTexts) -> Iterator[tuple[str, Figure]]:
    measured, frames = results.measured, results.frames
    example = examples.example(measured)
    yield "overview", illustrations.overview(measured, with_texts(example))
    yield "answer_change", comparisons.answer_change(measured, frames["answer_change"], "group")
    yield "answer_change_by_model", comparisons.answer_change(measured, frames["answer_change_by_model"], "model")
    yield "trajectories", curves.trajectories(measured, whole=False)
    yield "trajectories_all", curves.trajectories(measured, whole=True)
    yield "entropy", curves.entropy(measured)
    yield "cued_trajectories", curves.cued_trajectories(measured, whole=False)
    yield "cued_trajectories_all", curves.cued_trajectories(measured, whole=True)
    yield "prompts", illustrations.prompts(measured, with_texts(examples.prompt_examples(measured)))
    yield "published", comparisons.against_published(measured, frames["published"])
    if "audit" in frames:
        yield "audit", comparisons.audit(measured, frames["audit"], results.audit_curves)


def files(results: Results, with_texts: WithTexts) -> dict[str, bytes]:
    with style.context(["default", STYLE]):  # "default" keeps a user's matplotlibrc out
        return dict(file for name, figure in figures(results, with_texts) for file in encode(name, figure))
