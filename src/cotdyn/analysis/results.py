"""Every analysis of one run and readout, by the name of its table."""

import pandas as pd

from cotdyn.analysis import answers, trajectories
from cotdyn.analysis.audit import audit
from cotdyn.analysis.claims import claims
from cotdyn.analysis.faithfulness import faithfulness, visible_reply
from cotdyn.analysis.health import health
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.published import against_published


class Results:
    def __init__(self, measured: Measured, text: Measured | None = None) -> None:
        """For the released readout, `text` is the other readout of the same traces."""
        self.measured = measured
        frames = self.frames = {
            "accuracy": answers.accuracy(measured),
            "answer_change": answers.answer_change(measured),
            "answer_change_by_model": answers.answer_change_by_model(measured),
            "entropy": trajectories.entropy(measured),
            "faithfulness": faithfulness(measured),
            "visible_reply": visible_reply(measured),
            "shape": trajectories.shape(measured),
            "cued_shape": trajectories.cued_shape(measured),
            "coverage": answers.coverage(measured),
            "health": health(measured),
        }
        frames |= {"published": pd.DataFrame(against_published(measured, frames)), "claims": claims(measured)}
        if text:
            frames["audit"], self.audit_curves = audit(text, measured)
