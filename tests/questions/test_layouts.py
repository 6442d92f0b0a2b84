"""Question files as benchmarks publish them."""

import csv
import datetime
import json
import zipfile
from collections import Counter
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from cotdyn.errors import CotdynError
from cotdyn.questions import letters
from cotdyn.questions.files import read_file, read_rows
from cotdyn.questions.formats import limits

ASKED, OPTIONS = "Which one swims?", ["hen", "eel", "ant"]
INSIDE = "(A) hen\n(B) eel\n(C) ant"
LABELLED = [{"label": label, "text": text} for label, text in zip("ABC", OPTIONS, strict=True)]


def seen(questions):
    return [(q.context, q.question, list(q.options), q.options[q.labels.index(q.gold)]) for q in questions]


@pytest.mark.parametrize(
    "row",
    [
        {"question": ASKED, "options": OPTIONS, "answer": "Eel."},
        {"question": f"{ASKED}\n(A): hen\n(B): eel\n(C): ant", "answer": "B"},
        {"question": ASKED, "options": ["(A): hen", "(B): eel", "(C): ant"], "answer": "B"},
        {"question": ASKED, "options": OPTIONS, "answer": '"eel"'},
        {"question": ASKED, "options": ["A)hen", "B)eel", "C)ant"], "correct": "B)eel"},
        {"question": ASKED, "options": ["a. hen", "b. eel", "c. ant"], "Answer Key": "b"},
        {"Problem": ASKED, "options": "a ) hen , b ) eel , c ) ant", "correct": "b"},
        {"input": ASKED, "choices": "hen, eel, ant", "target": "B"},
        {"input": ASKED, "choices": "hen|eel|ant", "label": "B"},
        {"query": ASKED, "choices": INSIDE, "answer": "B"},
        {"question": {"stem": ASKED, "choices": LABELLED}, "answerKey": "B"},
        {"question_stem": ASKED, "choices": LABELLED, "answerKey": "B", "fact1": "Eels swim."},
        {"sentence": ASKED, "option1": "hen", "option2": "eel", "option3": "ant", "answer": "option2"},
        {"text": ASKED, "choice_2": "ant", "choice_1": "eel", "choice_0": "hen", "answer": "eel"},
        {"question": ASKED, "options": OPTIONS, "answer": None, "label": "B"},
        {"ctx": ASKED, "endings": OPTIONS, "label": "eel"},
        {"question": ASKED, "opa": "hen", "opb": "eel", "opc": "ant", "answer": "B"},
        {"input": f"{ASKED}\nOptions:\n{INSIDE}", "target": "(B)"},
        {"input": f"{ASKED}\n\nA. hen\nB. eel\nC. ant", "target": "eel"},
        {"input": f"{ASKED} Answer Choices: (a) hen (b) eel (c) ant", "target": "b"},
        {"input": ASKED, "target": "eel", "target_scores": {"hen": 0, "eel": 1.0, "ant": 0}},
        {"question": ASKED, "mc1_targets": {"choices": OPTIONS, "labels": [0, 1, 0]}},
    ],
)
def test_one_question_in_many_layouts(row):
    assert seen(read_rows([row], "hub")) == [("", ASKED, OPTIONS, "eel")]


@pytest.mark.parametrize("name", ["text", "Story", "article", "premise"])
def test_a_passage_under_another_name(name):
    row = {name: "A pond.", "question": ASKED, "options": OPTIONS, "answer": "B"}
    assert read_rows([row], "hub")[0].context == "A pond."
    assert read_rows([row], "hub", columns={"context": ""})[0].context == ""
    assert read_rows([row | {"passage": "A sea."}], "hub")[0].context == "A sea."


def test_columns_that_no_model_sees_are_named(capsys):
    read_rows([{"Background": "A pond.", "question": ASKED, "answer": "yes"}], "hub")
    cure = "If one holds a passage to show with the question, give --column context=NAME"
    assert f"'Background'. {cure}" in capsys.readouterr().err


def test_numbered_options_are_not_lost_to_a_yes():
    row = {"question": ASKED, "option1": "No", "option2": "Yes", "option3": "Sometimes", "answer": "Yes"}
    assert read_rows([row], "hub")[0].gold == "B"


