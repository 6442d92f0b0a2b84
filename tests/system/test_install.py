"""cotdyn as a package: installed in a new venv, and run far from any checkout."""

import shutil
import sys

import pytest

import cotdyn
from tests.support.compare import contents
from tests.system.shell import ROOT, TWO_QUESTIONS, copy_checkout, environment, run

pytestmark = pytest.mark.install


def wheel(checkout):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", checkout / "dist", checkout)
    (built,) = (checkout / "dist").glob("*.whl")
    return f"{built}[cpu]"


def git_url(checkout):
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-C", checkout)
    for arguments in (("init",), ("add", "."), ("commit", "--message=Test")):
        run(*git, *arguments)
    return f"cotdyn[cpu] @ git+file://localhost{checkout}"  # an older pip needs a host


@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_smoke_and_the_study_run_from_any_folder(requirement, tmp_path):
    checkout, venv, elsewhere = copy_checkout(tmp_path / "checkout"), tmp_path / "venv", tmp_path / "some folder"
    run(sys.executable, "-m", "venv", venv)
    pins = ROOT / "containers/requirements/cpu.txt"
    run(venv / "bin/pip", "install", "--no-compile", "--constraint", pins, requirement(checkout))
    shutil.rmtree(checkout)
    elsewhere.mkdir()

    command = (venv / "bin/cotdyn", "run", "smoke", "--datasets", "sample-choice", "--limit", "1")
    run(*command, cwd=elsewhere, env=environment(PYTHONPATH=""))
    assert "smollm2-135m" in (elsewhere / "outputs/smoke/tables/accuracy.csv").read_text()
    assert list((elsewhere / "paper_figures/smoke").glob("*.pdf"))
    run(venv / "bin/cotdyn", "tables", "study", cwd=elsewhere, env=environment(PYTHONPATH="", HF_HUB_OFFLINE="1"))
    assert "smollm3-3b-direct" in (elsewhere / "outputs/study/tables/accuracy.csv").read_text()
    shutil.rmtree(venv)  # over a gigabyte, and pytest keeps its last three runs


def test_inspects_logs_are_imported_with_the_extra_and_no_torch(tmp_path):
    checkout, venv = copy_checkout(tmp_path / "checkout"), tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    run(
        venv / "bin/pip",
        "install",
        "--no-compile",
        wheel(checkout).replace("[cpu]", "[inspect]"),
        "inspect-ai==0.3.298",
    )
    assert not list(venv.glob("lib/*/site-packages/torch"))
    here = {"cwd": tmp_path, "env": environment(PYTHONPATH="", PYTHONDONTWRITEBYTECODE="")}
    for form in ("eval", "json"):
        run(venv / "bin/python", "-P", ROOT / "tests/support/inspect_eval.py", form, form, **here)
        (log,) = (tmp_path / form).iterdir()
        run(venv / "bin/cotdyn", "import", log, "--name", f"from-{form}", **here)
        traces = cotdyn.load(tmp_path / f"outputs/from-{form}")
        assert traces.answer.tolist() == 2 * list("ACAC") and traces.gold.tolist() == 2 * list("AABB")
        assert traces["sample"].tolist() == [0] * 4 + [1] * 4  # the two epochs
        assert traces.cot[0] == "One.\n\n" + ("Two. " * 40).strip() and "C) z" in traces.prompt[0]
        assert traces.mentions.dropna().tolist() == 4 * [True]
        assert traces.summarised.tolist() == 2 * [False, False, True, True]
    shutil.rmtree(venv)


def test_a_bundle_and_the_study_rebuild_the_same_tables_without_torch(reference, tmp_path):
    checkout, bundle = copy_checkout(tmp_path / "checkout"), tmp_path / "run.zip"
    run("make", "bundle", *TWO_QUESTIONS, f"BUNDLE={bundle}", f"OUT={reference.parent}", cwd=checkout)
    run("make", "tables", f"BUNDLE={bundle}", cwd=checkout)
    run("make", "tables", "EXPERIMENT=study", cwd=checkout)
    assert not list(checkout.glob(".venv/lib/*/site-packages/torch"))
    assert contents(checkout / "outputs/smoke/tables") == contents(reference / "tables") != {}
    run(sys.executable, "-m", "cotdyn", "tables", "study", cwd=tmp_path)
    assert contents(checkout / "outputs/study/tables") == contents(tmp_path / "outputs/study/tables") != {}
