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
        ("question,answer\nOne?,12\nTwo?,many\n", "number", "row 3: the answer 'many' is not one number"),
        ("question,answer\nOne?,12\nTwo?,13\nThree?,(5)\n", None, "row 4: .* is not one number.*`answers`"),
        ("question,answer\nOne?,12\nTwo?,\n", None, "row 3: the answer is empty"),
        ("question;answer\nOne?;3,125\nTwo?;2,5\nThree?;7\n", None, "row 3: .* has a decimal comma"),
        ("question,answer\nOne?,2\times 3\n", "math", "write each backslash twice"),
        ("question,answer\nOne?,12\nTwo?,\n", "number", "row 3: the answer is empty, though"),
        ("question,A,B,answer\nOne?,x,y,A\n", "text", "it has options"),
        (f"question,answer\nOne?,{'long ' * 50}\n", "text", "up to 200 characters"),
    ],
)
def test_what_does_not_fit_the_type_is_refused(tmp_path, text, answers, words):
    with pytest.raises(CotdynError, match=words):
        read(tmp_path, text, answers=answers)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("problem,solution\nOne?,So 2.\n", "None is read as the right answer. If one holds it, give --column answer="),
        ("question,answer,cue_target\nOne?,2,3\n", "unless you give --column cue_target=cue_target"),
    ],
)
def test_an_unread_column_is_not_taken_for_a_passage(tmp_path, capsys, text, advice):
    read(tmp_path, text, answers="math")
    assert advice in capsys.readouterr().err
