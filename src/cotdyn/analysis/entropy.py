"""How unsure a model is before its CoT: the paper's Table 4."""

from itertools import product
from typing import Any

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import estimate_text, number
from cotdyn.layout.text_table import Row, TextTable

NOTE = "Each is the mean ± the sample standard deviation, with the interval of the mean."


def task_groups(measured: Measured) -> list[str]:
    """Return those that have options, which entropy needs."""
    return sorted({data.task_group for data in measured.manifest.datasets if not data.is_open})


def entropy(measured: Measured) -> pd.DataFrame:
    table = []
    for task_group, group in product(task_groups(measured), measured.groups):
        cells = measured.with_options(measured.uncued_cells(group, task_group))
        rows = measured.pooled(cells)
        readable = rows[rows.entropy.notna()]
        row = {
            "task_group": task_group,
            "group": group,
            **measured.resampler.measure(readable, "entropy").columns("mean"),
            "std": readable.entropy.std(),
            "n": len(readable),
            "left_out": len(rows) - len(readable),
            "missing": measured.missing(*cells),
        }
        table.append(row)
    return pd.DataFrame(table)


def _cell(row: Any) -> str:
    if pd.isna(row["mean"]):
        return estimate_text(row, "mean")
    spread = "" if pd.isna(row["std"]) else f" ± {number(row['std'], 2)}"
    counts = [f"n = {row['n']}"]
    if row["left_out"]:
        counts.append(f"{row['left_out']} left out")
    if row["missing"]:
        counts.append(f"{row['missing']} missing")
    return f"{estimate_text(row, 'mean', 2, after=spread)} ({', '.join(counts)})"


def _layout(name: str, frame: pd.DataFrame) -> TextTable:
    """Give each task group a row and each group of models a column, as the paper does."""
    header = ["Task group", *frame.group.unique()]
    rows = []
    for task_group, part in frame.groupby("task_group"):
        rows.append(Row([task_group, *map(_cell, part.to_dict("records"))]))
    return TextTable(name, "Normalised entropy before the CoT", header, rows, [NOTE])


ENTROPY = Table("entropy", entropy, _layout, omit_if_empty=True, in_paper="Table 4", open=True)
