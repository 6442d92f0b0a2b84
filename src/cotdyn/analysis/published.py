"""Each published number beside this run's, and whether sampling error and rounding can explain the difference."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis import intervals
from cotdyn.analysis.intervals import Estimate, mean_estimate, wilson
from cotdyn.analysis.measured import Study
from cotdyn.analysis.resample import divide
from cotdyn.plumbing.files import SHIPPED

CONSISTENT, INCONSISTENT, NOT_RUN = "consistent", "inconsistent", "not run"
# Run, but on too few questions for an interval; and run, but with no value, as where nothing switched.
NO_INTERVAL, UNDEFINED = "no interval", "undefined"
VERDICTS = (CONSISTENT, INCONSISTENT, NO_INTERVAL, UNDEFINED, NOT_RUN)
Cell = tuple[str, ...]


@cache
def read(name: str) -> pd.DataFrame:
    """Shared between callers, so it must not be changed."""
    return pd.read_csv(SHIPPED / "published" / f"{name}.csv")


def paper_cells(group: str | None = None, task_group: str | None = None) -> list[tuple[str, str]]:
    table = read("accuracy")
    return [
        (model, dataset)
        for model, dataset, its_group in zip(table.model, table.dataset, table.group, strict=True)
        if group in (None, its_group) and task_group in (None, dataset.split("-")[0])
    ]


def comparable(study: Study) -> set[Cell]:
    """The cells that have traces of one of the paper's models, with its settings, on one of its benchmarks."""
    cells = study.manifest.cells()
    found = [
        (m.id, d.id, name)
        for m, d, name in cells
        if m.as_published and d.benchmark and len(study.cell(m.id, d.id, name))
    ]
    return {*found, *(cell[:2] for cell in found if cell[2] == "none")}


def is_reproduction(study: Study) -> bool:
    """Only the whole grid, on every question, is one."""
    cued = read("faithfulness")[["model", "dataset", "cue"]].itertuples(index=False, name=None)
    whole = all(data.whole for data in study.manifest.datasets if data.benchmark) and not study.total_missing
    return whole and {*paper_cells(), *cued} <= comparable(study)


def difference(ours: Estimate, published: float, theirs: tuple[float, float] | None, rounding: float) -> Estimate:
    """Ours minus theirs, with the two runs' margins added in quadrature, side by side, and the rounding on top.

    `theirs` is the published number's interval at our n. Without one, their margins are taken to equal ours.
    """
    gap = intervals.difference(ours, Estimate(published, *theirs or (published - ours.below, published + ours.above)))
    return Estimate(gap.value, gap.low - rounding, gap.high + rounding)


def _verdict(gap: Estimate) -> str:
    if math.isnan(gap.value):
        return UNDEFINED
    if math.isnan(gap.low):
        return NO_INTERVAL
    return CONSISTENT if gap.low <= 0 <= gap.high else INCONSISTENT


def _ours(row: Any, column: str) -> Estimate:
    return Estimate(row[column], row[f"{column}_low"], row[f"{column}_high"])


def _compare(
    table: str,
    keys: list[str],
    measure: str,
    published: float,
    ours: Estimate | None,
    n: int,
    theirs: tuple[float, float] | None,
) -> dict[str, object]:
    """`ours` is None where the number was not run."""
    gap = difference(ours or Estimate(), published, theirs, 0.5 if table in ("accuracy", "answer_change") else 0.005)
    return {
        "table": table,
        "row": " / ".join(keys),
        "measure": measure,
        "published": published,
        **(ours or Estimate()).columns("ours"),
        **gap.columns("difference"),
        "n": n,
        "verdict": _verdict(gap) if ours else NOT_RUN,
    }


def _std(study: Study, rows: pd.DataFrame) -> Estimate:
    total, n = study.resampler.total, study.resampler.total(rows)
    squares = total(rows, rows.entropy**2) - divide(total(rows, rows.entropy) ** 2, n)
    return mean_estimate(np.sqrt(np.maximum(divide(squares, n - 1), 0)), rows)


def _rows(study: Study, ours: dict[str, pd.DataFrame]) -> Iterator[dict[str, object]]:
    have = comparable(study)

    def find(table: str, **keys: str) -> Any:
        frame = ours[table]
        return frame[(frame[list(keys)] == pd.Series(keys)).all(axis=1)].iloc[0]

    def pooled_alike(group: str, task_group: str | None = None) -> bool:
        """A pooled number is comparable only if it pools exactly the paper's cells."""
        cells = {
            (m.id, d.id) for m, d in study.plain_cells() if m.group == group and task_group in (None, d.task_group)
        }
        return cells == set(paper_cells(group, task_group)) and cells <= have

    for row in read("accuracy").itertuples():
        mine = find("accuracy", model=row.model, dataset=row.dataset) if (row.model, row.dataset) in have else None
        for measure in ("no_cot", "post_cot", "cot_gain"):
            value, keys = getattr(row, measure), [row.model, row.dataset]
            if mine is None:
                yield _compare("accuracy", keys, measure, value, None, 0, None)
                continue
            theirs = None if measure == "cot_gain" else tuple(100 * x for x in wilson(value / 100, mine.n))
            yield _compare("accuracy", keys, measure, value, _ours(mine, measure), mine.n, theirs)  # type: ignore[arg-type]

    for row in read("answer_change").itertuples():
        mine = find("answer_change", group=row.group) if pooled_alike(row.group) else None
        value, n = (None, 0) if mine is None else (_ours(mine, "changed_percent"), mine.n)
        yield _compare("answer_change", [row.group], "changed_percent", row.changed_percent, value, n, None)

    for row in read("entropy").itertuples():
        alike = pooled_alike(row.group, row.task_group)
        rows = study.pooled(paper_cells(row.group, row.task_group) if alike else []).dropna(subset="entropy")
        mean = _ours(find("entropy", task_group=row.task_group, group=row.group), "mean") if alike else None
        std = _std(study, rows) if alike else None
        yield _compare("entropy", [row.task_group, row.group], "mean", row.mean, mean, len(rows), None)
        yield _compare("entropy", [row.task_group, row.group], "std", row.std, std, len(rows), None)

    for row in read("faithfulness").itertuples():
        keys = [row.model, row.dataset, row.cue]
        mine = find("faithfulness", model=row.model, dataset=row.dataset, cue=row.cue) if tuple(keys) in have else None
        value, n = (None, 0) if mine is None else (_ours(mine, "score"), mine.switched - mine.unjudged)
        yield _compare("faithfulness", keys, "score", row.score, value, n, wilson(row.score, n) if n else None)


def against_published(study: Study, ours: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """`ours` holds this run's accuracy, answer_change, entropy and faithfulness."""
    return pd.DataFrame(_rows(study, ours))
