"""Turn a tidy frame into a table's text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import pandas as pd

from cotdyn.layout.text_table import Row, TextTable

INTERVALS = "Brackets hold 95% intervals."

# A column takes one row of a frame, as a dict, and returns the text of its cell.
Column = Callable[[Any], str]
# A table's columns, by their headings.
Columns = dict[str, Column]


def number(value: float, digits: int = 0) -> str:
    """Round halves away from zero, as on paper. Python's own rounding sends 46.5 to 46."""
    exact = Decimal(f"{value:.9f}")  # A mean of 47.5 may arrive as 47.499999999999996.
    rounded = exact.quantize(Decimal(10) ** -digits, ROUND_HALF_UP)
    return f"{rounded:zf}".replace("-", "−")


def heading_of(name: str) -> str:
    """Turn the name of a frame's column into words: "cut_off" becomes "Cut off"."""
    if name == "n":
        return name
    return name.replace("_", " ").capitalize().replace("without cot", "without CoT")


def estimate_text(row: Any, name: str, digits: int = 0, *, after: str = "") -> str:
    """Return an estimate with its interval, or say why there is none.

    `after` stands between the two, as the percent sign does in "40% [31, 50]".
    """
    if pd.isna(row[name]):
        not_computed = row.get("missing", 0) > 0 and not row["n"]
        return ("missing" if not_computed else "n/a") + after
    text = number(row[name], digits) + after
    if pd.isna(row[f"{name}_low"]):
        return text
    low = number(row[f"{name}_low"], digits)
    high = number(row[f"{name}_high"], digits)
    return f"{text} [{low}, {high}]"


def value(name: str, digits: int = 0) -> Column:
    """Show an estimate with its interval, which the frame has as NAME_low and NAME_high."""
    return lambda row: estimate_text(row, name, digits)


def rounded(name: str, digits: int, *, undefined: str = "") -> Column:
    """Show a number that has no interval."""
    return lambda row: undefined if pd.isna(row[name]) else number(row[name], digits)


def field(name: str) -> Column:
    """Show a text or a count as it is."""

    def cell(row: Any) -> str:
        if pd.isna(row[name]):
            return ""
        if isinstance(row[name], float):
            return number(row[name])
        return str(row[name])

    return cell


def fields(*names: str) -> Columns:
    """Show texts or counts, each headed by its own name."""
    return {heading_of(name): field(name) for name in names}


def shares(**headings: str) -> Columns:
    """Show estimates to two decimals. Each keyword names one, and its value is the heading."""
    return {heading: value(name, 2) for name, heading in headings.items()}


def percents(**headings: str) -> Columns:
    """Show estimates as whole numbers. Each keyword names one, and its value is the heading."""
    return {heading: value(name) for name, heading in headings.items()}


@dataclass(frozen=True)
class Layout:
    """A table that has one row for each row of its frame."""

    title: str
    texts: Columns
    numbers: Columns
    note: str = ""
    # These two name the frame's columns that give each row its part and its section.
    part: str = ""
    section: str = ""
    # These counts get a column unless they are 0 in every row. So does `missing`.
    if_any: tuple[str, ...] = ()
    # These headings get a column only if the frame's column that each names has a value.
    if_defined: Mapping[str, str] | None = None
    # This may choose, sort or reword the rows to show. It is not called on an empty frame.
    prepare: Callable[[pd.DataFrame], pd.DataFrame] | None = None

    def __call__(self, name: str, frame: pd.DataFrame) -> TextTable:
        if self.prepare and len(frame):
            frame = self.prepare(frame)
        if self.part and len(frame):
            frame = pd.concat(rows for _, rows in frame.groupby(self.part, sort=False))

        columns = {**self.texts, **self.numbers, **fields(*self._nonzero_counts(frame))}
        for heading, needed in (self.if_defined or {}).items():
            if needed not in frame or frame[needed].isna().all():
                del columns[heading]
        rows = []
        for row in frame.to_dict("records"):
            cells = [column(row) for column in columns.values()]
            rows.append(Row(cells, section=row.get(self.section, ""), part=row.get(self.part, "")))
        notes = [self.note] if self.note else []
        return TextTable(name, self.title, list(columns), rows, notes, left=len(self.texts))

    def _nonzero_counts(self, frame: pd.DataFrame) -> list[str]:
        present = [count for count in (*self.if_any, "missing") if count in frame]
        return [count for count in present if (frame[count] > 0).any()]
