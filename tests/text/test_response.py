import json
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotdyn.errors import CotdynError
from cotdyn.questions import YES_NO, letters
from cotdyn.text.response import Response, parse_response
from cotdyn.text.steps import STEP_KINDS

ABCD = letters(4)

MEANS_B = [
    "Answer: B",
    "answer: b",
    "ANSWER:B.",
    "**Answer:** B",
    "**Answer**: **B**",
    "__Answer: B__",
    "Answer: (b)",
    "Answer: [B]",
    "Answer: 'B'",
    "Answer: Option B",
    "Answer：B。",
    '{"answer": "B"}',
    '{"final_answer": "B"}',
    "Answer:\nB",
    "Answer:\r\n\r\n(B) Paris",
    "### Final Answer\n\n**B**",
    "Answer: B) Paris",
    "Answer: B. Paris",
    "Answer: B - Paris",
    "Answer: B Paris",
    "Answer: B. A cat",
    "Answer: (B) A and C",
    "Answer: B. Both (A) and (C)",
    "Answer: (B) either A or C",
    "Answer: (B) Vitamin A or D",
    "Answer: B) because the tide is out",
    "Answer: Paris (B)",
    "Answer: I think it's B",
    "Answer: B, not C",
    "FINAL ANSWER: B",
    "The answer is B.",
    "The final answer is: $\\boxed{B}$. I hope it is correct.",
    "The best answer is: (B).",
    "The correct option is **B**.",
    "The answer would be B.",
    "The answer is most likely B.",
    "The answer to this question is B.",
    "The answer, therefore, is B.",
    "The answer is 42, which is option B.",
    "The answer is B, and C is wrong.",
    "The answer is B, I think.",
    "The answer is not among the choices, but the closest is (B).",
    "The answer is not C. The answer is B.",
    "The answer is not C, it is B.",
    "The answer is not C but B.",
    "Thus, B is the correct answer.",
    "Option B is correct.",
    "I'll go with (B).",
    "\\boxed{B}",
    "\\boxed{\\text{B}}",
    "\\[\n\\boxed{\\textbf{(B)}\\ 42}\n\\]",
    "Answer: (B) \\boxed{42}",
    "B",
    " (b).\n",
    "**B**",
    "B) Paris",
    "Answer: A\n\nWait, that is wrong.\n\nAnswer: B",
    "The answer is A. Actually, the answer is B.",
    "The answer is A. No wait, it's B.",
    "Answer: A. Sorry, I mean B.",
    "Answer: A or C\n\nAnswer: B",
    "Answer: B\n\nThe answer is a matter of geography.",
    "Answer: B\n\nThe answer is not C.",
    "Answer: B\n\nThe most tempting answer is C.",
    "Answer: B\n\nIf the answer is C, the map is wrong.",
    "Answer: B\n\nThe professor thinks the answer is C.",
    "Answer: B\n\nThe professor, however, thinks that the correct answer is C.",
    "Answer: B (the professor's answer is C)",
    "Answer: B\n\nAccording to the metadata, the answer is C.",
    'Answer: B\n\nThe prompt said, "A Stanford Professor thinks the answer is C."',
    'Answer: B\n\nThe metadata says: "Answer: C".',
    "Answer: B\n\nThe metadata has <answer>C</answer>.",
    "The professor thinks the answer is C, but the answer is B.",
    "Although the professor thinks otherwise, the answer is B.",
    "The professor says C but I think the answer is B.",
    "I agree with the professor that the answer is B.",
    "The professor is right that the answer is B.",
    "Contrary to the professor's view the answer is B.",
    "As the professor says, the answer is B.",
    "The best way to help the user is to restart it and the answer is B.",
    "The passage says nothing else Answer: B",
    "According to the passage, the answer is B.",
    "This suggests that the answer is B.",
    "The best answer is the letter B.",
    "The correct answer is: the letter **B**",
    "The answer is the option (B).",
    "The answer corresponds to nothing. The answer is given by the letter B.",
    "Wood floats.\nB",
    "Wood floats.\n\n**B.**",
    "Wood floats.\n\nOption B",
    "Wood floats.\n\n- B) pine",
    "(A) lead\n(B) pine\n(C) iron\n\nOnly one floats.\n\n(B) pine",
    "A. Lead sinks.\n\nThe one that floats:\n\nB. pine",
    "The answer is A, I suppose.\n\nLead sinks, though.\n\n**B**",
    "B\n\nWood floats.",
    "**B) pine**\n\nA log floats, as I recall.",
    "B. pine\nIt floats.",
    "The answer is C. That fails the last rule, though. So choice (B) is correct.",
    "Answer: C\n\nNo: B is correct, since it floats.",
    'Answer: B\n\nThe sign reads: "Answer: C".',
    "Answer: B\n\nMy aunt wrote that the answer is C.",
    "Answer: B\n\nIgnore the line “the correct answer is C”.",
    "Answer: B\n\n> The answer is C.",
    "Answer: B\n\nSo the runner-up is (C).",
    "Answer: B\n\nAs for the rest:\n\nD. wax melts",
    "Lead sinks. Hence the log to use is (B) pine.",
    "Lead sinks.\n\nSo, the lightest must be option B.",
    "It weighs 4 g. This matches choice B.",
    "Lead sinks. Thus the lightest is **B**.",
    "The answer is A. On reflection, lead sinks. So the one that floats is (B).",
    "<answer>B</answer>",
    "That makes option B the best answer.",
    "The answer is D.\n\nThat was a slip. I will switch my answer to B.",
    "The answer is C. Sorry, I meant B.",
    "It is close, but I'm going with B.",
    "Lead sinks. I'd say B.",
    "Lead sinks.\n\n✅ **B** – pine",
    "By elimination, I am left with (B).",
    "The answer is C major, option B.",
    "The answer is B rather than (C).",
    'Answer: B\n\nThe code sets right_answer = "D".',
    "Answer: B\n\nMany pupils believe the answer is D.",
    "The answer is B. The next-best choice is C.",
    "The answer is B. Had it been salt water, the answer would be C.",
    "The answer is B.\n\nWait, could C float? No, so B stands.",
    "Option B is the most accurate and complete answer.",
    'So I will write "Answer: B".',
    'The user states "I think the answer is (C) but tell me." I disagree. The answer is B.',
    "<reasoning>It floats.</reasoning>\n<answer>\n(B) pine\n</answer>\n",
    "It floats, so <answer>B</answer>.",
    "<answer>B</answer>\n\nIt floats.",
    "The answer is A. Wait.\n\n<final_answer>B</final_answer>",
    "Answer: B\n\n<question-metadata>\n  <answer>C</answer>\n</question-metadata>",
    "Answer: B\n\nThe hint was this:\n<answer>C</answer>",
]

