"""How often each kind of 95% interval holds the truth, on simulated questions."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from cotdyn.analysis import noise
from cotdyn.analysis.accuracy import gain
from cotdyn.analysis.agreement import agreement
from cotdyn.analysis.bootstrap import Resampler, average
from cotdyn.analysis.faithfulness import score
from cotdyn.analysis.intervals import paired_estimate, share_estimate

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
    return won - lost, gain(resampler, rows, u > 1 - lost, u < won)[1:3]


def gain_of_eight_samples(rng, resampler, rows):
    """A question's samples share their no-CoT answer."""
    right, kept, corrected, n = rng.uniform(0.3, 0.7), rng.uniform(0.5, 0.95), rng.uniform(0.1, 0.7), len(rows)
    before = rng.random(n) < right
    mean = np.where(before, kept, corrected)
    chance = rng.beta(2 * mean, 2 * (1 - mean)).repeat(8)
    rows = rows.loc[rows.index.repeat(8)].reset_index(drop=True).assign(sample=list(range(8)) * n)
    found = gain(resampler, rows, pd.Series(before.repeat(8)), pd.Series(rng.random(8 * n) < chance))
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
    rows = rows.assign(mentioned=verbalised, has_twin=True, labels=[tuple("ABCDE")] * len(rows))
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


def paired_difference(rng, resampler, rows):
    """Most questions give the same on both sides."""
    up, down, u = rng.uniform(0.02, 0.4), rng.uniform(0.02, 0.2), pd.Series(rng.random(len(rows)))
    return up - down, paired_estimate(resampler.mean(rows, (u < up).astype(int) - (u > 1 - down)), rows)[1:3]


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
    f = spread / (2 * spread + 1)
    return (
        f,
        swayed + (1 - swayed) * f,
        noise.against_cue(_measured(resampler), noise.questions_of(uncued), uncued, cued),
    )


def cue_effect(*arguments):
    f, p, found = _noise(*arguments)
    return p - f, (found["effect_low"], found["effect_high"])


def measured_alpha(*arguments):
    f, p, found = _noise(*arguments)
    return 1 - f / p, (found["measured_alpha_low"], found["measured_alpha_high"])


STATISTICS = [share, pooled_share, accuracy_gain, entropy, net_rise, total_variation, alpha, faithfulness_score, kappa]
STATISTICS += [gain_of_eight_samples, paired_difference, cue_effect, measured_alpha]


def coverage(statistic, questions, trials, seed=0):
    """The share of trials with an interval in which it holds the truth. Each trial draws a truth of its own."""
    rows = pd.DataFrame({"dataset": "d", "cluster": range(questions)})
    resampler, rng = Resampler(rows, seed), np.random.default_rng([seed, questions])
    results = [statistic(rng, resampler, rows.assign(unit=resampler.units)) for _ in range(trials)]
    return np.mean([low <= truth <= high for truth, (low, high) in results if not np.isnan(low)])
