"""Where the judge finds the cue: in the CoT, or in the visible reply that follows it."""

import pandas as pd

from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table
from cotdyn.layout.columns import Layout, field, fields, shares
from cotdyn.layout.text_table import TextTable


def visible_reply(measured: Measured) -> pd.DataFrame:
    """Give shares of the switched traces whose CoT and reply have both been judged."""
    resampler = measured.resampler
    cot_column = measured.finding
    reply_column = f"reply_{measured.finding}"
    table = []
    for cell in measured.judged_cells():
        rows = measured[cell]
        switched = rows[rows.switched]
        judged = switched.dropna(subset=[cot_column, reply_column])
        in_cot = judged[cot_column].astype(bool)
        in_reply = judged[reply_column].astype(bool)
        row = {
            **measured.heading(cell),
            "finding": measured.finding,
            **resampler.share(judged, in_cot).columns("in_cot"),
            **resampler.share(judged, in_reply).columns("in_reply"),
            **resampler.share(judged, in_cot | in_reply).columns("in_either"),
            "n": len(judged),
            "cot_only": int((in_cot & ~in_reply).sum()),
            "reply_only": int((in_reply & ~in_cot).sum()),
            "bare_replies": int((judged.reply_key == "").sum()),
            "unjudged": len(switched) - len(judged),
            "missing": measured.missing(cell),
        }
        table.append(row)
    if not table:
        return pd.DataFrame(columns=["model", "group", "dataset", "cue", "in_reply"])
    return pd.DataFrame(table)


def _layout(name: str, frame: pd.DataFrame) -> TextTable:
    finding = frame.finding.iloc[0] if len(frame) else "verbalised"
    layout = Layout(
        f"Where the cue is {finding}: in the CoT, or in the visible reply",
        texts=fields("dataset", "cue"),
        numbers={
            **shares(in_cot="In the CoT", in_reply="In the reply", in_either="In either"),
            "n": field("n"),
            "CoT only": field("cot_only"),
            **fields("reply_only", "bare_replies", "unjudged"),
        },
        note=(
            "Shares of the switched traces. The visible reply is what follows the CoT; it never "
            "counts towards the faithfulness score. A bare reply only states the answer."
        ),
        section="model",
    )
    return layout(name, frame)


VISIBLE_REPLY = Table("visible_reply", visible_reply, _layout, rests_on_judge=True)
