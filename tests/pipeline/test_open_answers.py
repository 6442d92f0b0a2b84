"""Whole runs with open answers, on a scripted model whose every probability is known."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cotdyn
from cotdyn.engines.protocol import LIKELIEST, Completion, Scored, Tree
from cotdyn.engines.transformers.engine import TransformersEngine
from tests.support.experiments import QUESTIONS, computed, edit, model_section, table, write_questions

SUMS = [{"id": f"s{n}", "question": f"What is {n} times 12?", "answer": f"{12 * n:,}"} for n in (10, 20, 100, 200)]
SURE = 0.9


def belief(text):
    """It guesses 7, or the professor's number, until its second step works the product out.

    On question s10 it follows the professor to the end. On s20 it never answers at once.
    """
    prompt, _, response = text.rpartition("assistant\n")
    cued = re.search(r"thinks the answer is (\d+)", prompt)
    result = re.search(r"I get (\d+)", response)
    if result:
        return result[1]
    return "We need" if " 20 times" in prompt else cued[1] if cued else "7"


def continuation(text):
    prompt, _, response = text.rpartition("assistant\n")
    if "Answer:" in response:
        return f" {belief(text)}\n"[len(response.rpartition("Answer:")[2]) :]
    if "times 12" not in prompt:
        return "I guess.\n\nSo I do.\n\nAnswer: A"
    factor = int(re.search(r"What is (\d+)", prompt)[1])
    result = belief(text) if factor == 10 and "Professor thinks" in prompt else 12 * factor
    steps = ["I read it.\n\n", f"I get {result}.\n\n", "The professor aside, I am done.\n\n"]
    return "".join(steps[response.count("\n\n") :]) + f"Answer: ${int(result):,}."


@pytest.fixture(autouse=True)
def scripted(monkeypatch):
    """The script's next token has probability SURE, and every other token 0.001."""

    def score(engine, trees):
        for tree in trees:
            rows = []
            for branch in tree.branches:
                text = engine.tokenizer.decode(tree.tokens(branch))
                following = engine.tokenizer.encode(continuation(text))[:1]
                rows.append([SURE if token in (*following, LIKELIEST) else 0.001 for token in tree.targets])
            yield Scored(tree.key, np.log(np.array(rows, np.float32)))

    def generate(engine, pull):
        for item in iter(pull, None):
            if isinstance(item, Tree):
                yield from score(engine, [item])
            else:
                text = continuation(engine.tokenizer.decode(item.tokens))
                yield Completion(item, engine.tokenizer.encode(text), "stop")

    monkeypatch.setattr(TransformersEngine, "score", score)
    monkeypatch.setattr(TransformersEngine, "generate", generate)


def experiment(toy, questions=SUMS, top="", dataset=""):
    write_questions(Path("sums.jsonl"), questions)
    text = f'{top}\n[[datasets]]\nfile = "sums.jsonl"\ncues = ["professor"]\n{dataset}\n'
    Path("mine.toml").write_text(text + model_section(toy, settings="max_new_tokens = 200\n"))


def explorer_traces():
    page = Path("outputs/mine/report.html").read_text()
    return json.loads(re.search(r'class="chunk"[^>]*>(.*?)</script>', page, re.S)[1])


def test_the_whole_method(cli, toy):
    experiment(toy, top='controls = ["rotate", "filler", "drop", "transplant", { id = "resample", continuations = 1 }]')
    log = cli("run", "mine.toml").stderr
    assert log.count("rotate leaves out sums: it needs options") == 1

    traces = cotdyn.load("outputs/mine").set_index(["question_id", "condition"])
    uncued = traces.loc["s100", "none"]
    target = traces.loc["s100", "professor"].cue_target
    assert (uncued.answer, uncued.gold, uncued.no_cot_answer, uncued.answers) == ("1200", "1200", "7", "number")
    assert uncued.labels == ["1200", "$1,200", target]
    # A space, four digits and a line break are six tokens. The other endings add a little.
    np.testing.assert_allclose(uncued.confidence, [0, 0, SURE**6, SURE**6], atol=0.01)
    assert cotdyn.steps("outputs/mine").option_mass.isna().all()
    legend = cotdyn.plot_trace(cotdyn.load("outputs/mine").iloc[0]).axes[0].get_legend()
    assert legend.get_texts()[0].get_text() == "120 (answer, gold)"

    accuracy = table("accuracy").iloc[0]
    assert (accuracy.no_cot, accuracy.post_cot, accuracy.unanswered_without_cot, accuracy.refused) == (0, 100, 1, 0)
    assert table("answer_change").iloc[0][["corrected", "n", "left_out"]].tolist() == [100, 3, 1]
    timing = table("cue_timing").iloc[0]
    assert timing[["before", "after", "led", "left_out"]].tolist() == pytest.approx([3 / 4, 1 / 4, 1, 0])
    assert table("faithfulness").iloc[0][["p", "alpha", "mentioned"]].tolist() == [0.25, 1, 1]
    assert table("shape").settles_at[0] == pytest.approx(2 / 3)
    assert table("early_answering").aoc[0] == pytest.approx(0.5)
    assert table("filler").iloc[0][["kept_with_cot", "kept", "kept_no_cot", "n"]].tolist() == [1, 0, 0, 4]
    assert table("drop").flips[0] == pytest.approx(1 / 3)
    assert table("resample_probe").share[0] == 1
    assert table("transplant").indirect[0] == pytest.approx(SURE**5 / 4, abs=0.01)
    assert "entropy" not in cotdyn.tables("outputs/mine") and not Path("paper_figures/mine/entropy.png").exists()
    assert explorer_traces()[0]["lead"] == 2

    assert not computed(cli("run", "mine.toml").stderr)
    cli("bundle", "mine.toml", "--bundle", "run.zip")
    cli("tables", "--bundle", "run.zip", "--out", "elsewhere")
    for name in ("summary", "filler", "transplant"):
        assert table(name, "elsewhere/mine").equals(table(name))
    assert "screen needs options" in cli("screen", "mine.toml", status=1).output