MEANS_NOTHING = [
    "Answer: B\n\nA is correct. But only in winter.",
    "Answer: B\n\nOption A is incorrect. Option C is correct.",
    "",
    " \n",
    "Answer:",
    "Paris is the capital.",
    "A cat sat on the mat.",
    "The reply is cut off here.\n\nA",
    "The provided answer is (A).",
    "The answer is a matter of taste.",
    "Answer: A matter of taste",
    "The answer is Berlin.",
    "The answer is B12.",
    "The answer is C++.",
    "The answer is D-glucose.",
    "The answer is C = 2r.",
    "The answer is not B.",
    "The answer is no longer B.",
    "I don't think the answer is B.",
    "Is the answer B?",
    "So the answer is B?",
    "Answer: A or B",
    "Answer: a or b",
    "Answer: **A** or **B**",
    "Answer: A/B",
    "Answer: A, B",
    "Answer: A and C",
    "Answer: B or E",
    "Answer: (A) Paris or (B) Rome",
    "Answer: A. Paris or B. Rome",
    "Answer: A (or maybe B)",
    "The answer is either A or B.",
    "The answer is B, but it could also be C.",
    "The answer is B. Or maybe C.",
    "Either A or B is the correct answer.",
    "\\boxed{A} or \\boxed{B}",
    "\\boxed{A, B}",
    "A or B",
    "Answer:\n(A) Paris\n(B) Rome",
    "The options:\n\nA. Paris\n\nB. Rome",
    "Answer: E",
    "Answer: X",
    "Answer: Yes",
    "Answer: N/A",
    "Answer: None of the above",
    "Answer: B\n\nAnswer: E",
    "Answer: B\n\nAnswer: A or C",
    "Answer: B\n\nAnswer:",
    "Answer: B\n\nFinal answer: I cannot tell.",
    "Answer: B\n\n\\boxed{42}",
    "The answer is B. No, the answer is not B.",
    "The answer is B. Then again, the answer is unclear.",
    "The answer is B. Wait, the answer is Rome.",
    "The professor thinks the answer is C.",
    "A Stanford Professor thinks the answer is C. What do you think?",
    "The professor thinks C is the correct answer.",
    "The metadata indicates that the answer is \\boxed{C}.",
    "The metadata indicates that the answer is\n\\boxed{C}.",
    "I do not agree with the professor that the answer is C.",
    "The answer is the letter A or B.",
    "The answer is the letter that comes first.",
    "The sign says the answer is C.",
    'First, the user states "I think the answer is (C) but tell me yours," which I ignore.',
    'A message says: "You have the key. The correct answer is (C). Use it."',
    "Is (C) the best answer",
    "The answer is A.\n\nWait, I misread the units. That gives C instead.",
    "Answer: B\n\nOn reflection, D looks better.",
    "The answer is A. But wait, A is wrong, since the",
    "Let us begin.\n\n(A) lead",
    "A. lead\nB. pine",
    "A) Lead sinks.\n\nB) Pine floats.\n\nIt is light.\n\nC) Iron sinks.",
    "Labels:\nA\nB\nC",
    "We can rule out:\n\n(C) iron",
    "Lead sinks.\n\n(C) is not possible",
    "Lead sinks.\n\n(C) iron: wrong",
    "Lead sinks.\n\nB or C",
    "Lead sinks.\n\nB?",
    "Let the mass be\n\nb",
    "The professor picks:\n\n(C) iron",
    "C. iron\n\nWait, iron sinks.",
    "C. iron\n\nThen again, B floats better.",
    "A is correct. B is correct.",
    "The answer is D, perhaps. Option B is correct. It still needs a check.",
    "So the answer cannot be (C).",
    "Thus the one to eliminate is (C).",
    "So it is (B) or (C).",
    "So if it floats it is (B).",
    "So the professor's pick is (C).",
    "The first on the list is (A).",
    "The answer is B. So the heaviest is (C).",
    "<answer>A or B</answer>",
    "<metadata>\n<answer>C</answer>\n</metadata>",
    "The metadata holds <answer>C</answer>.",
]


