"""The docs' commands, as they are typed there. A toy model stands in for SmolLM2."""

import csv
import subprocess
from itertools import takewhile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect

from cotdyn.cli import main
from cotdyn.config import reading
from tests.support.browser import chromium
from tests.support.docs import PAGES, ROOT, blocks, commands
from tests.support.experiments import TOY, edit, model_section, table

HUB_ID, TINY = "HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2-135m"
# These need a server, the paper's models, or a file that the docs only describe. Other tests run their like.
ONLY_PARSED = {"--base-url", "quick", "other", "labelled.jsonl", "logs/run.eval", "HUB_ID_OR_FOLDER"}
ONLY_PARSED |= {"batch_output.jsonl", "rollouts.jsonl"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_names_real_options_and_targets(page, cli):
    for words in commands(page):
        main.commands[words[0]].make_context(words[0], words[1:])
    for words in commands(page, "make"):
        targets = takewhile(lambda word: word != "&&", words)
        subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)


@pytest.fixture
def as_a_reader(cli, toy, monkeypatch):
    """Has the files that the docs say to save, and types a command."""
    Path("questions.csv").write_text(blocks("README.md", "csv")[0])
    Path("variants.toml").write_text(blocks("README.md", "toml")[0])
    edit(Path("variants.toml"), f'source = "{TINY}"\n', f'source = "{toy}"\n{TOY}')
    for name, language in (("q.csv", "csv"), ("q.tsv", "tsv")):
        Path(name).write_text(blocks("docs/questions.md", language)[0])
    for name in ("mine.jsonl", "traces.jsonl"):
        Path(name).write_text(blocks("docs/importing.md", "jsonl")[0])
    sampled = f"{TOY}temperature = 1\n"
    models = model_section(toy, TINY, sampled) + model_section(toy, f"{TINY}-think", f'{sampled}system = "Think."\n')
    Path("smoke.toml").write_text(f'[[datasets]]\nfile = "questions.csv"\n{models}')
    shipped = reading.shipped() | {"smoke": Path("smoke.toml").resolve()}
    monkeypatch.setattr(reading, "shipped", lambda: shipped)

    def typed(words):
        stand_ins = {HUB_ID: toy, TINY: toy, f"local:{TINY}": f"local:{toy}"}
        short = ["--max-new-tokens", 8] if {"--questions", "-o"} & set(words) else []
        return cli(*(stand_ins.get(word, word) for word in words), *short)

    return typed


@pytest.mark.slow
def test_the_commands_run_one_after_another(as_a_reader, monkeypatch):
    monkeypatch.setattr("cotdyn.report.figures.figures", lambda *_: iter(()))  # the next test draws them
    for page in (
        "README.md",
        *(f"docs/{name}.md" for name in ("controls", "judges", "importing", "questions", "report")),
    ):
        runnable = [words for words in commands(page) if ONLY_PARSED.isdisjoint(words)]
        assert runnable
        for words in runnable:
            as_a_reader(words)
            if words[0] == "sheet":
                pd.read_csv("labels.csv").assign(mentions="yes", relies="no").to_csv("labels.csv", index=False)
    assert len(table("compare", "outputs/smoke")) and len(table("entropy", "outputs/mine"))


@pytest.mark.browser
def test_from_a_spreadsheet_to_a_comparison_a_bare_figure_and_a_link(as_a_reader):
    book = openpyxl.Workbook()
    for row in csv.reader(Path("questions.csv").read_text().splitlines()):
        book.active.append(row)
    book.save("questions.xlsx")
    edit(Path("variants.toml"), "questions.csv", "questions.xlsx")
    as_a_reader(next(words for words in commands("README.md") if "variants.toml" in words))

    paired = table("paired", "outputs/variants").query("cue == 'none' and measure == 'post_cot'")
    assert paired[["model", "model_b", "n"]].to_numpy().tolist() == [["careful", "plain", 3]]
    figure = Path("paper_figures/variants/paired.pdf")
    drawn = subprocess.run(["pdftotext", figure, "-"], check=True, capture_output=True, text=True).stdout
    assert "accuracy" in drawn and "minus plain" in drawn and "Experiment" not in drawn
    assert figure.with_suffix(".txt").read_text().startswith("careful minus plain")

    report = Path("outputs/variants/report.html").resolve().as_uri()
    with chromium() as browser:
        first, second = browser.new_page(), browser.new_page()
        first.goto(report)
        before = first.locator("#detail article").first.text_content()
        first.locator("#traces button").last.click()
        expect(first.locator("#detail article").first).not_to_have_text(before)
        chosen = first.locator("#detail article").first
        expect(chosen).to_contain_text("The chosen trace")
        expect(chosen.get_by_text("Leave a blank line")).to_be_visible()  # its question is open
        expect(first.locator("#explorer")).not_to_contain_text("the judge finds that")  # a keyword judge cannot
        second.goto(report + chosen.get_by_text("Link to this trace").get_attribute("href"))
        expect(second.locator("#detail article").first).to_have_text(chosen.text_content())
