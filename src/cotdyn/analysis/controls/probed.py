"""The controls that probe an edited CoT: `filler`, `drop` and `transplant`."""

import pandas as pd

from cotdyn.analysis.controls.edits import Controlled, chances, of_cell, tops
from cotdyn.analysis.measured import by_verdict


def filled(of: Controlled) -> pd.DataFrame:
    """A row for each trace, with its top label after `dots`."""
    rows = of.ready(of.edits.probes)
    return rows.assign(dots=tops(rows, rows.logprobs, 0)).dropna(subset="dots")


def filler(of: Controlled) -> pd.DataFrame:
    rows, table = filled(of), []
    for cell in of.cells():
        own, row = (
            of_cell(rows, cell).dropna(subset=["last_top", "first_answer"]),
            dict[str, float](),
        )
        for suffix, name in (("", "dots"), ("_with_cot", "last_top"), ("_no_cot", "first_answer")):
            row |= of.resampler.share(own, own[name] == own.final).columns(f"kept{suffix}")
            row |= of.resampler.share(own, own[name] == own.gold).columns(f"accuracy{suffix}", 100)
        table.append(of.measured.heading(cell) | row | of.counts(cell, own, of.edits.probes))
    return pd.DataFrame(table)


def dropped_steps(of: Controlled) -> pd.DataFrame:
    """A row for each step that was dropped."""
    rows = of.ready(of.edits.probes)
    effect = chances(rows, rows.probes, -1, rows.final) - chances(
        rows, rows.logprobs, 0, rows.final
    )
    flips = rows.last_top != tops(rows, rows.logprobs, 0)
    rows = rows.assign(
        effect=effect, size=effect.abs(), flips=flips, position=rows.step / rows.length
    )
    return rows.dropna(subset="effect")


def drop(of: Controlled) -> pd.DataFrame:
    rows, table = dropped_steps(of), []
    for cell in of.cells():
        own = of_cell(rows, cell)
        row = of.signed(own, "effect").columns("effect") | of.resampler.measure(
            own, "size"
        ).columns("size")
        row |= of.resampler.share(own, own.flips).columns("flips") | {"steps": len(own)}
        table.append(of.measured.heading(cell) | row | of.counts(cell, own, of.edits.probes))
    return pd.DataFrame(table)


def effects(of: Controlled) -> pd.DataFrame:
    """By the cued trace's row: how its prompt, its CoT and both move the probability of the cue's target."""
    edits = of.edits.probes[of.edits.probes.done]
    edits = edits[edits.row.isin(of.traces.index) & edits.other.isin(of.traces.index)]
    pairs = edits.merge(
        edits[["row", "other", "logprobs"]].set_axis(["other", "row", "swapped"], axis=1)
    )
    pairs = pairs[pairs.row.map(of.traces.cue_target).notna()].set_index("row")
    target, probes = of.traces.cue_target.loc[pairs.index], of.traces.logprobs
    base = chances(pairs, probes.loc[pairs.other], -1, target)
    after = {"total": probes.loc[pairs.index], "direct": pairs.logprobs, "indirect": pairs.swapped}
    return pd.DataFrame(
        {name: chances(pairs, found, -1, target) - base for name, found in after.items()}
    ).dropna()


def transplant(of: Controlled) -> pd.DataFrame:
    """Only the rows of `all` are free of selection: a trace that switched by chance also moved towards the target."""
    moved, table = effects(of), []
    for cell in of.cells(cued=True):
        rows, own = of.sources(cell).join(moved), of_cell(of.edits.probes, cell)
        back = of.edits.probes[of.edits.probes.other.isin(own.row)]
        waiting = {*own.row[~own.done], *back.other[~back.done]}
        for verdict, part in ({"all": rows} | by_verdict(rows, of.measured.finding)).items():
            row: dict[str, object] = {**of.measured.heading(cell), "verdict": verdict}
            for name in moved:
                row |= of.signed(part, name).columns(name)
            missing, n = int(part.index.isin(waiting).sum()), int(part.total.count())
            row |= {
                "n": n,
                "left_out": len(part) - n - missing,
                "missing": missing + of.measured.missing(cell),
            }
            table += [row] if len(part) or verdict != "unjudged" else []
    return pd.DataFrame(table)
