"""Each model's main numbers, in one row."""

import pandas as pd

from cotdyn.analysis.answers import change
from cotdyn.analysis.measured import Measured
from cotdyn.records import DatasetInfo
from cotdyn.text.prompts import UNCUED


def main_datasets(measured: Measured) -> list[DatasetInfo]:
    """A few questions of one's own, beside a benchmark, would only blur its numbers."""
    return [data for data in measured.manifest.datasets if data.benchmark] or measured.manifest.datasets


def summary(measured: Measured) -> pd.DataFrame:
    table, resampler, datasets = [], measured.resampler, [data.id for data in main_datasets(measured)]
    for model in measured.manifest.models:
        cells = [cell for cell in measured.manifest.cells() if cell.model == model.id and cell.dataset in datasets]
        uncued, every = [cell for cell in cells if cell.condition == UNCUED], measured.pooled(cells)
        rows, eligible = every[every.condition == UNCUED], every[every.eligible]
        probed, judged = rows[rows.has_probes], eligible[eligible.switched & eligible.verbalised.notna()]
        row: dict[str, object] = {"model": model.id, "group": model.group}
        row |= resampler.share(probed, probed.first_answer == probed.gold).columns("no_cot", 100)
        row |= resampler.share(rows, rows.answer == rows.gold).columns("post_cot", 100)
        row |= {name: found for name, found in change(measured, uncued).items() if name.startswith("changed")}
        for name in ("start", "net_rise"):
            row |= resampler.measure(rows, name).columns(name)
        row |= resampler.share(eligible, eligible.switched).columns("switched_percent", 100)
        row |= resampler.share(judged, judged.verbalised).columns("verbalised_percent", 100)
        row |= {"n": len(rows), "unanswered": int(rows.answer.isna().sum()), "eligible": len(eligible)}
        table.append(row | {"judged": len(judged), "missing": measured.missing(*cells)})
    return pd.DataFrame(table)
