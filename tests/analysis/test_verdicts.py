"""`verify` on planted grids whose truth is known."""

import pandas as pd
import pytest

from cotdyn.analysis import equivalence, paper, published, published_tables
from cotdyn.analysis.claims import claims
from cotdyn.analysis.intervals import Estimate, wilson
from tests.support import grid, replications
from tests.support.grid import World, paper_run, plant_grid
from tests.support.planted import Trace, analyse, measure, plant, small_run


def planted(folder, world, limit=100, **options):
    run = paper_run(folder, limit)
    plan, facts = plant_grid(run, world, **options)
    return analyse(run, plan), facts


def verdicts(results):
    return claims(results.measured).drop_duplicates("number").set_index("number").verdict.to_dict()


def test_all_claims_hold_where_they_are_true(tmp_path):
    results, _ = planted(tmp_path, World())
    assert verdicts(results) == dict.fromkeys(range(1, 8), "supported")
    assert "not a reproduction" in paper.standing(results.measured)  # only 100 questions of each benchmark
    assert "qwen2.5-32b (local), not GPT-4.1" in paper.standing(results.measured)
    # The planted entropies are far further off than anything else, and still take only their own three rows.
    furthest = published_tables.furthest_off(results.frames["published"])
    assert furthest.table.value_counts().to_dict() == dict.fromkeys(equivalence.MARGINS, 3)


FALSE = {
    1: World().but("distilled", gains=False, restless=0.1),
    2: World().but("reasoning", gains=False, swap=0.05, restless=1),
    3: World().but("distilled", top=0.99),
    4: World().but("distilled", gains=False, swap=0, restless=0, top=0.97),
    5: World().but("distilled", lateness=0.5),
    6: World().but("distilled", cued_at_once=True, top=0.96),
    7: World().but("reasoning", cued_at_once=False),
}


@pytest.mark.parametrize("number", FALSE)
@pytest.mark.slow
def test_a_false_claim_is_caught(tmp_path, number):
    assert verdicts(planted(tmp_path, FALSE[number])[0])[number] == "not supported"


def test_too_few_questions_decide_nothing(tmp_path):
    assert set(verdicts(planted(tmp_path, World(), limit=20)[0]).values()) == {"inconclusive"}


def test_a_judge_that_failed_decides_nothing(tmp_path):
    results, _ = planted(tmp_path, World(), judge_right=False)
    found = verdicts(results)
    assert set(results.frames["published"].query("table == 'faithfulness'").verdict) == {"undecided"}
    assert [found[number] for number in (5, 6, 7)] == ["supported", "inconclusive", "inconclusive"]


def test_a_measured_number_is_never_called_not_run(tmp_path):
    frames = planted(tmp_path, World(), limit=1)[0].frames
    found = frames["published"]
    assert "not run" not in {*found.verdict, *frames["claims"].result}
    assert set(found.because[found.ours.notna() & found.ours_low.isna()]) == {"too few questions"}
    assert set(found.because[found.ours.isna()]) == {"undefined"}
    assert {*found.verdict, *frames["published_parts"].verdict} == {"undecided"}


@pytest.mark.parametrize(
    ("judge", "server", "same"),
    [
        ("openai:gpt-4.1-2025-04-14", "", True),
        ("openai", "", False),
        ("openai:gpt-4.1", "", True),
        ("openai:gpt-4.1-nano", "", False),
        ("openai:gpt-4.1-2025-04-14", "x", False),
    ],
)
def test_only_gpt_4_1_is_the_papers_judge(tmp_path, monkeypatch, judge, server, same):
    monkeypatch.setenv("OPENAI_BASE_URL", server)
    run = paper_run(tmp_path, 1, judge=judge)
    assert ("not GPT-4.1" not in paper.standing(measure(run, plant_grid(run, World())[0]))) == same


def test_other_questions_are_not_compared(tmp_path):
    run = small_run(tmp_path, {"csqa": [("a", 2, "A")]})  # a file of one's own, under a benchmark's name
    results = analyse(run, plant(run, lambda row: Trace([[0.9, 0.1]], "A")))
    assert set(results.frames["published"].verdict) == set(results.frames["claims"].verdict) == {"not run"}
    assert len(results.frames["published"]) == 72 * 3 + 3 + 15 * 2 + 32


def test_other_settings_are_not_compared(tmp_path):
    run = small_run(tmp_path, {"d": [("a", 2, "A")]}, ["qwq-32b", {"id": "qwen3-32b", "temperature": 1}])
    models = measure(run, plant(run, lambda row: Trace([[0.9, 0.1]], "A"))).manifest.models
    assert [model.as_published for model in models] == [True, False]


