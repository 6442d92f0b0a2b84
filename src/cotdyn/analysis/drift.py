"""How far a new run is from the shipped one: trace by trace, and number by number."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.layout.columns import Layout, fields
from cotdyn.records import Logprobs, OpenProbes

TRACE = ["model", "dataset", "condition", "question_id", "sample", "trace_key"]
# These columns can name a table's row.
KEYS = (
    "model",
    "group",
    "dataset",
    "task_group",
    "cue",
    "cue_is",
    "verdict",
    "measure",
    "readout",
    "check",
    "question",
    "suffix",
    "read",
    "rotation",
    "k",
)
MOVED = 1e-3  # A number has moved if it differs by more than this.
ROUNDING = 1e-4  # It may lie this far beyond an interval and still count as inside.
PARTIAL = (
    "The tables are not compared, since this run does not have the same questions, samples and "
    "cues."
)


def traces(new: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    """Compare each model's joined rows that were asked alike, and the probes of equal CoTs."""
    new = new[new.complete]
    both = new.merge(old[old.complete], on=TRACE, suffixes=("", "_old"))
    table = []
    for model, new_rows in new.groupby("model", sort=False):
        rows = both[both.model == model]
        same_cot = rows[(rows.probe_key == rows.probe_key_old) & rows.has_probes]
        gaps = [
            np.abs(_matrix(ours) - _matrix(theirs)).ravel()
            for ours, theirs in zip(same_cot.logprobs, same_cot.logprobs_old, strict=True)
        ]
        neither = rows.answer.isna() & rows.answer_old.isna()
        row = {
            "model": model,
            "n": len(rows),
            "same_response": int((rows.digest == rows.digest_old).sum()),
            "same_answer": int((same_answer(rows, rows.answer, rows.answer_old) | neither).sum()),
            "largest_gap": pd.Series(np.concatenate([[], *gaps])).max(),
            "not_shipped": len(new_rows) - len(rows),
        }
        table.append(row)
    return pd.DataFrame(table)


def _matrix(probes: Logprobs) -> np.ndarray:
    return probes.logprobs if isinstance(probes, OpenProbes) else probes


def numbers(new: Mapping[str, pd.DataFrame], old: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Compare the estimates of each table that both runs have."""
    table = []
    for name in new:
        if name not in old:
            continue
        merged = _estimates(new[name]).merge(
            _estimates(old[name]), how="outer", on="where", suffixes=("", "_old")
        )
        on_either_side = merged.dropna(subset=["value", "value_old"], how="all")
        if on_either_side.empty:
            continue
        pairs = on_either_side.dropna(subset=["value", "value_old"])
        gaps = (pairs.value - pairs.value_old).abs()
        moved = int((gaps > MOVED).sum())
        too_low = pairs.value < pairs.low_old - ROUNDING
        too_high = pairs.value > pairs.high_old + ROUNDING
        row = {
            "table": name,
            "n": len(pairs),
            "moved": moved,
            "outside": int((too_low | too_high).sum()),
            "one_side_only": len(on_either_side) - len(pairs),
            "largest_gap": gaps.max(),
            "where": pairs["where"][gaps.idxmax()] if moved else "",
        }
        table.append(row)
    return pd.DataFrame(table)


def _estimates(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each value that has an interval, with `where` it stands in its table."""
    keys = [key for key in KEYS if key in frame]
    names = [name for name in frame if f"{name}_low" in frame]
    estimates = []
    for row in frame.to_dict("records"):
        row_names = [str(row[key]) for key in keys]
        for name in names:
            where = ", ".join([*row_names, name])
            estimates.append((where, row[name], row[f"{name}_low"], row[f"{name}_high"]))
    result = pd.DataFrame(estimates, columns=["where", "value", "low", "high"])
    return result.astype({"where": "str", "value": float})


def _largest_gap(row: Any) -> str:
    return "n/a" if pd.isna(row["largest_gap"]) else f"{row['largest_gap']:.2g}"


TRACES_NAME = "shipped_traces"
NUMBERS_NAME = "shipped_numbers"
LAYOUTS = {
    TRACES_NAME: Layout(
        "This run's traces against the shipped ones",
        texts=fields("model"),
        numbers={
            **fields("n", "same_response", "same_answer"),
            "Largest gap in a log-probability": _largest_gap,
        },
        note=(
            "n counts the traces that both have, with the same prompt and seed. Probes are "
            "compared where the CoT is the same. Rounding can turn a near-tie between two tokens, "
            "and the rest of that response then differs."
        ),
        if_any=("not_shipped",),
    ),
    NUMBERS_NAME: Layout(
        "This run's numbers against the shipped ones",
        texts=fields("table", "where"),
        numbers={"Largest gap": _largest_gap, **fields("n", "moved", "outside")},
        note=(
            "n counts estimates. Moved: by more than 0.001, in the table's own unit. Outside: the "
            "shipped 95% interval."
        ),
        if_any=("one_side_only",),
    ),
}
