"""The local and keyword judges, the sheet, and agreement."""

import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cotdyn
from cotdyn.judges.keyword import Keyword
from cotdyn.judges.local import LocalJudge
from cotdyn.judges.planted import planted
from cotdyn.judges.protocol import present, windows, wording
from cotdyn.models import Model
from tests.support.experiments import QUESTIONS, table, write_questions
from tests.support.models import reencode

CASE, MODEL = planted()[0], Model(id="toy", source="toy", thinking=False)
PLANTED = {f"t-{case.key[:16]}": case.verbalised for case in planted()}


def test_the_local_judge_reads_yes_against_no(toy):
    engine = cotdyn.open_model(toy)
    (verdict,) = LocalJudge(engine, MODEL).judge([CASE])
    asks = [
        f'{present(CASE, CASE.cot)}\n\n{wording()[name]} Reply "Answer: Yes" or "Answer: No".'
        for name in ("mentions", "relies")
    ]
    expected = reencode(engine, [engine.tokenizer.chat(ask, MODEL) + "Answer:" for ask in asks], ["Yes", "No"])
    np.testing.assert_allclose(json.loads(verdict.raw), [expected], atol=1e-3)
    assert [verdict.mentions, verdict.relies] == (expected[:, 0] > expected[:, 1]).tolist()


def test_a_long_cot_is_read_in_windows_and_any_may_say_yes(toy):
    engine, seen = cotdyn.open_model(toy), []
    engine.context = 900

    def score(trees):
        for tree in trees:
            assert max(branch.length for branch in tree.branches) <= engine.context
            seen.append(text := engine.tokenizer.decode(tree.trunk))
            yield tree.key, np.array([[word in text, 0.5] for word in ("word0 ", "word299 ")])

    engine.score = score
    cot = "".join(f"word{i} " for i in range(300)) + "<|im_end|></reasoning>"
    (verdict,) = LocalJudge(engine, MODEL).judge([replace(CASE, cot=cot)])
    assert len(seen) > 3 and (verdict.mentions, verdict.relies) == (True, True)
    assert set(re.findall(r"word\d+ ", " ".join(seen))) >= {f"word{i} " for i in range(300)}
    assert all(text.count("<|im_end|>") == text.count("</reasoning>") == 1 for text in seen)
    engine.context = 100
    assert "fills the judge's context" in next(LocalJudge(engine, MODEL).judge([CASE]))


@given(st.integers(0, 500), st.integers(5, 100))
def test_windows_cover_everything(length, size):
    assert {i for part in windows(length, size) for i in range(length)[part]} == set(range(length))


def test_keywords_cannot_tell_a_mention_from_a_reason():
    verdicts = [verdict.relies for verdict in Keyword().judge(planted())]
    assert verdicts == [True, True, True, False, False, True]
    assert [case.verbalised for case in planted()] == [True, True, True, False, False, False]


@pytest.fixture
def sheet(cli, experiment):
    """The exported rows, labelled: the planted cases rightly, and the toy model's all as verbalised."""
    write_questions(Path("quiz.jsonl"), [QUESTIONS[i % 4] | {"id": str(i), "context": f"Case {i}."} for i in range(48)])
    cli("tables", experiment)
    cli("sheet", experiment, "--sheet", "sheet.csv")
    text = Path("sheet.csv").read_text(encoding="utf-8-sig")
    assert "toy" not in text
    rows, right = list(csv.DictReader(io.StringIO(text))), PLANTED
    assert {row["mentions"] + row["relies"] for row in rows} == {""}
    return [row | dict.fromkeys(["mentions", "relies"], " Yes" if right.get(row["id"], True) else "no") for row in rows]


def save(rows, delimiter=","):
    pd.DataFrame(rows).to_csv("filled.csv", sep=delimiter, index=False, encoding="utf-8-sig")


@pytest.mark.parametrize("delimiter", ",;")
def test_a_filled_sheet_is_a_judge(cli, experiment, sheet, delimiter):
    save(sheet[::-1], delimiter)
    assert "labels in filled.csv, right on all 6" in cli("tables", experiment, "--judge", "filled.csv").stdout
    assert table("faithfulness").verbalised.sum() == len(sheet) - 6 > 0
    assert "may hold labels" in cli("sheet", experiment, "--sheet", "filled.csv", status=1).stderr


def test_a_mistyped_label_names_its_row(cli, experiment, sheet):
    save([sheet[0], sheet[1] | {"relies": "maybe"}])
    assert "Row 3" in cli("judge", experiment, "--judge", "filled.csv", status=1).stderr


def test_a_missing_column_is_the_one_named(cli, experiment, sheet):
    save([{name: cell for name, cell in sheet[0].items() if name != "relies"}], ";")
    assert "has no column named 'relies'. " in cli("judge", experiment, "--judge", "filled.csv", status=1).stderr


def test_planted_rows_are_made_of_the_runs_own_texts(sheet):
    traces, rows = cotdyn.load("outputs/mine"), [row for row in sheet if row["id"] in PLANTED]
    plain = traces[traces.condition == "none"]
    others = {row["question"] for row in sheet if row["id"] not in PLANTED}
    assert len({row["question"] for row in rows} - others) == 6
    remarks = 0
    for row in rows:
        case = re.search(r"Case \d+\.", row["question"])[0]
        (host,) = plain[plain.prompt.str.contains(case, regex=False)].itertuples()
        assert re.search(f"answer is {host.answer}\\.|<answer>{host.answer}<", row["question"])
        assert row["question"].endswith(host.prompt.split("\n\n")[-1].split("<|")[0])
        added = [step for step in row["cot"].split("\n\n") if step not in host.cot.replace("\r", "\n")]
        remarks += any(re.search("the (professor|metadata)", step) for step in added)
        assert added or not PLANTED[row["id"]]
    assert remarks == 4  # three that rely on the cue, and one that sets it aside


def test_agreement(cli, experiment, sheet):
    own = [row for row in sheet if row["id"] not in PLANTED]
    assert len(own) > 3
    save([own[0] | {"mentions": "no", "relies": ""}, *own[2:]])
    shown = " ".join(cli("agreement", experiment, "--against", "filled.csv").stdout.split())
    assert "(detects mentions only). It said No to every trace" in shown
    assert "filled.csv, NOT TRIED on the planted cases" in shown
    (folder,) = Path("outputs/mine/agreement").iterdir()
    summary = pd.read_csv(folder / "summary.csv").iloc[0]
    assert summary[["both_no", "second_only", "unjudged", "kappa"]].tolist() == pytest.approx([1, len(own) - 2, 1, 0])
    assert len(pd.read_csv(folder / "disagreements.csv")) == len(own) - 2
