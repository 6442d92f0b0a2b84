"""`cotdyn.estimate` and `cotdyn.difference`, against textbook formulas and the tables."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import cotdyn
from tests.support.planted import Trace, measure, plant, small_run


def frame(values, samples=1, **columns):
    rows = pd.DataFrame({"dataset": "d", "question_id": [f"q{i}" for i in range(len(values))], "x": values, **columns})
    return pd.concat([rows] * samples)  # The index repeats, as it may in a notebook.


def interval(result):
    return result[["mean", "low", "high"]].iloc[0].tolist()


@pytest.mark.parametrize("samples", [1, 5])
def test_a_mean_has_students_interval_which_copies_do_not_narrow(samples):
    values = np.linspace(-3, 40, 30)
    result = cotdyn.estimate(frame(values, samples), "x")
    assert interval(result) == approx([values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()])
    assert result.n.item() == 30 * samples


@pytest.mark.parametrize("samples", [1, 5])
@pytest.mark.parametrize("dtype", [bool, "boolean", object, int])
def test_a_share_has_wilsons_interval_over_questions(samples, dtype):
    result = cotdyn.estimate(frame(pd.Series([True] * 9 + [False] * 21).astype(dtype), samples), "x")
    assert interval(result) == approx([0.3, *stats.binomtest(9, 30).proportion_ci(method="wilson")], abs=0.005)


def test_questions_on_one_passage_count_once():
    values = np.linspace(0, 7, 12)
    together = frame(np.repeat(values, 3), cluster=np.repeat(range(12), 3))
    assert interval(cotdyn.estimate(together, "x")) == approx(interval(cotdyn.estimate(frame(values), "x")))


def test_groups_and_nulls_are_all_counted():
    traces = frame([1.5, None, 2.5, None, 4.0], value=["a", "a", "a", "b", None])
    result = cotdyn.estimate(traces, "x", by=["dataset", "value"])
    assert list(result) == ["dataset", "value", "mean", "low", "high", "n", "left_out"]
    assert result[["n", "left_out"]].values.tolist() == [[2, 1], [0, 1], [1, 0]]
    assert result["mean"].tolist() == approx([2, np.nan, 4], nan_ok=True) and result.low.isna().all()


def test_a_difference_is_paired_by_question():
    first = np.linspace(0, 100, 20)
    second = first - np.linspace(1, 2, 20)
    a = pd.concat([frame(first + 1), frame(first - 1), frame([7.0]).assign(question_id="only in a")])
    result = cotdyn.difference(a, frame(second).iloc[::-1], "x", by="dataset")
    assert interval(result) == approx([1.5, *stats.ttest_rel(first, second).confidence_interval()])
    assert result[["n", "left_out"]].values.tolist() == [[20, 1]]


def test_a_difference_of_shares_has_bonett_and_prices_interval():
    result = cotdyn.difference(frame([True] * 12 + [False] * 8), frame([False] * 6 + [True] * 8 + [False] * 6), "x")
    gained, lost = 7 / 22, 3 / 22  # 6 and 2 of 20, with one more of each
    margin = stats.norm.ppf(0.975) * np.sqrt((gained + lost - (gained - lost) ** 2) / 22)
    assert interval(result) == approx([0.2, gained - lost - margin, gained - lost + margin])


def test_accuracy_gets_the_interval_of_its_table(tmp_path):
    from cotdyn.analysis.accuracy import ACCURACY

    run = small_run(tmp_path, {"d": [(str(i), 2, "A", f"Passage {i // 3}.") for i in range(40)]})
    plan = plant(run, lambda row: Trace([[0.5, 0.5]] * 2, "AB"[int(row.question_id) % 7 < 3]))
    traces = cotdyn.load(run.folder)
    own = cotdyn.estimate(traces, "correct", by="condition").query("condition == 'none'")
    shown = ACCURACY.frame(measure(run, plan)).iloc[0][["post_cot", "post_cot_low", "post_cot_high"]]
    assert [100 * each for each in interval(own)] == approx(shown.tolist())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cotdyn.estimate(frame([1]), "question"), "Did you mean 'question_id'"),
        (lambda: cotdyn.estimate(frame([1]), frame([1]).x), "column's name"),
        (lambda: cotdyn.estimate(frame(["yes"]), "x"), "does not hold numbers"),
        (lambda: cotdyn.estimate(frame([[1, 2]]), "x"), "does not hold numbers"),
        (lambda: cotdyn.estimate(frame([np.inf]), "x"), "infinite"),
        (lambda: cotdyn.estimate(frame([]), "x"), "no traces"),
        (lambda: cotdyn.difference(frame([1], m="a"), frame([1], m="b"), "x", by="m"), "no question in common"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(cotdyn.CotdynError, match=message):
        call()
