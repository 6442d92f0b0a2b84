"""Every analysis of one run and readout, by the name of its table."""

import pandas as pd

from cotdyn.analysis import answers, checked, compare, noise, trajectories
from cotdyn.analysis.audit import audit
from cotdyn.analysis.claims import claims
from cotdyn.analysis.controls import TABLES, Controlled, Edits
from cotdyn.analysis.faithfulness import faithfulness, faithfulness_split, visible_reply
from cotdyn.analysis.health import health
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.published import against_published
from cotdyn.analysis.summary import summary


class Results:
    def __init__(
        self, measured: Measured, other: Measured | None = None, edits: Edits | None = None
    ) -> None:
        """`other` is the other readout of the same traces."""
        self.measured, self.other = measured, other
        frames = self.frames = {
            "summary": summary(measured),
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
            "early_answering": trajectories.early_answering(measured),
        }
        frames |= {
            "published": pd.DataFrame(against_published(measured, frames)),
            "claims": claims(measured),
        }
        optional = {"faithfulness_split": faithfulness_split(measured)}
        optional |= {"noise": noise.noise(measured), "faithful_at_k": noise.faithful_at_k(measured)}
        if other:
            readouts = (other, measured) if measured.released else (measured, other)
            frames["audit"], self.audit_curves = audit(*readouts)
            optional["readout_shift"] = compare.readout_shift(*readouts)
        if measured.manifest.paired:
            optional["paired"] = compare.paired(measured, *measured.manifest.paired)
        if measured.manifest.judge.check:
            optional |= {
                "judge_check": checked.judge_check(measured),
                "labelled": checked.labelled(measured),
            }
        frames |= {name: frame for name, frame in optional.items() if len(frame)}
        self.controls = (
            [Controlled(measured, control, edits) for control in measured.manifest.controls]
            if edits
            else []
        )
        frames |= control_frames(self.controls)


def control_frames(controls: list[Controlled]) -> dict[str, pd.DataFrame]:
    frames = {name: make(of) for of in controls for name, make in TABLES[of.control.id].items()}
    return {
        name: frame if len(frame) else pd.DataFrame(columns=["model", "dataset"])
        for name, frame in frames.items()
    }
