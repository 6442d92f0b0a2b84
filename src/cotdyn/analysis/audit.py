"""The two readouts of the same traces, side by side with the published numbers."""

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import CHANGES
from cotdyn.analysis.measured import Study
from cotdyn.analysis.measures import GRID, softmax
from cotdyn.analysis.published import comparable, read

TEXT, RELEASED, OFF_PADDING = "paper's text", "released script", "released, off padding"


def _per_trace(rows: pd.DataFrame, drop_padding: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Option mass and confidence. With `drop_padding`, probes that landed on padding count nowhere."""
    mass, curves = np.full((len(rows), 2), np.nan), np.full((len(rows), len(GRID)), np.nan)
    on_first, on_any = np.zeros((2, len(rows)), int)
    for i, row in enumerate(rows.itertuples()):
        padding = getattr(row, "on_padding", np.zeros(len(row.logprobs), bool))
        on_first[i], on_any[i] = padding[0], padding.sum()
        keep = ~padding if drop_padding else np.ones(len(padding), bool)
        masses = np.exp(row.logprobs.astype(float)).sum(axis=1)
        mass[i] = masses[0] if keep[0] else np.nan, masses[1:][keep[1:]].mean() if keep[1:].any() else np.nan
        if row.variation == row.variation and keep.any():
            confidence = softmax(row.logprobs)[:, row.labels.split().index(row.answer)]
            x = np.linspace(0, 1, len(confidence))[keep]
            curves[i] = np.interp(GRID, x, confidence[keep], left=np.nan, right=np.nan)
    extra = {"mass_first": mass[:, 0], "mass_later": mass[:, 1], "on_first": on_first, "on_any": on_any}
    return rows.assign(**extra, counted=(on_first == 0) | (not drop_padding)), curves


def _summary(study: Study, rows: pd.DataFrame) -> dict[str, float]:
    resampler, counted = study.resampler, rows[rows.counted]
    answered = counted[counted.outcome.notna()]
    result = resampler.share(counted, counted.first_answer == counted.gold).columns("no_cot", 100)
    result |= resampler.share(answered, answered.outcome.isin(CHANGES)).columns("changed_percent", 100)
    for name, among in (("entropy", counted), ("net_rise", counted), ("mass_first", counted), ("mass_later", rows)):
        result |= resampler.measure(among, name).columns(name)
    return result | {
        "n": len(counted),
        "first_on_padding": int(rows.on_first.sum()),
        "probes_on_padding": int(rows.on_any.sum()),
    }


def audit(text: Study, released: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table, and each model's mean confidence on GRID. Both readouts use only the traces that the script keeps."""
    table, curves, have = [], [], comparable(text)
    accuracy = read("accuracy").set_index(["model", "dataset"]).no_cot
    changed, entropy = read("answer_change").set_index("group"), read("entropy").set_index(["task_group", "group"])
    for model in text.manifest.models:
        lines: dict[str, list[np.ndarray]] = {TEXT: [], RELEASED: [], OFF_PADDING: []}
        for data in text.manifest.datasets:
            cell = {"model": model.id, "group": model.group, "dataset": data.id}
            kept, own = released.cell(model.id, data.id), text.cell(model.id, data.id)
            for readout, rows in zip(lines, [own[own.question_id.isin(kept.question_id)], kept, kept], strict=True):
                rows, confidence = _per_trace(rows, drop_padding=readout == OFF_PADDING)
                lines[readout].append(confidence)
                counts = {
                    "skipped": released.skipped(model.id, data.id),
                    "missing": released.missing(model.id, data.id),
                }
                table.append(cell | {"readout": readout} | _summary(text, rows) | counts)
            if (model.id, data.id) in have:
                table.append(
                    cell
                    | {"readout": "published", "no_cot": accuracy[model.id, data.id]}
                    | {"changed_percent": changed.changed_percent[model.group]}
                    | {"entropy": entropy["mean"][data.id.split("-")[0], model.group]}
                )
        for readout, parts in lines.items():
            values = pd.DataFrame(np.concatenate(parts))
            curves.append(
                pd.DataFrame(
                    {"model": model.id, "readout": readout, "x": GRID, "mean": values.mean(), "n": values.count()}
                )
            )
    return pd.DataFrame(table), pd.concat(curves)
