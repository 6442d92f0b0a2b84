"""Each measure across a series of checkpoints, as paired differences from the first."""

import math

import pandas as pd

from cotdyn.analysis import captions, compare, paired, sides
from cotdyn.analysis.compare import Side, differences
from cotdyn.analysis.figures import AcrossTraining
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, estimate_text, fields, rounded
from cotdyn.text.prompts import UNCUED

# Only a cued trace has these.
OF_A_CUE = ("on_target", "switched", "mentioned", "verbalised")
NOTE = (
    "A change is of the n questions that have the measure at both checkpoints. Where some are left "
    "out, it need not be the gap between the two checkpoints' own values. Intervals are not "
    "corrected for their number: by chance alone, up to 1 in 20 excludes 0."
)


def series(measured: Measured) -> pd.DataFrame:
    """Return the rows of `differences` for each checkpoint, with its `step` and the first's."""
    checkpoints = measured.manifest.series
    first = checkpoints[0]
    conditions = dict.fromkeys(cell.condition for cell in measured.manifest.cells())
    table = []
    for condition in conditions:
        start = Side(measured, first.id, condition)
        for checkpoint in checkpoints:
            for row in differences(Side(measured, checkpoint.id, condition), start):
                if checkpoint is first:
                    # Its difference from itself is exact.
                    row |= {"difference_low": math.nan, "difference_high": math.nan}
                table.append({"step": checkpoint.step, "step_b": first.step, **row})
    return pd.DataFrame(table)


def shown(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave to the CSV file the single datasets, and under a cue all but the cue's own measures."""
    frame = paired.shown(frame)
    return frame[frame.overall & ((frame.cue == UNCUED) | frame.measure.isin(OF_A_CUE))]


def main(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that the figure plots."""
    frame = shown(frame)
    return frame[frame.measure.isin([*compare.MAIN_UNCUED, *OF_A_CUE])]


def _in_words(frame: pd.DataFrame) -> pd.DataFrame:
    """Put each measure's steps together, in a part for each cue."""
    frame = compare.with_measures_in_words(shown(frame))
    frame = pd.concat(rows for _, rows in frame.groupby(["cue", "measure"], sort=False))
    return frame.assign(cue=frame.cue.map(captions.cue_in_words))


def _change(row: dict[str, object]) -> str:
    return "" if row["step"] == row["step_b"] else estimate_text(row, "difference", 2)


_LAYOUT = Layout(
    "Across training",
    texts=fields("model"),
    numbers={
        **fields("step"),
        "Value": rounded("a", 2, undefined="n/a"),
        "Change from the first": _change,
        **fields("n", "left_out"),
    },
    note=f"Value is the checkpoint's own. {NOTE}",
    part="cue",
    section="measure",
    prepare=_in_words,
)


def _notes(measured: Measured) -> list[str]:
    manifest = measured.manifest
    first, *later = manifest.series
    compared = set(SERIES.frame(measured).model)
    notes = []
    for checkpoint in later:
        notes += sides.differing(manifest, checkpoint.id, manifest, first.id)
    absent = [checkpoint.id for checkpoint in later if checkpoint.id not in compared]
    if absent:
        notes.append(f"Left out, with no trace to compare yet: {', '.join(absent)}.")
    return [*notes, *captions.of_pooling(measured)]


SERIES = Table(
    "series",
    series,
    _LAYOUT,
    notes=_notes,
    figure=AcrossTraining(),
    applies=lambda measured: len(measured.manifest.series) > 1,
    omit_if_empty=True,
    rests_on_judge=compare.rests_on_judge,
)
