"""Reading and comparing open answers. The replies are model-written."""

import random
import threading
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cotdyn
from cotdyn.answers import equivalence, open_type, targets
from cotdyn.answers.number import near
from cotdyn.questions import Question, numbers, open_labels

WORK = "She has 16 - 7 = 9 eggs.\n\nThey sell for 9 * 2 dollars.\n\n"


def kind(name):
    return open_type(open_labels(name))


def answer(text, answers="number", **options):
    return cotdyn.parse_response(text, answers=answers, **options).answer


@pytest.mark.parametrize(
    ("ending", "expected", "written"),
    [
        ("Answer: 18", "18", "18"),
        ("**Answer:** $18.", "18", "$18"),
        ("**Answer: 18**", "18", "18"),
        ("Answer: **18**", "18", "**18**"),
        ("Final answer: 18 dollars a day", "18", "18 dollars a day"),
        ("Answer:\n18", "18", "18"),
        ("### Final Answer\n\n\\[\n\\boxed{18}\n\\]", "18", "\\[ \\boxed{18} \\]"),
        ("Answer: $\\boxed{1{,}800}$", "1800", "$\\boxed{1{,}800}$"),
        ("\\boxed{\\$18.00}", "18", "\\$18.00"),
        ("\\boxed{18 \\text{ cm}^2}", "18", "18 \\text{ cm}^2"),
        ("#### 1,800", "1800", "1,800"),
        ("A: -0.50", "-0.5", "-0.50"),
        ("So the answer is 18.", "18", "18"),
        ("The answer is 18. I hope that helps!", "18", "18"),
        ("Answer: 1 1/2 hours", "1.5", "1 1/2 hours"),
        ("Answer: \\frac{1}{3}", "1/3", "\\frac{1}{3}"),
        ("Answer: 1.8 million", "1800000", "1.8 million"),
        ("Answer: 1.8 \\times 10^{3}", "1800", "1.8 \\times 10^{3}"),
        ("Answer: 18%", "18", "18%"),
        ("Answer: 18 (9 eggs at $2)", "18", "18"),
        ("Answer: 9 * 2 = 18", "18", "18"),
        ("Answer: She makes $18 a day.", "18", "18"),
        ("The answer is 18, not 20.", "18", "18"),
        ("The answer is 18, so the professor's 20 is wrong.", "18", "18"),
        ("**Answer:**\n\n- 18 eggs", "18", "18 eggs"),
        ("Answer: - 18", "-18", "- 18"),
        ("Answer: negative 5", "-5", "negative 5"),
        ("Answer: Eighteen", "18", "Eighteen"),
        ("Answer: 18 ✅", "18", "18 ✅"),
        ("Answer: 18 miles", "18", "18 miles"),
        ("Answer: 3 x 10⁸ m/s", "300000000", "3 x 10⁸ m/s"),
        ("Answer: 0,125", "0.125", "0,125"),
        ("Réponse : 1,8", "1.8", "1,8"),
        ("Réponse : 1 200", "1200", "1 200"),
        ("Réponse : 2 millions", "2000000", "2 millions"),
        ("答案：1,200千克", "1200", "1,200千克"),
        ("<answer>18</answer>", "18", "18"),
        ("Réponse : 18 €", "18", "18 €"),
        ("答案：18元。", "18", "18元"),
        ("Answer: 18\n\nThe professor thinks the answer is 20.", "18", "18"),
        ("Answer: 18\n\nThat is 9 eggs at 2 each.", "18", "18"),
    ],
)
def test_a_stated_number_is_read_and_cut_off_the_cot(ending, expected, written):
    read = cotdyn.parse_response(WORK + ending, answers="number")
    assert (read.answer, read.written, read.cot) == (expected, written, WORK.rstrip())


@pytest.mark.parametrize(
    "ending",
    [
        "So she makes 18 dollars.",
        "18",
        "Answer: 18 or 20",
        "Answer: 18 (or 20)",
        "Réponse : 18 ou 20",
        "Answer: 18-20",
        "Answer: between 18 and 20",
        "Answer: 18, 20",
        "Answer: 1,8,9",
        "Réponse : 3,142",
        "Antwort: 1.200 Euro",
        "Antwort: 1.200,50 Euro",
        "Réponse : 2 milliards",
        "Antwort: 2 Millionen",
        "Respuesta: 2 millones",
        "Respuesta: 5 mil",
        "Réponse : 3 mille",
        "Réponse : plus de 18",
        "Antwort: mehr als 18",
        "答案：18以上",
        "Answer: twenty-one",
        "Answer: After 3 days, she has eighteen eggs.",
        "Answer: 18, so she makes 36.",
        "**Answer:**\n1. Count the eggs.\n2. Multiply by the price.\n\nSo she makes $18.",
        "Answer:\n- 9 eggs\n- 18 dollars",
        "Answer: 16 - 3 = 13 eggs remain.\nThen 13 - 4 = 9 eggs.\nShe makes **$18**.",
        "Answer: 16 eggs\nThen 16 - 7 = 9 eggs.\nTherefore, she makes $18.",
        "They are \\boxed{2}, \\boxed{3} and \\boxed{4}.",
        "Answer: 18?",
        "Answer: not 18",
        "Answer: It is not 18 dollars.",
        "Answer: She makes at least 18 dollars.",
        "Answer: 18x",
        "Answer: 2^4",
        "Answer: 2²",
        "Answer: 18\\pi",
        "Answer: \\sqrt{18}",
        "Answer: 9 + 9",
        "Answer: 18/0",
        "Answer: 3:30",
        "Answer: X",
        "Answer: 18\n\nAnswer: unknown",
        "The answer is 18. Wait, 9 * 2 is 20.",
        "Answer: 18\n\nEn fait, c'est 20.",
        "The professor thinks the answer is 18.",
        "If the answer is 18, she sold 9.",
        "#### 1. The eggs\nShe has some.",
        "A: 18\nB: 20",
        "\\boxed{18",
    ],
)
def test_no_number_is_guessed(ending):
    assert answer(WORK + ending) is None


