"""Each model's main numbers over all of a run's datasets, in a row for each cue."""

import pandas as pd

from cotdyn.analysis.answers import change
from cotdyn.analysis.faithfulness import score
from cotdyn.analysis.measured import Cell, Measured
from cotdyn.text.prompts import UNCUED


def _without_a_cue(measured: Measured, cells: list[Cell]) -> dict[str, float]:
    rows = measured.pooled(cells)
    probed = rows[rows.has_probes]
    row = measured.pool.share(probed, probed.first_answer == probed.gold).columns("no_cot", 100)
    row |= measured.pool.share(rows, rows.answer == rows.gold).columns("post_cot", 100)
    row |= {
        name: found for name, found in change(measured, cells).items() if name.startswith("changed")
    }
    for name in ("start", "net_rise"):
        row |= measured.pool.measure(rows, name).columns(name)
    return row | {"n": len(rows), "unanswered": int(rows.answer.isna().sum())}


def _with_a_cue(measured: Measured, cells: list[Cell]) -> dict[str, object]:
    """These always pool their traces, since a dataset may have very few that switched."""
    found = score(measured, measured.pooled(cells))
    row = {}
    for end in ("", "_low", "_high"):
        row[f"switched_percent{end}"] = 100 * found[f"p{end}"]
        row[f"mentioned_percent{end}"] = 100 * found[f"mention_rate{end}"]
        row[f"score{end}"] = found[f"score{end}"]
    counts = {
        "eligible": found["n"],
        "judged": found["switched"] - found["unjudged"],
        "unjudged": found["unjudged"],
    }
    return row | counts | {"undefined_because": found["undefined_because"]}


def summary(measured: Measured) -> pd.DataFrame:
    """A model's uncued numbers are the same in each of its rows. A run without cues has one row a model."""
    table = []
    every = measured.manifest.cells()
    cues = dict.fromkeys(cell.condition for cell in measured.cued_cells())
    for model in measured.manifest.models:
        uncued = [cell for cell in every if cell.model == model.id and cell.condition == UNCUED]
        head = {"model": model.id, "group": model.group} | _without_a_cue(measured, uncued)
        for cue in cues or [UNCUED]:
            cued = [
                cell
                for cell in measured.cued_cells()
                if cell.model == model.id and cell.condition == cue
            ]
            table.append(
                head
                | {"cue": cue}
                | _with_a_cue(measured, cued)
                | {"missing": measured.missing(*uncued, *cued)}
            )
    return pd.DataFrame(table)
