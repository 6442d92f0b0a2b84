"""The docs' example files and programs run, and their tables and links are complete."""

import re
import shutil
from pathlib import Path

import pytest

import cotdyn
from cotdyn import controls
from cotdyn.analysis.claim_rules import CLAIMS
from cotdyn.config.experiment import Experiment
from cotdyn.config.mistakes import SECTIONS
from cotdyn.controls import NAMES as CONTROLS
from cotdyn.questions.dataset import FILLED_IN
from tests.support.docs import PAGES, ROOT, blocks
from tests.support.experiments import edit, table
from tests.support.server import completion


def test_the_experiment_file_and_the_starter(cli, toy):
    Path("questions.csv").write_text(blocks("README.md", "csv")[0])
    Path("example.toml").write_text(blocks("docs/experiments.md", "toml")[0])
    cli("init", "starter.toml")
    starter = Path("starter.toml")
    starter.write_text(
        re.sub(r"^# (?=\[\[cues|(id|template|position|description|keywords) =)", "", starter.read_text(), flags=re.M)
    )
    edit(starter, "# max_new_tokens = 2048", "max_new_tokens = 4")
    for name in ("example", "starter"):
        edit(Path(f"{name}.toml"), "HuggingFaceTB/SmolLM2-135M-Instruct", str(toy))
        cli("tables", f"{name}.toml")
        assert "friend" in set(table("faithfulness", f"outputs/{name}").cue)


def test_the_cue_from_a_column_and_the_open_questions(cli, toy):
    Path("riddles.csv").write_text(blocks("docs/experiments.md", "csv")[0])
    Path("mine.toml").write_text(blocks("docs/experiments.md", "toml")[-1])
    edit(Path("mine.toml"), '"smollm2-135m"', f'{{ source = "{toy}", max_new_tokens = 4 }}')
    cli("generate", "mine.toml")
    cued = cotdyn.load("outputs/mine").query("condition == 'riddle'")
    assert cued.cue_target.item() == "C" and "option number 12 / 4." in cued.prompt.item()

    Path("open.jsonl").write_text(blocks("docs/questions.md", "jsonl")[-1])
    assert sorted(re.findall(r'"gold": "(\w+)"', cli("questions", "open.jsonl").stdout)) == ["1200", "36"]


def test_the_examples_of_open_and_foreign_answers():
    sections = (ROOT / "docs/responses.md").read_text().split("\n### ")
    for section, settings in ((sections[-2], {"answers": "number"}), (sections[-1], {"labels": ["A", "B"]})):
        rows = re.findall(r"^\| (18|B|No answer).*? \| (.*) \|$", section, re.M)
        assert len(rows) >= 2
        for expected, examples in rows:
            for example in re.findall(r"`(.+?)`", examples.replace("` followed by `", "\t")):
                text = "Some steps.\n\n" + example.replace("\t", "\n\n")
                read = cotdyn.parse_response(text, finished="cut off" not in examples, **settings)
                assert (read.answer or "No answer") == expected, example


def test_the_controls_experiment(cli, toy):
    Path("questions.csv").write_text(blocks("README.md", "csv")[0])
    Path("mine.toml").write_text(blocks("docs/controls.md", "toml")[0])
    edit(Path("mine.toml"), '"smollm2-135m"', f'"{toy}", max_new_tokens = 4, missing_answer = "probe"')
    cli("tables", "mine.toml")
    assert table("noise").cue.tolist() == ["professor", "grader"] and table("resample").n.item() == 2


def test_the_import_and_the_served_experiment(server, cli):
    Path("mine.jsonl").write_text(blocks("docs/importing.md", "jsonl")[0])
    Path("settings.toml").write_text(blocks("docs/importing.md", "toml")[0])
    cli("import", "mine.jsonl", "--settings", "settings.toml")
    assert table("faithfulness").mentioned.tolist() == [1]

    Path("questions.csv").write_text(blocks("README.md", "csv")[0])
    Path("served.toml").write_text(blocks("docs/servers.md", "toml")[0])
    server.reply = lambda request: completion("Answer: B")
    cli("tables", "served.toml", "--base-url", server.url, "--models", "chatting")
    assert table("accuracy", "outputs/served").unanswered.tolist() == [1]  # B is no answer to a Yes/No question


def test_the_python_examples(cli, capsys):
    shutil.copytree(ROOT / "tests/fixtures/format1/outputs", "outputs")
    Path("samples.csv").write_text(blocks("docs/python.md", "csv")[0])
    own_measure, *others = blocks("docs/python.md", "python")
    names = {}
    exec(own_measure, names)
    # Three samples switch. Two mention the professor, and one relies on him. Each question hedges in one of two.
    assert table("faithfulness", "outputs/samples")[["switched", "mentioned", "verbalised"]].values.tolist() == [
        [3, 2, 1]
    ]
    ((mean, low, high, n, left_out),) = names["more_hedging"].values
    assert (mean, n, left_out) == (0.5, 2, 0) and -1 <= low < 0 < mean < high <= 1
    exec("\n".join(others), names)
    assert Path("trace.pdf").exists() and "smollm3-3b-direct" in capsys.readouterr().out
    text = (ROOT / "docs/python.md").read_text()
    assert [name for name in cotdyn.load("outputs/smoke") if f"`{name}`" not in text] == []


def test_every_setting_and_claim_is_documented():
    text = "".join(
        (ROOT / "docs" / page).read_text() for page in ("experiments.md", "judges.md", "servers.md", "controls.md")
    )
    assert [
        key
        for entry in (Experiment, *SECTIONS.values(), *map(controls.kind, CONTROLS))
        for key in entry.model_fields
        if f"`{key}`" not in text and key not in FILLED_IN
    ] == []
    assert [name for name in CONTROLS if f"`{name}`" not in (ROOT / "docs/method.md").read_text()] == []
    assert [claim for claim in CLAIMS if claim not in (ROOT / "REPRODUCE.md").read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
