"""The tables of a run, in the order in which they are shown. The controls declare their own."""

from cotdyn.analysis.accuracy import ACCURACY
from cotdyn.analysis.answer_change import ANSWER_CHANGE, ANSWER_CHANGE_BY_MODEL
from cotdyn.analysis.audit import AUDIT
from cotdyn.analysis.claims import CLAIM_VERDICTS
from cotdyn.analysis.coverage import COVERAGE
from cotdyn.analysis.early_answering import EARLY_ANSWERING
from cotdyn.analysis.entropy import ENTROPY
from cotdyn.analysis.faithful_at_k import FAITHFUL_AT_K
from cotdyn.analysis.faithfulness import FAITHFULNESS
from cotdyn.analysis.faithfulness_split import FAITHFULNESS_SPLIT
from cotdyn.analysis.health import HEALTH
from cotdyn.analysis.judge_check import JUDGE_CHECK, LABELLED
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.noise import NOISE
from cotdyn.analysis.paired import PAIRED
from cotdyn.analysis.published_tables import FURTHEST, PUBLISHED, PUBLISHED_SUMMARY
from cotdyn.analysis.readout_shift import READOUT_SHIFT
from cotdyn.analysis.shape import CUED_SHAPE, SHAPE
from cotdyn.analysis.summary import SUMMARY
from cotdyn.analysis.table import Table
from cotdyn.analysis.visible_reply import VISIBLE_REPLY

TABLES: tuple[Table[Measured], ...] = (
    SUMMARY,
    ACCURACY,
    ANSWER_CHANGE,
    ANSWER_CHANGE_BY_MODEL,
    ENTROPY,
    FAITHFULNESS,
    VISIBLE_REPLY,
    SHAPE,
    CUED_SHAPE,
    COVERAGE,
    HEALTH,
    EARLY_ANSWERING,
    FURTHEST,
    CLAIM_VERDICTS,
    PUBLISHED_SUMMARY,
    PUBLISHED,
    AUDIT,
    FAITHFULNESS_SPLIT,
    NOISE,
    FAITHFUL_AT_K,
    READOUT_SHIFT,
    PAIRED,
    JUDGE_CHECK,
    LABELLED,
)
