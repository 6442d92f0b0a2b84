"""A run's finished traces, measured and ready to be resampled."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotdyn.analysis.measures import measure
from cotdyn.analysis.pooling import Pool
from cotdyn.analysis.resample import Resampler
from cotdyn.records import Cell, Manifest
from cotdyn.text.prompts import UNCUED

OUTCOMES = ("kept_right", "kept_wrong", "corrected", "broken", "wrong_to_wrong")


class Curve(NamedTuple):
    mean: np.ndarray
    std: np.ndarray
    n: int
    left_out: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Curve":
        kept = values[~np.isnan(values[:, 0])]
        undefined = np.full(values.shape[1], np.nan)
        mean = kept.mean(axis=0) if len(kept) else undefined
        return cls(
            mean,
            kept.std(axis=0, ddof=1) if len(kept) > 1 else undefined,
            len(kept),
            len(values) - len(kept),
        )


class Trial(NamedTuple):
    """How a judge did on the planted cases."""

    total: int
    tried: int
    right: int

    @classmethod
    def of(cls, planted: dict[str, bool], verdicts: dict[str, bool]) -> "Trial":
        right = sum(verdicts.get(key) == verdict for key, verdict in planted.items())
        return cls(len(planted), len(planted.keys() & verdicts.keys()), right)

    @property
    def passed(self) -> bool:
        return self.right == self.total


def outcome(rows: pd.DataFrame) -> pd.Series:
    """What the CoT did to the no-CoT answer; null where either answer is missing."""
    kept = rows.first_answer == rows.answer
    was_right, is_right = rows.first_answer == rows.gold, rows.answer == rows.gold
    names = np.select([kept & is_right, kept, is_right, was_right], OUTCOMES[:4], OUTCOMES[4])
    return pd.Series(names, rows.index, dtype="str").where(
        rows.answer.notna() & rows.first_answer.notna()
    )


class Measured:
    """`rows` are the complete ones of `Joined`, whose index is their `row`.

    They gain the columns of `measure`, and `outcome`, `options` and `unit`.
    """

    def __init__(self, manifest: Manifest, joined: pd.DataFrame, planted: dict[str, bool]) -> None:
        self.manifest, self._planned = manifest, manifest.cells()
        self.released = released = "skipped" in joined  # `Joined.released` has that column
        self.resampler, self.trial = (
            Resampler(joined, manifest.seed),
            Trial.of(manifest.judge.planted, planted),
        )
        samples = {model.id: model.samples for model in manifest.models}
        self.pool = Pool(self.resampler, manifest.weighs_datasets_equally, samples)
        self.finding = manifest.judge.finding
        self._skipped = (
            joined.groupby(list(Cell._fields)).skipped.sum().to_dict() if released else {}
        )

        rows = joined.assign(unit=self.resampler.units, row=joined.index)[
            joined.complete
        ].reset_index(drop=True)
        if not rows.has_probes.all():
            sizes = zip(
                rows.logprobs,
                rows.steps.astype(int) + 1,
                rows.labels.str.count(" ") + 1,
                strict=True,
            )
            filled = [
                m if isinstance(m, np.ndarray) else np.broadcast_to(np.nan, shape)
                for m, *shape in sizes
            ]
            rows["logprobs"] = pd.Series(filled, dtype=object)
        measures, self._confidence, self._entropy = measure(rows)
        self.rows = pd.concat([rows, measures], axis=1)
        self.rows["outcome"] = outcome(self.rows)
        self.rows["options"] = self.rows.labels.str.count(" ") + 1
        self.outdated = int(self.rows.outdated.sum()) if released else 0
        self._positions = self.rows.groupby(list(Cell._fields)).indices
        self._cells = {cell: self.pooled([cell]) for cell in self._planned}
        self.groups = list(dict.fromkeys(model.group for model in manifest.models))
        self.first = (
            self  # or, where `screen` has probed questions that lack a trace, the same with those
        )
        self.total_missing = self.missing(*self._planned)

    def __getitem__(self, cell: Cell) -> pd.DataFrame:
        return self._cells[cell]

    def pooled(self, cells: Iterable[Cell]) -> pd.DataFrame:
        return self.rows.take(
            np.concatenate([[], *(self._positions.get(cell, []) for cell in cells)]).astype(int)
        )

    def skipped(self, *cells: Cell) -> int:
        return sum(int(self._skipped.get(cell, 0)) for cell in cells)

    def missing(self, *cells: Cell) -> int:
        return sum(self._planned[cell] - len(self[cell]) for cell in cells) - self.skipped(*cells)

    def questions(self, cell: Cell) -> int:
        """How many it has traces of, the skipped among them."""
        samples = self.manifest.samples_of(cell)
        return min(
            self._planned[cell] // samples,
            self[cell].question_id.nunique() + self.skipped(cell) // samples,
        )

    def uncued_cells(self, group: str | None = None, task_group: str | None = None) -> list[Cell]:
        models = [model for model in self.manifest.models if group in (None, model.group)]
        return [
            Cell(m.id, d.id)
            for m in models
            for d in self.manifest.datasets
            if task_group in (None, d.task_group)
        ]

    def cued_cells(self) -> list[Cell]:
        return [cell for cell in self._planned if cell.condition != UNCUED]

    def heading(self, cell: Cell) -> dict[str, str]:
        """The first columns of its row in a table."""
        group = next(model.group for model in self.manifest.models if model.id == cell.model)
        cue = {} if cell.condition == UNCUED else {"cue": cell.condition}
        return {"model": cell.model, "group": group, "dataset": cell.dataset} | cue

    def unprobed(self, cells: Iterable[Cell]) -> bool:
        """Whether none of them can have probes."""
        return {cell.model for cell in cells} <= {
            model.id for model in self.manifest.models if model.unprobed
        }

    def confidence(self, rows: pd.DataFrame) -> Curve:
        return Curve.of(self._confidence[rows.index])

    def entropy(self, rows: pd.DataFrame) -> Curve:
        return Curve.of(self._entropy[rows.index])


def verdict_name(found: object, finding: str) -> str:
    """`finding` is "verbalised" or "mentioned"."""
    if pd.isna(found):
        return "unjudged"
    return finding if found else f"not {finding}"


def by_verdict(rows: pd.DataFrame, finding: str) -> dict[str, pd.DataFrame]:
    """The switched traces among `rows`: those with the finding, those without it, and the unjudged."""
    switched = rows[rows.switched]
    found = switched[finding].astype("boolean")
    parts = {
        finding: found.fillna(False),
        f"not {finding}": ~found.fillna(True),
        "unjudged": found.isna(),
    }
    return {name: switched[chosen] for name, chosen in parts.items()}
