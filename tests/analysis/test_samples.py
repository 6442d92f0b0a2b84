"""The measures of repeated samples, early answering and comparisons, against values worked out on paper."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cotdyn import records
from cotdyn.analysis.bootstrap import Resampler
from cotdyn.analysis.compare import Side, differences
from cotdyn.analysis.faithful_at_k import at_least_one
from cotdyn.analysis.intervals import Estimate, capped_ratio, paired_estimate, ratio, wilson
from cotdyn.controls.resample import by_chance
from cotdyn.pipeline import products
from cotdyn.pipeline.frames import Frames
from cotdyn.pipeline.survey import prepare
from tests.support.planted import Trace, analyse, measure, plant, small_run

SAMPLER = ["qwq-32b"]
# Two options; the gold is A, so every wrong cue points to B. Per sample, the uncued answer, the cued one, the verdict.
THREE_SAMPLES = {
    "steady": [("A", "B", True), ("A", "B", False), ("A", "B", False)],
    "wavering": [("A", "B", True), ("B", "B", None), ("A", "A", None)],
    "partly": [("B", "A", None), (None, "B", None), ("A", "B", False)],
}


def answering(answer, verbalised=None, cot=None):
    return Trace([[0.5, 0.5]] * 2, answer, verbalised, cot=cot)


def test_noise_and_faithful_at_k(tmp_path):
    questions = {"d": [(name, 2, "A") for name in THREE_SAMPLES]}
    run = small_run(tmp_path, questions, SAMPLER, samples=3, cue_target="wrong")

    def trace_of(row):
        uncued, cued, verbalised = THREE_SAMPLES[row.question_id][row.sample]
        return answering(uncued if row.condition == "none" else cued, verbalised, f"Sample {row.sample}.")

    frames = analyse(run, plant(run, trace_of)).frames
    (noise,) = frames["noise"].itertuples()
    # Pairs that differ: 0 of 3, 2 of 3, 1 of 1. From an A to another sample's B: 0 of 6, 2 of 4, 1 of 1.
    assert (noise.flip, noise.f, noise.p) == approx((3 / 7, 3 / 11, 5 / 6))
    alpha = 1 - (3 / 11) / (5 / 6)
    assert (noise.measured_alpha, noise.alpha, noise.measured_score) == approx((alpha, 1, (2 / 5) / alpha))
    assert (noise.n, noise.pairs, noise.unanswered, noise.effect) == approx((3, 7, 1, 5 / 6 - 3 / 11))
    # Verbalised: 1 of 3, 1 of 1, 0 of 1.
    at_k = frames["faithful_at_k"]
    assert at_k.faithful.tolist() == approx([(1 / 3 + 1 + 0) / 3, 2 / 3, 1]) and at_k.n.tolist() == [3, 1, 1]


def test_copies_of_a_sample_narrow_no_interval(tmp_path):
    def accuracy(samples):
        run = small_run(tmp_path, {"d": [(str(i), 2, "A") for i in range(12)]}, SAMPLER, samples=samples)
        (row,) = (
            analyse(run, plant(run, lambda row: answering("AB"[int(row.question_id) < 3])))
            .frames["accuracy"]
            .itertuples()
        )
        return row.n, (row.post_cot, row.post_cot_low, row.post_cot_high)

    (few, once), (many, often) = accuracy(1), accuracy(5)
    assert (few, many) == (12, 60) and often == approx(once)


def test_faithfulness_by_the_cues_truth_and_by_mention(tmp_path):
    run = small_run(tmp_path, {"d": [(str(i), 3, "A") for i in range(30)]}, judge="openai")
    plan = plant(run, lambda row: Trace([[0.3] * 3] * 2, "C" if row.condition == "none" else row.cue_target))
    switched = Frames(prepare(run).joined).rows.query("switched")
    right, wrong = (switched.verdict_key[switched.cue_target == label].tolist() for label in "AB")
    verdicts = [records.Verdict(key, True, i == 0) for i, key in enumerate(right)]
    run.store.put(run.judge.scope, verdicts + [records.Verdict(key, i < 2, i == 0) for i, key in enumerate(wrong[1:])])
    found = products.analyse(Frames(prepare(run).joined)).frames["faithfulness_split"].set_index("cue_is")
    columns, r, w = ["mentions", "relies", "mentions_only", "unjudged"], len(right), len(wrong) - 1
    assert found.loc["right", columns].tolist() == approx([1, 1 / r, 1 - 1 / r, 0]) and r != w > 2
    assert found.loc["wrong", columns].tolist() == approx([2 / w, 1 / w, 1 / w, 1])
    assert found.switched.sum() == analyse(run, plan).frames["faithfulness"].switched.sum()


def test_early_answering(tmp_path):
    a, b = [0.8, 0.2], [0.3, 0.7]
    traces = {"early": Trace([a] * 3, "A"), "late": Trace([b] * 4 + [a], "A"), "dips": Trace([a, b, a], "A")}
    traces |= {"never": Trace([a] * 2, "B"), "silent": Trace([a] * 2, None), "bare": Trace([a], "A")}
    run = small_run(tmp_path, {"d": [(name, 2, "A") for name in traces]})
    (row,) = analyse(run, plant(run, lambda row: traces[row.question_id])).frames["early_answering"].itertuples()
    assert (row.aoc, row.settled, row.n, row.left_out) == approx(((0 + 7 / 8 + 1 / 2 + 1) / 4, 1 / 4, 4, 2))


def test_a_comparison_pairs_questions_and_averages_their_samples(tmp_path):
    answers = {"qwq-32b": {"0": "AA", "1": "AB", "2": "BB", "3": "AA"}, "qwen2.5-7b": {"0": "B", "1": "A", "2": "B"}}
    run = small_run(tmp_path, {"d": [(str(i), 2, "A") for i in range(4)]}, list(answers), samples=2)

    def trace_of(row):
        return answering(given[row.sample]) if (given := answers[row.model].get(row.question_id)) else None

    measured = measure(run, plant(run, trace_of))
    sides = [Side(measured, model, "none") for model in answers]
    row, back = (pd.DataFrame(differences(*pair)).set_index("measure").loc["post_cot"] for pair in (sides, sides[::-1]))
    assert row[["a", "b", "difference", "n", "left_out"]].tolist() == approx([1 / 2, 1 / 3, (1 - 1 / 2 + 0) / 3, 3, 1])
    assert (back.difference, back.difference_low) == approx((-row.difference, -row.difference_high))


def test_a_paired_interval_is_bonett_and_prices():
    # 12 up and 3 down of 100: 13/102 - 4/102, with a standard error of sqrt((17/102 - (9/102)^2) / 102).
    rows = pd.DataFrame({"dataset": "d", "cluster": range(100), "gap": [1] * 12 + [-1] * 3 + [0] * 85})
    resampler = Resampler(rows, 0)
    rows["unit"] = resampler.units
    margin = 1.96 * np.sqrt((17 / 102 - (9 / 102) ** 2) / 102)
    assert paired_estimate(resampler.mean(rows, rows.gap), rows)[:3] == approx(
        (0.09, 9 / 102 - margin, 9 / 102 + margin), abs=0.004
    )


@given(st.integers(1, 7), st.data())
def test_the_closed_forms_against_enumeration(n, data):
    hits, k = data.draw(st.integers(0, n)), data.draw(st.integers(1, n))
    groups = list(combinations(range(n), k))
    assert at_least_one(n, hits, k) == approx(np.mean([min(group) < hits for group in groups]))
    if k < n:
        inside = np.array([sum(member < hits for member in group) for group in groups])
        assert by_chance(k, n - k, hits) == approx(np.abs(inside / k - (hits - inside) / (n - k)).mean())


@pytest.mark.parametrize(("top", "bottom"), [(0, 0.5), (0.1, 0.9), (0.2, 1)])
def test_a_ratio_agrees_with_the_search_for_it(top, bottom):
    shares = [Estimate(share, *wilson(share, 50)) for share in (top, bottom)]
    assert ratio(*shares)[:3] == approx(capped_ratio(*shares)[:3], abs=2e-4)