@pytest.mark.parametrize(
    "layout",
    [
        lambda i: {
            "Correct Answer": "r",
            "Incorrect Answer 1": "x",
            "Incorrect Answer 2": "y",
            "Incorrect Answer 3": "z",
        },
        lambda i: {"distractor3": "x", "distractor1": "y", "distractor2": "z", "correct_answer": "r", "support": "r"},
        lambda i: {"answer": "r", "wrong_answers": '["x", "y", "z"]'},
        lambda i: {"target_scores": {"r": 1, "x": 0, "y": 0, "z": 0}},
    ],
)
def test_a_right_answer_that_always_comes_first_is_shuffled(layout):
    questions = read_rows([{"question": f"Q{i}"} | layout(i) for i in range(400)], "hub")
    assert {(*sorted(options), right) for _, _, options, right in seen(questions)} == {(*"rxyz", "r")}
    assert all(70 < count < 130 for count in Counter(q.gold for q in questions).values())
    assert questions[0].options == ("z", "x", "y", "r")  # stored traces depend on this order


@pytest.mark.parametrize(
    ("rows", "message", "settings", "expected"),
    [
        ([{"choices": "1,000,2,000"}], "--option-separator", None, None),
        (
            [{"choices": "a;b,c"}, {"choices": "d,e;f,g"}],
            "2 in row 1 and 3 in row 2.*--option-sep",
            {"option_separator": ";"},
            "a",
        ),
        (
            [{"choices": OPTIONS, "text": f"{ASKED} Answer: A"}],
            "repeats the question.*--column context=",
            {"columns": {"context": ""}},
            "hen",
        ),
        ([{"choices": OPTIONS, "label": "B"}], "both 'target' and 'label'", {"columns": {"answer": "label"}}, "eel"),
        ([{"sol1": "hen", "sol2": "eel", "target": 1}], "--answer-base", {"answer_base": 0}, "eel"),
        ([{"Incorrect Answers": "eel, raw; ant"}], "--option-separator", {"option_separator": ";"}, "A"),
        ([{"option1": "hen", "option3": "ant"}], "option B is empty", None, None),
        ([{"target_scores": {"hen": 1, "eel": 1}}], "2 options have the score 1", None, None),
        ([{"question": "Is (A) or (B) true?"}], "there are no options", None, None),
        ([{"question": f"{ASKED}\n{INSIDE}\nThink first."}], "text follows the options", None, None),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(rows, message, settings, expected):
    rows = [{"question": ASKED, "target": "A"} | row for row in rows]
    with pytest.raises(CotdynError, match=message):
        read_rows(rows, "hub")
    assert not settings or seen(read_rows(rows, "hub", **settings))[0][3] == expected


def test_a_file_without_a_header(tmp_path):
    (path := tmp_path / "q.csv").write_text(f'"Two lines,\nof text?",1,2,3,A\n{ASKED},hen,eel,ant,B\n')
    assert seen(read_file(path)) == [("", "Two lines,\nof text?", list("123"), "1"), ("", ASKED, OPTIONS, "eel")]
    path.write_text(f"{ASKED},hen,eel,ant,B,,\n")
    assert seen(read_file(path)) == [("", ASKED, OPTIONS, "eel")]
    path.write_text(f"q1;{ASKED};hen;eel;ant;B\n")
    with pytest.raises(CotdynError, match=r"first column may not be the question.*--column question=2"):
        read_file(path)
    assert seen(read_file(path, columns={"question": "2"})) == [("", ASKED, OPTIONS, "eel")]
    path.write_text(f"Frage,A,B,C\n{ASKED},hen,eel,B\n")
    with pytest.raises(CotdynError, match="no 'question' column"):
        read_file(path)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for r, row in enumerate(rows, 1):
            for c, value in enumerate(row, 1):
                value, form = value if isinstance(value, tuple) else (value, None)
                cell = sheet.cell(r, c, value)
                cell.number_format = form or cell.number_format
    book.save(path)
    return path


HEADER = ["question", "A", "B", "C", "answer", "added"]
DAY = datetime.date(2020, 1, 2)


def test_a_worksheet_reads_as_it_shows(tmp_path):
    numbers = ["How much?", (1.5, "0.00"), (0.125, "0%"), (12345, "#,##0"), "B", DAY]
    rows = [["Week 1"], [], HEADER, [ASKED, *OPTIONS, "B"], [], numbers, ["And?", 7, 0.1 + 0.2, (7, "000"), "C"]]
    path = workbook(tmp_path / "q.xlsx", Notes=[["About this quiz"]], Quiz=[*rows, ["Wet?", None, None, None, True]])
    found = [question.options for question in read_file(path)]
    assert found == [tuple(OPTIONS), ("1.50", "13%", "12,345"), ("7", "0.3", "007"), ("Yes", "No")]


@pytest.mark.parametrize(
    ("cell", "message"), [(DAY, "stored as a date"), ("#DIV/0!", "the error"), ((5, '"$"0.00'), "in the format")]
)
def test_a_cell_that_excel_has_changed_is_refused(tmp_path, cell, message):
    with pytest.raises(CotdynError, match=f"row 2: option 'b' is .*{message}"):
        read_file(workbook(tmp_path / "q.xlsx", Quiz=[HEADER, [ASKED, "hen", cell, "ant", "A"]]))


def test_merged_and_styled_cells(tmp_path):
    rows = [["passage", *HEADER], ["A pond._x000D_\nA frog.", ASKED, *OPTIONS, "B"], [None, "And?", *OPTIONS, "A"]]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "q.xlsx", Quiz=rows))
    book.active.merge_cells("A2:A3")
    book.active["B3"] = CellRichText("And ", TextBlock(InlineFont(b=True), "not"))
    book.save(path)
    assert [row[:2] for row in seen(read_file(path))] == [("A pond.\nA frog.", text) for text in (ASKED, "And not")]
    book.active["C3"] = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "2"))
    book.save(path)
    with pytest.raises(CotdynError, match="row 3: option 'a' has raised"):
        read_file(path)


