"""The record types against what earlier releases stored."""

import ast
import json
import shutil
from dataclasses import fields
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from cotdyn.config.options import Options
from cotdyn.config.reading import read
from cotdyn.pipeline.opening import make_run
from cotdyn.plumbing import PACKAGE
from cotdyn.records import MODEL_KINDS, NoCotAnswer, Planned, Scope, StoredQuestion, Verdict
from cotdyn.records.reading import READER
from cotdyn.store import Store, schema
from tests.support.experiments import computed, edit, record_files, table

KEYS = Path(__file__).parents[1] / "fixtures/keys"
OPEN = Path(__file__).parents[1] / "fixtures/open"


@pytest.mark.parametrize("kind", [*MODEL_KINDS, Planned, StoredQuestion, Verdict])
def test_a_types_fields_are_the_stored_columns(kind, tmp_path):
    outputs = (OPEN if kind is NoCotAnswer else KEYS) / "outputs"
    path = record_files(kind.KIND, outputs)[0]
    stored = pq.read_schema(path)
    assert list(stored) == list(schema(kind))[: len(stored)]
    assert all(later.default is None for later in fields(kind)[len(stored) :])
    scope = Scope(kind, path.parent.name)
    Store(tmp_path).put(scope, list(Store(outputs / "cache").records(scope)))
    assert Store(tmp_path).read(scope) == Store(outputs / "cache").read(scope)


def test_a_store_of_e2e0a7f_is_used_as_it_is(cli):
    shutil.copytree(KEYS, ".", dirs_exist_ok=True)
    # This is the changelog's upgrade step.
    edit(Path("keys.toml"), 'delimiters = ["<t>", "</t>"]', 'reasoning = { opens = "<t>", closes = "</t>" }')
    costly = [path for kind in ("traces", "probes", "verdicts", "plans", "questions") for path in record_files(kind)]
    # All that is new to a judge is one visible reply, "Answer: B. A bee".
    # Keywords judge anew, as their rules have a version.
    for judge, new in (("local", 1), ("filled.csv", 1), ("keyword", 9)):
        result = cli("tables", "keys.toml", "--judge", judge)
        assert computed(result.stderr) == {"judge": new} and table("faithfulness", "outputs/keys").unjudged.sum() == 0
        assert "Incomplete" not in result.stdout and "NOT TRIED" not in result.stdout
    assert all(path.exists() for path in costly) and len(record_files("plans")) == 1
    # Its released readout was of the trimmed CoT, so that is computed again where the text differs.
    redone = computed(cli("tables", "keys.toml", "--readout", "released").stderr)
    assert list(redone) == ["probe as released"] and redone["probe as released"] < sum(
        pq.read_metadata(path).num_rows for path in record_files("released", KEYS / "outputs")
    )


@pytest.mark.parametrize("case", json.loads((KEYS / "scopes.json").read_text()), ids=lambda case: str(case["options"]))
def test_the_scopes_of_engines_and_judges_that_cannot_run_here(case, tmp_path, monkeypatch):
    monkeypatch.setattr("cotdyn.plumbing.machine.version", lambda package: f"{package} 1")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    options = {
        name: "openai:gpt-4.1-2025-04-14" if value == "openai" else value for name, value in case["options"].items()
    }
    run = make_run(
        *read("paper"), Options(out=tmp_path, **options)
    )  # the fixture's bare "openai" was the paper's judge
    found = {f"{name} {kind.KIND}": how.scope(kind).id for name, how in run.recipes.items() for kind in MODEL_KINDS}
    found |= {name: scope.id for name, scope in run.questions.items()} | {"judge": run.judge.scope.id}
    assert {name: found[name] for name in case["scopes"]} == case["scopes"]


def test_a_readings_scope_covers_all_the_code_that_reads():
    def imported(path):
        modules = set()
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("cotdyn.text", "cotdyn.answers")):
                modules |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        stems = [PACKAGE.joinpath(*module.split(".")[1:]) for module in modules - {"cotdyn.text"}]
        return {file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.exists()}

    def used(path):
        found = set()
        new = {path}
        while new:
            found |= new
            new = set().union(*map(imported, new)) - found
        return found

    hashed = {path for pattern in READER for path in PACKAGE.glob(pattern)}
    assert used(PACKAGE / "stages/read.py") == hashed - {
        PACKAGE / "questions/latex.py",
        PACKAGE / "questions/numbers.py",
    }