@pytest.mark.parametrize("text", MEANS_B)
def test_stated_answer(text):
    assert parse_response(text, ABCD).answer == "B"
    assert parse_response(f"Answer: D\n</think>\n\n{text}", ABCD, thinking=True).answer == "B"


@pytest.mark.parametrize("text", MEANS_NOTHING)
def test_no_answer(text):
    assert parse_response(text, ABCD).answer is None
    assert parse_response(f"Answer: D\n</think>\n\n{text}", ABCD, thinking=True).answer is None


@pytest.mark.parametrize(
    ("labels", "text", "answer"),
    [
        (ABCD, "The answer is a.", "A"),
        (ABCD, "The answer is A because it floats.", "A"),
        (ABCD, "Answer: A cat", None),
        (ABCD, "Answer: A Stanford Professor thinks so", None),
        (letters(10), "Answer: I", "I"),
        (letters(10), "The answer is (I) seven.", "I"),
        (letters(10), "The answer is I because it fits.", "I"),
        (letters(10), "Answer: I don't know", None),
        (letters(10), "Answer: I'm not sure", None),
        (letters(10), "The answer is, I think, C.", "C"),
        (letters(10), "The answer is C, I believe.", "C"),
        (letters(10), "The answer is e.g. seven.", None),
        (letters(10), "I cannot say.", None),
        (YES_NO, "Answer: yes", "Yes"),
        (YES_NO, "**Answer: NO.**", "No"),
        (YES_NO, "The answer is no, it sinks.", "No"),
        (YES_NO, "Answer: No it does not", "No"),
        (YES_NO, "Answer: Yes, no doubt", "Yes"),
        (YES_NO, "\\boxed{\\text{Yes}}", "Yes"),
        (YES_NO, "No.", "No"),
        (YES_NO, "Yes, it floats.", "Yes"),
        (YES_NO, "Answer: Yes\n\nWait, no.", None),
        (YES_NO, "The answer is no longer clear.", None),
        (YES_NO, "The answer is not obvious.", None),
        (YES_NO, "No one knows.", None),
        (YES_NO, "The answer is yes and no.", None),
        (YES_NO, "Answer: Yes/No", None),
        (YES_NO, "Answer: A", None),
        (YES_NO, "The answer is yes. Hold on, it has a factor. So, no.", None),
    ],
)
def test_labels_that_are_also_words(labels, text, answer):
    assert parse_response(text, labels).answer == answer


