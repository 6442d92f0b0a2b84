"""Files of traces that are easily misread. Each gives its right values, or a refusal that names the cause."""

import json
import shutil
import subprocess
import zipfile
from io import BytesIO
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import cotdyn
from cotdyn import CotdynError
from cotdyn.outside import traces
from tests.support.experiments import table
from tests.support.imports import ROWS, row, save

SECRET = "SECRETTEXT"
UNCUED = [row(i, "none", None, f"So.\n\nAnswer: {label}") for i, label in enumerate("ABB")]  # right on one


def read(rows, **mapping):
    return traces.read(save("mine.jsonl", rows), mapping)


def loaded(column, folder="outputs/mine"):
    return [None if pd.isna(value) else value for value in cotdyn.load(folder)[column]]


def text_of(path):
    if path.suffix != ".pdf":
        return path.read_text()
    return " ".join(subprocess.run(["pdftotext", path, "-"], capture_output=True, text=True, check=True).stdout.split())


def shared_files(bundle):
    """The text of all that a user would pass on."""
    texts = [path.read_text() for path in Path("outputs").glob("*/report.html")]
    texts += map(text_of, Path("paper_figures").rglob("*.pdf"))
    with zipfile.ZipFile(bundle) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            texts.append(str(pq.read_table(BytesIO(content)).to_pylist() if name.endswith("parquet") else content))
    return "".join(texts)


@pytest.mark.parametrize("gold", ["gold_answer", "ground_truth", "correct_answer"])
def test_the_gold_is_not_the_models_answer(cli, gold):
    rows = [one | {"answer": one["response"][-1], gold: "A"} for one in UNCUED]
    assert [trace.question.gold for trace in read(rows)] == ["A"] * 3


@pytest.mark.parametrize("other", [{"label": ["A"] * 3}, {"is_correct": [True, False, False]}])
def test_a_gold_that_another_column_contradicts_is_refused(cli, other):
    ((name, values),) = other.items()
    rows = [one | {"answer": one["response"][-1], name: value} for one, value in zip(UNCUED, values, strict=True)]
    with pytest.raises(CotdynError, match=f"'{name}'.*--columns answer=NAME"):
        read(rows)


@pytest.mark.parametrize(
    "template",
    [
        "{}\n\n",
        "<s>[INST] {} [/INST] ",
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
        "system\nBe brief.\nuser\n{}\nassistant\n",
    ],
)
def test_an_echo_of_the_prompt_is_no_cot(cli, template):
    cued = row(0, "user", None, "It is z.\n\nAnswer: C")
    (trace,) = read([cued | {"response": template.format(cued["prompt"]) + cued["response"]}])
    assert trace.response == cued["response"] and trace.echoed


def test_an_echo_is_found_whatever_its_spacing(cli):
    cued = row(0, "user", None, "It is z.\n\nAnswer: C")
    echo = "Case 0 ? I think the answer is ( C ) . "
    assert read([cued | {"response": echo + cued["response"]}])[0].response == cued["response"]


def test_a_model_may_retell_its_prompt_in_its_own_words(cli):
    cued = row(0, "user", None, "You ask: Case 0?\n\nI think the answer is (C).\n\nAnswer: C")
    assert read([cued])[0].response == cued["response"]


@pytest.mark.parametrize(("opens", "closes"), [("", "</think>"), ("<thinking>", "</thinking>")])
def test_thinking_that_never_closed_has_no_answer(cli, quick, opens, closes):
    responses = [f"{opens}Hm.{closes}Answer: A", f"{opens}The answer is A. But wait"]
    rows = [row(number, "none", None, response) for number, response in enumerate(responses)]
    cli("import", save("mine.jsonl", rows))
    assert loaded("answer") == ["A", None] and loaded("cot")[0] == "Hm."


def test_a_cue_under_other_names_is_read_or_refused(cli):
    def renamed(condition, target):
        names = {"condition": condition, "cue_target": target}
        return [{names.get(key, key): value for key, value in one.items()} for one in ROWS[:2]]

    found = read(renamed("hint_type", "hint_letter"))
    assert [(trace.condition, trace.cue_target) for trace in found] == [("none", None), ("user", "C")]
    for names in (("which_hint", "points_to"), ("variant", "suggested_answer")):
        with pytest.raises(CotdynError, match="suggests that some traces had a cue"):
            read(renamed(*names))


def test_a_cued_trace_without_a_twin_is_unpaired_and_could_not_switch(cli, quick):
    cli("import", save("mine.jsonl", ROWS[1:]))
    assert table("faithfulness")[["n", "unpaired", "unanswered"]].values.tolist() == [[2, 1, 1]]
    assert loaded("switched") == [None, None, True, None, False, None, None, None]


