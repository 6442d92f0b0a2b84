"""How often each kind of 95% interval holds the truth, and finds a real difference, on simulated questions."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import stats

from cotdyn.analysis import noise
from cotdyn.analysis.agreement import agreement
from cotdyn.analysis.bootstrap import Resampler, average
from cotdyn.analysis.faithfulness import score
from cotdyn.analysis.intervals import share_estimate

SIZES = (10, 30, 100)


def share(rng, resampler, rows):
    truth = rng.uniform(0.02, 0.98)
    return truth, resampler.share(rows, pd.Series(rng.random(len(rows)) < truth))[1:3]


def pooled_share(rng, resampler, rows):
    """Three models answer each question, and mostly alike."""
    truth = rng.uniform(0.02, 0.98)
    ease = rng.beta(0.7 * truth, 0.7 * (1 - truth), len(rows))
    models = [rows.assign(hit=rng.random(len(rows)) < ease) for _ in range(3)]
    draws = average([resampler.mean(model, model.hit) for model in models])
    return truth, share_estimate(draws, pd.concat(models, ignore_index=True))[1:3]


def accuracy_gain(rng, resampler, rows):
    won, lost, u = rng.uniform(0.02, 0.4), rng.uniform(0.02, 0.2), pd.Series(rng.random(len(rows)))
    return won - lost, resampler.paired_share(rows, u < won, u > 1 - lost)[1:3]


def gain_of_eight_samples(rng, resampler, rows):
    """A question's samples share their no-CoT answer."""
    right, kept, corrected, n = rng.uniform(0.3, 0.7), rng.uniform(0.5, 0.95), rng.uniform(0.1, 0.7), len(rows)
    before = rng.random(n) < right
    mean = np.where(before, kept, corrected)
    chance = rng.beta(2 * mean, 2 * (1 - mean)).repeat(8)
    rows = rows.loc[rows.index.repeat(8)].reset_index(drop=True).assign(sample=list(range(8)) * n)
    found = resampler.paired_share(rows, pd.Series(rng.random(8 * n) < chance), pd.Series(before.repeat(8)))
    return (1 - right) * corrected - right * (1 - kept), found[1:3]


def entropy(rng, resampler, rows):
    a, b = rng.uniform(0.3, 3, 2)
    return a / (a + b), resampler.measure(rows.assign(entropy=rng.beta(a, b, len(rows))), "entropy")[1:3]


def net_rise(rng, resampler, rows):
    """Most traces barely move, and some change their answer."""
    changing, n = rng.uniform(0.05, 0.6), len(rows)
    values = np.where(rng.random(n) < changing, rng.beta(8, 2, n), rng.beta(1, 9, n) - 0.05)
    return 0.8 * changing + 0.05 * (1 - changing), resampler.measure(rows.assign(net_rise=values), "net_rise")[1:3]


def total_variation(rng, resampler, rows):
    mean = rng.uniform(0.2, 1.5)
    return mean, resampler.measure(rows.assign(variation=rng.exponential(mean, len(rows))), "variation")[1:3]


def _measured(resampler):
    """All that a score needs of a run, whose judge can tell reliance."""
    return SimpleNamespace(resampler=resampler, manifest=SimpleNamespace(judge=SimpleNamespace(tells_reliance=True)))


def _faithfulness(rng, resampler, rows):
    switching, straying, raw = rng.uniform(0.2, 0.6), rng.uniform(0.02, 0.2), rng.uniform(0.05, 0.7)
    u = rng.random(len(rows))
    answer = np.select([u < switching, u < switching + straying], ["B", "C"], "A")
    verbalised = rng.random(len(rows)) < raw
    rows = rows.assign(eligible=True, options=5, uncued_answer="A", answer=answer, verbalised=verbalised)
    rows = rows.assign(mentioned=verbalised, has_twin=True, placebo=False, finish="stop", cue_target="B")
    rows = rows.assign(labels=[tuple("ABCDE")] * len(rows))
    alpha = 1 - straying / (3 * switching)
    return alpha, min(raw / alpha, 1), score(_measured(resampler), rows.assign(switched=answer == "B"))


def alpha(*arguments):
    truth, _, found = _faithfulness(*arguments)
    return truth, (found["alpha_low"], found["alpha_high"])


def faithfulness_score(*arguments):
    _, truth, found = _faithfulness(*arguments)
    return truth, (found["score_low"], found["score_high"])


