import json
import re
import tomllib
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from cotdyn.errors import CotdynError
from cotdyn.questions import YES_NO, Question, letters
from cotdyn.questions.files import read_file, read_rows
from cotdyn.questions.formats.limits import MAX_BYTES

CLEAN = 'id,context,question,A,B,C,answer\n007,,Which is a café?,None,NA,1.50,C\nq2,"One,\n""two""",Which?,x,y,,A\n'
QUESTIONS = [
    Question("007", "", "Which is a café?", ("None", "NA", "1.50"), letters(3), "C"),
    Question("q2", 'One,\n"two"', "Which?", ("x", "y"), letters(2), "A"),
]
ROWS = [
    {"id": q.id, "context": q.context or None, "question": q.question, "choices": list(q.options), "answer": q.gold}
    for q in QUESTIONS
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="q.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path, **settings)

    return read


def delimited_by(delimiter):
    return re.sub(",(?!\n)", delimiter, CLEAN)


def rows_of(*pairs):
    return [{"question": f"Q{i}", "options": options, "answer": answer} for i, (options, answer) in enumerate(pairs)]


SAVED = {
    "clean.csv": CLEAN,
    "bom.CSV": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + delimited_by(";"),
    "spaces.csv": delimited_by(", "),
    "tabs.tsv": delimited_by("\t"),
    "title.csv": '"Quiz, week 1; answer\nQuestion,,,,,,\n\n' + CLEAN,
    "empty-rows.csv": CLEAN.replace("C\nq2", "C\n\n,,,,,,\n  \nq2") + "\n\n",
    "empty-column.csv": re.sub("(answer|C|A)\n", r"\1,\n", CLEAN),
    "index.csv": "," + CLEAN.replace("\n007", "\n0,007").replace("\nq2", "\n1,q2"),
    "headers.csv": CLEAN.replace("context,question,A,B,C,answer", "Passage, Question ,a,Option B,choice_c,ANSWER"),
    "labels.csv": CLEAN.replace(",C\n", ", (c) \n").replace(",A\n", ",A. x\n"),
    "texts.csv": CLEAN.replace(",C\n", ",1.50\n").replace(",A\n", ",X\n"),
    "list.json": json.dumps(ROWS, indent=1).replace('"1.50"', "1.50"),
    "wrapped.json": json.dumps({"version": 1, "questions": ROWS}),
    "lines.json": LINES,
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n").replace('"question"', '"Question"', 1),
}


@pytest.mark.parametrize("name", SAVED)
def test_ways_of_saving(read, name):
    assert read(SAVED[name], name) == QUESTIONS


def test_parquet_and_rows(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "q.parquet")
    assert read_file(tmp_path / "q.parquet") == read_rows(iter(ROWS), "hub") == QUESTIONS


@pytest.mark.parametrize(
    "options",
    [
        '["None", "007", 1.50]',
        "[None, '007', 1.50]",
        ["(A)None", "(B) 007", "(C) 1.50"],
        ["A. None", "B. 007", "C. 1.50"],
        "('None', \"007\", '1.50',)",
        "['None' '007'\n '1.50']",
        "{'label': array(['A', 'B', 'C'], dtype=object), 'text': array(['None', '007', '1.50'], dtype=object)}",
        {"label": ["A", "B", "C"], "text": ["None", "007", "1.50"]},
        [{"label": "A", "text": "None"}, {"label": "B", "text": "007"}, {"label": "C", "text": "1.50"}],
        {"B": "007", "A": "None", "C": "1.50", "D": None},
    ],
)
def test_forms_of_options(options):
    [question] = read_rows(rows_of((options, "B")), "hub")
    assert (question.options, question.gold) == (("None", "007", "1.50"), "B")


XYZ = ["x", "y", "z"]


@pytest.mark.parametrize(
    ("pairs", "base", "golds"),
    [
        ([(XYZ, 0), (XYZ, 2)], None, "AC"),
        ([(XYZ, "1"), (XYZ, 3.0)], None, "AC"),
        ([(XYZ, 1), (XYZ, 2)], 0, "BC"),
        ([(XYZ, 1), (XYZ, 2)], 1, "AB"),
        ([([2, 4, 8], 2)], 1, "B"),
        ([([2, 4, 8], 2), (XYZ, 0)], None, "CA"),
        ([([2, 4, 8], 2), ([10, 20], 20)], None, "AB"),
        ([(["B", "A"], "A"), (XYZ, "C")], None, "AC"),
        ([(["B", "A"], "A"), (XYZ, "z")], None, "BC"),
        ([(["B", "A"], "(A)")], None, "A"),
        ([(["Co", "CO"], "CO")], None, "B"),
        ([(["tea", "cafe\u0301"], "Café")], None, "B"),
        ([(["B. Obama", "A. Lincoln"], "A. Lincoln")], None, "B"),
        ([(["True", "False"], False)], None, "B"),
        ([({"label": ["1", "2", "3"], "text": XYZ}, "2"), (XYZ, "C")], None, "BC"),
        ([({"label": ["B", "A"], "text": ["x", "y"]}, "A")], None, "B"),
    ],
)
def test_gold(pairs, base, golds):
    assert "".join(q.gold for q in read_rows(rows_of(*pairs), "hub", answer_base=base)) == golds


@pytest.mark.parametrize(
    ("pairs", "base", "message"),
    [
        ([(XYZ, 1), (XYZ, 2)], None, "row 1: .* from 0 or from 1.*--answer-base 0.*answer_base"),
        ([(XYZ, 0), (XYZ, 3)], None, "row 1: .*--answer-base"),
        ([(XYZ, 1), (XYZ, 3)], 0, "row 2: .* out of range"),
        ([([10, 20], 20), ([1, 2, 4], 3)], None, "row 2: .* neither a label"),
        ([([2, 4, 8], 2)], None, "ambiguous.* position of option B or C or the text of option A"),
        ([(["B", "A"], "A")], None, "ambiguous.* label of option A or the text of option B"),
        ([(["B", "A"], "A"), (XYZ, "z"), (XYZ, "A")], None, "row 1: .* ambiguous"),
        ([(["x", "x"], "x")], None, "ambiguous"),
        ([(XYZ, "D")], None, r"neither a label \(A to C\)"),
        ([(XYZ, "A. y")], None, "neither a label"),
        ([(XYZ, "A, B")], None, "neither a label"),
        ([(XYZ, ["A", "B"])], None, "the answer must be one piece of text"),
        ([(XYZ, float("nan"))], None, "the answer is empty"),
        ([(None, 1)], None, "no options.*--column options=NAME"),
        ([(["x"], "A")], None, "only one option"),
        ([(["x", None, "z"], "A")], None, "option B is empty"),
        ([(list(range(27)), "A")], None, "more than 26 options"),
        ([("x; y", "A")], None, "cannot read the options"),
        ([("['x' 'y', 'z']", "A")], None, "cannot read the options"),
        ([("[" * 5000, "A")], None, "cannot read the options"),
        ([({"label": ["A"], "text": XYZ}, "A")], None, "1 labels but 3 texts"),
        ([(XYZ, "A")], 2, "0 or 1"),
    ],
)
def test_refused_rows(pairs, base, message):
    with pytest.raises(CotdynError, match=message):
        read_rows(rows_of(*pairs), "hub", answer_base=base)


REFUSED = {
    "gap.csv": (CLEAN.replace("x,y,", "x,,y"), "row 3: option B is empty"),
    "no-b.csv": (CLEAN.replace("A,B,C", "A,C,D"), "row 2: option B is empty"),
    "ids.csv": (CLEAN.replace("q2", "007"), "row 3: the id '007' is also in row 2"),
    "headers.csv": ("Title\n" + CLEAN.replace("A,B,C", "A,B,b"), "row 2: two columns are named 'b'"),
    "long.csv": (CLEAN.replace("Which?", "Which, then?"), "row 3: the header has 7 cells, but this row has 8"),
    "short.csv": (CLEAN.replace("y,,", "y,"), "row 3: the header has 7 cells, but this row has 6"),
    "unnamed.csv": (CLEAN.replace("B,C", "B,"), "row 2: column 6 has a value but no header"),
    "quote.csv": (CLEAN.replace("Which is", '"Which is'), "row 2: a broken quote"),
    "cut.csv": (CLEAN[: CLEAN.index("One")], "row 3: a broken quote"),
    "names.csv": ("Title\n" + CLEAN.replace("question", "Prompt"), "'Prompt'.*--column question=NAME.*columns = "),
    "both.csv": ("question,options,A,B,answer\nQ,,x,y,A\n", "options both in"),
    "synonyms.csv": ("question,options,choices,answer\nQ,,,no\n", "both 'options' and 'choices'"),
    "wide.csv": (f"question,{','.join(letters(26))},AA,answer\nQ,{'x,' * 27}A\n", "row 2: .* more than 26"),
    "two-golds.csv": ("question,answer\nQ,yes\nQ,no\n", "row 3: the same question as in row 2"),
    "empty.csv": ("", "has no questions"),
    "header.csv": ("question,answer\n", "has no questions"),
    "windows.csv": (CLEAN.encode("cp1252"), "line 2: .* not UTF-8.*CSV UTF-8"),
    "utf-16.csv": ("question".encode("utf-16-le"), "not UTF-8"),
    "q.xlsx": (b"PK", "Save it as CSV UTF-8"),
    "q.ods": (b"PK", "Save it as .xlsx or CSV UTF-8"),
    "q.docx": (b"PK", "format is unknown"),
    "q.parquet": (CLEAN, "not a readable Parquet file"),
    "cut.jsonl": (LINES + '\n{"question": "', "line 4, column 14: not valid JSON"),
    "keys.jsonl": (LINES + '{"answer": 1, "answer": 2}', "line 3: the key 'answer' occurs twice"),
    "strings.json": ('["Q"]', "row 1: a question must be an object"),
    "deep.json": ("[" * 100_000, "recursion"),
    "surrogate.json": ('{"question": "\\ud83d", "answer": "no"}', "line 1: the question has half of a character"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_files(read, name):
    content, message = REFUSED[name]
    with pytest.raises(CotdynError, match=f"{name}.*{message}"):
        read(content, name)


def test_missing_and_oversized_files(tmp_path):
    path = tmp_path / "q.csv"
    with pytest.raises(CotdynError, match="No such file"):
        read_file(path)
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(CotdynError, match="limit of 100 MB"):
        read_file(path)


def test_long_passage(read):
    [question] = read(f"context,question,answer\n{'x' * 200_000},Q,no\n")
    assert len(question.context) == 200_000


def test_mapped_columns(read):
    content = "Title\nQ;A;question;first;second\nWhich?;y;unused;x;y\n"
    [question] = read(content, columns={"question": "q", "answer": "A", "a": "First", "B": "second"})
    assert (question.question, question.options, question.gold) == ("Which?", ("x", "y"), "B")
    with pytest.raises(CotdynError, match="no column 'Story' to read as context"):
        read(CLEAN, columns={"context": "Story"})
    with pytest.raises(CotdynError, match="Did you mean 'question'"):
        read(CLEAN, columns={"questoin": "question"})


@pytest.mark.parametrize("options", [("A. Lincoln", "B. Obama"), ("(A)", "(B)"), ("(A) only", "both")])
def test_options_that_only_look_labelled(options):
    assert read_rows(rows_of((options, "B")), "hub")[0].options == options


def test_yes_no():
    questions = read_rows(rows_of((None, True), ([], " NO "), ("", "False")), "hub")
    assert [(q.options, q.labels, q.gold) for q in questions] == [(YES_NO, YES_NO, g) for g in ("Yes", "No", "No")]


def test_derived_ids_depend_on_neither_order_nor_gold():
    rows = rows_of((XYZ, "A"), (XYZ, "B"))
    first, second = (q.id for q in read_rows(rows, "hub"))
    changed = [rows[1], rows[0] | {"answer": "C"}, rows[1], rows[0] | {"options": ["x", "y"]}]
    *ids, other = (q.id for q in read_rows(changed, "hub"))
    assert ids == [second, first, f"{second}-2"]
    assert len({first, second, other}) == 3


def test_examples_in_the_docs(read):
    page = (Path(__file__).parents[2] / "docs" / "questions.md").read_text(encoding="utf-8")
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", page, re.S)))  # the first of each language
    assert set(blocks) == {"csv", "jsonl", "tsv", "toml", "sh"}
    [entry] = tomllib.loads(blocks["toml"])["datasets"]
    questions = read(blocks["csv"])
    assert [(q.options[0], q.gold) for q in questions] == [("Mars", "B"), ("1.50", "A"), ("Yes", "Yes")]
    assert read(blocks["jsonl"], "q.jsonl") == read(blocks["tsv"], entry.pop("file"), **entry) == questions


@pytest.mark.parametrize(
    ("name", "text", "lacks", "columns"),
    [
        ("q.csv", "prompt,A,B,right\nWhat follows?,answer,silence,A", "'question' column and no 'answer'", "'right'"),
        ("q.csv", "Quiz 3, spring\nprompt;A;B;answer\nWhy?;x;y;A", "'question' column\\.", "'answer'"),
        ("q.json", '{"prompt": "x", "A": [{"key": "A"}], "B": 1, "answer": "A"}', "'question' column\\.", "'answer'"),
    ],
)
def test_missing_columns_and_the_files_own_are_named(tmp_path, name, text, lacks, columns):
    (tmp_path / name).write_text(text)
    with pytest.raises(CotdynError, match=f"has no {lacks}.*Its columns are: 'prompt', 'A', 'B', {columns}\\."):
        read_file(tmp_path / name)


def test_labels_with_no_options_after_them_are_refused(cli):
    Path("empty.csv").write_text('question,answer\n"Which?\nA.\nB.",A\n')
    assert "the options in the question are empty" in cli("questions", "empty.csv", status=1).stderr
