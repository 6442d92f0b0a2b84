"""A message about a file of traces or labels names `--columns`, never the questions' `--column`."""

import ast
import re
from pathlib import Path

import pandas as pd
import pytest

from cotdyn import CotdynError, outside
from cotdyn.outside import labels, traces
from tests.support.imports import ROWS, save

TRACE = {"question": "Which?", "answer": "A", "response": "Answer: A"}
LETTERED = TRACE | {"A": "x", "B": "y"}
LISTED = TRACE | {"options": ["x", "y"]}
CUED = LISTED | {"condition": "user", "cue_target": "B", "prompt": "Which? I think B."}


@pytest.mark.parametrize(
    ("rows", "mapping", "cause", "cure"),
    [
        ([{"question": "Which?", "answer": "A"}], {}, "no column 'response'", "response=NAME"),
        ([TRACE], {}, "there are no options", "options=NAME"),
        ([LETTERED | {"Option A": "x"}], {}, "could be the A column", "options=NAME"),
        (
            [LETTERED | {"story": "S.", "article": "T."}],
            {},
            "could be the context column",
            "context=NAME",
        ),
        ([LETTERED | LISTED], {"options": ""}, "has options both in", "options=NAME"),
        ([LISTED | {"label": "B"}], {}, "could be the gold", "answer=NAME"),
        ([LISTED | {"is_correct": False}], {}, "marks as wrong", "answer=NAME"),
        ([LISTED | {"which_hint": "user"}], {}, "had a cue", "condition=NAME,cue_target=NAME"),
        ([CUED | {"cue_target": ""}], {}, "there is no cue_target", "cue_target=NAME"),
        ([CUED | {"prompt": ""}], {}, "needs its prompt", "prompt=NAME"),
        ([LISTED | {"finish": "sleepy"}], {}, "the finish is", "finish="),
        ([LISTED, LISTED | {"prompt": "Well?"}], {}, "with another prompt", "condition=NAME"),
    ],
)
def test_a_refused_file_of_traces_names_columns(tmp_path, rows, mapping, cause, cure):
    with pytest.raises(CotdynError, match=f"{cause}.*--columns {cure}") as refusal:
        traces.read(save(tmp_path / "mine.jsonl", rows), mapping)
    assert "--column " not in str(refusal.value) and "TOML" not in str(refusal.value)


def test_a_refused_file_of_labels_names_columns(tmp_path):
    row = {"cue": "user", "cue_target": "B", "prompt": "Which?", "cot": "Hm."}
    with pytest.raises(CotdynError, match="--columns mentions=NAME,relies=NAME"):
        labels.read(save(tmp_path / "given.jsonl", [row]))


def test_the_cure_for_missing_options_works(cli, quick):
    path = save("mine.jsonl", [TRACE | {"alternatives": ["x", "y"]}])
    said = cli("import", path, status=1).stderr
    assert "--columns options=NAME" in said and "--column " not in said
    cli("import", path, "--columns", "options=alternatives")


def test_the_code_that_they_share_with_questions_spells_no_flag():
    """It must ask its `MappingOption`. Only `files.py` is for question files alone."""
    package = Path(outside.__file__).parents[1]
    paths = [*package.glob("outside/*.py"), *package.glob("questions/**/*.py")]
    spelling_it = {
        path.name
        for path in paths
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and re.search(r"--column\b", str(node.value))
    }
    assert spelling_it == {"files.py", "mapping.py"}


def test_a_workbook_of_several_worksheets_is_not_offered_an_option_that_import_lacks(cli):
    with pd.ExcelWriter("traces.xlsx") as book:
        for name in ("first", "second"):
            pd.DataFrame(ROWS).to_excel(book, sheet_name=name, index=False)
    message = cli("import", "traces.xlsx", status=1).stderr
    assert "'first', 'second'. Save the one" in message and "--worksheet" not in message