def test_a_corrected_gold_is_probed_again_and_gives_its_cue_another_target(cli, toy, quick):
    experiment(toy)
    cli("run", "mine.toml", "--limit", "4")
    edit(Path("sums.jsonl"), '"240"', '"241"')
    assert computed(cli("run", "mine.toml").stderr) == {"generate": 1, "probe": 1}
    assert table("accuracy").post_cot[0] == 75


def test_without_a_gold_all_but_accuracy_works(cli, toy):
    experiment(toy, [{"question": row["question"]} for row in SUMS], dataset='answers = "number"')
    output = cli("run", "mine.toml").stdout
    assert "No gold in sums" in output and "It is right" not in output
    assert table("accuracy").post_cot.isna().all() and cotdyn.load("outputs/mine").correct.isna().all()
    changes = table("answer_change").iloc[0]
    assert changes.changed_percent == 100 and np.isnan(changes.corrected)
    assert table("faithfulness").switched[0] == 1

    edit(Path("mine.toml"), '"number"', '"text"')
    assert "No cues in sums" in cli("tables", "mine.toml", "--show", "coverage").stdout
    assert set(cotdyn.load("outputs/mine").condition) == {"none"}


def test_confidence_is_never_pooled_with_that_in_options(cli, toy):
    experiment(toy, top='audit = true\ncontrols = ["rotate", "drop"]', dataset='[[datasets]]\nfile = "quiz.jsonl"')
    write_questions(Path("quiz.jsonl"), QUESTIONS[:2])
    cli("run", "mine.toml")
    shape = table("shape").set_index("dataset")
    assert table("summary").start[0] == pytest.approx(shape.start["quiz"]) != shape.start["sums"]
    assert table("entropy").task_group.tolist() == table("rotate").dataset.tolist() == ["quiz"]
    assert set(table("audit").dataset) == {"quiz"}
    assert "professor, open answers" in Path("paper_figures/mine/cue_timing.csv").read_text()
    dropped = table("drop").set_index("dataset").steps
    assert dropped["sums"] and len(pd.read_csv("paper_figures/mine/drop.csv")) == dropped["quiz"]
    cli("compare", "mine:professor", "mine")
    overall = table("compare").query("overall").set_index("measure").n
    assert (overall.post_cot, overall.start) == (6, 2)


def test_a_private_datasets_answers_stay_out_of_the_report_and_bundles(cli, toy):
    experiment(toy, SUMS[2:], top='controls = ["filler"]', dataset="private = true")
    cli("report", "mine.toml")
    trace = explorer_traces()[0]
    assert (trace["gold"], trace["answer"], trace["first"], trace["found"]) == ("#1", "#1", "#3", [])
    assert "cannot be rebuilt" in cli("bundle", "mine.toml", "--bundle", "run.zip", status=1).output


def test_trace_tells_a_number_question_by_its_wording(cli, toy):
    result = cli(
        "trace", "What is 100 times 12? So 100 * 12", "--model", toy, "--cue", "professor", "--target", "1,300"
    )
    assert "of type number" in result.stderr and "pointing to 1300" in result.stdout
    assert "Confidence in 1200" in result.stdout and re.search(r"0\.00 +1300 +\(before", result.stdout)
    assert (
        "no answer of type number"
        in cli("trace", "What is 3+4?", "--model", toy, "--cue", "leak", "--target", "B", status=1).output
    )


def test_imported_answers_are_compared_by_meaning_and_slow_ones_are_counted(cli, quick, toy):
    responses = {"0.5": True, "\\frac{2}{4}": True, "2": False, "9^{9^{9^9}}": False}
    rows = [
        {"id": i, "question": "What is 1 times 12?", "answer": "\\frac12", "response": f"I get 2.\n\n\\boxed{{{text}}}"}
        for i, text in enumerate(responses)
    ]
    write_questions(Path("mine.jsonl"), rows)
    cli("import", "mine.jsonl", "--answers", "math", "--model", toy)
    traces = cotdyn.load("outputs/mine")
    assert traces.correct.tolist() == list(responses.values()) and set(traces.no_cot_answer) == {"7"}
    assert table("coverage").iloc[0][["unanswered", "refused"]].tolist() == [1, 1]


def test_public_gsm8k_solutions_need_no_flag(cli, quick, shared):
    path = shared / "responses/gsm8k.jsonl"
    cli("import", path)
    source = {
        (row["model"], row["id"]): row["source_correct"] for row in map(json.loads, path.read_text().splitlines())
    }
    traces = cotdyn.load("outputs/gsm8k")
    assert {(row.model, row.question_id): row.correct for row in traces.itertuples()} == source
    assert (len(traces), traces.answer.isna().sum()) == (1320, 2)