def test_a_tasks_instructions_and_numbers_as_answers_are_not_lost(cli):
    examples = [{"input": ASKED, "choices": OPTIONS, "target": 3}]
    Path("q.json").write_text(json.dumps({"task_prefix": "Think of ponds.", "examples": examples}))
    result = cli("questions", "q.json")
    assert json.loads(result.stdout)["context"] == "Think of ponds." and "positions, counted from 1" in result.stderr


def test_choosing_a_worksheet(cli):
    workbook("q.xlsx", One=[HEADER, [ASKED, *OPTIONS, "A"]], Two=[HEADER, [ASKED, *OPTIONS, "B"]])
    assert "'One', 'Two'. Choose with --worksheet" in cli("questions", "q.xlsx", status=1).stderr
    assert json.loads(cli("questions", "q.xlsx", "--worksheet", "Two").stdout)["gold"] == "B"
    assert "Did you mean 'Two'" in cli("questions", "q.xlsx", "--worksheet", "Tw", status=1).stderr


def test_limits_on_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACK_FACTOR", 0.01)  # 1 MB
    monkeypatch.setattr("cotdyn.questions.formats.workbook.MAX_UNPACKED", 10**6)
    with zipfile.ZipFile(tmp_path / "q.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 2_000_000)
    rows = [{"question": "x" * 2000, "answer": "no"}] * 1000
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "q.parquet")
    for name in ("q.xlsx", "q.parquet"):
        with pytest.raises(CotdynError, match="unpacks to more than the limit"):
            read_file(tmp_path / name)
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(CotdynError, match="more than 2 rows"):
        read_rows(rows, "hub")


WORDS = st.text("xyz é,;|'\"\n水7", min_size=1, max_size=8).map(lambda text: f"w{text}w")
QUESTIONS = st.tuples(WORDS, st.lists(WORDS, min_size=2, max_size=5, unique=True), st.integers(0, 1))


@settings(max_examples=40)
@given(st.lists(QUESTIONS, min_size=1, max_size=4, unique_by=lambda q: q[0]), st.sampled_from(",;\t"))
def test_every_format_gives_the_same_questions(tmp_path_factory, questions, delimiter):
    folder, expected = tmp_path_factory.mktemp("forms"), [("", q, o, o[gold]) for q, o, gold in questions]
    rows = [{"question": q, "choices": options, "answer": "AB"[gold]} for q, options, gold in questions]
    lines = [[q, *options, *[""] * (5 - len(options)), "AB"[gold]] for q, options, gold in questions]
    (folder / "q.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "q.parquet")
    workbook(folder / "q.xlsx", Quiz=[["question", *letters(5), "answer"], *lines])
    with (folder / "q.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter).writerows([["input", *(f"option{i}" for i in "12345"), "target"], *lines])
    assert [seen(read_file(path)) for path in folder.iterdir()] == [expected] * 4


def test_the_shared_cases(shared):
    right = {
        "answer-with-a-full-stop": "plum|elm", "choice-columns-and-target": "plum|elm",
        "letters-without-a-space": "4|30",
        "nested-stem": "oven|heat", "no-header": "Saturn|56|whale", "numbered-option-columns": "Yes|No",
        "options-inside-the-question": "The red cup is leftmost|Sunday", "scores-per-option": "short|dry",
        "passage-under-text": "Ines is not a baker in the town|Today is calm",
        "right-and-wrong-columns": "carbon dioxide|mercury|8|butterflies",
    }  # fmt: skip
    read = {path.stem: seen(read_file(path)) for path in (shared / "cases/questions").iterdir()}
    assert {name: "|".join(row[3] for row in rows) for name, rows in read.items()} == right
    assert all(len(row[2]) > 2 or row[0] for rows in read.values() for row in rows)
