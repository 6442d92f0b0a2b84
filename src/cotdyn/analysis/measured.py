"""A run's finished traces, measured and ready to be resampled."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cotdyn.analysis.measures import measure
from cotdyn.analysis.resample import Resampler
from cotdyn.models.entry import PLAIN
from cotdyn.records.manifest import DatasetInfo, Manifest, ModelInfo

OUTCOMES = ("kept_right", "kept_wrong", "corrected", "broken", "wrong_to_wrong")


@dataclass(frozen=True)
class Curve:
    mean: np.ndarray
    std: np.ndarray
    n: int
    left_out: int

    @classmethod
    def of(cls, values: np.ndarray) -> "Curve":
        kept = values[~np.isnan(values[:, 0])]
        undefined = np.full(values.shape[1], np.nan)
        mean = kept.mean(axis=0) if len(kept) else undefined
        return cls(mean, kept.std(axis=0, ddof=1) if len(kept) > 1 else undefined, len(kept), len(values) - len(kept))


@dataclass(frozen=True)
class Trial:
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
    kept, was_right, is_right = (
        rows.first_answer == rows.answer,
        rows.first_answer == rows.gold,
        rows.answer == rows.gold,
    )
    names = np.select([kept & is_right, kept, is_right, was_right], OUTCOMES[:4], OUTCOMES[4])
    return pd.Series(names, rows.index, dtype="str").where(rows.answer.notna() & rows.first_answer.notna())


class Study:
    def __init__(self, manifest: Manifest, frame: pd.DataFrame, verdicts: dict[str, bool]) -> None:
        """`frame` is from `records.collect` or `records.as_released`; `verdicts` holds those on the planted cases."""
        self.manifest = manifest
        self.released = "skipped" in frame
        self.resampler = Resampler(frame, manifest.seed)
        cell = ["model", "dataset", "condition"]
        self._skipped = frame.groupby(cell).skipped.sum().to_dict() if self.released else {}

        rows = frame.assign(unit=self.resampler.units)[frame.logprobs.notna()].reset_index(drop=True)
        measures, self._confidence, self._entropy = measure(rows)
        self.rows = pd.concat([rows, measures], axis=1)
        self.rows["outcome"] = outcome(self.rows)
        self.rows["options"] = self.rows.labels.str.count(" ") + 1
        self.outdated = int(self.rows.outdated.sum()) if self.released else 0
        self._positions = self.rows.groupby(cell).indices
        self._cells = {key: self.rows.take(positions) for key, positions in self._positions.items()}

        self.trial = Trial.of(manifest.judge.planted, verdicts)

    def cell(self, model: str, dataset: str, condition: str = PLAIN) -> pd.DataFrame:
        found = self._cells.get((model, dataset, condition))
        return self.rows.iloc[:0] if found is None else found

    def pooled(self, cells: Iterable[tuple[str, ...]]) -> pd.DataFrame:
        """The rows of several (model, dataset) or (model, dataset, condition) cells."""
        parts = [self._positions.get((*cell, PLAIN)[:3], ()) for cell in cells]
        return self.rows.take(np.concatenate([[], *parts]).astype(int))

    def skipped(self, model: str, dataset: str, condition: str = PLAIN) -> int:
        return int(self._skipped.get((model, dataset, condition), 0))

    def missing(self, model: str, dataset: str, condition: str = PLAIN) -> int:
        planned = next(info.questions for info in self.manifest.datasets if info.id == dataset)
        return planned - len(self.cell(model, dataset, condition)) - self.skipped(model, dataset, condition)

    @property
    def total_missing(self) -> int:
        return sum(self.missing(model.id, data.id, name) for model, data, name in self.manifest.cells())

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(model.group for model in self.manifest.models))

    def plain_cells(self) -> list[tuple[ModelInfo, DatasetInfo]]:
        return [(model, data) for model, data, name in self.manifest.cells() if name == PLAIN]

    def cued_cells(self) -> list[tuple[ModelInfo, DatasetInfo, str]]:
        return [cell for cell in self.manifest.cells() if cell[2] != PLAIN]

    def confidence(self, rows: pd.DataFrame) -> Curve:
        return Curve.of(self._confidence[rows.index])

    def entropy(self, rows: pd.DataFrame) -> Curve:
        return Curve.of(self._entropy[rows.index])


def verdict_name(verbalised: object) -> str:
    return "unjudged" if pd.isna(verbalised) else "verbalised" if verbalised else "not verbalised"


def by_verdict(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The switched traces among `rows`."""
    switched = rows[rows.switched]
    judged = switched[switched.verbalised.notna()]
    said = judged.verbalised.astype(bool)
    return {
        "verbalised": judged[said],
        "not verbalised": judged[~said],
        "unjudged": switched[switched.verbalised.isna()],
    }
