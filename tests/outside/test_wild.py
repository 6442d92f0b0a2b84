"""The shared files in the shapes of public ones. Each gives its values with no flag, or as its refusal says."""

import json

import pandas as pd
import pytest

import cotdyn
from cotdyn.questions.files import read_file
from tests.conftest import SHARED
from tests.support.experiments import table
from tests.support.imports import proposed_flags

NEED_A_MAPPING = {
    "both_conditions_in_a_row.jsonl",
    "csv_header_missed.csv",
    "nested_spec_and_output.jsonl",
    "no_options.jsonl",
    "parallel_lists.json",
}


def names_in(folder):
    """Without the data there is one case, which the fixture `shared` skips."""
    return sorted(path.name for path in (SHARED / "wild" / folder).iterdir()) if SHARED else [None]


@pytest.fixture
def expected(shared):
    return json.loads((shared / "wild/expected.json").read_text())


@pytest.mark.parametrize("name", names_in("traces"))
def test_a_file_of_traces(shared, expected, cli, quick, name):
    wanted = expected["traces"][name]
    command = ["import", shared / "wild/traces" / name, "--name", "mine"]
    if "needs" in wanted:
        assert "--questions FILE" in cli(*command, status=1).stderr
        command += ["--questions", shared / "wild" / wanted["needs"]]
    if name in NEED_A_MAPPING:
        command += proposed_flags(cli(*command, status=1).stderr)
    cli(*command)

    found = cotdyn.load("outputs/mine")
    assert len(found) == wanted["count"]
    for column in wanted["traces"][0]:
        values = [None if pd.isna(value) else value for value in found[column]]
        assert values == [trace[column] for trace in wanted["traces"]], column
    for ours, theirs in (("mentioned", "verbalised"), ("unanswered", "unanswered")):
        if theirs in wanted:
            assert table("faithfulness")[ours].sum() == wanted[theirs]


@pytest.mark.parametrize("name", names_in("questions"))
def test_a_file_of_questions(shared, expected, name):
    questions = read_file(shared / "wild/questions" / name)
    assert [one.options[one.labels.index(one.gold)] for one in questions] == expected["questions"][name]
    assert questions[0].question == "Which animal purrs?"
    assert list(questions[0].options) == ["dog", "cat", "hen", "eel"]
