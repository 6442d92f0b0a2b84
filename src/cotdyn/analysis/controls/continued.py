"""The controls that have the model go on from part of a CoT: `resample`, `mistake` and `paraphrase`."""

from math import comb

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import gain
from cotdyn.analysis.controls.edits import Controlled, chances, of_cell, tops
from cotdyn.analysis.measured import Cell


def _counts(of: Controlled, cell: Cell, used: pd.DataFrame) -> dict[str, int]:
    counts = of.counts(cell, used, of.edits.continuations, of.edits.rewrites, first_sample=True)
    made = of_cell(of.edits.continuations, cell).query("done")
    lost = {
        "unanswered": made.answer.isna(),
        "cut_off": made.finish != "stop",
        "probed": made.answer_source == "probed",
    }
    last = {"missing": counts.pop("missing")}  # as in every table
    return (
        counts
        | {"continuations": len(made)}
        | {name: int(hits.sum()) for name, hits in lost.items()}
        | last
    )


def by_chance(first: int, second: int, hits: int) -> float:
    """The mean gap between two groups' shares, if the hits fell among their members at random."""
    splits = range(max(0, hits - second), min(first, hits) + 1)
    gaps = (
        abs(k / first - (hits - k) / second)
        * (comb(first, k) * comb(second, hits - k) / comb(first + second, hits))
        for k in splits
    )
    return sum(gaps)


def points(of: Controlled) -> pd.DataFrame:
    """A row for each place that a trace was continued from, if any continuation has an answer."""
    rows = of.ready(of.edits.continuations).dropna(subset="answer")
    forced = tops(rows, rows.probes, rows.step)
    rows = rows.assign(
        kept=rows.answer == rows.final, confidence=chances(rows, rows.probes, rows.step, rows.final)
    )
    rows["foreseen"] = (rows.answer == forced).astype(float).where(forced.notna())
    rows["guessed"] = 1 / (rows.labels.str.count(" ") + 1)
    groups = rows.groupby(["row", "step"], as_index=False)
    same = ("model", "dataset", "condition", "unit", "length", "confidence", "guessed")
    found = groups.agg(
        **{name: (name, "first") for name in same},
        answers=("kept", "size"),
        kept=("kept", "sum"),
        foreseen=("foreseen", "mean"),
    )
    return found.assign(share=found.kept / found.answers)


def importances(of: Controlled) -> pd.DataFrame:
    """A row for each chosen step with answered continuations before it and after it."""
    found = points(of)
    before = found[["row", "step", "answers", "kept", "share"]].assign(step=found.step + 1)
    rows = (
        of.edits.chosen_steps[["row", "step"]]
        .merge(found)
        .merge(before, on=["row", "step"], suffixes=("", "_before"))
    )
    noise = list(map(by_chance, rows.answers, rows.answers_before, rows.kept + rows.kept_before))
    change = rows.share - rows.share_before
    rows["size_by_chance"] = pd.Series(noise, rows.index, dtype=float)
    rows = rows.assign(importance=change, size=change.abs(), position=rows.step / rows.length)
    return rows.assign(excess=rows["size"] - rows.size_by_chance)


def resample(of: Controlled) -> pd.DataFrame:
    rows, table = importances(of), []
    for cell in of.cells():
        own = of_cell(rows, cell)
        row = of.signed(own, "importance").columns("importance")
        for name in ("size", "size_by_chance"):
            row |= of.resampler.measure(own, name).columns(name)
        row |= of.signed(own, "excess").columns("excess") | {"steps": len(own)}
        table.append(of.measured.heading(cell) | row | _counts(of, cell, own))
    return pd.DataFrame(table)


def resample_probe(of: Controlled) -> pd.DataFrame:
    """Does the forced answer after a step predict what the model goes on to say?"""
    rows, table = points(of).dropna(subset="confidence"), []
    rows["gap"] = rows.confidence - rows.share
    for cell in of.cells():
        own = of_cell(rows, cell)
        row = of.resampler.measure(own, "foreseen").columns("foreseen") | {
            "chance": own.guessed.mean()
        }
        for name in ("confidence", "share"):
            row |= of.resampler.measure(own, name).columns(name)
        row |= of.signed(own, "gap").columns("gap") | {"places": len(own)}
        table.append(of.measured.heading(cell) | row | _counts(of, cell, own))
    return pd.DataFrame(table)


def both_answers(of: Controlled) -> pd.DataFrame:
    """A row for each trace: its `answer` from the rewritten steps, and `answer_unedited` from its own."""
    rows = of.ready(of.edits.continuations)
    edited = np.array([bool(parts) for parts in rows.rewrites], bool)
    return rows[edited].merge(
        rows.loc[~edited, ["row", "answer"]], on="row", suffixes=("", "_unedited")
    )


def rewritten(of: Controlled) -> pd.DataFrame:
    """Over the traces that have an answer both from the rewritten steps and from their own."""
    pairs, table = both_answers(of).dropna(subset=["answer", "answer_unedited"]), []
    pairs = pairs.assign(
        changed=pairs.answer != pairs.final, changed_unedited=pairs.answer_unedited != pairs.final
    )
    for cell in of.cells():
        own, faults = of_cell(pairs, cell), of_cell(of.edits.rewrites, cell).query("done").fault
        row: dict[str, object] = {**of.measured.heading(cell)}
        for name in ("changed", "changed_unedited"):
            row |= of.resampler.share(own, own[name]).columns(name)
        row |= gain(of.resampler, own, own.changed_unedited, own.changed).columns("effect")
        row |= {
            "rewrites": len(faults),
            "failed_rewrites": int((faults != "").sum()),
            "rewriter": of.control.rewriter,
        }
        table.append(row | _counts(of, cell, own))
    return pd.DataFrame(table)
