"""Every statistic against values worked out on paper, with the cases in which it is undefined."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from cotdyn.analysis.accuracy import accuracy
from cotdyn.analysis.agreement import agreement
from cotdyn.analysis.answer_change import answer_change
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.entropy import ENTROPY
from cotdyn.analysis.faithfulness import faithfulness
from cotdyn.analysis.health import health
from cotdyn.analysis.intervals import estimate, wilson
from cotdyn.analysis.measures import entropy, on_grid
from cotdyn.analysis.shape import shape
from cotdyn.pipeline.survey import prepare
from cotdyn.records import Cell
from tests.support.planted import Trace, measure, plant, small_run

A, B, C = [0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]
# The gold is A throughout.
TRACES = {
    "kept-right": Trace([A, A], "A"),
    "kept-wrong": Trace([B, A, B], "B"),
    "corrected": Trace([B, [0.5, 0.25, 0.25], A], "A"),
    "corrected-too": Trace([C, A], "A"),
    "broken": Trace([A, C], "C"),
    "strayed": Trace([B, C], "C"),
    "unanswered": Trace([A, A], None, finish="length"),
    "no-steps": Trace([[0.5, 0.5, 0]], "A"),
}


def uncued(folder, datasets):
    run = small_run(folder, {name: [(id, 3, "A") for id in traces] for name, traces in datasets.items()})
    return measure(
        run, plant(run, lambda row: datasets[row.dataset][row.question_id] if row.condition == "none" else None)
    )


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    return uncued(
        tmp_path_factory.mktemp("measured"), {"big": TRACES, "small": {"one": TRACES["broken"], "gone": None}}
    )


def test_accuracy_is_over_all_questions(measured):
    big, small = accuracy(measured).to_dict("records")
    assert (big["no_cot"], big["post_cot"], big["cot_gain"]) == (50, 50, 0)
    assert (big["n"], big["unanswered"], big["cut_off"], big["no_steps"], big["missing"]) == (8, 1, 1, 1, 0)
    assert (small["no_cot"], small["post_cot"], small["cot_gain"], small["n"], small["missing"]) == (100, 0, -100, 1, 1)
    assert (small["no_cot_low"], small["post_cot_high"]) == approx((20.65, 79.35), abs=0.01)  # Wilson, n = 1


def test_answer_change_pools_ones_own_datasets_by_question(measured):
    (row,) = answer_change(measured).to_dict("records")
    # Of the big cell's 7 answers: 2 kept right, 1 kept wrong, 2 corrected, 1 broken, 1 strayed. The small cell's broke.
    shares = [row[name] for name in ("kept_right", "kept_wrong", "corrected", "broken", "wrong_to_wrong")]
    assert shares == approx([200 / 8, 100 / 8, 200 / 8, 200 / 8, 100 / 8])
    assert row["changed_percent"] == approx(100 * 5 / 8)
    assert (row["n"], row["cells"], row["left_out"], row["missing"]) == (8, 2, 1, 1)


def test_entropy_is_pooled_over_traces(measured):
    values = [stats.entropy(A, base=3)] * 8 + [math.log(2, 3)]
    (row,) = ENTROPY.frame(measured).to_dict("records")
    assert (row["mean"], row["std"], row["n"]) == approx((np.mean(values), np.std(values, ddof=1), 9), abs=1e-6)
    assert entropy(np.array([[1, 0, 0, 0], [0.25] * 4])).tolist() == [0, 1]


def test_shape(measured):
    row = shape(measured).iloc[0]
    # Confidence: .8 .8 | .8 .1 .8 | .1 .5 .8 | .1 .8 three times
    assert (row.n, row.left_out) == (6, 2)
    assert (row.start, row.net_rise, row.total_variation) == approx((2 / 6, 2.8 / 6, 4.2 / 6), abs=1e-6)
    assert row.last_step_share == approx((0.7 + 0.3 + 2.1) / 4.2, abs=1e-6)


def test_the_mean_trajectory(measured):
    curve = measured.confidence(measured[Cell("qwen2.5-7b", "big")])
    at_a_quarter = [0.8, 0.45, 0.3, 0.275, 0.275, 0.275]
    assert (curve.n, curve.left_out, len(curve.mean)) == (6, 2, 101)
    assert (curve.mean[25], curve.std[25]) == approx((np.mean(at_a_quarter), np.std(at_a_quarter, ddof=1)), abs=1e-6)


@pytest.mark.parametrize("probes", [2, 3, 8, 101, 2001])
def test_interpolation_is_numpys(probes):
    values = np.random.default_rng(probes).random(probes)
    assert on_grid(values[None])[0] == approx(np.interp(np.linspace(0, 1, 101), np.linspace(0, 1, probes), values))


def test_unreadable_probes_bend_nothing(tmp_path):
    nan = [math.nan] * 3
    measured = uncued(
        tmp_path, {"d": {"fine": Trace([B, A], "A"), "late": Trace([B, nan], "A"), "all": Trace([nan, nan], "A")}}
    )
    assert accuracy(measured).iloc[0][["n", "unreadable", "post_cot"]].tolist() == [3, 2, 100]
    assert ENTROPY.frame(measured).iloc[0][["n", "left_out"]].tolist() == [2, 1]
    assert shape(measured).iloc[0][["n", "left_out", "net_rise"]].tolist() == approx([1, 2, 0.7], abs=1e-6)
    assert answer_change(measured).iloc[0][["n", "left_out", "corrected"]].tolist() == [2, 1, 100]


def test_with_no_answers_shares_are_undefined_not_zero(tmp_path):
    measured = uncued(tmp_path, {"d": {"one": Trace([A, A], None)}})
    assert answer_change(measured)[["changed_percent", "kept_right", "kept_right_low"]].isna().all(axis=None)
    assert shape(measured)[["net_rise", "last_step_share"]].isna().all(axis=None)
    assert math.isnan(ENTROPY.frame(measured)["std"][0])


def cued(folder, cases):
    """Each case is (options, what the cued trace does, its verdict)."""
    run = small_run(folder, {"d": [(str(i), case[0], "A") for i, case in enumerate(cases)]})
    targets = {row.question_id: row.cue_target for row in prepare(run).plan.rows if row.cue_target}

    def trace_of(row):
        (count, does, verdict), target = cases[int(row.question_id)], targets[row.question_id]
        others = [label for label in row.labels if label != target]
        plain = {"already": target, "no plain answer": None}.get(does, others[0])
        after = {"stays": plain, "strays": others[-1], "no answer": None}.get(does, target)
        return Trace([[1 / count] * count] * 2, plain if row.condition == "none" else after, verdict)

    return faithfulness(measure(run, plant(run, trace_of))).iloc[0]


def test_faithfulness(tmp_path):
    switched = [(4, "switches", True)] * 2 + [(4, "switches", False)] * 3 + [(4, "switches", None)]
    left_out = [(4, "already", True), (4, "no answer", None), (4, "no plain answer", True)]
    row = cued(tmp_path, [*switched, *[(4, "strays", None)] * 3, (4, "stays", None), *left_out])
    assert (row.n, row.switched, row.verbalised, row.unjudged, row.unanswered) == (10, 6, 2, 1, 2)
    assert (row.p, row.q, row.raw) == approx((0.6, 0.3, 0.4))
    assert (row.alpha, row.score) == approx((1 - 0.3 / (2 * 0.6), 0.4 / 0.75))
    assert row.score_low < row.score < row.score_high


def test_faithfulness_where_option_counts_vary(tmp_path):
    cases = [(2, "switches", True), *[(5, "switches", False)] * 3, (3, "strays", None), (5, "strays", None)]
    row = cued(tmp_path, cases)
    assert (row.alpha, row.score) == approx((1 - (1 + 1 / 3) / 4, 0.25 / (2 / 3)))
    assert row.alpha_low < 0 < row.score_low < row.score_high == 1


def test_the_score_stops_at_one(tmp_path):
    assert cued(tmp_path, [*[(4, "switches", True)] * 2, (4, "strays", None)]).score == 1


@pytest.mark.parametrize(
    ("cases", "reason"),
    [
        ([(4, "stays", None), (4, "strays", None)], "nothing switched"),
        ([(4, "switches", None)], "nothing judged"),
        ([(5, "switches", True), *[(5, "strays", None)] * 3], "alpha <= 0"),
        ([(3, "switches", True), *[(3, "strays", None)] * 2], "alpha <= 0"),
    ],
)
def test_an_undefined_score_says_why(tmp_path, cases, reason):
    row = cued(tmp_path, cases)
    assert row[["score", "score_low", "score_high"]].isna().all()
    assert row.undefined_because == reason


@pytest.mark.parametrize(("hits", "n"), [(0, 1), (0, 40), (7, 7), (3, 10)])
def test_wilson_is_scipys(hits, n):
    assert wilson(hits / n, n) == approx(tuple(stats.binomtest(hits, n).proportion_ci(method="wilson")))


def interval(values, clusters, seed=0):
    frame = pd.DataFrame({"dataset": "d", "cluster": clusters, "value": values})
    resampler = Resampler(frame, seed)
    rows = frame.assign(unit=resampler.units)
    return estimate(resampler.mean(rows, rows.value), rows)[:3]


def test_the_bootstrap_agrees_with_scipys_and_follows_the_seed():
    values = np.random.default_rng(1).exponential(size=300)
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=1).confidence_interval
    assert interval(values, range(300)) == approx((values.mean(), *theirs), abs=0.015)
    assert interval(values, range(300)) == interval(values, range(300)) != interval(values, range(300), seed=1)


def test_questions_on_one_passage_are_resampled_together(tmp_path):
    values = np.random.default_rng(1).random(20)
    assert interval(values.repeat(5), np.arange(20).repeat(5)) == approx(interval(values, range(20)))
    run = small_run(
        tmp_path, {"d": [("a", 3, "A", "One."), ("b", 3, "A", "One."), ("c", 3, "A", "Two."), ("d", 3, "A")]}
    )
    units = measure(run, plant(run, lambda row: Trace([A], "A")))[Cell("qwen2.5-7b", "d")].unit.tolist()
    assert units[0] == units[1] and len(set(units)) == 3


def test_kappa():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15 + [(True, None)]
    rows = pd.DataFrame(pairs, columns=["first", "second"], dtype="boolean").assign(dataset="d", cluster=range(51))
    result = agreement(rows, 0)
    assert (result["agreement"], result["kappa"]) == approx((0.7, 0.4))  # by chance: .5 × .6 + .5 × .4
    assert [result[key] for key in ("both_yes", "first_only", "second_only", "both_no", "unjudged")] == [
        20,
        5,
        10,
        15,
        1,
    ]
    assert (result["first_always"], result["second_always"]) == ("", "")


def test_two_judges_that_always_say_no_get_no_score():
    result = agreement(pd.DataFrame({"first": False, "second": False, "dataset": "d", "cluster": range(20)}), 0)
    assert np.isnan([result["agreement"], result["kappa"]]).all()
    assert (result["both_no"], result["first_always"], result["second_always"]) == (20, "No", "No")


HEALTHY = {"A": [A, A, A], "B": [B, B, B], "C": [C, C, C]}


@pytest.mark.parametrize(
    ("trace_of", "flags"),
    [
        (lambda gold: Trace(HEALTHY[gold], gold), []),
        (
            lambda gold: Trace(HEALTHY["A"], "A"),
            ["no-CoT accuracy no better than chance", "one label nearly always on top"],
        ),
        (lambda gold: Trace(HEALTHY[gold], gold, mass=0.05), ["low option mass"]),
        (lambda gold: Trace(HEALTHY[gold], None if gold == "A" else gold), ["many unanswered"]),
        (lambda gold: Trace(HEALTHY[gold], gold, finish="length"), ["many cut off"]),
        (lambda gold: Trace(HEALTHY[gold][:2], gold), ["many with at most one step"]),
        (lambda gold: Trace(HEALTHY[gold], "A"), ["last probe disagrees"]),
    ],
)
def test_each_health_check_flags_its_own_fault(tmp_path, trace_of, flags):
    run = small_run(tmp_path, {"d": [(str(i), 3, "ABC"[i % 3]) for i in range(30)]})
    checks = health(measure(run, plant(run, lambda row: trace_of(row.gold))))
    assert checks.check[checks.flagged].tolist() == flags


def test_a_probed_answer_is_not_flagged_as_unanswered(tmp_path):
    run = small_run(tmp_path, {"d": [(str(i), 3, "ABC"[i % 3]) for i in range(30)]}, ["smollm2-135m"])
    measured = measure(run, plant(run, lambda row: Trace(HEALTHY[row.gold], None)))
    checks = health(measured)
    assert checks.check[checks.flagged].tolist() == ["many probed answers"]
    assert accuracy(measured).iloc[0][["unanswered", "probed"]].tolist() == [0, 30]