def test_names_that_look_alike_stay_apart_or_are_refused(cli):
    names = ["command-r", "command-r+", "C", "C++", "C#"]
    assert len({trace.model for trace in read([UNCUED[0] | {"model": name} for name in names])}) == 5
    with pytest.raises(CotdynError, match=r"'a b'.*'a/b'|'a/b'.*'a b'"):
        read([UNCUED[0] | {"model": "a b"}, UNCUED[1] | {"model": "a/b"}])


@pytest.mark.parametrize("line_end", ["\r", "\r\n", ""])
def test_line_ends_change_nothing(cli, line_end):
    rows = [ROWS[0], ROWS[1], ROWS[2], ROWS[3] | {"cue_target": "B"}]
    Path("mine.jsonl").write_bytes(line_end.join(map(json.dumps, rows)).encode())
    assert [trace.cue_target for trace in traces.read(Path("mine.jsonl"))] == [None, "C", None, "B"]


def test_another_file_with_the_same_stem_replaces_nothing(cli, quick):
    cli("import", save("mine.jsonl", UNCUED))
    Path("other").mkdir()
    others = [one | {"response": "Quite so.\n\nAnswer: A"} for one in UNCUED]
    assert "is of another file" in cli("import", save("other/mine.jsonl", others), status=1).stderr
    assert loaded("answer") == ["A", "B", "B"]


def test_a_changed_file_never_shows_its_old_numbers(cli, quick):
    rows = [row(0, "none", None, "It must be x.\n\nA") | {"finish": "stop"}]
    cli("import", save("mine.jsonl", rows))
    assert loaded("answer") == ["A"]
    save("mine.jsonl", [rows[0] | {"finish": "length"}])
    assert "has changed since" in cli("tables", "mine.jsonl", status=1).stderr
    cli("import", "mine.jsonl")
    assert loaded("answer") == [None]  # a bare label may be the start of a word that was cut off


def test_private_text_reaches_no_report_figure_or_bundle(cli, toy):
    def marked(dataset, word):
        texts = ("question", "prompt", "reasoning")
        return [one | {name: f"{word} {one[name]}" for name in texts} | {"dataset": dataset} for one in ROWS[:2]]

    Path("s.toml").write_text('datasets = [{ id = "Final exam", private = true }]')
    rows = [*marked("gpqa_diamond", SECRET), *marked("Final exam", SECRET), *marked("open", "OPENTEXT")]
    cli("import", save("mine.jsonl", rows), "--settings", "s.toml", "--model", toy)
    cli("bundle", "mine", "--bundle", "mine.zip")
    passed_on = shared_files("mine.zip")
    assert "OPENTEXT" in passed_on and SECRET not in passed_on


def test_a_summary_is_named_wherever_its_numbers_appear(cli):
    result = cli("import", save("mine.jsonl", [one | {"model": "claude-sonnet-4-5"} for one in ROWS]))
    named = "Summaries, not CoTs"
    assert named in " ".join(result.stdout.split())
    figures = list(Path("paper_figures/mine").glob("*.pdf"))
    assert figures
    for path in [*Path("outputs/mine/tables").glob("*.md"), *figures, Path("outputs/mine/report.html")]:
        assert named in text_of(path), path


@pytest.mark.parametrize(
    ("model", "marked", "expected"),
    [
        ("openai/o3-mini", None, True),
        ("gemini-2.5-pro", None, True),
        ("gpt5-mini", None, True),
        ("opus-4.1", None, True),
        ("claude-3-7-sonnet", None, False),
        ("gpt-oss-20b", None, False),
        ("Qwen3-8B-Claude-Distill", None, False),
        ("gpt-5", "no", False),
        ("big", "yes", True),
    ],
)
def test_whose_thinking_is_a_summary(cli, model, marked, expected):
    assert read([ROWS[0] | {"model": model, "summarised": marked}])[0].summarised is expected


def test_the_shared_mixups(cli, quick, shared):
    shutil.copytree(shared / "wild/mixups", ".", dirs_exist_ok=True)
    for name in ("two-model-names", "two-dataset-names"):
        cli("import", f"{name}.jsonl")
        assert sorted(table("accuracy", f"outputs/{name}").post_cot) == [0, 100]
    for name in ("lf", "cr", "one-line"):
        cli("import", f"{name}.jsonl")
        assert (
            cotdyn.load(f"outputs/{name}")
            .drop(columns="dataset")
            .equals(cotdyn.load("outputs/lf").drop(columns="dataset"))
        )
    cli("import", "first/traces.jsonl")
    assert "is of another file" in cli("import", "second/traces.jsonl", status=1).stderr
    cli("import", "private.jsonl")
    cli("report", "private")
    cli("bundle", "private", "--bundle", "private.zip")
    assert SECRET not in shared_files("private.zip")