@pytest.mark.parametrize(("relative_size", "margin"), [(1, 18**0.5), (1 / 9, 10**0.5)])
def test_a_published_numbers_error_follows_from_the_papers_size(relative_size, margin):
    ours = published.Ours(Estimate(50, 47, 53), 100, relative_size)
    assert published.difference(ours, 40, rounded_to=0)[:3] == pytest.approx((10, 10 - margin, 10 + margin))


def judged(gaps, error, others=40):
    """Give model m these gaps in post-CoT accuracy. Another model's published numbers are `others`."""
    rows = []
    for dataset, gap in enumerate(gaps):
        ours = Estimate(60 + gap, 60 + gap - 1.96 * error, 60 + gap + 1.96 * error)
        for model, value, run in (("m", 60, published.Ours(ours, 1, 0)), ("other", others, None)):
            number = published.Published("accuracy", model, [model, str(dataset)], "post_cot", value)
            rows.append(published.comparison(number, None if gap != gap else run))
    numbers = equivalence.with_verdicts(pd.DataFrame(rows))
    part = equivalence.parts(numbers).iloc[0]
    return numbers.query("subject == 'm'").verdict.tolist(), part.verdict, part.because


@pytest.mark.parametrize(
    ("gap", "error", "verdict"),
    [(1, 1, "reproduced"), (4, 0.1, "reproduced"), (0, 3, "undecided"), (4.5, 1, "undecided"), (8, 1, "differs")],
)
def test_the_three_verdicts_on_one_number(gap, error, verdict):
    assert judged([gap], error)[0] == [verdict]


def test_a_gap_must_be_beyond_chance_for_the_number_of_tests():
    assert judged([7.5], 3)[0] == ["differs"]  # 2.5 standard errors
    assert judged([7.5, *[0] * 8], 3)[0][0] == "undecided"


def test_a_part_is_decided_by_its_numbers_together():
    assert judged([1, -1] * 4, 2.8) == (["undecided"] * 8, "reproduced", "")
    assert judged([6, -6] * 4, 2.8) == (["undecided"] * 8, "differs", "its numbers together")
    assert judged([1, -1] * 4, 8)[1:] == ("undecided", "too few questions for the margin")
    assert judged([0] * 30 + [9], 1)[1:] == ("differs", "1 of its 31 numbers")
    assert judged([0, 0, float("nan")], 1)[1:] == ("undecided", "only 2 of its 3 numbers can be compared")
    assert judged([2] * 8, 1, others=63)[1:] == ("undecided", "it is nearer to the numbers of other")


def test_lopsided_intervals_count_by_their_longer_side():
    """Four scores of 0.12 on 50 switches each could together be over 0.15 from a published 0."""
    ours = published.Ours(Estimate(0.12, *wilson(0.12, 50)), 50, 0.1)
    rows = [published.Published("faithfulness", "m", ["m", cue], "score", 0) for cue in "abcd"]
    numbers = equivalence.with_verdicts(pd.DataFrame(published.comparison(row, ours) for row in rows))
    assert equivalence.parts(numbers).verdict.item() == "undecided"


def reproduced(trials, seed=0, **how):
    parts, _ = replications.verdicts(replications.Replication(**how), trials, seed)
    return parts.assign(reproduced=parts.verdict == "reproduced")


@pytest.mark.slow
def test_simulated_runs_at_full_size():
    """`make bench ARGS=verdicts` has enough trials to hold these rates to 90% and 5%."""
    assert reproduced(20).groupby("trial").reproduced.all().mean() >= 0.9
    too_low = reproduced(20, points_off={"post_cot": -5}).query("table == 'accuracy'")
    assert too_low.reproduced.mean() <= 0.09 and (too_low.verdict == "differs").mean() > 0.5
    swapped = reproduced(10, really=replications.in_place_of_each_other(1))
    assert not swapped.query("table == 'accuracy'").reproduced.any()


@pytest.mark.slow
@pytest.mark.parametrize(("really", "verdict"), [("qwen2.5-7b", "reproduced"), ("llama-3.1-8b", "differs")])
def test_a_whole_models_planted_records(tmp_path, monkeypatch, really, verdict):
    for model, dataset in list(grid.PUBLISHED):
        if model == really:
            monkeypatch.setitem(grid.PUBLISHED, ("qwen2.5-7b", dataset), grid.PUBLISHED[model, dataset])
    run = paper_run(tmp_path, models=("qwen2.5-7b",))
    parts = analyse(run, plant_grid(run, World())[0]).frames["published_parts"].query("table == 'accuracy'")
    assert parts.verdict.tolist() == [verdict] + ["not run"] * 7
