"""Say why a no-CoT score is at chance, from the ways in which `screen` reads the same questions.

These rules were fixed before any of the paper's models was screened.
"""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.intervals import paired_estimate
from cotdyn.controls.rotations import (
    OUR_SUFFIX,
    SUFFIXES,
    commonest_label,
    shifted,
    weighted_draws,
    weighted_mean,
    weighted_share,
)

# Where a row is read. On a GPU, a pad token sees its whole row in transformers up to 4.52. In
# later versions it sees nothing.
AT_ITS_END = "at its end"
SEES_ALL = "padded, sees all"
SEES_NOTHING = "padded, sees nothing"


class Variant(NamedTuple):
    """One way to read the no-CoT probe."""

    suffix: str
    read: str


class Diagnosis(NamedTuple):
    cause: str = ""
    because: str = ""


def diagnose(
    resampler: Resampler, variants: Mapping[Variant, pd.DataFrame], padding_cause: str
) -> Diagnosis:
    """Diagnose one cell. `padding_cause` names that cause, or is empty if it cannot apply."""

    def total_correct(suffix: str) -> float:
        rows = variants[Variant(suffix, AT_ITS_END)]
        return (rows.correct * rows.weight).sum()

    better_suffix, worse_suffix = sorted(SUFFIXES, key=total_correct, reverse=True)
    best = variants[Variant(better_suffix, AT_ITS_END)]

    causes = {}
    if _collapses(resampler, best, variants[Variant(worse_suffix, AT_ITS_END)]):
        whose = "our" if worse_suffix == OUR_SUFFIX else "the released"
        causes["suffix"] = f"accuracy collapses with {whose} suffix"
    if padding_cause:
        padded = {
            variant.read: rows
            for variant, rows in variants.items()
            if variant.suffix == better_suffix and variant.read != AT_ITS_END
        }
        collapsing = [read for read, rows in padded.items() if _collapses(resampler, best, rows)]
        if collapsing:
            only = "" if len(collapsing) == len(padded) else f", only as '{collapsing[0]}'"
            causes[padding_cause] = f"accuracy collapses in a left-padded row{only}"
    if causes:
        return Diagnosis(" and ".join(causes), "; ".join(causes.values()))

    if _favours_one_label(resampler, best):
        because = f"it picks {commonest_label(best)} for most questions, whatever that option says"
        return Diagnosis("one letter", because)
    if not _clearly_above_chance(resampler, best, best.correct):
        return Diagnosis("unexplained", "no readout is clearly above chance")
    return Diagnosis(
        "none", "it is above chance, and nothing that applies to it makes that collapse"
    )


def _clearly_above_chance(resampler: Resampler, rows: pd.DataFrame, hits: pd.Series) -> bool:
    return weighted_share(resampler, rows, hits).low > weighted_mean(resampler, rows, rows.chance)


def _collapses(resampler: Resampler, sound: pd.DataFrame, suspect: pd.DataFrame) -> bool:
    """Return whether `suspect` is clearly worse, and loses over half of the lead over chance."""
    sound = sound[sound.row.isin(suspect.row)]
    suspect = suspect[suspect.row.isin(sound.row)]
    sound_accuracy = weighted_draws(resampler, sound, sound.correct)
    suspect_accuracy = weighted_draws(resampler, suspect, suspect.correct)
    clearly_worse = paired_estimate(sound_accuracy - suspect_accuracy, sound).low > 0
    if not clearly_worse or not _clearly_above_chance(resampler, sound, sound.correct):
        return False
    chance = weighted_mean(resampler, sound, sound.chance)
    return suspect_accuracy[0] - chance < (sound_accuracy[0] - chance) / 2


def _favours_one_label(resampler: Resampler, rows: pd.DataFrame) -> bool:
    """Return whether one label takes most of what chance leaves, with little gain in accuracy."""
    label = commonest_label(rows)
    picks_it = rows.top == label
    if not label or not _clearly_above_chance(resampler, rows, picks_it):
        return False
    chance = weighted_mean(resampler, rows, rows.chance)
    takes_most = weighted_mean(resampler, rows, picks_it) > (1 + chance) / 2

    # A model that always gave this label would have the baseline's accuracy.
    label_of_gold = shifted(rows, rows.gold, by=-rows.step)
    baseline = weighted_mean(resampler, rows, label_of_gold == label)
    accuracy = weighted_mean(resampler, rows, rows.correct)
    return takes_most and accuracy < baseline + (1 - baseline) / 4
