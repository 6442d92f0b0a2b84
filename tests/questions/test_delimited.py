"""One reader serves every kind of delimited file."""

import csv
import io

import pytest

from cotdyn import CotdynError
from cotdyn.judges.sheet import SheetJudge
from cotdyn.outside import labels, traces
from cotdyn.questions.files import read_file

TEXT = 'One, two; "three"|\tfour\nfive ' + "x" * 200_000
ROW = {
    "id": "q1",
    "question": TEXT,
    "answer": "yes",
    "response": TEXT,
    "cue": "user",
    "cue_target": "no",
    "prompt": "Which?",
    "cot": TEXT,
    "mentions": "yes",
    "relies": "no",
}


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_kind_of_file_may_be_saved_in_the_same_ways(tmp_path, delimiter, line_end):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator=line_end)
    writer.writerows([*[["A title"]] * 30, [], ROW, [""] * len(ROW), ROW.values()])
    path = tmp_path / "all.csv"
    path.write_bytes(out.getvalue().encode("utf-8-sig"))

    assert [question.question for question in read_file(path)] == [TEXT]
    assert [trace.response for trace in traces.read(path)] == [TEXT]
    assert [row.cot for row in labels.read(path)] == [TEXT]
    assert SheetJudge(path).labels() == {"q1": (True, False)}


def test_a_sheet_may_have_notes_short_rows_and_stray_quotes(tmp_path):
    path = tmp_path / "filled.tsv"
    path.write_text('ID\tmentions\trelies\tcot\na\tyes\tyes\t"So" it says\ta note\nb\tno\nc\n')
    assert SheetJudge(path).labels() == {"a": (True, True), "b": (False, False)}


def test_a_sheets_missing_column_is_named_whatever_its_cots_look_like(tmp_path):
    path = tmp_path / "filled.csv"
    path.write_text('id;mentions;cot\na;yes;"' + "So, then, well, yes\n" * 9 + '"\n')
    with pytest.raises(CotdynError, match="has no column named 'relies'"):
        SheetJudge(path)
