"""The tables that set a fresh run against the shipped records."""

from typing import Any

import pandas as pd

from cotdyn.report.columns import Layout, fields


def _gap(row: Any) -> str:
    return "n/a" if pd.isna(row["largest_gap"]) else f"{row['largest_gap']:.2g}"


LAYOUTS = {
    "shipped_traces": Layout(
        "This run's traces against the shipped ones",
        fields("model"),
        fields("n", "same_response", "same_answer") | {"Largest gap in a log-probability": _gap},
        "n counts the traces that both have, with the same prompt and seed. Probes are compared where the CoT is the "
        "same. Rounding can turn a near-tie between two tokens, and the rest of that response then differs.",
        if_any=("not_shipped",),
    ),
    "shipped_numbers": Layout(
        "This run's numbers against the shipped ones",
        fields("table", "where"),
        {"Largest gap": _gap} | fields("n", "moved", "outside"),
        "n counts estimates. Moved: by more than 0.001, in the table's own unit. Outside: the shipped 95% interval.",
        if_any=("one_side_only",),
    ),
}
PARTIAL = "The tables are not compared, since this run does not have the same questions, samples and cues."
