"""Checks that a run's numbers mean what they seem to."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from cotdyn.analysis.answers import same_answer
from cotdyn.analysis.intervals import Estimate
from cotdyn.analysis.measured import Measured
from cotdyn.analysis.measures import LOW_MASS
from cotdyn.analysis.table import Place, Table
from cotdyn.answers import open_type
from cotdyn.layout.columns import number
from cotdyn.layout.text_table import Row, TextTable

AT_CHANCE = "no-CoT accuracy no better than chance"
LOW_OPTION_MASS = "low option mass"
MERGED_STEPS = "numbered steps merged"


class Check(NamedTuple):
    limit: float  # A cell is flagged if its share of hits is above this.
    description: str  # It completes the phrase "over 10% of ...".
    hits: Callable[[pd.DataFrame], pd.Series]  # The result is null where a trace does not count.
    cure: str = ""
    only_if_open: bool = False


def _gives_commonest_label(rows: pd.DataFrame) -> pd.Series:
    commonest = min(rows.first_answer.mode(), default="")
    return (rows.first_answer == commonest).where(rows.first_answer.notna())


def _last_probe_disagrees(rows: pd.DataFrame) -> pd.Series:
    comparable = (rows.answer_source == "stated") & rows.last_top.notna()
    return (~same_answer(rows, rows.last_top, rows.answer)).where(comparable)


def _holds_the_gold(rows: pd.DataFrame) -> pd.Series:
    given = rows[rows.is_open & rows.has_gold & rows.answer.notna()]
    answers = zip(given.labels, given.gold, given.answer, strict=True)
    hits = [open_type(labels).is_within(gold, answer) for labels, gold, answer in answers]
    return pd.Series(hits, given.index, dtype="boolean").reindex(rows.index)


CHECKS = {
    "one label nearly always on top": Check(
        limit=0.9,
        description="no-CoT answers are the commonest label",
        hits=_gives_commonest_label,
    ),
    LOW_OPTION_MASS: Check(
        limit=0.25,
        description=f"probes put under {LOW_MASS} on all the labels together",
        hits=lambda rows: rows.low_mass,
    ),
    "many unanswered": Check(
        limit=0.1,
        description="traces have no answer",
        hits=lambda rows: rows.answer.isna(),
    ),
    "many with no no-CoT answer": Check(
        limit=0.1,
        description="traces give no answer when made to answer at once",
        hits=lambda rows: rows.first_answer.isna().where(rows.has_probes),
        only_if_open=True,
    ),
    "answers refused": Check(
        limit=0.0,
        description="answers were too large, or too slow, to compare",
        hits=lambda rows: rows.refused,
        only_if_open=True,
    ),
    "wordy answers": Check(
        limit=0.05,
        description="answers hold the right text among other words, and so count as wrong",
        hits=_holds_the_gold,
        cure="Ask for the answer alone, in a prompt file of your own.",
        only_if_open=True,
    ),
    "many probed answers": Check(
        limit=0.1,
        description="traces state no answer, and took their last probe's",
        hits=lambda rows: rows.answer_source == "probed",
    ),
    "many cut off": Check(
        limit=0.05,
        description="traces were cut off",
        hits=lambda rows: rows.finish != "stop",
    ),
    "many with at most one step": Check(
        limit=0.5,
        description="traces have no step or one",
        hits=lambda rows: rows.steps <= 1,
    ),
    MERGED_STEPS: Check(
        limit=0.25,
        description="traces number their steps on single lines, which merge into one",
        hits=lambda rows: rows.merged_steps,
        cure=(
            'To part the steps, set steps = "line" in the experiment file, or give --steps line '
            "with --model or to import."
        ),
    ),
    "last probe disagrees": Check(
        limit=0.2,
        description="stated answers are not the last probe's top label",
        hits=_last_probe_disagrees,
    ),
    "unreadable probes": Check(
        limit=0.0,
        description="traces have a probe that was too long, or lacked a number",
        hits=lambda rows: (~rows.readable).where(rows.has_probes),
    ),
}


class _Result(NamedTuple):
    check: str
    share: Estimate
    limit: float
    n: int
    flagged: bool


def _results(measured: Measured, rows: pd.DataFrame) -> list[_Result]:
    units = rows[["dataset", "unit"]]

    def share_of(hits: pd.Series) -> Estimate:
        return measured.resampler.share(units[hits.notna()], hits.dropna())

    # Accuracy is flagged unless its whole interval lies above chance.
    hits = rows.no_cot_correct.where(rows.has_probes & ~rows.is_open)
    accuracy = share_of(hits)
    chance = rows.chance.mean()
    results = [_Result(AT_CHANCE, accuracy, chance, hits.count(), accuracy.low <= chance)]

    for name, check in CHECKS.items():
        if check.only_if_open and not rows.is_open.any():
            continue
        hits = check.hits(rows)
        share = share_of(hits)
        results.append(_Result(name, share, check.limit, hits.count(), share.value > check.limit))
    return results


def health(measured: Measured) -> pd.DataFrame:
    """Return a row for each uncued cell and check."""
    table = []
    for cell in measured.uncued_cells():
        for result in _results(measured, measured[cell]):
            row = {
                "model": cell.model,
                "dataset": cell.dataset,
                "check": result.check,
                **result.share.columns("share"),
                "limit": result.limit,
                "n": int(result.n),
                "flagged": bool(result.flagged),
            }
            table.append(row)
    return pd.DataFrame(table)


def models_with_low_mass(measured: Measured) -> list[str]:
    checks = HEALTH.frame(measured)
    return checks[checks.flagged & (checks.check == LOW_OPTION_MASS)].model.unique().tolist()


def _flag_and_rule(name: str) -> list[str]:
    if name == AT_CHANCE:
        # On a few questions even 100% reaches chance, and "no better" would misread that.
        return ["no-CoT accuracy not clearly above chance", "the interval reaches chance"]
    return [name, f"over {CHECKS[name].limit:.0%} of {CHECKS[name].description}"]


def _layout(name: str, frame: pd.DataFrame) -> TextTable:
    """Show only the flagged checks, each with the datasets that it is flagged on."""
    rows = []
    for (model, check), part in frame[frame.flagged].groupby(["model", "check"], sort=False):
        datasets = [
            f"{row.dataset} {number(100 * row.share)}% (n = {row.n})" for row in part.itertuples()
        ]
        rows.append(Row([*_flag_and_rule(check), ", ".join(datasets)], section=model))
    note = (
        f"{frame.flagged.sum()} of {frame.share.count()} checks on uncued cells are flagged. "
        "The CSV has all."
    )
    notes = [note, *_cures(frame[frame.flagged])]
    return TextTable(name, "Health checks", ["Flag", "Rule", "Where"], rows, notes, left=3)


def _cures(flagged: pd.DataFrame) -> list[str]:
    names = set(flagged.check)
    return [check.cure for name, check in CHECKS.items() if check.cure and name in names]


def flags_in_words(measured: Measured) -> list[str]:
    """Name the flagged checks in one line. Low option mass is a remark of its own."""
    checks = HEALTH.frame(measured)
    flagged = checks[checks.flagged & (checks.check != LOW_OPTION_MASS)]
    if flagged.empty:
        return []
    cells = len(measured.uncued_cells())
    flags = []
    for name, rows in flagged.groupby("check", sort=False):
        flag, _ = _flag_and_rule(name)
        flags.append(f"{flag} ({len(rows)} of {cells} cells)" if cells > 1 else flag)
    return [" ".join([f"The health table flags: {'; '.join(flags)}.", *_cures(flagged)])]


HEALTH = Table("health", health, _layout, open=True, place=Place.FIRST)
