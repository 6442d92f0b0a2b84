"""The recipes of docs/development.md, applied to a copy of the source as a reader would apply them."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

import cotdyn
from tests.support.docs import blocks
from tests.support.experiments import QUESTIONS, computed, record_files, table, write_experiment
from tests.support.models import reencode
from tests.system.shell import copy_checkout, environment, run

PAGE = "docs/development.md"
# Each CoT is this opening and one more token.
SETTINGS = 'max_new_tokens = 1\nopening = "First one.\\n\\nThen two.\\n\\nSo"\nmissing_answer = "probe"\n'
RUN = ("-m", "cotdyn", "run", "mine.toml", "--engine", "plain", "--controls", "reverse")


class Extended:
    """A copy of the source with every recipe applied, and one run in it."""

    def __init__(self, folder, toy):
        self.root = copy_checkout(folder / "checkout")
        self.folder = self.root / "outputs/mine"
        for block in blocks(PAGE, "python"):
            self.add_file(block)
        for block in blocks(PAGE, "diff"):
            self.add_line(block)
        write_experiment(self.root, toy, SETTINGS, QUESTIONS[:2])
        self.first_run = self.python(*RUN)

    def add_file(self, block):
        name, _, code = block.partition("\n")
        path = self.root / name.removeprefix("# ")
        path.parent.mkdir(exist_ok=True)
        path.touch(exist_ok=False)
        path.write_text(code)

    def add_line(self, diff):
        name, context, added = diff.splitlines(keepends=True)
        path = self.root / name.removeprefix("--- ").strip()
        assert path.read_text().count(context[1:]) == 1
        path.write_text(path.read_text().replace(context[1:], context[1:] + added[1:]))

    def python(self, *arguments, **options):
        return run(sys.executable, *arguments, cwd=self.root, env=environment(PYTHONPATH=self.root / "src"), **options)

    def assert_shown(self, name, title):
        assert title in (self.folder / f"tables/{name}.md").read_text()
        assert (self.folder / f"tables/{name}.tex").exists() and (self.root / f"paper_figures/mine/{name}.png").exists()
        assert f'id="figure-{name.replace("_", "-")}"' in (self.folder / "report.html").read_text()


@pytest.fixture(scope="module")
def extended(tmp_path_factory, toy):
    return Extended(tmp_path_factory.mktemp("recipes"), toy)


def test_the_control(extended, toy):
    traces, engine = cotdyn.load(extended.folder).query("condition == 'none'"), cotdyn.open_model(toy)
    expected, kept = [], []
    for trace in traces.itertuples():
        first, second, third = trace.cot.split("\n\n")
        text = f"{trace.probe_prefix}{third}\n\n{second}\n\n{first}\n\nAnswer:"
        expected.append(reencode(engine, [text], trace.labels)[0])
        kept.append(trace.labels[expected[-1].argmax()] == trace.answer)
    (stored,) = record_files("edits", extended.root / "outputs")
    found = sorted((probes[0] for probes in pd.read_parquet(stored).logprobs), key=len)
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(sorted(expected, key=len)), atol=1e-4)
    assert table("reverse", extended.folder)[["kept", "n", "missing"]].to_numpy().tolist() == [[np.mean(kept), 2, 0]]
    extended.assert_shown("reverse", "Reverse: the CoT's steps")
    assert "Reverse: the likeliest answer is then" in (extended.folder / "report.html").read_text()


def test_the_controls_setting_is_a_key_of_its_entry_and_of_its_records(extended):
    experiment = (extended.root / "mine.toml").read_text()
    (extended.root / "other.toml").write_text(experiment + blocks(PAGE, "toml")[0])
    status = extended.python("-m", "cotdyn", "status", "other.toml", "--engine", "plain").stdout
    assert [line.split() for line in status.splitlines() if "reverse" in line] == [
        ["reverse", "toy", "missing", "0", "2"]
    ]


def test_the_table(extended):
    assert table("one_step", extended.folder)[["share", "n"]].to_numpy().tolist() == [[0, 2]]
    extended.assert_shown("one_step", "CoTs of one step")


def test_the_engine_gives_the_reference_engines_results(extended, cli, toy, tmp_path):
    assert json.loads((extended.folder / "manifest.json").read_text())["engine"]["name"] == "plain"
    assert computed(extended.first_run.stderr)["generate"] == 6
    cli("tables", write_experiment(tmp_path, toy, SETTINGS, QUESTIONS[:2]))
    ours, reference = cotdyn.load(extended.folder), cotdyn.load("outputs/mine")
    assert ours.response.tolist() == reference.response.tolist()
    for first, second in zip(ours.logprobs, reference.logprobs, strict=True):
        np.testing.assert_allclose(first, second, atol=1e-4)


def test_the_option_is_a_flag_a_keyword_and_a_make_variable(extended):
    assert "--dpi N" in extended.python("-m", "cotdyn", "figures", "--help").stdout
    assert "status does not use --dpi" in extended.python("-m", "cotdyn", "status", "--dpi=9", check=False).stderr
    from_python = extended.python("-c", "import cotdyn; cotdyn.run('mine.toml', dpi=0)", check=False)
    assert "'--dpi': 0 is too small" in from_python.stderr
    assert "DPI=N" in run("make", "help", "DPI=9", cwd=extended.root).stdout


def test_the_recipes_keep_to_the_projects_rules(extended):
    extended.python("-m", "ruff", "check", "--no-cache", "src")
    extended.python("-m", "ruff", "format", "--no-cache", "--check", "src")
