"""How far two judges agree on the same switched traces."""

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
    observed, yes_first, yes_second = (resampler.mean(both, values) for values in (first == second, first, second))
    by_chance = yes_first * yes_second + (1 - yes_first) * (1 - yes_second)
    kappa = estimate(divide(observed - by_chance, np.nan_to_num(1 - by_chance)), both)
    if not math.isnan(kappa.value):
        # Resamples of perfect agreement are all alike, so the share's interval bounds kappa's too.
        low, high = ((end - by_chance[0]) / (1 - by_chance[0]) for end in (share.low, share.high))
        kappa = kappa._replace(low=np.fmin(kappa.low, low), high=np.fmax(kappa.high, high)).within(-1, 1)
    # Any judge that repeats one verdict agrees fully with another that does. That says nothing of either.
    unvaried = len(both) and by_chance[0] == 1
    pairs = {"both_yes": first & second, "first_only": first & ~second, "second_only": ~first & second}
    counts = {name: int(hits.sum()) for name, hits in (pairs | {"both_no": ~first & ~second}).items()}
    counts |= {"n": len(both), "unjudged": len(rows) - len(both), "undefined_resamples": kappa.undefined}
    always = {"first_always": _only_verdict(first), "second_always": _only_verdict(second)}
    return {**(Estimate() if unvaried else share).columns("agreement"), **kappa.columns("kappa"), **counts, **always}


def _only_verdict(verdicts: pd.Series) -> str:
    if verdicts.nunique() != 1:
        return ""
    return "Yes" if verdicts.all() else "No"
