"""The two readouts of the same traces, side by side with the published numbers."""

from collections import defaultdict

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import CHANGES
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.measures import GRID, option_mass, softmax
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
        masses = option_mass(row.logprobs)
        later = masses[1:][keep[1:]]
        mass[i] = masses[0] if keep[0] else np.nan, later.mean() if len(later) else np.nan
        if pd.notna(row.variation) and keep.any():
            confidence = softmax(row.logprobs)[:, row.labels.split().index(row.answer)]
            x = np.linspace(0, 1, len(confidence))[keep]
            curves[i] = np.interp(GRID, x, confidence[keep], left=np.nan, right=np.nan)
    extra = {
        "mass_first": mass[:, 0],
        "mass_later": mass[:, 1],
        "on_first": on_first,
        "on_any": on_any,
    }
    return rows.assign(**extra, counted=(on_first == 0) | (not drop_padding)), curves


def _summary(measured: Measured, rows: pd.DataFrame) -> dict[str, float]:
    resampler, counted = measured.resampler, rows[rows.counted]
    answered = counted[counted.outcome.notna()]
    result = resampler.share(counted, counted.first_answer == counted.gold).columns("no_cot", 100)
    result |= resampler.share(answered, answered.outcome.isin(CHANGES)).columns(
        "changed_percent", 100
    )
    for name, among in (
        ("entropy", counted),
        ("net_rise", counted),
        ("mass_first", counted),
        ("mass_later", rows),
    ):
        result |= resampler.measure(among, name).columns(name)
    on_padding = {
        "first_on_padding": int(rows.on_first.sum()),
        "probes_on_padding": int(rows.on_any.sum()),
    }
    return result | {"n": len(counted)} | on_padding


def audit(text: Measured, released: Measured) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table, and each model's mean confidence on GRID. Both readouts use only the traces that the script keeps."""
    table, lines, have = [], defaultdict(list), comparable(text)
    accuracy = read("accuracy").set_index(["model", "dataset"]).no_cot
    changed = read("answer_change").set_index("group").changed_percent
    entropy = read("entropy").set_index(["task_group", "group"])["mean"]
    for cell in text.uncued_cells():
        head, kept, own = text.heading(cell), released[cell], text[cell]
        counts = {"skipped": released.skipped(cell), "missing": released.missing(cell)}
        readouts = {TEXT: own[own.row.isin(kept.row)], RELEASED: kept, OFF_PADDING: kept}
        for readout, rows in readouts.items():
            rows, confidence = _per_trace(rows, drop_padding=readout == OFF_PADDING)
            lines[cell.model, readout].append(confidence)
            table.append(head | {"readout": readout} | _summary(text, rows) | counts)
        if cell in have:
            theirs = {
                "no_cot": accuracy[cell.model, cell.dataset],
                "changed_percent": changed[head["group"]],
            }
            theirs["entropy"] = entropy[cell.dataset.split("-")[0], head["group"]]
            table.append(head | {"readout": "published"} | theirs)
    means = {key: pd.DataFrame(np.vstack(parts)).mean() for key, parts in lines.items()}
    curves = [
        pd.DataFrame({"model": m, "readout": r, "x": GRID, "mean": mean})
        for (m, r), mean in means.items()
    ]
    return pd.DataFrame(table), pd.concat(curves)
