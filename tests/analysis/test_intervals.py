"""Intervals against SciPy, published examples and simulation."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from cotdyn.analysis.answer_change import answer_change
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.intervals import Estimate, capped_ratio, difference, wilson
from cotdyn.pipeline import power
from tests.support import coverage
from tests.support.planted import Trace, measure, plant, small_run


def units(**columns):
    frame = pd.DataFrame({"dataset": "d"} | columns)
    frame = frame.assign(cluster=frame.get("cluster", frame.index))
    resampler = Resampler(frame, 0)
    return resampler, frame.assign(unit=resampler.units)


@pytest.mark.parametrize("n", [10, 57, 400])
def test_a_continuous_value_has_scipys_t_interval_over_its_questions(n):
    values = np.random.default_rng(n).uniform(-0.2, 0.4, n)
    expected = approx((values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()))
    resampler, rows = units(gap=values)
    assert resampler.mean_difference(rows, "gap")[:3] == expected
    resampler, rows = units(gap=values.repeat(3), cluster=np.arange(n).repeat(3))
    assert resampler.mean_difference(rows, "gap")[:3] == expected


def test_nine_questions_give_a_continuous_value_no_interval_however_many_traces_they_have():
    resampler, rows = units(gap=np.linspace(0, 1, 90), cluster=np.arange(9).repeat(10))
    assert resampler.mean_difference(rows, "gap")[:3] == approx((0.5, np.nan, np.nan), nan_ok=True)


def test_a_gap_between_datasets_is_no_error():
    values = np.tile(np.linspace(0, 0.1, 20), 2)
    widths = []
    for gap in (0, 0.5):
        resampler, rows = units(x=values + np.repeat([0, gap], 20), dataset=np.repeat(["a", "b"], 20))
        widths.append(resampler.measure(rows, "x").above)
    assert widths == approx([stats.t.ppf(0.975, 38) * values[:20].std(ddof=1) / 40**0.5] * 2)


@pytest.mark.parametrize("side", [1, -1])
def test_skewed_values_stretch_only_the_margin_on_their_long_side(side):
    values = side * np.concatenate([np.linspace(0, 0.05, 26), [0.6, 0.7, 0.9, 1]])
    resampler, rows = units(gap=values)
    found = resampler.mean_difference(rows, "gap")
    short, long = (found.below, found.above)[::side]
    students = stats.t.ppf(0.975, 29) * stats.sem(values)
    assert short == approx(students) and 1.2 * students < long <= 2.5 * students + 1e-9


def test_paired_shares_have_bonett_and_prices_interval():
    # 12 of 50 pairs differ one way, and 3 the other. One is added to each, so the shares are of 52.
    centre, margin = 9 / 52, 1.959964 * ((17 / 52 - (9 / 52) ** 2) / 52) ** 0.5
    resampler, rows = units(first=np.arange(50) < 12, second=np.arange(50) >= 47)
    found = resampler.paired_share(rows, rows["first"], rows["second"])
    assert found[:3] == approx((0.18, centre - margin, centre + margin))


def test_doctors_power_is_that_of_the_real_interval():
    questions = power.questions_needed(20)
    assert power.detectable_points(questions) == 20 and power.detectable_points(questions - 1) == 21
    assert coverage.simulate(coverage.paired_shares, questions, 600).power == approx(0.8, abs=0.05)
    assert power.detectable_points(3) is None


def test_a_small_continuous_shift_is_found():
    assert coverage.simulate(coverage.continuous_difference, 60, 200).power > 0.92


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
@pytest.mark.parametrize("statistic", coverage.STATISTICS)
def test_coverage_is_near_95_percent(statistic):
    # 120 trials a size: the standard error is 2 points for each, and 1.2 for their mean.
    found = [coverage.simulate(statistic, questions, 120).coverage for questions in coverage.SIZES]
    assert min(found) >= 0.89 and 0.925 <= np.mean(found) <= 0.985, found
