"""A run's finished traces, measured and ready to be resampled."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import could_not_compare, guessing_chance, same_answer
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.judged import Trial
from cotdyn.analysis.measures import measure
from cotdyn.analysis.pooling import Pool
from cotdyn.records import Cell, Manifest, OpenProbes
from cotdyn.text.prompts import UNCUED
from cotdyn.text.readout import Readout

# What a CoT can do to the no-CoT answer.
OUTCOMES = ("kept_right", "kept_wrong", "corrected", "broken", "wrong_to_wrong")
CHANGES = ("corrected", "broken", "wrong_to_wrong")
# The tables compare the answers in these pairs of columns.
_COMPARED = (
    *(("answer", other) for other in ("gold", "first_answer", "cue_target", "uncued_answer")),
    *(("first_answer", other) for other in ("gold", "cue_target")),
)

CELL_COLUMNS = list(Cell._fields)
QUESTION_COLUMNS = ["model", "dataset", "question_id"]


class Curve(NamedTuple):
    """The mean and the standard deviation, over n traces, of a value at each point of GRID."""

    mean: np.ndarray
    std: np.ndarray
    n: int
    left_out: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Curve":
        kept = values[~np.isnan(values[:, 0])]
        undefined = np.full(values.shape[1], np.nan)
        return cls(
            mean=kept.mean(axis=0) if len(kept) else undefined,
            std=kept.std(axis=0, ddof=1) if len(kept) > 1 else undefined,
            n=len(kept),
            left_out=len(values) - len(kept),
        )


class Measured:
    """`rows` holds the complete rows of `Frames`, with the columns of `measure` and these:

    row                       its index in the plan
    unit                      the question or passage that the bootstrap resamples
    options, chance           how many options its question has, and what a guess is worth
    has_gold                  whether the right answer is known
    correct, no_cot_correct   whether the answer is the gold, after the CoT and before it
    gain                      1 if only the first of those holds, -1 if only the second, or else 0
    changed                   whether there are both answers, and they differ
    outcome                   one of OUTCOMES, or without a gold kept or changed; null where
                              either answer is missing
    refused                   whether an open answer was too large, or too slow, to compare
    """

    def __init__(
        self,
        manifest: Manifest,
        joined: pd.DataFrame,
        planted: dict[str, bool],
        readout: Readout = Readout.TEXT,
        *,
        other_readout: "Measured | None" = None,
        with_screened: "Measured | None" = None,
    ) -> None:
        """`joined` holds the probes of `readout`, and `planted` the judge's planted verdicts.

        `other_readout` has the same traces under the other readout. `with_screened` has them
        together with the questions that lack a trace, but have a no-CoT probe.
        """
        self.manifest = manifest
        self.readout = readout
        self.other_readout = other_readout
        self.with_screened = with_screened or self
        self.frames: dict[str, pd.DataFrame] = {}
        # What the controls measured of whole questions. Each is indexed by QUESTION_COLUMNS.
        self.question_measures: dict[str, pd.Series] = {}
        # How many of the controls' records have yet to be computed.
        self.missing_edits = 0

        self.groups = list(dict.fromkeys(model.group for model in manifest.models))
        self.finding = manifest.judge.finding
        self.trial = Trial.of(manifest.judge.planted, planted)
        self.resampler = Resampler(joined, manifest.seed)
        samples = _mean_samples(manifest, joined)
        self.pool = Pool(self.resampler, manifest.weighs_datasets_equally, samples)

        rows = joined.assign(unit=self.resampler.units, row=joined.index)
        rows = _prepared(rows[joined.complete].reset_index(drop=True))
        measures, self._confidence, self._entropy = measure(rows)
        self.rows = _with_outcomes(pd.concat([rows, measures], axis=1))

        # Only the released script skips traces, and only its stored probes can be outdated.
        self._skipped = {}
        self.outdated = 0
        if readout is Readout.RELEASED:
            self._skipped = joined.groupby(CELL_COLUMNS).skipped.sum().to_dict()
            self.outdated = int(self.rows.outdated.sum())

        self._planned = manifest.cells()
        self._positions = self.rows.groupby(CELL_COLUMNS).indices
        self._cells = {cell: self.pooled([cell]) for cell in self._planned}
        self.total_missing = self.missing(*self._planned)

    def __getitem__(self, cell: Cell) -> pd.DataFrame:
        return self._cells[cell]

    def under(self, readout: Readout) -> "Measured":
        """Return the same traces under a readout, which must be this one or `other_readout`."""
        if readout is self.readout:
            return self
        assert self.other_readout is not None
        return self.other_readout

    def pooled(self, cells: Iterable[Cell]) -> pd.DataFrame:
        """Return the rows of several cells together."""
        positions = [self._positions.get(cell, []) for cell in cells]
        return self.rows.take(np.concatenate([[], *positions]).astype(int))

    def skipped(self, *cells: Cell) -> int:
        """Count the traces that this readout does not probe."""
        return sum(int(self._skipped.get(cell, 0)) for cell in cells)

    def missing(self, *cells: Cell) -> int:
        """Count the traces that are planned, and have yet to be computed."""
        absent = sum(self._planned[cell] - len(self[cell]) for cell in cells)
        return absent - self.skipped(*cells)

    def questions(self, cell: Cell) -> int:
        """Count the questions that have a trace, even if the readout skips it."""
        samples = self.manifest.samples_of(cell)
        planned = self._planned[cell] // samples
        traced = self[cell].question_id.nunique() + self.skipped(cell) // samples
        return min(planned, traced)

    def uncued_cells(self, group: str | None = None, task_group: str | None = None) -> list[Cell]:
        models = [model for model in self.manifest.models if group in (None, model.group)]
        datasets = [
            data for data in self.manifest.datasets if task_group in (None, data.task_group)
        ]
        return [Cell(model.id, data.id) for model in models for data in datasets]

    def cued_cells(self) -> list[Cell]:
        return [cell for cell in self._planned if cell.condition != UNCUED]

    def judged_cells(self) -> list[Cell]:
        """Return the cued cells, without those of a placebo."""
        return [cell for cell in self.cued_cells() if cell.condition not in self.manifest.placebos]

    def twins(self, cued: pd.DataFrame) -> pd.DataFrame:
        """Return the uncued twin of each of these rows, under its index. A missing one is null."""
        keys = [*QUESTION_COLUMNS, "twin_sample"]
        cells = cued[["model", "dataset"]].drop_duplicates().itertuples(index=False)
        uncued = self.pooled(Cell(*cell) for cell in cells)
        return cued[keys].join(uncued.set_index(keys), on=keys)

    def heading(self, cell: Cell) -> dict[str, str]:
        """Return the first columns of a cell's row in a table."""
        group = self.manifest.model(cell.model).group
        heading = {"model": cell.model, "group": group, "dataset": cell.dataset}
        if cell.condition != UNCUED:
            heading["cue"] = cell.condition
        return heading

    def unprobed(self, cells: Iterable[Cell]) -> bool:
        """Return whether none of these cells can have probes."""
        unprobed_models = {model.id for model in self.manifest.models if model.unprobed}
        return all(cell.model in unprobed_models for cell in cells)

    def with_options(self, cells: list[Cell]) -> list[Cell]:
        """Leave out the cells of open answers."""
        return [cell for cell in cells if cell.dataset not in self.manifest.open_datasets]

    def comparable(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows whose confidence may be pooled. In a mixed run, those have options."""
        if not self.manifest.mixes_answers:
            return rows
        return rows[~rows.dataset.isin(self.manifest.open_datasets)]

    def curve_name(self, cell: Cell) -> str:
        """Return the cue's name for a curve that pools datasets. Open answers get their own."""
        manifest = self.manifest
        if manifest.mixes_answers and cell.dataset in manifest.open_datasets:
            return f"{cell.condition}, open answers"
        return cell.condition

    def confidence(self, rows: pd.DataFrame) -> Curve:
        return Curve.of(self._confidence[rows.index])

    def entropy(self, rows: pd.DataFrame) -> Curve:
        return Curve.of(self._entropy[rows.index])


def _mean_samples(manifest: Manifest, joined: pd.DataFrame) -> dict[str, float]:
    """Return each model's uncued traces a question. In an import, questions may differ in that."""
    samples = {model.id: float(model.samples) for model in manifest.models}
    if not manifest.most_samples:
        return samples
    by_question = joined[joined.condition == UNCUED].groupby(QUESTION_COLUMNS).size()
    return samples | by_question.groupby("model").mean().to_dict()


def _prepared(rows: pd.DataFrame) -> pd.DataFrame:
    """Add what the labels tell, and give each trace of an unprobed model probes of NaN."""
    rows["options"] = rows.labels.map(len).astype(int).mask(rows.is_open, 0)
    rows["has_gold"] = rows.gold.notna()
    rows["chance"] = guessing_chance(rows)
    if not rows.has_probes.all():
        matrices = []
        for matrix, steps, width in zip(rows.logprobs, rows.steps, rows.options, strict=True):
            if matrix is None and width:
                matrix = np.broadcast_to(np.nan, (int(steps) + 1, width))
            elif matrix is None:
                matrix = OpenProbes.of_nothing(int(steps) + 1)
            matrices.append(matrix)
        rows["logprobs"] = pd.Series(np.fromiter(matrices, object, len(matrices)))
    return rows


def _with_outcomes(rows: pd.DataFrame) -> pd.DataFrame:
    """Compare each trace's answers, before the CoT and after it, with the gold and each other."""
    correct = same_answer(rows, rows.answer, rows.gold)
    no_cot_correct = same_answer(rows, rows.first_answer, rows.gold)
    kept = same_answer(rows, rows.first_answer, rows.answer)
    has_both = rows.answer.notna() & rows.first_answer.notna()
    # The first condition that holds names the outcome.
    conditions = {
        "kept": kept & ~rows.has_gold,
        "changed": ~rows.has_gold,
        "kept_right": kept & correct,
        "kept_wrong": kept,
        "corrected": correct,
        "broken": no_cot_correct,
    }
    outcomes = np.select(list(conditions.values()), list(conditions), default="wrong_to_wrong")
    refused = rows.refused.fillna(False).astype(bool)
    if rows.is_open.any():
        for first, second in _COMPARED:
            refused |= could_not_compare(rows, rows[first], rows[second])
    return rows.assign(
        refused=refused,
        correct=correct,
        no_cot_correct=no_cot_correct,
        gain=correct.astype(float) - no_cot_correct,
        changed=has_both & ~kept,
        outcome=pd.Series(outcomes, rows.index, dtype="str").where(has_both),
    )
