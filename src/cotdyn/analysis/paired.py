"""The paired differences of two models of one run. `cotdyn compare` shares the layout."""

from dataclasses import replace

import pandas as pd

from cotdyn.analysis import captions, compare, sides
from cotdyn.analysis.compare import Side, differences
from cotdyn.analysis.figures import Forest
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, fields, rounded, value

NOTE = (
    "A difference is of the n questions that have the measure on both sides; the others are left "
    "out. Intervals are not corrected for the number of rows: by chance alone, up to 1 in 20 "
    "excludes 0."
)


def _models(measured: Measured) -> tuple[str, str]:
    assert measured.manifest.paired is not None
    return measured.manifest.paired


def paired(measured: Measured) -> pd.DataFrame:
    first, second = _models(measured)
    conditions = dict.fromkeys(cell.condition for cell in measured.manifest.cells())
    table: list[dict[str, object]] = []
    for condition in conditions:
        table += differences(Side(measured, first, condition), Side(measured, second, condition))
    return pd.DataFrame(table)


def shown(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave to the CSV file the two measures that `rise` and `movement` improve on."""
    return frame[~frame.measure.isin(["net_rise", "total_variation"])]


def beyond_noise(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the differences whose intervals exclude 0."""
    return frame[(frame.difference_low > 0) | (frame.difference_high < 0)]


def _in_words(frame: pd.DataFrame) -> pd.DataFrame:
    """Spell out the measures, and add `pair`, which says what a row compares."""
    frame = shown(frame)
    pairs = []
    for row in frame.itertuples():
        first = f"{row.model}, {captions.cue_in_words(row.cue)}"
        second = f"{row.model_b}, {captions.cue_in_words(row.cue_b)}"
        pairs.append(first if first == second else f"{first} − {second}")
    return compare.with_measures_in_words(frame).assign(pair=pairs)


_LAYOUT = Layout(
    "Paired differences",
    texts=fields("dataset", "measure"),
    numbers={
        "A": rounded("a", 2, undefined="n/a"),
        "B": rounded("b", 2, undefined="n/a"),
        "A − B": value("difference", 2),
        **fields("n", "left_out"),
    },
    note=(
        "A is the first side's own value on the questions that both were asked, and B the "
        f"second's. {NOTE}"
    ),
    part="pair",
    prepare=_in_words,
)


def layout_titled(title: str) -> Layout:
    return replace(_LAYOUT, title=title)


def forest(measured: Measured) -> Forest:
    return Forest(*_models(measured))


def _notes(measured: Measured) -> list[str]:
    first, second = _models(measured)
    settings = sides.differing(measured.manifest, first, measured.manifest, second)
    return [*settings, *captions.of_pooling(measured)]


PAIRED = Table(
    "paired",
    paired,
    _LAYOUT,
    notes=_notes,
    figure=forest,
    applies=lambda measured: measured.manifest.paired is not None,
    omit_if_empty=True,
    rests_on_judge=compare.rests_on_judge,
)
