"""Every figure of a run, by name."""

from collections.abc import Callable, Iterator

import pandas as pd

from cotdyn.analysis import Results, examples
from cotdyn.report import comparisons, control_figures, curves, illustrations
from cotdyn.report.style import Drawn
from cotdyn.report.text_table import TextTable

WithTexts = Callable[[pd.DataFrame], pd.DataFrame]
WITHOUT_A_TABLE = (
    "overview",
    "prompts",
    "trajectories",
    "trajectories_all",
    "trajectories_by_change",
    "cued_trajectories",
    "cued_trajectories_all",
)


def figures(
    results: Results, with_texts: WithTexts, tables: list[TextTable]
) -> Iterator[tuple[str, Drawn]]:
    measured, frames = results.measured, results.frames
    example = examples.example(measured)
    yield "overview", illustrations.overview(measured, with_texts(example))
    yield "answer_change", comparisons.answer_change(measured, frames["answer_change"], "group")
    yield (
        "answer_change_by_model",
        comparisons.answer_change(measured, frames["answer_change_by_model"], "model"),
    )
    yield "trajectories", curves.trajectories(measured, whole=False)
    yield "trajectories_all", curves.trajectories(measured, whole=True)
    yield "trajectories_by_change", curves.by_change(measured)
    yield "entropy", curves.entropy(measured)
    yield "cued_trajectories", curves.cued_trajectories(measured, whole=False)
    yield "cued_trajectories_all", curves.cued_trajectories(measured, whole=True)
    yield "prompts", illustrations.prompts(measured, with_texts(examples.prompt_examples(measured)))
    if frames["published"].ours.notna().any():
        yield "published", comparisons.against_published(measured, frames["published"])
    if "audit" in frames:
        yield "audit", comparisons.audit(measured, frames["audit"], results.audit_curves)
    yield from control_figures.figures(measured, frames, results.controls, tables)
