"""The tables of a run, in the order in which they are shown. The controls declare their own."""

from pkgutil import resolve_name

from cotdyn.analysis.measured import Measured
from cotdyn.analysis.table import Table

# Each is a module of this package, and the name of a Table in it.
NAMES = (
    "hypotheses:HYPOTHESES",
    "summary:SUMMARY",
    "series:SERIES",
    "cue_timing:CUE_TIMING",
    "accuracy:ACCURACY",
    "answer_change:ANSWER_CHANGE",
    "answer_change:ANSWER_CHANGE_BY_MODEL",
    "entropy:ENTROPY",
    "faithfulness:FAITHFULNESS",
    "monitorability:MONITORABILITY",
    "visible_reply:VISIBLE_REPLY",
    "shape:SHAPE",
    "shape:CUED_SHAPE",
    "coverage:COVERAGE",
    "health:HEALTH",
    "early_answering:EARLY_ANSWERING",
    "published_tables:PUBLISHED_PARTS",
    "published_tables:FURTHEST",
    "claims:CLAIM_VERDICTS",
    "published_tables:PUBLISHED",
    "audit:AUDIT",
    "faithfulness_split:FAITHFULNESS_SPLIT",
    "noise:NOISE",
    "faithful_at_k:FAITHFUL_AT_K",
    "readout_shift:READOUT_SHIFT",
    "paired:PAIRED",
    "judge_check:JUDGE_CHECK",
    "judge_check:LABELLED",
)
TABLES: list[Table[Measured]] = [resolve_name(f"cotdyn.analysis.{name}") for name in NAMES]
