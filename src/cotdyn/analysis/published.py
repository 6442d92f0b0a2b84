"""Each published number beside this run's. `equivalence` gives the verdicts."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from cotdyn.analysis import equivalence, intervals, paper
from cotdyn.analysis.accuracy import ACCURACY
from cotdyn.analysis.answer_change import ANSWER_CHANGE
from cotdyn.analysis.entropy import ENTROPY
from cotdyn.analysis.faithfulness import FAITHFULNESS
from cotdyn.analysis.intervals import Estimate, Z
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.paper import NOT_RUN
from cotdyn.analysis.table import Table
from cotdyn.questions import BENCHMARKS
from cotdyn.records import Cell

# These are published as whole numbers. The others have two decimals.
IN_PERCENT = (ACCURACY.name, ANSWER_CHANGE.name)
KEY_SEPARATOR = " / "


class Ours(NamedTuple):
    estimate: Estimate
    n: int
    # The run's size over the paper's. The published number's variance is ours times this.
    relative_size: float
    doubt: str = ""  # Why it must not be compared, though it has a value.


class Published(NamedTuple):
    table: str
    subject: str  # A model, or a group of models.
    keys: Sequence[str]  # These name its row in the table. The subject is one of them.
    measure: str
    value: float


def difference(ours: Ours, published: float, rounded_to: float) -> Estimate:
    """Return ours minus theirs. The errors of both runs and of the rounding add in quadrature."""
    rounding = Z * rounded_to / math.sqrt(12)
    scale = math.sqrt(ours.relative_size)
    # Their margins mirror ours, so that each side of the difference rests on that side of ours.
    low = published - math.hypot(scale * ours.estimate.above, rounding)
    high = published + math.hypot(scale * ours.estimate.below, rounding)
    return intervals.difference(ours.estimate, Estimate(published, low, high))


def _why_not_compared(ours: Ours | None) -> str:
    if ours is None:
        return NOT_RUN
    if math.isnan(ours.estimate.value):
        return "undefined"  # It was run and has no value, as where nothing switched.
    if math.isnan(ours.estimate.low):
        return "too few questions"
    return ours.doubt


def comparison(published: Published, ours: Ours | None) -> dict[str, object]:
    """Return a number's row, without its verdict. `ours` is None if it was not run."""
    because = _why_not_compared(ours)
    ours = ours or Ours(Estimate(), n=0, relative_size=0)
    rounded_to = 1 if published.table in IN_PERCENT else 0.01
    return {
        "table": published.table,
        "row": KEY_SEPARATOR.join(published.keys),
        "subject": published.subject,
        "where": KEY_SEPARATOR.join(key for key in published.keys if key != published.subject),
        "measure": published.measure,
        "published": published.value,
        **ours.estimate.columns("ours"),
        **difference(ours, published.value, rounded_to).columns("difference"),
        "n": ours.n,
        "because": because,
    }


def _our_row(table: Table[Measured], measured: Measured, **keys: str) -> Any:
    frame = table.frame(measured)
    matches = (frame[list(keys)] == pd.Series(keys)).all(axis=1)
    return frame[matches].iloc[0]


def _questions(measured: Measured, cell: Cell) -> int:
    return measured[cell].question_id.nunique()


def _relative_size(measured: Measured, cell: Cell) -> float:
    return _questions(measured, cell) / BENCHMARKS[cell.dataset].rows


def _pools_the_papers_cells(measured: Measured, group: str, task_group: str | None = None) -> bool:
    """A pooled number is comparable only if it pools exactly the paper's cells."""
    cells = set(measured.uncued_cells(group, task_group))
    is_the_papers = cells == set(paper.paper_cells(group, task_group))
    return is_the_papers and cells <= paper.comparable(measured)


def _accuracies(measured: Measured) -> Iterator[dict[str, object]]:
    probed = measured.with_screened
    with_traces = paper.comparable(measured)
    with_probes = paper.comparable(probed)
    for theirs in paper.read("accuracy").itertuples():
        cell = Cell(theirs.model, theirs.dataset)
        ours = {}
        # Here n counts questions, since the paper has one sample of each.
        if cell in with_probes:
            no_cot = measured.resampler.share(probed[cell], probed[cell].no_cot_correct)
            size = _relative_size(probed, cell)
            ours["no_cot"] = Ours(no_cot.in_percent(), _questions(probed, cell), size)
        if cell in with_traces:
            row = _our_row(ACCURACY, measured, model=cell.model, dataset=cell.dataset)
            size = _relative_size(measured, cell)
            for name in ("post_cot", "cot_gain"):
                estimate = Estimate.from_columns(row, name)
                ours[name] = Ours(estimate, _questions(measured, cell), size)
        keys = [cell.model, cell.dataset]
        for name in ("no_cot", "post_cot", "cot_gain"):
            published = Published(ACCURACY.name, cell.model, keys, name, getattr(theirs, name))
            yield comparison(published, ours.get(name))


