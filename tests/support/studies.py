"""The tables of the shipped studies, and their numbers as the docs write them."""

import re

import pandas as pd
from click.testing import CliRunner

from cotdyn.cli import main
from cotdyn.layout.columns import estimate_text

THINKING, DIRECT = "smollm3-3b", "smollm3-3b-direct"
MODES = {THINKING: "Thinking", DIRECT: "Direct"}


def rebuilt(name, out, *options):
    """Build an experiment's tables from its shipped records, and return its folder."""
    result = CliRunner().invoke(main, ["tables", name, "--out", str(out), *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return out / name


def only(table, **where):
    (row,) = table[(table[list(where)] == pd.Series(where)).all(axis=1)].to_dict("records")
    return row


def estimate(row, column, scale=1):
    scaled = {column + end: row[column + end] / scale for end in ("", "_low", "_high")}
    return estimate_text(scaled, column, 2)


def table_rows(text):
    """Of each Markdown table, without its head."""
    return [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines.splitlines()[2:]]
        for lines in re.findall(r"(?:^\|.*\n)+", text, re.M)
    ]


def decimals_in_prose(text):
    """Return the lines outside tables that hold a decimal number."""
    return re.findall(r"^(?!\|).*\d\.\d.*", text, re.M)
