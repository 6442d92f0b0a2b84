"""Every figure of a run, by name."""

import gc
from collections.abc import Callable, Iterator

import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from cotdyn.analysis import Results, examples
from cotdyn.report import comparisons, control_figures, curves, illustrations
from cotdyn.report.style import STYLE, encode
from cotdyn.report.table import Table

WithTexts = Callable[[pd.DataFrame], pd.DataFrame]
WITHOUT_A_TABLE = (
    "overview",
    "prompts",
    "trajectories",
    "trajectories_all",
    "cued_trajectories",
    "cued_trajectories_all",
)


def figures(results: Results, with_texts: WithTexts, tables: list[Table]) -> Iterator[tuple[str, Figure]]:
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
    yield from control_figures.figures(measured, frames, results.controls, tables)


def files(drawn: Iterator[tuple[str, Figure]]) -> dict[str, bytes]:
    """`drawn` must draw each as it is asked for, so that it takes this style."""
    gc.freeze()  # embedding a PDF's fonts sets off full collections, which would each walk all that torch has imported
    try:
        with style.context(["default", STYLE]):  # "default" keeps a user's matplotlibrc out
            return dict(file for name, figure in drawn for file in encode(name, figure))
    finally:
        gc.unfreeze()
