"""The controls' tables. docs/controls.md says how to run them, and docs/method.md defines each measure."""

from collections.abc import Callable

import pandas as pd

from cotdyn.analysis.controls import continued, first, probed
from cotdyn.analysis.controls.edits import Controlled, Edits

# By control, its tables.
TABLES: dict[str, dict[str, Callable[[Controlled], pd.DataFrame]]] = {
    "screen": {"screen": first.screen, "screen_causes": first.causes},
    "rotate": {"rotate": first.rotate},
    "filler": {"filler": probed.filler},
    "transplant": {"transplant": probed.transplant},
    "drop": {"drop": probed.drop},
    "resample": {"resample": continued.resample, "resample_probe": continued.resample_probe},
    "mistake": {"mistake": continued.rewritten},
    "paraphrase": {"paraphrase": continued.rewritten},
}

__all__ = ["TABLES", "Controlled", "Edits"]
