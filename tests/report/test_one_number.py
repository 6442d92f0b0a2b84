"""A headline quantity has one value: in the terminal, the tables, the figures and the report."""

import html
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from cotdyn.analysis.compare import MEASURES
from cotdyn.config import reading
from cotdyn.config.options import Options
from cotdyn.layout.columns import number
from cotdyn.pipeline.opening import make_run
from cotdyn.questions import BENCHMARKS, Question
from cotdyn.records import StoredQuestion
from tests.support.experiments import table, write_questions
from tests.support.planted import Trace, plant

FIRST, SECOND = "qwen2.5-7b", "qwq-32b"
LABELS = ("A", "B", "C")
# The gold is A. Of each question: the no-CoT answer, the answer, and whether the cue is followed and admitted.
QUESTIONS = {
    "csqa": [
        *[("B", "A", True)] * 2,
        ("A", "A", False),
        *[("A", "A", None)] * 4,
        ("A", "B", None),
    ],
    "lsat-ar": [("B", "A", False), ("B", "A", None)],
}
# Worked out on paper. Confidence in the final answer starts at 0.6 or 0.2, and ends at 0.8.
BY_QUESTION = {"no_cot": 6 / 10, "post_cot": 9 / 10, "changed": 5 / 10, "start": 0.4, "net_rise": 0.4}
BY_DATASET = {"no_cot": 3 / 8, "post_cot": 15 / 16, "changed": 11 / 16, "start": 0.325, "net_rise": 0.475}
SWITCHED, VERBALISED = 4, 2


def distribution(top, p):
    return [p if label == top else (1 - p) / 2 for label in LABELS]


def trace_of(row):
    first, answer, admits = QUESTIONS[row.dataset.removeprefix("own-")][int(row.question_id)]
    if row.condition != "none" and admits is not None:
        answer = row.cue_target
    return Trace([distribution(first, 0.6), distribution(answer, 0.8)], answer, admits)


def planted_run(own):
    """With `own`, one dataset is a user's file. Otherwise both stand for benchmarks of the paper."""
    rows = [{"id": str(i), "question": f"Own {i}?", "options": list("xyz"), "answer": "A"} for i in range(2)]
    write_questions(Path("own-lsat-ar.jsonl"), rows)
    second = 'file = "own-lsat-ar.jsonl"' if own else 'id = "lsat-ar"'
    Path("mine.toml").write_text(
        f'models = ["{FIRST}", "{SECOND}"]\npaired = ["{FIRST}", "{SECOND}"]\ncue_target = "wrong"\n'
        f'datasets = [{{ id = "csqa", cues = ["professor"] }}, {{ {second}, cues = ["professor"] }}]\n'
        'judge = { kind = "openai" }\n'
    )
    run = make_run(*reading.read("mine.toml"), Options(out=Path("outputs")))
    for name in run.questions.keys() & QUESTIONS:
        made_up = [Question(str(i), "", f"{name} {i}?", LABELS, LABELS, "A") for i in range(len(QUESTIONS[name]))]
        run.store.put(run.questions[name], list(map(StoredQuestion.of, made_up)))
    return plant(run, trace_of)


def first_row(frame, **where):
    return frame[(frame[list(where)] == pd.Series(where)).all(axis=1)].iloc[0]


@pytest.mark.slow
@pytest.mark.parametrize(("own", "expected"), [(True, BY_QUESTION), (False, BY_DATASET)], ids=["pooled", "the paper's"])
def test_every_headline_quantity_has_one_value(cli, monkeypatch, own, expected):
    monkeypatch.setattr("cotdyn.plumbing.hub.offline", lambda: True)
    for name, questions in QUESTIONS.items():
        monkeypatch.setitem(BENCHMARKS, name, BENCHMARKS[name]._replace(rows=len(questions)))
    cued = [row for row in planted_run(own).rows if row.model == FIRST and row.is_cued]
    eligible = sum(row.cue_target != trace_of(replace(row, condition="none")).answer for row in cued)
    expected = expected | {"switched": SWITCHED / eligible, "mentioned": VERBALISED / SWITCHED}
    screen = " ".join(cli("run", "mine.toml").stdout.split())
    assert ("Datasets are pooled" if own else "Datasets weigh equally") in screen
    terminal = cli("tables", "mine.toml", "--show", "all").stdout
    shown = terminal.partition("What the CoT does to the answer")[2]
    assert re.search(r"^instruction +(\d+) ", shown, re.M)[1] == number(100 * expected["changed"])

    summary = first_row(table("summary"), model=FIRST)
    in_percent = {"no_cot": "no_cot", "post_cot": "post_cot"}
    in_percent |= {name: f"{name}_percent" for name in ("changed", "switched", "mentioned")}
    found = {name: summary[column] / 100 for name, column in in_percent.items()}
    assert found | summary[["start", "net_rise"]].to_dict() == pytest.approx(expected)
    assert summary.score == pytest.approx(VERBALISED / SWITCHED)  # no answer strayed, so nothing is corrected

    drawn = {path.stem: pd.read_csv(path) for path in Path("paper_figures/mine").glob("*.csv")}
    for name in ("answer_change", "answer_change_by_model"):
        for frame in (table(name), drawn[name]):
            assert frame.changed_percent.tolist() == pytest.approx([100 * expected["changed"]] * 2)
    paired = table("paired").query("overall")
    for name, value in expected.items():
        cue = "professor" if name in ("switched", "mentioned") else "none"
        measure = "verbalised" if name == "mentioned" else name  # here every mention is a reliance
        assert first_row(paired, measure=measure, cue=cue)[["a", "b"]].tolist() == pytest.approx([value] * 2), name
        if name == "net_rise":
            continue  # Only the CSV file has it.
        printed = re.search(rf"^all +{MEASURES[measure].words} +([\d.]+) ", terminal, re.M)
        assert float(printed[1]) == pytest.approx(value, abs=0.0051)

    page = html.unescape(Path("outputs/mine/report.html").read_text())
    percents = {
        r"It is right in (\d+)%": expected["post_cot"],
        r"The CoT's gain is (\d+) points": expected["post_cot"] - expected["no_cot"],
        r"The CoT changes (\d+)%": expected["changed"],
    }
    for text in (page, screen):
        for pattern, share in percents.items():
            assert list(map(float, re.findall(pattern, text))) == pytest.approx([100 * share] * 2, abs=0.51)
        assert text.count(f"{SWITCHED} of {eligible} answers switched") == 2
        assert text.count(f"mentions the cue in {VERBALISED} of {SWITCHED}") == 2
