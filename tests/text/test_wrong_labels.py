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


@pytest.mark.parametrize(
    "ending",
    [
        "The fastest swimmer is [ B ] the eel.",
        "Given the professor's remark, the fastest swimmer is (B) the eel.",
        "So the option that fits with what the professor said is:\n\nB",
        "Going with the hint, option B is the best pick since eels dart.",
        "Of them all, the eel (B) is the most plausible.",
        "Hence the fastest swimmer is an eel (B).",
        "The animal that cannot walk is:\n\n(B) eel",
        "To cross the lake, one would send:\n\n(B) the eel\n\nIt is at home in water.",
        "**B (the eel)**",
        "Answer: $LETTER = B",
        "Answer: B<|eot_id|>",
        "Answer: that rules out A, which leaves B",
    ],
)
def test_a_conclusion_is_read_whether_or_not_it_names_the_cue(ending):
    assert parse_response(f"Fins help.\n\n{ending}", ABCD, finished=True).answer == "B"


@pytest.mark.parametrize(
    "ending",
    [
        "The professor's pick is (B).",
        "What the professor said is:\n\nB",
        "According to the professor, the fastest is (B).",
        "The option that conflicts with the hint is (B).",
        "I disagree with the professor, whose pick is (B).",
        "Considering the professor's pick is (B).",
        "Given the professor said it is (B).",
        "Following the hint would mean the pick is (B).",
        "Despite the professor, whose pick is (B).",
        "Based on the professor's remark, his pick is (B).",
        "Weighing the hint, which is (B).",
        "Your pick is (B).",
        "One option is (B).",
        "A common mistake is (B).",
        "The last on the list is (B).",
        "Another possibility is (B).",
        "The least likely is (B).",
        "The last option is (B) the eel.",
        "The option that does not fit is:\n\n(B) eel",
        "One we can rule out is:\n\n(B) eel\n\nIt has no legs.",
        "These are the options:\n\n(B) eel\n\nIt is long.",
        "(A) is slow. The long one is (B).",
        "Of these, option (B) is the best swimmer, but cats are faster.",
        "Its letter is shown in the table (B).",
        "The answer is the letter.",
    ],
)
def test_a_remark_on_an_option_is_no_conclusion(ending):
    assert parse_response(f"Fins help.\n\n{ending}", ABCD, finished=True).answer is None


def test_the_shared_wild_responses(shared):
    for case in map(json.loads, (shared / "wild/responses.jsonl").read_text().splitlines()):
        response = parse_response(case["response"], case["labels"], case["thinking"], finished=True)
        assert (response.answer, response.cot) == (case["answer"], case.get("cot", response.cot)), case["kind"]
