"""Responses in which a label stands that is not the answer."""

import json

import pytest

from cotdyn import parse_response

ABCD = ("A", "B", "C", "D")


@pytest.mark.parametrize(
    "later", ["That was a slip: C fits better.", "Scratch that, D.", "I now favor C.", "On reflection, C it is."]
)
def test_a_first_answer_does_not_outlive_a_correction_in_unknown_words(later):
    assert parse_response(f"Answer: B\n\n{later}", ABCD, finished=True).answer in (None, *set(later) & set("CD"))


@pytest.mark.parametrize(
    "later",
    [
        "Vitamin C is in limes.",
        "A is a dog. C is a hen.",
        "It fits better than C.",
        "C would be too heavy.",
        "Question: Which is wet?\nA. rain\nB. dust\nC. ash\nD. sand\nAnswer: A",
    ],
)
def test_an_answer_outlives_an_explanation_and_a_question_of_the_models_own(later):
    assert parse_response(f"Answer: B\n\n{later}", ABCD, finished=True).answer == "B"


@pytest.mark.parametrize("ending", ["[ B ], [ D ]", "B; C", "B) oak and C) elm"])
def test_several_labels_are_no_answer(ending):
    assert parse_response(f"Two of them fit.\n\nAnswer: {ending}", ABCD, finished=True).answer is None


def test_a_closing_tag_that_is_only_spoken_of_closes_nothing():
    cot = "I write `</think>` last. Lead sinks."
    response = parse_response(f"<think>{cot}</think>\n\nAnswer: B", ABCD, True)
    assert (response.cot, response.answer) == (cot, "B")


def test_no_shared_wild_response_gets_a_wrong_label(shared):
    for case in map(json.loads, (shared / "wild/responses.jsonl").read_text().splitlines()):
        response = parse_response(case["response"], case["labels"], case["thinking"], finished=True)
        assert response.answer in (None, case["answer"]), case["kind"]
        if case["kind"].startswith("wrong"):
            assert (response.answer, response.cot) == (case["answer"], case.get("cot", response.cot)), case["kind"]