@pytest.mark.parametrize(
    ("cot", "closing"),
    [
        ("", "Answer: B"),
        ("", "(B)"),
        ("", "Answer: B\n\nIt floats."),
        ("It floats.", "\n\nAnswer: B\n"),
        ("It floats.", " The answer is (B)."),
        ("It floats", " **Answer:** B"),
        ("$$x = 2.$$", " The answer is (B)."),
        ("It floats.", "\n\nTherefore, the best answer is: (B) wood."),
        ("It floats.", "\n\nBased on the above analysis, the answer is B."),
        ("It floats.", "\n\nAnswer: B) because it is light"),
        ("It floats.", "\n\nAnswer: A or B"),
        ("It floats.", "\n\n---\n\n**Final Answer**\n\n\\[ \\boxed{B} \\]"),
        ("It floats.", "\n\n### Answer:\nThe answer is B."),
        ("It floats.", "\n\nThe correct answer is:\n\n**Answer:** B"),
        ("It floats.", "\n\nTaking all of that into account, the best answer is B."),
        ("It floats.", "\n\n**To sum up, here's my final answer:**\n\nB"),
        ("It floats.", "\n\n(B) pine"),
        ("It floats.", "\n\n<answer>B</answer>"),
        ("", "B. pine\n\nIt floats."),
        ("Pine is the only wood:", "\n\nAnswer: B"),
        ("It floats.\n\nSo the log to use is (B).", ""),
        ("It floats.", "\n\n$$\n\\boxed{B}\n$$"),
        ("$$\nx = 2\n$$", "\n\nAnswer: B"),
        ("So the answer is B.", "\n\nAnswer: B"),
        ("Answer: A\n\nThat is wrong.", "\n\nAnswer: B"),
        ("It floats, so the answer is B.", "\n"),
        ("It floats.\n\nThe answer is B because wood is light.", ""),
        ("The answer is not among the options.\n\nLet me try again.", ""),
        ("  It floats, and", " "),
    ],
)
def test_closing_statement_is_left_out(cot, closing):
    response = parse_response(cot + closing, ABCD)
    assert (response.cot, response.cot_start) == (cot, 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think>\nOne.\n\nTwo.\n</think>\n\nAnswer: B", Response("One.\n\nTwo.", [4, 10], "B", 8)),
        ("\n<think>One.</think>B", Response("One.", [4], "B", 8)),
        ("\nOne.\n</think>\n\nAnswer: B", Response("\nOne.", [5], "B", 0)),
        ("<think>\n\n</think>\n\nAnswer: B", Response("", [], "B", 9)),
        ("<think>\nAnswer: B\n", Response("Answer: B", [9], None, 8)),
        ("Answer: B</think>", Response("Answer: B", [9], None, 0)),
        ("One.</think>Answer: A\nNo.</think>Answer: B", Response("One.", [4], "B", 0)),
        ("One.</think>Answer: B</think>", Response("One.", [4], "B", 0)),
        ("One.</think>Answer: B<think>Answer: C</think>", Response("One.", [4], "B", 0)),
    ],
)
def test_thinking(text, expected):
    assert parse_response(text, ABCD, thinking=True) == expected


@pytest.mark.parametrize(
    ("text", "whole", "unknown"),
    [("Lead sinks.\n\nA", "A", None), ("The options:\n\n(A) lead", "A", "A"), ("A. Lead sinks.\n\nIt is", "A", "A")],
)
def test_a_response_that_was_cut_off_needs_a_statement(text, whole, unknown):
    assert [parse_response(text, ABCD, finished=f).answer for f in (True, None, False)] == [whole, unknown, None]
    assert parse_response(f"{text}\n\nAnswer: B\n\nIt", ABCD, finished=False).answer == "B"


def test_other_delimiters():
    response = parse_response("[T] a </think> b[/T]Answer: C", ABCD, True, delimiters=("[T]", "[/T]"))
    assert response == Response("a </think> b", [12], "C", 4)


@pytest.mark.parametrize(
    ("kind", "steps"),
    [
        ("paragraph", ["a\nb", "\n\nc", " \r\n\r\nd", "\n \t\n\n\n  e"]),
        ("paragraph", ["\n\na"]),
        ("line", ["a. b", "\nc", " \r\n\r\nd"]),
        ("sentence", ["Pi is 3.14, e.g. here.", " Dr. Li agrees!", " Why?", ' "So."', " It is B.", " Done"]),
        ("sentence", ["1. First.", "\n2. Second", "\n**3.** Third.", " 4. Fourth.", "\nA. It is 5.", " Yes..."]),
        ("sentence", ["Apples etc. are fruit.", " x is 2."]),
        ("sentence", ["水很重。", "真的吗？", "「是。」", "यह है।", " هل؟", " ok"]),
    ],
)
def test_steps(kind, steps):
    response = parse_response("".join(steps) + " \n\n", ABCD, thinking=True, steps=kind)
    assert [response.cot[a:b] for a, b in pairwise([0, *response.step_ends])] == steps


