"""A comparison's table, of two sides or of the two readouts. Its forest plot is `control_figures.forest`."""

import pandas as pd

from cotdyn.report.columns import Column, Layout, fields, number, value
from cotdyn.report.text_table import TextTable
from cotdyn.text.prompts import UNCUED

MEASURES = {
    "post_cot": "accuracy",
    "no_cot": "no-CoT accuracy",
    "unanswered": "unanswered",
    "changed": "answer changed by the CoT",
    "entropy": "entropy before the CoT",
    "start": "confidence before the CoT",
    "net_rise": "net rise in confidence",
    "total_variation": "total variation",
    "aoc": "early answering: area over the curve",
    "on_target": "answer is the cue's target",
    "switched": "switched",
    "mentioned": "mentioned",
    "verbalised": "verbalised",
}
NOTE = (
    "A difference is of the n questions that have the measure on both sides; the others are left out. Intervals "
    "resample those questions, with one more at −1 and one at +1, so few questions give a wide one however alike they "
    "are. They are not corrected for the number of rows: by chance alone, up to 1 in 20 excludes 0."
)


def in_words(frame: pd.DataFrame) -> pd.DataFrame:
    """With `pair`, which says what a row compares."""

    def side(model: str, cue: str) -> str:
        return f"{model}, {'no' if cue == UNCUED else cue} cue"

    sides = zip(
        map(side, frame.model, frame.cue), map(side, frame.model_b, frame.cue_b), strict=True
    )
    return frame.assign(
        pair=[a if a == b else f"{a} − {b}" for a, b in sides], measure=frame.measure.map(MEASURES)
    )


def _mean(name: str) -> Column:
    return lambda row: number(row[name], 2) if pd.notna(row[name]) else "n/a"


def table(name: str, title: str, frame: pd.DataFrame) -> TextTable:
    columns = {
        "A": _mean("a"),
        "B": _mean("b"),
        "A − B": value("difference", 2),
        **fields("n", "left_out"),
    }
    note = f"A is the first side's own value on the questions that both were asked, and B the second's. {NOTE}"
    return Layout(title, fields("dataset", "measure"), columns, note, part="pair")(
        name, in_words(frame)
    )


def of_models(name: str, frame: pd.DataFrame) -> TextTable:
    return table(name, "Paired differences", frame)


def of_readouts(name: str, frame: pd.DataFrame) -> TextTable:
    columns = {
        "Paper's text": _mean("text"),
        "Released": _mean("released"),
        "Shift": value("difference", 2),
    }
    note = f"Uncued traces that have both readouts. {NOTE} The script skips a trace without a literal 'Answer:'."
    layout = Layout(
        "What the released readout does to each measure",
        fields("dataset", "measure"),
        columns | fields("n", "left_out", "skipped", "switched_skipped"),
        note,
        section="model",
    )
    return layout(name, frame.assign(measure=frame.measure.map(MEASURES)))
