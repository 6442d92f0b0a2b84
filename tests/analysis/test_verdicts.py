"""`verify` on planted grids whose truth is known."""

from statistics import mean

import pandas as pd
import pytest

from cotdyn.analysis import paper, published
from cotdyn.analysis.claims import claims
from cotdyn.analysis.intervals import Estimate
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


FALSE = {
    1: World().but("distilled", gains=False, restless=0.1),
    2: World().but("reasoning", gains=False, swap=0.05, restless=1),
    3: World().but("distilled", top=0.99),
    4: World().but("instruction", gpqa_wobble=0).but("instruction", swap=0.45),
    5: World().but("distilled", lateness=0.5),
    6: World().but("distilled", cued_at_once=True, top=0.9),
    7: World().but("reasoning", cued_at_once=False),
}


@pytest.mark.parametrize("number", FALSE)
@pytest.mark.slow
def test_a_false_claim_is_caught(tmp_path, number):
    assert verdicts(planted(tmp_path, FALSE[number])[0])[number] == "not supported"


def test_too_few_questions_decide_nothing(tmp_path):
    assert set(verdicts(planted(tmp_path, World(), limit=20)[0]).values()) == {"inconclusive"}


def test_a_judge_that_failed_decides_nothing(tmp_path):
    found = verdicts(planted(tmp_path, World(), judge_right=False)[0])
    assert [found[number] for number in (5, 6, 7)] == ["supported", "inconclusive", "inconclusive"]


def test_a_measured_number_is_never_called_not_run(tmp_path):
    frames = planted(tmp_path, World(), limit=1)[0].frames
    found = frames["published"]
    assert "not run" not in {*found.verdict, *frames["claims"].result}
    assert set(found.verdict[found.ours.notna() & found.ours_low.isna()]) == {"no interval"}
    assert set(found.verdict[found.ours.isna()]) == {"undefined"}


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


def test_the_interval_of_a_difference():
    # Margins of 3 and 4 make 5, and the rounding adds 0.5.
    assert published.difference(Estimate(50, 47, 53), 40, (36, 44), 0.5)[:3] == (10, 4.5, 15.5)


@pytest.mark.slow
def test_two_draws_of_the_published_rates_agree_19_times_in_20(tmp_path, monkeypatch):
    shifted = ("r1-qwen-7b", "csqa")
    theirs = pd.DataFrame(planted(tmp_path / "theirs", World(seed=1), limit=230)[1]).query("cue == 'none'")
    theirs = theirs.assign(no_cot=theirs["first"] == theirs.gold, post_cot=theirs.answer == theirs.gold)
    table = theirs.groupby(["model", "group", "dataset"])[["no_cot", "post_cot"]].mean() * 100
    table = table.assign(cot_gain=table.post_cot - table.no_cot).round().reset_index()
    real = paper.read
    monkeypatch.setattr(paper, "read", lambda name: table if name == "accuracy" else real(name))

    ours = planted(tmp_path / "ours", World(seed=2, shifts={shifted: -20}), limit=230)[0].frames["published"]
    ours = ours[ours.table == "accuracy"].set_index(["row", "measure"]).verdict
    assert ours[" / ".join(shifted), "post_cot"] == "inconsistent"
    assert 0.92 <= mean(ours.drop(" / ".join(shifted)) == "consistent") <= 0.99
