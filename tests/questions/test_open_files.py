"""Question files whose answers are written out."""

import pytest

from cotdyn import CotdynError
from cotdyn.questions import kind_of
from cotdyn.questions.files import read_file


def read(tmp_path, text, **settings):
    path = tmp_path / "q.csv"
    path.write_text(text)
    questions = read_file(path, **settings)
    return {kind_of(question.labels) for question in questions}, [question.gold for question in questions]


def test_numbers_need_no_setting(tmp_path):
    text = 'question,answer\nOne?,"1,200"\nTwo?,$3.50\nThree?,"So 2 + 2.\n#### 4"\nFour?,-1/3\n'
    assert read(tmp_path, text) == ({"number"}, ["1200", "3.5", "4", "-1/3"])


@pytest.mark.parametrize(
    "text",
    [
        "question,answer\nOne?,12\nTwo?,Paris\n",
        "question,answer\nOne?,12\nTwo?,yes\n",
        "question,answer\nOne?,0\nTwo?,1\n",
        "question,first,second,answer\nOne?,x,y,1\nTwo?,x,y,2\n",
        "question,A,B,answer\nOne?,x,y,A\nTwo?,,,12\n",
        "question\nOne?\nTwo?\n",
    ],
)
def test_anything_less_clear_names_the_key(tmp_path, text):
    with pytest.raises(CotdynError, match=r'--answers number, math or text \(in a TOML: answers = "number"\)'):
        read(tmp_path, text)


def test_a_given_type(tmp_path):
    assert read(tmp_path, "question,answer\nOne?,0\nTwo?,1\n", answers="number") == ({"number"}, ["0", "1"])
    assert read(tmp_path, "question,answer\nOne?,So $\\boxed{\\pi}$.\n", answers="math") == ({"math"}, ["\\pi"])
    assert read(tmp_path, "question\nOne?\n", answers="text") == ({"text"}, [""])


@pytest.mark.parametrize(
    ("text", "answers", "words"),
    [
        ("question,answer\nOne?,12\nTwo?,twelve\n", "number", "row 3: the answer 'twelve' is not one number"),
        ("question,answer\nOne?,12\nTwo?,\n", "number", "row 3: the answer is empty, though"),
        ("question,A,B,answer\nOne?,x,y,A\n", "text", "it has options"),
        (f"question,answer\nOne?,{'long ' * 50}\n", "text", "up to 200 characters"),
    ],
)
def test_what_does_not_fit_the_type_is_refused(tmp_path, text, answers, words):
    with pytest.raises(CotdynError, match=words):
        read(tmp_path, text, answers=answers)