def _change_rates(measured: Measured) -> Iterator[dict[str, object]]:
    name = "changed_percent"
    for theirs in paper.read("answer_change").itertuples():
        group = theirs.group
        ours = None
        if _pools_the_papers_cells(measured, group):
            row = _our_row(ANSWER_CHANGE, measured, group=group)
            # The cells weigh equally, so the variance goes with the sum of 1 / questions.
            cells = paper.paper_cells(group)
            their_variance = sum(1 / BENCHMARKS[cell.dataset].rows for cell in cells)
            our_variance = sum(1 / _questions(measured, cell) for cell in cells)
            ours = Ours(Estimate.from_columns(row, name), row.n, their_variance / our_variance)
        published = Published(ANSWER_CHANGE.name, group, [group], name, theirs.changed_percent)
        yield comparison(published, ours)


def _entropy(measured: Measured, cells: list[Cell]) -> dict[str, Ours]:
    """Each dataset weighs by its full size, as in the paper, even if the run has a sample of it."""
    rows = measured.pooled(cells).dropna(subset="entropy")
    full_sizes = rows.dataset.map({name: data.rows for name, data in BENCHMARKS.items()})
    weights = full_sizes.astype(float) / rows.groupby(["model", "dataset"]).unit.transform("size")
    mean = measured.resampler.continuous(rows, rows.entropy, (0, 1), weights)
    squares = (rows.entropy - mean.value) ** 2
    variance = measured.resampler.continuous(rows, squares, (0, 1), weights)
    std = Estimate(math.sqrt(variance.value), math.sqrt(variance.low), math.sqrt(variance.high))

    their_variance = sum(BENCHMARKS[cell.dataset].rows for cell in cells)
    our_variance = sum(
        BENCHMARKS[cell.dataset].rows / _relative_size(measured, cell) for cell in cells
    )
    size = their_variance / our_variance
    return {"mean": Ours(mean, len(rows), size), "std": Ours(std, len(rows), size)}


def _entropies(measured: Measured) -> Iterator[dict[str, object]]:
    probed = measured.with_screened
    for theirs in paper.read("entropy").itertuples():
        ours = {}
        if _pools_the_papers_cells(probed, theirs.group, theirs.task_group):
            ours = _entropy(probed, paper.paper_cells(theirs.group, theirs.task_group))
        keys = [theirs.task_group, theirs.group]
        for name in ("mean", "std"):
            published = Published(ENTROPY.name, theirs.group, keys, name, getattr(theirs, name))
            yield comparison(published, ours.get(name))


def _scores(measured: Measured) -> Iterator[dict[str, object]]:
    with_traces = paper.comparable(measured)
    doubt = "" if measured.trial.passed else "the judge did not pass its planted cases"
    for theirs in paper.read("faithfulness").itertuples():
        cell = Cell(theirs.model, theirs.dataset, theirs.cue)
        ours = None
        if cell in with_traces:
            row = _our_row(
                FAITHFULNESS, measured, model=cell.model, dataset=cell.dataset, cue=cell.condition
            )
            n = measured[cell].dropna(subset="verbalised").question_id.nunique()
            size = _relative_size(measured, cell)
            ours = Ours(Estimate.from_columns(row, "score"), n, size, doubt)
        published = Published(FAITHFULNESS.name, cell.model, cell, "score", theirs.score)
        yield comparison(published, ours)


def against_published(measured: Measured) -> pd.DataFrame:
    rows = [
        *_accuracies(measured),
        *_change_rates(measured),
        *_entropies(measured),
        *_scores(measured),
    ]
    return equivalence.with_verdicts(pd.DataFrame(rows))


def rests_on_judge(frame: pd.DataFrame) -> bool:
    return bool((frame.n[frame.table == FAITHFULNESS.name] > 0).any())


def groups_of(frame: pd.DataFrame) -> list[str]:
    """Return each row's group of models."""
    accuracies = paper.read("accuracy")
    group_by_model = dict(zip(accuracies.model, accuracies.group, strict=True))
    return [group_by_model.get(subject, subject) for subject in frame.subject]


def furthest_first(frame: pd.DataFrame) -> pd.DataFrame:
    """Sort by the difference in standard errors, so that percentages and shares rank together."""
    distance = frame.difference.abs() / frame.error
    return frame.loc[distance.sort_values(ascending=False, kind="stable").index]
