"""How far a new run is from an earlier one of the same experiment: trace by trace, and number by number."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

TRACE = ["model", "dataset", "condition", "question_id", "sample", "trace_key"]
# The columns that can name a table's row.
KEYS = "model group dataset task_group cue cue_is verdict measure readout check question suffix read rotation k"


def traces(new: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    """Per model, over the joined rows that were asked alike. Probes are compared where the response is the same."""
    both, table = new[new.complete].merge(old[old.complete], on=TRACE, suffixes=("", "_old")), []
    for model, own in new[new.complete].groupby("model", sort=False):
        rows = both[both.model == model]
        alike = rows[(rows.probe_key == rows.probe_key_old) & rows.has_probes]
        gaps = [
            np.abs(a - b).ravel() for a, b in zip(alike.logprobs, alike.logprobs_old, strict=True)
        ]
        row = {
            "model": model,
            "n": len(rows),
            "same_response": int((rows.digest == rows.digest_old).sum()),
        }
        row["same_answer"] = int((rows.answer.fillna("") == rows.answer_old.fillna("")).sum())
        row["largest_gap"] = pd.Series(np.concatenate([[], *gaps])).max()
        table.append(row | {"not_shipped": len(own) - len(rows)})
    return pd.DataFrame(table)


def numbers(new: Mapping[str, pd.DataFrame], old: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Per table, over its estimates: the values that have an interval."""
    table = []
    for name in (name for name in new if name in old and name not in ("claims", "published")):
        ours, theirs = (_estimates(frames[name]) for frames in (new, old))
        both = ours.merge(theirs, how="outer", on="where", suffixes=("", "_old"))
        pairs = both.dropna(subset=["value", "value_old"])
        if len(both := both.dropna(subset=["value", "value_old"], how="all")):
            gaps = (pairs.value - pairs.value_old).abs()
            outside = (pairs.value < pairs.low_old - 1e-4) | (pairs.value > pairs.high_old + 1e-4)
            row = {
                "table": name,
                "n": len(pairs),
                "moved": int((gaps > 1e-3).sum()),
                "outside": int(outside.sum()),
            }
            row |= {"one_side_only": len(both) - len(pairs), "largest_gap": gaps.max()}
            table.append(row | {"where": pairs["where"][gaps.idxmax()] if row["moved"] else ""})
    return pd.DataFrame(table)


def _estimates(frame: pd.DataFrame) -> pd.DataFrame:
    keys = [key for key in KEYS.split() if key in frame]
    found = [
        (
            ", ".join([*(str(row[key]) for key in keys), name]),
            row[name],
            row[f"{name}_low"],
            row[f"{name}_high"],
        )
        for row in frame.to_dict("records")
        for name in frame
        if f"{name}_low" in frame
    ]
    return pd.DataFrame(found, columns=["where", "value", "low", "high"]).astype(
        {"where": "str", "value": float}
    )
