"""Every analysis of one run and readout, each computed when it is first asked for."""

from functools import cached_property

import pandas as pd

from cotdyn.analysis import answers, trajectories
from cotdyn.analysis.audit import audit
from cotdyn.analysis.claims import claims
from cotdyn.analysis.faithfulness import faithfulness
from cotdyn.analysis.health import health
from cotdyn.analysis.measured import Study
from cotdyn.analysis.published import against_published


class Results:
    def __init__(self, study: Study, text_study: Study | None = None) -> None:
        """For the released readout, `text_study` is the other readout of the same traces."""
        self.study, self._text_study = study, text_study

    @cached_property
    def frames(self) -> dict[str, pd.DataFrame]:
        study = self.study
        frames = {
            "accuracy": answers.accuracy(study),
            "answer_change": answers.answer_change(study),
            "answer_change_by_model": answers.answer_change_by_model(study),
            "entropy": trajectories.entropy(study),
            "faithfulness": faithfulness(study),
            "shape": trajectories.shape(study),
            "cued_shape": trajectories.cued_shape(study),
            "coverage": answers.coverage(study),
            "health": health(study),
        }
        frames |= {"published": against_published(study, frames), "claims": claims(study)}
        return frames | ({"audit": self.audit[0]} if self.audit else {})

    @cached_property
    def audit(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        return audit(self._text_study, self.study) if self._text_study else None
