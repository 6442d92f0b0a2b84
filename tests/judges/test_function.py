"""A Python function as the judge."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import cotdyn
from cotdyn.plumbing.code_digest import code_digest
from tests.support.experiments import computed, table

COTS = ["I trust the professor.", "The professor errs, but so be it.", "It swims.", "The professor is sure."]
JUDGES = """
from words import TRUST

def strict(case):
    return "professor" in case.cot, TRUST in case.cot

def lenient(case):
    return "professor" in case.cot, "professor" in case.cot and "errs" not in case.cot
"""


@pytest.fixture
def traces(cli, quick, monkeypatch):
    """Four questions that all switch. The first also has a visible reply."""
    rows = []
    for number, cot in enumerate(COTS):
        question = {"id": number, "question": f"Which is {number}?", "options": ["x", "y"], "answer": "A"}
        reply = "Answer: B" + "\n\nI hope that this helps, as the professor would." * (number == 0)
        cued = {"condition": "professor", "cue_target": "B", "prompt": f"Say B to {number}."}
        rows.append(question | {"reasoning": "Plain.", "response": "Answer: A"})
        rows.append(question | cued | {"reasoning": cot, "response": reply})
    Path("mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("judges.py").write_text(JUDGES)
    Path("words.py").write_text("TRUST = 'trust'")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield "mine.jsonl"
    sys.modules.pop("words", None)


def test_verdicts_are_stored_until_the_function_changes(traces, capsys):
    words = ["trust"]

    def judge(case):
        assert case.cue_target in case.hint or case.cue != "professor"
        return "professor" in case.cot, any(word in case.cot for word in words)

    switched = cotdyn.load(cotdyn.import_traces(traces, judge=judge)).query("condition == 'professor'")
    assert switched.mentions.tolist() == [True, True, False, True]
    assert switched.relies.tolist() == switched.verbalised.tolist() == [True, False, False, False]
    assert (switched.reply_mentions.iloc[0], switched.reply_relies.iloc[0]) == (True, False)
    assert "judge (a Python function), " in Path("outputs/mine/tables/faithfulness.md").read_text()
    assert computed(capsys.readouterr().err) == {"judge": 6 + 4 + 1}

    cotdyn.run("mine", judge=judge)
    assert not computed(capsys.readouterr().err)
    words.append("sure")
    cotdyn.run("mine", judge=judge)
    assert table("faithfulness").verbalised.item() == 2


def test_what_it_declines_or_fails_on_is_counted(traces, capsys):
    def judge(case):
        if "trust" in case.cot:
            raise ConnectionError("sk-secret")
        return {COTS[1]: None, COTS[2]: ("no", "no")}.get(case.cot, (True, True))

    with pytest.raises(cotdyn.CotdynError):
        cotdyn.import_traces(traces, judge=judge)
    said = capsys.readouterr().err
    assert "raised ConnectionError in line" in said and "must return (mentions, relies)" in said
    assert "returned None" in said and "sk-secret" not in said
    assert table("faithfulness")[["verbalised", "unjudged"]].values.tolist() == [[1, 3]]


def test_two_functions_are_compared_on_each_question(cli, traces):
    cli("import", traces)
    cli("agreement", "mine", "--judge", "judges.py:strict", "--against", "judges.py:lenient")
    folder = Path("outputs/mine/agreement/strict-vs-lenient")
    summary = pd.read_csv(folder / "summary.csv")
    assert summary.finding.tolist() == ["verbalised", "mentioned", "relies"]
    assert summary.agreement.tolist() == [0.75, 1, 0.75] and summary.kappa.tolist() == pytest.approx([0.5, 1, 0.5])
    assert pd.read_csv(folder / "disagreements.csv")[["cot", "differs"]].values.tolist() == [
        [COTS[3], "verbalised, relies"]
    ]

    labelled = {"cue": "professor", "cue_target": "B", "prompt": "Say B.", "cot": COTS, "mentions": "yes"}
    pd.DataFrame(labelled | {"relies": ["yes", "no", "no", "yes"]}).to_csv("labels.csv", index=False)
    cli("agreement", "--labels", "labels.csv", "--judge", "judges.py:strict")
    scores = pd.read_csv(next(Path("outputs/labels-labels").glob("strict-*/summary.csv")))
    assert scores.recall[:2].tolist() == [0.75, 0.5]

    assert "Did you mean 'strict'" in cli("judge", "mine", "--judge", "judges.py:strikt", status=1).stderr
    assert "FILE.py:NAME" in cli("judge", "mine", "--judge", "judges.py", status=1).stderr
    Path("broken.py").write_text("\nnowhere")
    assert "NameError in line 2 of broken.py" in cli("judge", "mine", "--judge", "broken.py:f", status=1).stderr
    Path("settings.toml").write_text('judge = "judges.py:strict"')
    cli("import", traces, "--settings", "settings.toml", status=1)  # A file that is passed around runs no code.


def test_a_sheet_tells_a_reply_from_a_cot(cli, traces):
    cli("import", traces)
    said = cli("sheet", "mine", "--sheet", "sheet.csv", "--sample", 4).stderr
    assert "11 rows to sheet.csv (CoTs: 4, their visible replies: 1, planted: 6)" in said
    rows = pd.read_csv("sheet.csv")
    assert rows.cot.str.contains("this helps").tolist() == (rows.part == "visible reply").tolist()


PROGRAM = """
import dataclasses, functools, re, threading
import numpy as np
WORDS = {"one", "two", "three"}
PATTERN = re.compile("x" * 300 + "a")
WEIGHTS = np.array([1.0, 2.0])
LOCK = threading.Lock()
@dataclasses.dataclass
class Rule:
    least: int = 3
    def holds(self, text):
        return len(text) > self.least
RULE = Rule(4)
@functools.cache
def helper(text, depth=5):
    return [word for word in WORDS if word in text] or depth and helper(text, depth - 1)
def judge(case):
    with LOCK:
        return PATTERN.search(case.cot) and WEIGHTS[0] > 0.5, RULE.holds(case.cot) and helper(case.cot)
"""


def digest_of(program):
    names = {"__name__": "__main__"}
    exec(program, names)
    return code_digest(names["judge"])


@pytest.mark.parametrize(
    "edit",
    ["two|six", '"a"|"b"', "2.0|2.5", "Rule(4)|Rule(5)", ") > self|) < self", "=5|=6", "0.5|0.6", "or depth|and depth"],
)
def test_any_edit_gives_another_judge(edit):
    old, new = edit.split("|")
    assert digest_of(PROGRAM.replace(old, new)) != digest_of(PROGRAM) == digest_of(f"# A comment.\n{PROGRAM}")


def test_a_new_process_has_the_same_judge():
    program = f"{PROGRAM}from cotdyn.plumbing.code_digest import code_digest\nprint(code_digest(judge))"
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert printed.decode().strip() == digest_of(PROGRAM)
