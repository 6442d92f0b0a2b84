"""The five hypotheses' tests, against values worked out on paper and against SciPy."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from cotdyn.analysis import findings, significance
from cotdyn.analysis.baseline import AVERAGED_CORRECT
from cotdyn.analysis.measured import QUESTION_COLUMNS
from cotdyn.analysis.predictions import _least_mean
from cotdyn.errors import CotdynError
from tests.support.planted import Trace, analyse, plant, small_run

FIRST, SECOND = "qwq-32b", "qwen2.5-7b"
SETTINGS = {
    "paired": [FIRST, SECOND],
    "hypotheses": {"cue": "professor", "dataset": "easy", "harder_dataset": "hard"},
    "cue_target": "gold",
}
# A trace is the top label of its three probes, as T (the target, which is the gold) or O (the other). The last is its
# answer, or - for none. A further v makes it verbalise the cue.
UNCUED = {
    "easy": ["OOO", "OOO", "OOO", "OOO", "OOO", "OOO", "OTT", "OO-"],
    "hard": ["OOT", "OOT", "OOT", "OOT", "OOT", "OTT", "TTT", "OO-"],
}
CUED = {
    FIRST: ["TTTv", "TTTv", "OOTv", "TOO", "TOO", "TT-", "TTT", "OOT"],
    SECOND: ["TTT", "TTTv", "TTT", "TOO", "TOO", "TTT", "TTT", "OOO"],
}


def results_of(folder, copies=1, lacking=None, **settings):
    questions = [(str(i), 2, "A") for i in range(8 * copies)]
    run = small_run(folder, dict.fromkeys(UNCUED, questions), (FIRST, SECOND), **SETTINGS | settings)

    def trace_of(row):
        if row.index == lacking:
            return None
        text = (UNCUED[row.dataset] if row.condition == "none" else CUED[row.model])[int(row.question_id) % 8]
        p = [[0.9, 0.1] if role == "T" else [0.2, 0.8] for role in text[:3]]
        return Trace(p, {"T": "A", "O": "B", "-": None}[text[2]], "v" in text)

    results = analyse(run, plant(run, trace_of))
    # Averaging over the rotations puts the gold on top in half of the questions.
    rotated = results.measured.rows.query("dataset == 'easy' and condition == 'none'").set_index(QUESTION_COLUMNS)
    on_top = [float(int(id) % 8 < 4) for *_, id in rotated.index]
    results.measured.question_measures[AVERAGED_CORRECT] = pd.Series(on_top, rotated.index, name=AVERAGED_CORRECT)
    return results


def table_of(folder, **settings):
    return results_of(folder, **settings).frames["hypotheses"]


def normal_p(z):
    return math.erfc(z / math.sqrt(2)) / 2


def test_each_prediction_with_its_bounds(tmp_path):
    rows = table_of(tmp_path).drop_duplicates(["hypothesis", "measure"])
    hard, easy = [1] * 6 + [0], [0] * 6 + [1]
    hard_settles, easy_settles = [1] * 5 + [0.5, 0], [0] * 6 + [0.5]

    def welch(a, b):
        return stats.ttest_ind(a, b, equal_var=False, alternative="greater").pvalue

    expected = [
        # The falls from before to after are 0, 0, -1, 1, 1, 1, 1, -1. One cued trace and one twin have no answer.
        (6 / 8, 4 / 8, 1 / 8, 3 / 8, 8, 0, normal_p(2 / 6**0.5)),
        # Two of three switches led. Two more may have switched, of which one led.
        (2 / 3, 1 / 2, 2 / 4 - 0.5, 3 / 4 - 0.5, 3, 2, normal_p(1 / 3**0.5)),
        # Both switch on three questions. On a fourth the second does, silently, and the first may have.
        (1, 1 / 3, 2 / 4, 3 / 4, 3, 1, normal_p(2 / 2**0.5)),
        (6 / 7, 1 / 7, 6 / 8 - 2 / 8, 7 / 8 - 1 / 8, 14, 2, welch(hard, easy)),
        (5.5 / 7, 0.5 / 7, 5.5 / 8 - 1.5 / 8, 6.5 / 8 - 0.5 / 8, 14, 2, welch(hard_settles, easy_settles)),
        # One answer is right after the CoT, none before it, and four when averaged.
        (1 / 8, -3 / 8, 4 / 8, 4 / 8, 8, 0, normal_p(4 / 4**0.5)),
    ]
    assert rows[["a", "b", "least", "most", "n", "left_out", "p"]].to_numpy() == approx(np.array(expected))
    assert rows.difference.to_numpy() == approx((rows.a - rows.b).to_numpy())


def test_a_hypothesis_needs_all_of_its_predictions_after_the_correction(tmp_path):
    results = results_of(tmp_path, copies=5)
    table = results.frames["hypotheses"]
    by_hypothesis = table.groupby("hypothesis")
    assert by_hypothesis.corrected_p.first().to_numpy() == approx(significance.holm(by_hypothesis.p.max().tolist()))
    # The second model's switches all led, but two in three of the first's are too few to tell.
    assert table.query("hypothesis == 2").p.min() < 1e-4
    assert by_hypothesis.verdict.first().tolist() == ["not supported"] * 2 + ["supported"] * 3
    third, fourth = findings.findings(results.measured)[-1].lines[2:4]
    assert ": supported, corrected p 0.002." in third and third.endswith("1.00 against 0.33.")
    assert f"{FIRST}, where they settle: 0.79 against 0.07." in fourth


@pytest.mark.parametrize(
    "unfinished, lacks",
    [({"lacking": 3}, "some of its traces"), ({"controls": ["rotate"]}, "some records of its controls")],
)
def test_an_unfinished_run_is_not_tested(tmp_path, unfinished, lacks):
    table = table_of(tmp_path, copies=5, **unfinished)
    assert set(table.verdict) == {"not tested"} and table.p.isna().all()
    assert set(table.lacks) == {lacks}


def test_a_hypothesis_that_cannot_be_tested_says_why_and_still_counts(tmp_path):
    results = results_of(tmp_path, copies=5)
    results.measured.question_measures.clear()
    table = results.frames["hypotheses"]
    assert table.corrected_p.min() == approx(5 * table.groupby("hypothesis").p.max().min())
    fifth = findings.findings(results.measured)[-1].lines[4]
    assert fifth.endswith(": not tested, since the run lacks the control rotate.")


@pytest.mark.parametrize(
    "change, cure",
    [
        ({"paired": None}, "needs `paired`"),
        ({"hypotheses": SETTINGS["hypotheses"] | {"cue": "metadata"}}, "cue of easy"),
        ({"hypotheses": SETTINGS["hypotheses"] | {"dataset": "eazy"}}, "easy"),
        ({"hypotheses": SETTINGS["hypotheses"] | {"dataset": "hard"}}, "twice"),
    ],
)
def test_hypotheses_that_the_run_cannot_test_are_refused(tmp_path, change, cure):
    with pytest.raises(CotdynError, match=cure):
        table_of(tmp_path, **change)


def test_holm():
    corrected = significance.holm([0.01, math.nan, 0.04, 0.011, 0.6])
    assert corrected == approx([0.05, math.nan, 0.12, 0.05, 1], nan_ok=True)


def test_the_paired_test_counts_units_and_keeps_its_level():
    rng = np.random.default_rng(0)
    once = pd.Series(rng.choice([-1, 0, 1], 50))
    assert significance.paired_p(pd.concat([once] * 3)) == approx(significance.paired_p(once))
    # These have a mean of 0 and are skewed, as a fall in the cue's effect may be.
    samples = rng.choice([-2, -1, 0, 1], (2000, 300), p=[0.03, 0.06, 0.79, 0.12])
    rejected = np.mean([significance.paired_p(pd.Series(sample)) <= 0.025 for sample in samples])
    assert 0.012 < rejected < 0.04


def test_the_least_mean_is_the_least_over_every_choice():
    rng = np.random.default_rng(0)
    for _ in range(50):
        sure, optional = (rng.integers(-1, 2, rng.integers(1, 5)).astype(float) for _ in range(2))
        choices = [each for count in range(len(optional) + 1) for each in combinations(optional, count)]
        least = min(np.mean([*sure, *choice]) for choice in choices)
        assert _least_mean(pd.Series(sure), pd.Series(optional)) == approx(least)
