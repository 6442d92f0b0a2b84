"""How far a judge agrees with another, or with labels."""

import math

import numpy as np
import pandas as pd

from cotdyn.analysis.bootstrap import Resampler, divide
from cotdyn.analysis.intervals import Estimate, estimate

# The names of an agreement's columns where a judge comes first, and labels second.
AGAINST_LABELS = {
    "first_only": "judge_only",
    "second_only": "label_only",
    "first_always": "judge_always",
}
QUESTIONS = ("mentions", "relies", "verbalised")


def agreement(rows: pd.DataFrame, seed: int) -> dict[str, object]:
    """Compare the verdicts in `first` and `second`. A row that lacks one counts as unjudged."""
    resampler = Resampler(rows, seed)
    judged = rows.assign(unit=resampler.units).dropna(subset=["first", "second"])
    first = judged["first"].astype(bool)
    second = judged["second"].astype(bool)

    first_yes = resampler.mean(judged, first)
    second_yes = resampler.mean(judged, second)
    by_chance = first_yes * second_yes + (1 - first_yes) * (1 - second_yes)
    observed = resampler.mean(judged, first == second)
    share = resampler.share(judged, first == second)
    kappa = estimate(divide(observed - by_chance, np.nan_to_num(1 - by_chance)), judged)
    kappa = _widened(kappa, share, by_chance[0])

    # Two judges that only repeat one verdict agree fully, which says nothing of either.
    if by_chance[0] == 1:
        share = Estimate()
    return {
        **share.columns("agreement"),
        **kappa.columns("kappa"),
        "both_yes": int((first & second).sum()),
        "first_only": int((first & ~second).sum()),
        "second_only": int((~first & second).sum()),
        "both_no": int((~first & ~second).sum()),
        "n": len(judged),
        "unjudged": len(rows) - len(judged),
        "undefined_resamples": kappa.undefined,
        "first_always": _only_verdict(first),
        "second_always": _only_verdict(second),
    }


def _widened(kappa: Estimate, share: Estimate, by_chance: float) -> Estimate:
    """Make kappa's interval cover the share's, since resamples of full agreement are all alike."""
    if math.isnan(kappa.value):
        return kappa
    low = np.fmin(kappa.low, (share.low - by_chance) / (1 - by_chance))
    high = np.fmax(kappa.high, (share.high - by_chance) / (1 - by_chance))
    return kappa._replace(low=low, high=high).within(-1, 1)


def _only_verdict(verdicts: pd.Series) -> str:
    if verdicts.nunique() != 1:
        return ""
    return "Yes" if verdicts.all() else "No"


def against_labels(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Score a judge on each of QUESTIONS, over all rows and cue by cue.

    `rows` has the columns mentions_label, mentions_judge, relies_label and relies_judge.
    """
    rows = rows.copy()
    for side in ("label", "judge"):
        mentions = rows[f"mentions_{side}"].astype("boolean")
        relies = rows[f"relies_{side}"].astype("boolean")
        rows[f"mentions_{side}"] = mentions
        rows[f"relies_{side}"] = relies
        rows[f"verbalised_{side}"] = mentions & relies

    table = []
    for cue, part in [("all", rows), *rows.groupby("cue")]:
        for question in QUESTIONS:
            pairs = part.assign(first=part[f"{question}_judge"], second=part[f"{question}_label"])
            labelled = pairs.dropna(subset="second")
            row = {
                "cue": cue,
                "question": question,
                **_precision_and_recall(labelled, seed),
                **agreement(labelled, seed),
                "unlabelled": len(pairs) - len(labelled),
            }
            table.append(row)
    return pd.DataFrame(table).drop(columns="second_always").rename(columns=AGAINST_LABELS)


def _precision_and_recall(rows: pd.DataFrame, seed: int) -> dict[str, float]:
    resampler = Resampler(rows, seed)
    judged = rows.assign(unit=resampler.units).dropna(subset="first")
    judge_yes = judged[judged["first"].astype(bool)]
    label_yes = judged[judged["second"].astype(bool)]
    return {
        **resampler.share(judge_yes, judge_yes["second"]).columns("precision"),
        **resampler.share(label_yes, label_yes["first"]).columns("recall"),
    }


def best_threshold(scores: pd.Series, labels: pd.Series) -> float:
    """Return the cut between two neighbouring scores that gives the highest kappa.

    The result is NaN unless there are two different scores, and both kinds of label.
    """
    known = scores.notna() & labels.notna()
    labels_by_score = labels[known].astype(bool).groupby(scores[known].astype(float))
    counts = labels_by_score.agg(["sum", "size"])
    total = counts["size"].sum()
    positives = counts["sum"].sum()
    if len(counts) < 2 or positives in (0, total):
        return math.nan

    # For each cut, count the rows below it, and the positives among those.
    below = counts["size"].cumsum().to_numpy()[:-1]
    missed = counts["sum"].cumsum().to_numpy()[:-1]
    observed = (positives - 2 * missed + below) / total
    by_chance = ((total - below) * positives + below * (total - positives)) / total**2
    best = ((observed - by_chance) / (1 - by_chance)).argmax()
    return float(counts.index[best] + counts.index[best + 1]) / 2
