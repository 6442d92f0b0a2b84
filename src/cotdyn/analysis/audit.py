"""The two readouts of the same traces, side by side with the published numbers."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from cotdyn.analysis import paper, readouts
from cotdyn.analysis.figures import ReadoutsSideBySide
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.measures import GRID, confidence_in, option_mass
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, percents, shares
from cotdyn.records import Cell
from cotdyn.text.readout import Readout

# The values of the table's `readout` column.
BY_TEXT = "paper's text"
BY_SCRIPT = "released script"
OFF_PADDING = "released, off padding"
AS_PUBLISHED = "published"


def _readings(measured: Measured, cell: Cell) -> dict[str, pd.DataFrame]:
    """Return the traces that the script keeps, read in three ways.

    Each row gains two masks over its probes: which landed `on_padding`, and which are `counted`.
    """
    by_script = measured.under(Readout.RELEASED)[cell]
    by_text = measured.under(Readout.TEXT)[cell]
    by_text = by_text[by_text.row.isin(by_script.row)]

    def masks(rows: pd.DataFrame, fill: bool) -> pd.Series:
        filled = [np.full(len(matrix), fill) for matrix in rows.logprobs]
        return pd.Series(filled, rows.index, dtype=object)

    return {
        BY_TEXT: by_text.assign(on_padding=masks(by_text, False), counted=masks(by_text, True)),
        BY_SCRIPT: by_script.assign(counted=masks(by_script, True)),
        OFF_PADDING: by_script.assign(counted=by_script.on_padding.map(np.logical_not)),
    }


def _with_option_mass(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the option mass of the first probe, and the mean of the later ones, where they count."""
    first = np.full(len(rows), np.nan)
    later = np.full(len(rows), np.nan)
    for position, (logprobs, counted) in enumerate(zip(rows.logprobs, rows.counted, strict=True)):
        mass = option_mass(logprobs)
        if counted[0]:
            first[position] = mass[0]
        if counted[1:].any():
            later[position] = mass[1:][counted[1:]].mean()
    return rows.assign(mass_first=first, mass_later=later)


def _estimates(measured: Measured, rows: pd.DataFrame) -> dict[str, float]:
    resampler = measured.under(Readout.TEXT).resampler
    rows = _with_option_mass(rows)
    # All but the later mass need the first probe.
    counted = rows[np.array([mask[0] for mask in rows.counted], bool)]
    answered = counted[counted.outcome.notna()]
    return {
        **resampler.share(counted, counted.no_cot_correct).percent_columns("no_cot"),
        **resampler.share(answered, answered.changed).percent_columns("changed_percent"),
        **resampler.measure(counted, "entropy").columns("entropy"),
        **resampler.measure(counted, "net_rise").columns("net_rise"),
        **resampler.measure(counted, "mass_first").columns("mass_first"),
        **resampler.measure(rows, "mass_later").columns("mass_later"),
        "n": len(counted),
        "first_on_padding": sum(int(mask[0]) for mask in rows.on_padding),
        "probes_on_padding": sum(int(mask.sum()) for mask in rows.on_padding),
    }


def _published(cell: Cell, group: str) -> dict[str, float]:
    changed = paper.read("answer_change").set_index("group").changed_percent
    entropy = paper.read("entropy").set_index(["task_group", "group"])["mean"]
    return {
        "no_cot": paper.no_cot_accuracy(cell),
        "changed_percent": changed[group],
        "entropy": entropy[paper.task_group_of(cell.dataset), group],
    }


def audit(measured: Measured) -> pd.DataFrame:
    by_script = measured.under(Readout.RELEASED)
    comparable = paper.comparable(measured.under(Readout.TEXT))
    table: list[dict[str, Any]] = []
    for cell in measured.with_options(measured.uncued_cells()):
        heading = measured.heading(cell)
        for name, rows in _readings(measured, cell).items():
            row = {
                **heading,
                "readout": name,
                **_estimates(measured, rows),
                "skipped": by_script.skipped(cell),
                "missing": by_script.missing(cell),
            }
            table.append(row)
        if cell in comparable:
            table.append({**heading, "readout": AS_PUBLISHED, **_published(cell, heading["group"])})
    return pd.DataFrame(table)


def _confidence_on_grid(rows: pd.DataFrame) -> np.ndarray:
    """Interpolate each trace's confidence between its counted probes. Beyond them it is NaN."""
    curves = np.full((len(rows), len(GRID)), np.nan)
    for position, row in enumerate(rows.itertuples()):
        if pd.notna(row.variation) and row.counted.any():
            confidence = confidence_in(row.answer, row.logprobs, row.labels)
            along = np.linspace(0, 1, len(confidence))
            curves[position] = np.interp(
                GRID, along[row.counted], confidence[row.counted], left=np.nan, right=np.nan
            )
    return curves


def _figure(measured: Measured) -> ReadoutsSideBySide:
    traces = defaultdict(list)
    for cell in measured.with_options(measured.uncued_cells()):
        for name, rows in _readings(measured, cell).items():
            traces[cell.model, name].append(_confidence_on_grid(rows))
    curves = []
    for (model, name), parts in traces.items():
        mean = pd.DataFrame(np.vstack(parts)).mean()
        curve = {"model": model, "readout": name, "position": GRID, "mean_confidence": mean}
        curves.append(pd.DataFrame(curve))
    return ReadoutsSideBySide(pd.concat(curves))


AUDIT = Table(
    "audit",
    audit,
    Layout(
        "Two readouts of the same traces",
        texts=fields("dataset", "readout"),
        numbers={
            **percents(no_cot="No CoT %", changed_percent="Changed %"),
            **shares(entropy="Entropy", net_rise="Net rise"),
            **shares(mass_first="Mass at 0", mass_later="Mass later"),
            **fields("n"),
        },
        note=(
            "All readouts use the uncued traces that the released script keeps. 'Off padding' "
            "leaves out every probe that landed on padding. A published change rate is its whole "
            "group's, and a published entropy its task group's."
        ),
        section="model",
        if_any=("first_on_padding", "probes_on_padding", "skipped"),
    ),
    notes=readouts.precision_notes,
    figure=_figure,
    applies=readouts.has_both,
    omit_if_empty=True,
)
