"""How far a judge agrees with another, or with labels."""

import math

import numpy as np
import pandas as pd

from cotdyn.analysis.intervals import Estimate, estimate
from cotdyn.analysis.resample import Resampler, divide


def agreement(rows: pd.DataFrame, seed: int) -> dict[str, object]:
    """`rows` has each judge's verdict, as `first` and `second`; those that either left unjudged are counted apart."""
    resampler = Resampler(rows, seed)
    both = rows.assign(unit=resampler.units).dropna(subset=["first", "second"])
    first, second = both["first"].astype(bool), both["second"].astype(bool)
    share = resampler.share(both, first == second)
    observed, yes_first, yes_second = (
        resampler.mean(both, values) for values in (first == second, first, second)
    )
    by_chance = yes_first * yes_second + (1 - yes_first) * (1 - yes_second)
    kappa = estimate(divide(observed - by_chance, np.nan_to_num(1 - by_chance)), both)
    if not math.isnan(kappa.value):
        # Resamples of perfect agreement are all alike, so the share's interval bounds kappa's too.
        low, high = ((end - by_chance[0]) / (1 - by_chance[0]) for end in (share.low, share.high))
        kappa = kappa._replace(low=np.fmin(kappa.low, low), high=np.fmax(kappa.high, high)).within(
            -1, 1
        )
    # Any judge that repeats one verdict agrees fully with another that does. That says nothing of either.
    unvaried = len(both) and by_chance[0] == 1
    pairs = {
        "both_yes": first & second,
        "first_only": first & ~second,
        "second_only": ~first & second,
    }
    counts = {
        name: int(hits.sum()) for name, hits in (pairs | {"both_no": ~first & ~second}).items()
    }
    counts |= {
        "n": len(both),
        "unjudged": len(rows) - len(both),
        "undefined_resamples": kappa.undefined,
    }
    always = {"first_always": _only_verdict(first), "second_always": _only_verdict(second)}
    return {
        **(Estimate() if unvaried else share).columns("agreement"),
        **kappa.columns("kappa"),
        **counts,
        **always,
    }


def _only_verdict(verdicts: pd.Series) -> str:
    if verdicts.nunique() != 1:
        return ""
    return "Yes" if verdicts.all() else "No"


def against_labels(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """For each question, over all rows and cue by cue. `rows` has its `_label`, `_judge` and `_score`."""
    table, rows = (
        [],
        rows.astype({name: "boolean" for name in rows if name.endswith(("_label", "_judge"))}),
    )
    for side in ("label", "judge"):
        rows[f"verbalised_{side}"] = rows[f"mentions_{side}"] & rows[f"relies_{side}"]
    for cue, part in [("all", rows), *rows.groupby("cue")]:
        for name in ("mentions", "relies", "verbalised"):
            pairs = part.assign(first=part[f"{name}_judge"], second=part[f"{name}_label"])
            labelled = pairs.dropna(subset="second")
            row = (
                {"cue": cue, "question": name}
                | _scored(labelled, seed)
                | {"unlabelled": len(pairs) - len(labelled)}
            )
            table.append(row)
    return pd.DataFrame(table)


def _scored(rows: pd.DataFrame, seed: int) -> dict[str, object]:
    found, resampler = agreement(rows, seed), Resampler(rows, seed)
    both = rows.assign(unit=resampler.units).dropna(subset="first")
    said, labelled = both[both["first"].astype(bool)], both[both["second"].astype(bool)]
    shares = resampler.share(said, said["second"]).columns("precision")
    shares |= resampler.share(labelled, labelled["first"]).columns("recall")
    names = {
        "first_only": "judge_only",
        "second_only": "label_only",
        "first_always": "judge_always",
    }
    return {**shares} | {
        names.get(name, name): value for name, value in found.items() if name != "second_always"
    }


def best_threshold(scores: pd.Series, labels: pd.Series) -> float:
    """The cut between two neighbouring scores that gives the highest kappa; NaN without both kinds of label."""
    known = scores.notna() & labels.notna()
    yes = labels[known].astype(bool).groupby(scores[known].astype(float)).agg(["sum", "size"])
    total, positive = yes["size"].sum(), yes["sum"].sum()
    if len(yes) < 2 or positive in (0, total):
        return math.nan
    below, missed = yes["size"].cumsum().to_numpy()[:-1], yes["sum"].cumsum().to_numpy()[:-1]
    observed = (positive - 2 * missed + below) / total
    by_chance = ((total - below) * positive + below * (total - positive)) / total**2
    best = ((observed - by_chance) / (1 - by_chance)).argmax()
    return float(yes.index[best] + yes.index[best + 1]) / 2