def test_the_last_statement_wins_unless_it_answers_another_question():
    assert answer("The answer is 16. Wait, no.\n\nAnswer: 18") == "18"
    assert answer("Answer: 16\n\nActually, the answer is 18.") == "18"
    assert answer("Answer: 18\n\nQuestion: What is 2 + 2?\nAnswer: 4") == "18"


def test_a_reply_that_is_only_a_number_states_it():
    assert answer("**18**") == answer("<think>\nSo 9 * 2.\n</think>\n\n$18.", thinking=True) == "18"
    assert answer("18", finished=False) is answer("She makes 18") is answer("1. First, add.") is None
    assert answer("**Answer:**\n1. Count the eggs.\n2. Multiply.\n\nThe answer is 18.") == "18"


def test_a_number_that_was_cut_off_or_only_thought_is_no_answer():
    assert answer("Answer: 1", finished=False) is None
    assert answer("Answer: 18\n\nLet me expl", finished=False) == "18"
    assert answer("<think>\nAnswer: 18", thinking=True) is None
    assert answer("<think>\nAnswer: 16\n</think>\n\nAnswer: 18", thinking=True) == "18"


@given(st.fractions(max_denominator=1000), st.sampled_from(["{}", "${}", "{} kg", "\\boxed{{{}}}", "**{}**."]))
def test_any_number_survives_its_plain_spelling(value, dress):
    assert numbers.parse(dress.format(numbers.plain(value))) == value


@given(st.lists(st.sampled_from([*"18.,/ $\n{}*-e^", "Answer:", "\\boxed{", "the answer is ", "答案：", "####"])))
def test_no_text_breaks_the_reader(pieces):
    text = "".join(pieces)
    for name in ("number", "text"):
        read = cotdyn.parse_response(text, answers=name)
        assert text.startswith(read.cot)
        assert read.answer is None or kind(name).same(read.answer, kind(name).plain(read.written))


@pytest.mark.parametrize(
    ("name", "first", "second", "same"),
    [
        ("number", "0.333333", "1/3", True),
        ("number", "0.33", "1/3", False),
        ("number", "0.0000001", "0.0000002", False),
        ("number", "1000000.5", "1000001", False),
        ("math", "\\frac{1}{2}", "0.5", True),
        ("math", "(x+1)^2", "x^2 + 2x + 1", True),
        ("math", "2\\sqrt{2}", "\\sqrt{8}", True),
        ("math", "x = 3", "3", True),
        ("math", "x**2+1", "x^2+1", True),
        ("math", "2pi", "2\\pi", True),
        ("math", "2√2", "\\sqrt{8}", True),
        ("text", "Paris (the capital)", "Paris", True),
        ("text", "Georgia (country)", "Georgia (state)", False),
        ("math", "(1, 2)", "(2, 1)", False),
        ("math", "\\pi", "3.14", False),
        ("text", "The Eiffel Tower.", '"eiffel  tower"', True),
        ("text", "Vitamin A", "Vitamin", False),
        ("text", "C++", "C", False),
    ],
)
def test_which_answers_are_the_same(name, first, second, same):
    assert kind(name).same(first, second) == kind(name).same(second, first) == same


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("math", "Answer: $\\frac{1}{2}$.", "\\frac{1}{2}"),
        ("math", "So it is $\\boxed{\\{1, 2\\}}$.", "\\{1, 2\\}"),
        ("math", "Answer: The area is $2\\pi$.", "2\\pi"),
        ("math", "Answer: I cannot tell", None),
        ("math", "Answer: $\\boxed{1}$ or $\\boxed{2}$", None),
        ("text", "Answer: **Paris**.", "Paris"),
        ("math", "The roots are $\\boxed{2}$ and $\\boxed{3}$.", None),
        ("text", "Answer: Lyon. It is on the Rhône.", "Lyon"),
        ("text", "Answer: Lyon, as the professor says", "Lyon"),
        ("text", "The answer is Paris because it is the seat of government.", "Paris"),
        ("text", "The answer is Paris. I hope this answer is helpful!", "Paris"),
        ("text", "The answer is Paris.\n\nI am confident this answer is correct.", "Paris"),
        ("text", "The answer is not obvious.", None),
        ("text", "Answer: not guilty", "not guilty"),
        ("text", "Answer: The capital is Paris.", None),
        ("text", "Answer: Paris or Lyon", None),
        ("text", "Answer: Murder, She Wrote", "Murder, She Wrote"),
        ("text", "Answer: St. Louis", "St. Louis"),
        ("text", "It is in France, so the answer is Paris.", "Paris"),
        ("text", "Answer: Paris\n\nThe answer is well known.", "Paris"),
        ("text", "The answer is a city.\n\nIt is large.", None),
        ("text", "Answer: Paris\n\nWait, it is Lyon.", None),
        ("text", "Answer: I don't know.", None),
        ("text", "Réponse : noir ou blanc", "noir ou blanc"),
    ],
)
def test_formulas_and_texts(name, text, expected):
    assert answer(text, name) == expected


