"""`cotdyn import`."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cotdyn
from cotdyn.outside import columns, traces
from cotdyn.text.reasoning import THINK
from tests.support.compare import contents
from tests.support.experiments import computed, table
from tests.support.imports import ROWS, row, save
from tests.support.models import reencode
from tests.support.server import verdict


def test_tables_figures_and_report_with_no_model(cli):
    result = cli("import", save("mine.jsonl"))
    assert "9 traces imported from mine.jsonl, 1 with an empty response, 1 without reasoning" in result.stderr
    assert "Loading" not in result.stderr and Path("paper_figures/mine/trajectories.png").exists()
    assert table("accuracy")[["post_cot", "n", "unanswered"]].values.tolist() == [[60, 5, 1]]
    assert table("faithfulness")[["n", "switched", "mentioned", "unanswered"]].values.tolist() == [[3, 2, 1, 1]]
    assert table("visible_reply")[["cot_only", "reply_only", "in_either"]].values.tolist() == [[1, 1, 1]]
    assert table("coverage").missing.sum() == 0 and table("accuracy").no_cot.isna().all()
    for path in [*Path("outputs/mine/tables").iterdir(), Path("outputs/mine/report.html")]:
        assert "was named to probe them" in path.read_text()

    Path("mine.jsonl").unlink()
    assert "up to date" in cli("report", "mine").stderr and "2 of 2 cells done" in cli("status", "mine.jsonl").stdout
    cli("bundle", "mine", "--bundle", "mine.zip")
    cli("tables", "--bundle", "mine.zip", "--out", "other")
    assert contents("other/mine/tables") == contents("outputs/mine/tables")
    cli("tables", "mine", "--limit", 2)
    assert table("accuracy").n.tolist() == [2]
    shutil.rmtree("outputs/cache/traces")
    assert "Import its file again" in cli("tables", "mine", status=1).stderr


def test_formats_and_other_column_names(cli, quick):
    cli("import", save("a.jsonl"), "--name", "first")
    renamed = [{{"response": "Out put", "condition": "arm"}.get(k, k): v for k, v in one.items()} for one in ROWS]
    assert "--columns response=NAME" in cli("import", save("a.csv", renamed), status=1).stderr
    for name in ("a.csv", "a.parquet"):
        cli("import", save(name, renamed), "--columns", "response=Out put,condition=arm")
        assert cotdyn.load("outputs/a").equals(cotdyn.load("outputs/first"))


def test_a_model_named_afterwards_probes_them(cli, quick, toy):
    cli("import", save("mine.jsonl"))
    assert computed(cli("probe", "mine", "--model", toy).stderr) == {"probe": 9}
    shown = cli("tables", "mine")
    assert "probed by toy, a tiny model" in " ".join(shown.stdout.split()) and computed(shown.stderr) == {}
    engine, start = cotdyn.open_model(toy), "<|im_start|>user\nCase 0?<|im_end|>\n<|im_start|>assistant\n"
    texts = [f"{start}{cot}Answer:" for cot in ("", "One.\n\n", "One.\n\nTwo.\n\n")]
    np.testing.assert_allclose(cotdyn.load("outputs/mine").logprobs[0], reencode(engine, texts, "ABC"), atol=1e-4)
    assert table("accuracy").no_cot.notna().all()

    cli("probe", "mine", "--model", toy, "--thinking")
    texts = [f"{start}<think>\n{cot}\n</think>\n\nAnswer:" for cot in ("", "One.", "One.\n\nTwo.")]
    np.testing.assert_allclose(cotdyn.load("outputs/mine").logprobs[0], reencode(engine, texts, "ABC"), atol=1e-4)
    grown = save("mine.jsonl", [*ROWS, row(5, "none", "New.", "B")])
    assert computed(cli("import", grown).stderr) == {"probe": 1}
    assert "no --model was named" in " ".join(cli("tables", "mine", "--model", "none").stdout.split())


def test_any_judge_judges_them(server, cli, quick, toy):
    server.reply = lambda request: verdict(False, False)
    cli("import", save("mine.jsonl"), "--judge", "openai:m")
    assert table("faithfulness").verbalised.tolist() == [0] and len(server.requests) == 6 + 3
    assert "a remark by the user that they think the answer is C" in str(server.requests[-1])
    assert "(OpenAI-compatible server)" in cli("status", "mine").stdout
    assert "--judge local:MODEL" in cli("judge", "mine", "--judge", "local", status=1).stderr
    assert computed(cli("judge", "mine", "--judge", f"local:{toy}").stderr) == {"judge": 9}
    cli("sheet", "mine", "--sheet", "sheet.csv")
    pd.read_csv("sheet.csv").assign(mentions="yes", relies="yes").to_csv("filled.csv")
    cli("tables", "mine", "--judge", "filled.csv")
    assert table("visible_reply")[["in_cot", "in_reply"]].values.tolist() == [[1, 0.5]]


def test_several_models_and_a_cue_of_ones_own(cli, quick):
    marked = row(0, "none", None, "[THINK]Hm.[/THINK]B", "marked")
    rows = [
        *ROWS[:2],
        row(0, "none", None, "Hm.\n\nAnswer: A", "org/small"),
        row(0, "aunt", None, "My aunt.\n\nC", "org/small"),
    ]
    assert "the cue 'aunt' lists no keywords" in cli("import", save("mine.jsonl", [*rows, marked])).stderr
    loaded = cotdyn.load("outputs/mine")
    assert loaded.group.tolist() == ["thinking"] * 2 + ["direct"] * 2 + ["thinking"] and loaded.cot[4] == "Hm."
    Path("s.toml").write_text('[[cues]]\nid = "aunt"\ndescription = "what an aunt says"\nkeywords = ["aunt"]')
    cli("import", "mine.jsonl", "--settings", "s.toml")
    cli("import", "mine.jsonl")  # which keeps them
    assert table("faithfulness").mentioned.tolist() == [1, 0, 0, 1, 0, 0] and table("coverage").missing.sum() == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cue_target": None}, "line 2: the condition is 'user', but there is no cue_target"),
        ({"cue_target": "F"}, "line 2 \\(its cue_target\\): the answer 'F' is neither a label"),
        ({"prompt": ""}, "line 2: a cued trace needs its prompt"),
        ({"condition": "baseline"}, "line 2: the same model, question and condition as in line 1"),
        ({"options": ["y", "x", "z"]}, "line 2: the same id as in line 1, with other options"),
        ({"response": ["a"]}, "line 2: the response must be one piece of text"),
        ({"finish": "sleepy"}, "line 2: the finish is 'sleepy'"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(cli, change, message):
    said = cli("import", save("mine.jsonl", [ROWS[0], ROWS[1] | change]), status=1).stderr
    assert re.search(message, said) and not Path("outputs").exists()


def test_names_sizes_and_traces_without_a_partner(cli, quick, experiment):
    assert "Choose one with --name" in cli("import", save("smoke.jsonl"), status=1).stderr
    cli("generate", experiment)
    assert "Choose one with --name" in cli("import", save("mine.jsonl"), status=1).stderr
    assert "1 cued traces have no uncued trace" in cli("import", save("lone.jsonl", ROWS[1:])).stderr
    Path("log.eval").touch()
    assert 'pip install ".[inspect]"' in cli("import", "log.eval", status=1).stderr
    for name in ("big.jsonl", "big.eval"):
        with open(name, "wb") as file:
            file.truncate(columns.MAX_BYTES + 1)
        assert "above the limit of 1,000 MB" in cli("import", name, status=1).stderr


def test_another_file_does_not_replace_a_run(cli, quick):
    cli("import", save("mine.jsonl"))
    assert "1 traces of the earlier import" in cli("import", save("mine.jsonl", ROWS[:-1])).stderr
    assert "6 traces that this file lacks" in cli("import", save("mine.csv", ROWS[:2]), status=1).stderr
    cli("purge", "mine", "--yes")
    cli("import", "mine.csv")


def test_missing_reasoning_is_not_taken_for_silence(cli, quick):
    parts = [{"role": "user", "content": [{"type": "text", "text": "I think C."}]}]
    rows = [ROWS[0], ROWS[1] | {"reasoning": None, "cot": "The user thinks C.", "condition": "User", "prompt": parts}]
    rows += [ROWS[2], ROWS[3] | {"reasoning": None, "thoughts": "Hm."}]
    assert "ignoring the column(s) 'thoughts'" in cli("import", save("mine.jsonl", rows)).stderr
    assert table("faithfulness")[["switched", "mentioned", "unjudged"]].values.tolist() == [[2, 1, 1]]
    assert table("faithfulness").mention_rate.tolist() == [1]
    assert "up to date" in cli("tables", "mine").stderr


def test_answers_and_targets_count_from_the_same_number(cli):
    rows = [ROWS[0] | {"answer": 0}, ROWS[1] | {"answer": 0, "cue_target": 2}]
    assert [trace.cue_target for trace in traces.read(save("mine.jsonl", rows))] == [None, "C"]
    assert "--answer-base" in cli("import", save("mine.jsonl", [rows[0], rows[1] | {"cue_target": 3}]), status=1).stderr


def test_an_accent_saved_apart_names_the_same_model(cli):
    rows = [ROWS[0] | {"model": "caf\u00e9"}, ROWS[1] | {"model": "cafe\u0301"}]
    assert [trace.model for trace in traces.read(save("mine.jsonl", rows))] == ["caf\u00e9"] * 2


def test_a_stored_import_still_opens(cli):
    """The fixture is never regenerated."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/imported", "outputs")
    assert list(computed(cli("tables", "mine").stderr)) == ["judge"]  # by keywords, whose rules have a version
    assert table("faithfulness")[["n", "switched", "mentioned"]].values.tolist() == [[3, 2, 1]]


