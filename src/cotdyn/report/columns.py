"""Turn a tidy frame into a table's text."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from cotdyn.plumbing import csv_text
from cotdyn.report.text_table import Row, TextTable

INTERVALS = "Brackets hold 95% intervals."
NAMES = ("model", "model_b", "group", "dataset", "task_group", "condition", "cue", "cue_b")
Column = Callable[[Any], str]


def number(value: float, digits: int = 0) -> str:
    """Halves go away from zero, as on paper. Python's own rounding sends 46.5 to 46."""
    exact = Decimal(f"{value:.9f}")  # a mean of 47.5 may arrive as 47.499999999999996
    return f"{exact.quantize(Decimal(10) ** -digits, ROUND_HALF_UP):zf}".replace("-", "−")


def title(name: str) -> str:
    return name if name == "n" else name.replace("_", " ").capitalize()


def value(name: str, digits: int = 0) -> Column:
    """An estimate with its interval; or why there is none."""

    def cell(row: Any) -> str:
        if pd.isna(row[name]):
            return "missing" if row.get("missing", 0) > 0 and not row["n"] else "n/a"
        text, low, high = number(row[name], digits), row[f"{name}_low"], row[f"{name}_high"]
        return text if pd.isna(low) else f"{text} [{number(low, digits)}, {number(high, digits)}]"

    return cell


def field(name: str) -> Column:
    def cell(row: Any) -> str:
        if pd.isna(row[name]):
            return ""
        return number(row[name]) if isinstance(row[name], float) else str(row[name])

    return cell


def fields(*names: str) -> dict[str, Column]:
    return {title(name): field(name) for name in names}


@dataclass(frozen=True)
class Layout:
    title: str
    texts: dict[str, Column]
    numbers: dict[str, Column]
    note: str = ""
    part: str = ""  # this and `section` name the columns to group by
    section: str = ""
    if_any: tuple[str, ...] = ()  # counts that are shown unless all are 0

    def __call__(self, name: str, frame: pd.DataFrame) -> TextTable:
        counts = [
            count
            for count in (*self.if_any, "missing")
            if count in frame and (frame[count] > 0).any()
        ]
        columns = self.texts | self.numbers | fields(*counts)
        if self.part and len(frame):
            frame = pd.concat(rows for _, rows in frame.groupby(self.part, sort=False))
        rows = [
            Row(
                [cell(row) for cell in columns.values()],
                row.get(self.section, ""),
                row.get(self.part, ""),
            )
            for row in frame.to_dict("records")
        ]
        return TextTable(
            name, self.title, list(columns), rows, [self.note] if self.note else [], len(self.texts)
        )


def csv_file(frame: pd.DataFrame) -> bytes:
    return csv_text([frame.columns, *frame.itertuples(index=False)]).encode()


def read_csv_file(path: Path) -> pd.DataFrame:
    """Only an empty cell is missing, and a name stays text, even if it is "None" or "7"."""
    frame = pd.read_csv(
        path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(NAMES, "str")
    )
    return frame.assign(
        **{name: frame[name].str.removeprefix("'") for name in NAMES if name in frame}
    )
