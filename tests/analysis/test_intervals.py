"""Intervals against SciPy, published examples and simulation."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from cotdyn.analysis.answer_change import answer_change
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.intervals import Estimate, capped_ratio, difference, student, wilson
from tests.support.coverage import SIZES, STATISTICS, coverage
from tests.support.planted import Trace, measure, plant, small_run


def test_student_is_scipys():
    freedoms = [*range(1, 40), 100, 5000]
    assert [student(freedom) for freedom in freedoms] == approx(stats.t.ppf(0.975, freedoms), abs=0.003)


def test_newcombes_example():
    # 56/70 against 48/80, from Newcombe 1998: 0.0524 to 0.3339.
    first, second = (Estimate(hits / n, *wilson(hits / n, n)) for hits, n in ((56, 70), (48, 80)))
    assert difference(first, second)[1:3] == approx((0.0524, 0.3339), abs=1e-4)


def test_a_ratio_to_an_exact_number_scales_the_interval():
    assert capped_ratio(Estimate(0.3, 0.1, 0.6), Estimate(0.5, 0.5, 0.5))[:3] == approx((0.6, 0.2, 1), abs=2e-4)


def share(hits, clusters):
    frame = pd.DataFrame({"dataset": "d", "cluster": clusters, "hit": hits})
    resampler = Resampler(frame, 0)
    return resampler.share(frame.assign(unit=resampler.units), frame.hit)[1:3]


@pytest.mark.parametrize("hits", [0, 3, 10])
def test_a_share_counts_questions_however_many_traces_each_has(hits):
    values = np.arange(10) < hits
    expected = approx(tuple(stats.binomtest(hits, 10).proportion_ci(method="wilson")))
    assert share(values, range(10)) == expected
    assert share(values.repeat(8), np.arange(10).repeat(8)) == expected


def test_a_group_in_which_nothing_changes_counts_its_questions(tmp_path):
    run = small_run(tmp_path, {"d": [(str(i), 2, "A") for i in range(10)]}, ["qwen2.5-7b", "llama-3.1-8b"])
    (row,) = answer_change(measure(run, plant(run, lambda row: Trace([[0.9, 0.1]] * 2, "A")))).itertuples()
    assert (row.n, row.changed_percent, row.changed_percent_high) == approx((20, 0, 100 * wilson(0, 10)[1]))


@pytest.mark.slow
@pytest.mark.parametrize("statistic", STATISTICS)
def test_coverage_is_near_95_percent(statistic):
    # 120 trials a size: the standard error is 2 points for each, and 1.2 for their mean.
    found = [coverage(statistic, questions, 120) for questions in SIZES]
    assert min(found) >= 0.89 and 0.925 <= np.mean(found) <= 0.985, found