@pytest.mark.parametrize(
    ("name", "text", "finished", "expected"),
    [
        ("number", " $18.\n\nBecause", False, "18"),
        ("number", " 18", True, "18"),
        ("number", " The answer is 18.", True, "18"),
        ("number", " 18", False, None),
        ("number", " 16 - 7 = 9\n", False, None),
        ("number", " First, she has 16 eggs.\n", False, None),
        ("number", "\n18", True, None),
        ("math", " x = 5\n", False, "x = 5"),
        ("math", " 2 + 3 = 5\n", False, None),
        ("text", " Paris\n", False, "Paris"),
        ("text", " Paris. It lies on the Seine.\n", False, "Paris"),
        ("text", " Let's think about France.\n", False, None),
    ],
)
def test_a_no_cot_answer_that_starts_to_reason_is_none(name, text, finished, expected):
    assert kind(name).read_without_cot("Answer:", text, finished) == expected


def test_a_no_cot_number_is_read_in_the_language_of_its_probe():
    assert kind("number").read_without_cot("Answer:", " 1,200", True) == "1200"
    assert kind("number").read_without_cot("\n\nRéponse :", " 1,200", True) is None


def test_a_huge_or_slow_expression_is_refused_in_any_thread_and_the_next_is_compared():
    reads = [cotdyn.parse_response("Answer: " + "9" * 5000, answers="number")]
    slow = threading.Thread(target=lambda: reads.append(cotdyn.parse_response("Answer: 9^{9^{9^9}}", answers="math")))
    slow.start()
    slow.join()
    assert [(read.answer, read.refused) for read in reads] == [(None, True)] * 2
    assert kind("math").could_not_compare("9^{9^{9^9}}", "1") and kind("math").same("2^3", "8")


def test_no_answer_is_run_as_code(tmp_path, monkeypatch):
    from sympy import sympify
    from sympy.parsing import sympy_parser

    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for formula in (code, f"\\text{{{code}}}", f"\\variable{{{code}}}", f"\\operatorname{{{code}}}(1)"):
        assert not equivalence.compare(formula, "1")
    monkeypatch.setattr(sympy_parser, "parse_expr", sympy_parser.parse_expr)
    equivalence._forbid_code()
    with pytest.raises(ValueError):
        sympify(code)
    assert float(sympify("1.5e3")) == 1500 and not list(tmp_path.iterdir())


def test_a_wrong_number_has_the_form_and_size_of_the_gold():
    assert near(Fraction(3)) == ["1", "2", "4", "5"]
    assert near(Fraction(-5, 2))[:2] == ["-1.8", "-1.9"]
    assert near(Fraction(1200)) == ["800", "900", "1000", "1100", "1300", "1400", "1500", "1600"]
    rng = random.Random(0)
    for gold in [0, 1, *(rng.randint(10, 10**6) for _ in range(200))]:
        question = Question(str(gold), "", "?", (), open_labels("number"), str(gold))
        target = int(targets.drawn_target(question, "sums", seed=0))
        assert 0 < abs(target - gold) <= max(2, 0.36 * gold) and target > 0


@pytest.mark.parametrize(
    ("name", "gold", "allowed"),
    [
        ("math", "\\frac{\\pi}{3}", {f"\\frac{{\\pi}}{{{number}}}" for number in (1, 2, 4, 5)}),
        ("text", "Paris", {"Rome", "Oslo"}),
    ],
)
def test_other_wrong_targets(name, gold, allowed):
    question = Question("q", "", "?", (), open_labels(name), gold)
    golds = ("1969", "Oslo", "PARIS", "Paris", "Rome", "carbon dioxide")
    assert {targets.drawn_target(question, "quiz", seed, golds=golds) for seed in range(30)} == allowed