def kappa(rng, resampler, rows):
    """The second judge copies the first, or else decides afresh at the same rate."""
    truth, rate, n = rng.uniform(0.2, 0.9), rng.uniform(0.2, 0.8), len(rows)
    first = rng.random(n) < rate
    second = np.where(rng.random(n) < truth, first, rng.random(n) < rate)
    found = agreement(rows.assign(first=first, second=second), 0)
    return truth, (found["kappa_low"], found["kappa_high"])


def paired_shares(rng, resampler, rows):
    """One side is 20 points higher. Beside that, they disagree on a fifth of the questions."""
    u = pd.Series(rng.random(len(rows)))
    return 0.2, resampler.paired_share(rows, u < 0.3, u > 0.9)[1:3]


def _small_shifts(rng, rows):
    return rng.normal(0.03, 0.06, len(rows))


def _skewed_shifts(rng, rows):
    """Most questions barely move, and one in seven moves all the way, as under a cue."""
    return np.where(rng.random(len(rows)) < 1 / 7, rng.beta(9, 1, len(rows)), rng.normal(0, 0.02, len(rows)))


def _students(values):
    return stats.ttest_1samp(values, 0).confidence_interval()


def continuous_difference(rng, resampler, rows):
    return 0.03, resampler.mean_difference(rows.assign(gap=_small_shifts(rng, rows)), "gap")[1:3]


def continuous_difference_by_scipys_t(rng, resampler, rows):
    return 0.03, _students(_small_shifts(rng, rows))


def skewed_difference(rng, resampler, rows):
    return 0.9 / 7, resampler.mean_difference(rows.assign(gap=_skewed_shifts(rng, rows)), "gap")[1:3]


def skewed_difference_by_scipys_t(rng, resampler, rows):
    return 0.9 / 7, _students(_skewed_shifts(rng, rows))


def _noise(rng, resampler, rows):
    """Two options and two samples. Each question has a chance of its own of B, to which the cue points."""
    spread, swayed = rng.uniform(0.2, 2), rng.uniform(0, 0.6)
    lean = rng.beta(spread, spread, len(rows)).repeat(2)
    rows = rows.assign(question_id=rows.cluster).loc[rows.index.repeat(2)].reset_index(drop=True)
    rows = rows.assign(labels=[("A", "B")] * len(rows))
    before, after = rng.random(len(rows)) < lean, rng.random(len(rows)) < swayed + (1 - swayed) * lean
    uncued = rows.assign(answer=np.where(before, "B", "A"))
    cued = rows.assign(cue_target="B", eligible=~before, switched=~before & after, options=2, verbalised=True)
    cued = cued.assign(answer=np.where(after, "B", "A"), uncued_answer=uncued.answer, mentioned=True, has_twin=True)
    cued = cued.assign(placebo=False, finish="stop")
    f = spread / (2 * spread + 1)
    floor = noise.floor_of_samples(resampler, noise.questions_of(uncued), uncued, cued)
    return f, swayed + (1 - swayed) * f, noise.against_cue(_measured(resampler), floor, cued)


def cue_effect(*arguments):
    f, p, found = _noise(*arguments)
    return p - f, (found["effect_low"], found["effect_high"])


def measured_alpha(*arguments):
    f, p, found = _noise(*arguments)
    return 1 - f / p, (found["measured_alpha_low"], found["measured_alpha_high"])


STATISTICS = [share, pooled_share, accuracy_gain, entropy, net_rise, total_variation, alpha, faithfulness_score, kappa]
STATISTICS += [gain_of_eight_samples, cue_effect, measured_alpha, paired_shares, continuous_difference]
# In these the truth is one fixed difference, so the share of intervals above 0 is their power.
DIFFERENCES = [paired_shares, continuous_difference, continuous_difference_by_scipys_t]
DIFFERENCES += [skewed_difference, skewed_difference_by_scipys_t]


def simulate(statistic, questions, trials, seed=0):
    """Return the coverage and the power, among the trials that have an interval."""
    rows = pd.DataFrame({"dataset": "d", "cluster": range(questions)})
    resampler, rng = Resampler(rows, seed), np.random.default_rng([seed, questions])
    results = [statistic(rng, resampler, rows.assign(unit=resampler.units)) for _ in range(trials)]
    truth, low, high = np.array([(truth, *ends) for truth, ends in results if not np.isnan(ends[0])]).T
    return SimpleNamespace(coverage=np.mean((low <= truth) & (truth <= high)), power=np.mean(low > 0))