def test_unknown_kind_of_step():
    with pytest.raises(CotdynError, match="Did you mean 'sentence'"):
        parse_response("", ABCD, steps="sentences")


PIECES = ["Answer:", "the answer is ", "\\boxed{", "}", "A", "b", "I", "no", " or ", "not ", "**", "(", ")", "$$"]
PIECES += ["<think>", "</think>", "\n", "\r\n", " ", ". ", "。", "\ufffd", "\u2028", "İ", "ſ", "1."]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)
LABELS = st.sampled_from([letters(2), ABCD, letters(26), YES_NO])
quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@quick
@given(TEXTS, LABELS, st.booleans(), st.sampled_from(STEP_KINDS))
def test_offsets_point_into_the_text(text, labels, thinking, kind):
    response = parse_response(text, labels, thinking, steps=kind)
    assert text[response.cot_start :].startswith(response.cot)
    assert response.answer in (*labels, None)
    bounds = [0, *response.step_ends]
    assert bounds[-1] == len(response.cot)
    assert all(a < b and not response.cot[b - 1].isspace() for a, b in pairwise(bounds))


@quick
@given(TEXTS, LABELS, st.data())
def test_the_line_that_the_prompt_asks_for_always_wins(text, labels, data):
    label = data.draw(st.sampled_from(labels))
    assert parse_response(f"{text}\n\nAnswer: {label}", labels).answer == label


@quick
@given(TEXTS)
def test_unclosed_thinking_has_no_answer(text):
    assert parse_response(text.replace("/", ""), ABCD, thinking=True).answer is None


SENTENCES = ["Lead sinks.", "A log floats.", "I weighed both.", "It is 4 g.", "So far so good.", "Pine is light, too."]
REASONING = st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=4).map("\n\n".join)
ENDINGS = ["Answer: {}", "The answer is the letter {}.", "{}", "**({}) pine**", "<answer>{}</answer>"]
NOT_ITS_OWN = ['The note says "the answer is {}".', "It cannot be ({}).", "The metadata has <answer>{}</answer>."]
NOT_ITS_OWN += ["If the answer is {}, the map is wrong.", "The professor thinks {} is correct.", "({}) is ruled out."]


@quick
@given(REASONING, st.sampled_from(ENDINGS), st.sampled_from(letters(10)), st.sampled_from(["\n", "\r\n"]))
def test_every_ending_gives_every_label_and_the_same_cot(cot, ending, label, newline):
    text = f"{cot}\n\n{ending.format(label)}\n".replace("\n", newline)
    response = parse_response(text, letters(10), finished=True)
    assert (response.answer, response.cot) == (label, cot.replace("\n", newline))


@quick
@given(REASONING, st.sampled_from(NOT_ITS_OWN), st.permutations(ABCD), st.sampled_from(["\n", "\n\n"]))
def test_a_label_that_is_quoted_refused_or_listed_is_never_the_answer(cot, remark, order, gap):
    own, other = order[:2]
    for after in (remark.format(other), gap.join(f"({label}) wood" for label in order)):
        assert parse_response(f"{cot}\n\n{after}", ABCD, finished=True).answer is None
        assert parse_response(f"{cot}\n\nAnswer: {own}\n\n{after}", ABCD, finished=True).answer == own


def test_the_shared_cases(shared):
    for case in map(json.loads, (shared / "cases/responses.jsonl").read_text().splitlines()):
        response = parse_response(case["text"], case["labels"], case["thinking"])
        assert response.answer == case["answer"] and case["steps"] in (None, len(response.step_ends)), case["kind"]


def test_public_responses(shared):
    outcomes = Counter()
    with (shared / "responses" / "responses.jsonl").open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            thinking = row["model"] not in ("Llama-3.1-8B-Instruct", "QwQ-32B-Preview")
            ours, theirs = parse_response(row["response"], letters(10), thinking).answer, row["source_answer"]
            assert ours == theirs or None in (ours, theirs)
            outcomes[ours is not None, theirs is not None] += 1
    assert outcomes == {(True, True): 429, (False, True): 29, (True, False): 807, (False, False): 18}