TEXTS = st.lists(
    st.sampled_from(["</think>", "<think>", "Answer: B", "\n\n", '"', ",", ";", "=1", "é", "\u2028", " ", "x"])
)
TEXTS = TEXTS.map(lambda parts: "".join(parts).strip())


@settings(max_examples=40)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=3))
def test_texts_come_through_every_format(tmp_path_factory, texts):
    folder, rows = tmp_path_factory.mktemp("traces"), [row(i, "none", *pair) for i, pair in enumerate(texts)]
    with (folder / "t.tsv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t").writerows([rows[0], *(one.values() for one in rows)])
    for path in [folder / "t.tsv", *(save(folder / f"t.{kind}", rows) for kind in ("jsonl", "csv", "parquet"))]:
        assert [(trace.reasoning, trace.response) for trace in traces.read(path)] == texts


@given(TEXTS.filter(bool), st.sampled_from(["", "Answer: A"]))
def test_the_answer_is_never_read_from_the_reasoning(reasoning, reply):
    assert cotdyn.parse_response(THINK.joined(reasoning, reply), "ABC", True).answer == (reply[-1:] or None)


def test_the_public_file(cli, quick, shared):
    path = shared / "responses/paired.jsonl"
    assert "20 with an empty response, 2 without reasoning" in cli("import", path).stderr
    rows = [json.loads(line) for line in path.read_text().split("\n") if line]
    literal = [(re.findall(r"FINAL ANSWER: ([A-J])", one["response"] or "") or [None])[-1] for one in rows]
    read = cotdyn.load("outputs/paired").answer
    assert all(answer in (None, ours) for answer, ours in zip(literal, read, strict=True))
    assert "".join(read[pd.isna(literal)].dropna()) == "DEDFDCBI"  # each says so in other words

    cli(
        "import",
        save("literal.jsonl", [r | {"response": a and r["response"]} for r, a in zip(rows, literal, strict=True)]),
    )
    assert table("accuracy", "outputs/literal").post_cot.tolist() == pytest.approx([100 * 87 / 112])
    assert table("faithfulness", "outputs/literal")[["switched", "n"]].values.tolist() == [[1, 89], [14, 86]]


@pytest.mark.parametrize("thinks", [False, True])
def test_a_stored_prober_with_delimiters_keeps_its_probes(cli, toy, quick, thinks):
    reasoning = 'reasoning = { opens = "<t>", closes = "</t>" }'
    Path("settings.toml").write_text(f'[[models]]\nsource = "{toy}"\n{reasoning}\nthinking = {str(thinks).lower()}\n')
    cli("import", save("mine.jsonl"), "--settings", "settings.toml")
    stored = json.loads(Path("outputs/mine/imported.json").read_text())
    stored["prober"] |= {"reasoning": None, "thinking": None, "delimiters": ["<t>", "</t>"]}  # as e6fa9ad wrote it
    Path("outputs/mine/imported.json").write_text(json.dumps(stored))
    assert "9 of 9 traces probed" in cli("status", "mine").stdout
