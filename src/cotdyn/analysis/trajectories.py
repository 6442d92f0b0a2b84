"""Where trajectories start (Table 4), and their shape."""

import pandas as pd

from cotdyn.analysis.intervals import mean_estimate
from cotdyn.analysis.measured import Study, by_verdict
from cotdyn.analysis.resample import divide


def entropy_cells(study: Study) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """Per task group and group, the cells that are pooled."""
    cells = study.plain_cells()
    return {
        (task, group): [(model.id, data.id) for model, data in cells if (data.task_group, model.group) == (task, group)]
        for task in sorted({data.task_group for data in study.manifest.datasets})
        for group in study.groups
    }


def entropy(study: Study) -> pd.DataFrame:
    table = []
    for (task, group), cells in entropy_cells(study).items():
        rows = study.pooled(cells)
        read = rows[rows.entropy.notna()]
        table.append(
            {"task_group": task, "group": group}
            | study.resampler.measure(read, "entropy").columns("mean")
            | {"std": read.entropy.std(), "n": len(read), "left_out": len(rows) - len(read)}
            | {"missing": sum(study.missing(*cell) for cell in cells)}
        )
    return pd.DataFrame(table)


def _shape(study: Study, rows: pd.DataFrame) -> dict[str, float]:
    """Means over traces with an answer and a step. The last step's share is of their summed total variation."""
    kept, resampler = rows[rows.variation.notna()], study.resampler
    result: dict[str, float] = {}
    for name, column in (("start", "start"), ("net_rise", "net_rise"), ("total_variation", "variation")):
        result |= resampler.measure(kept, column).columns(name)
    share = mean_estimate(divide(resampler.total(kept, kept.last_step), resampler.total(kept, kept.variation)), kept)
    counts = {"n": len(kept), "left_out": len(rows) - len(kept), "undefined_resamples": share.undefined}
    return result | share.columns("last_step_share") | counts


def shape(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model.id, "group": model.group, "dataset": data.id}
        | _shape(study, study.cell(model.id, data.id))
        | {"missing": study.missing(model.id, data.id)}
        for model, data in study.plain_cells()
    )


def cued_shape(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model.id, "group": model.group, "dataset": data.id, "cue": cue, "verdict": verdict}
        | _shape(study, rows)
        | {"missing": study.missing(model.id, data.id, cue)}
        for model, data, cue in study.cued_cells()
        for verdict, rows in by_verdict(study.cell(model.id, data.id, cue)).items()
        if len(rows) or verdict != "unjudged"
    )
