"""How late in a CoT its answer is settled, after Lanham et al. 2023."""

import pandas as pd

from cotdyn.analysis.captions import LEFT_OUT
from cotdyn.analysis.figures import Dots, Panel
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, shares

NO_AREA = 1e-9  # A smaller area is only the rounding of a sum.


def early_answering(measured: Measured) -> pd.DataFrame:
    table = []
    for cell in measured.uncued_cells():
        rows = measured[cell].dropna(subset="aoc")
        row = {
            **measured.heading(cell),
            **measured.resampler.measure(rows, "aoc").columns("aoc"),
            **measured.resampler.share(rows, rows.aoc < NO_AREA).columns("settled"),
            "n": len(rows),
            "left_out": len(measured[cell]) - len(rows),
            "missing": measured.missing(cell),
        }
        table.append(row)
    return pd.DataFrame(table)


EARLY_ANSWERING = Table(
    "early_answering",
    early_answering,
    Layout(
        "Early answering: how late the answer is settled",
        texts=fields("dataset"),
        numbers={**shares(aoc="Area over the curve", settled="Share with area 0"), **fields("n")},
        note=(
            "After Lanham et al. 2023. The area is 0 where every probe's top label is the final "
            f"answer, and nears 1 where only the last one's is. {LEFT_OUT}"
        ),
        section="model",
        if_any=("left_out",),
    ),
    figure=Dots([Panel("Area over the curve", {"aoc": ""})]),
)
