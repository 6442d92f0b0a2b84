"""Real processes: killed, signalled, run side by side, and given a disk that refuses."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cotdyn.records import Draft, Scope, Trace
from cotdyn.store.store import Store
from tests.support.compare import assert_same_results, contents
from tests.support.experiments import QUESTIONS, computed, record_files, write_experiment

pytestmark = pytest.mark.slow
# More traces than a batch holds, of mixed lengths, so that they finish over some seconds.
MANY = [QUESTIONS[i % 4] | {"id": str(i), "context": f"Case {i}."} for i in range(80)]
SAMPLED = 'max_new_tokens = 150\ntemperature = 1.0\nopening = "One.\\n\\n"\nmissing_answer = "probe"\n'
COTDYN = [sys.executable, "-m", "cotdyn"]
# Dies inside a write of probes: the temporary file is half written, and not yet renamed.
DIES_WRITING = """
import os, pathlib, signal
from cotdyn.cli import main
def replace(self, target, replace=pathlib.Path.replace):
    if "probes" in target.parts:
        os.truncate(self, 100)
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(self, target)
pathlib.Path.replace = replace
main()
"""
# Dies once the regular save has stored a long draft.
DIES_DRAFTING = """
import os, signal
from cotdyn.cli import main
from cotdyn.store import Store, drafts
def put(self, scope, records, put=Store.put):
    path = put(self, scope, records)
    if scope.kind.KIND == "drafts" and any(draft.length >= 50 for draft in records):
        os.kill(os.getpid(), signal.SIGKILL)
    return path
Store.put, drafts.SAVE_SECONDS = put, 0.05
main()
"""


def start(*arguments, program=COTDYN, **options):
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*program, *map(str, arguments)], env=os.environ | {"OMP_NUM_THREADS": "1"}, **pipes, **options
    )


def finish(process, status=0):
    log = process.communicate(timeout=600)[1]
    assert (process.returncode, "Traceback" in log) == (status, False), log
    return log


def stored():
    return sum(
        len(Store(Path("outputs/cache")).keys(Scope(Trace, scope.name)))
        for scope in Path("outputs").glob("cache/traces/*")
    )


def signal_after_progress(process, number):
    before = stored()
    while stored() == before:
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.01)
    process.send_signal(number)


@pytest.fixture(scope="module")
def unbroken(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    path = write_experiment(folder, toy, SAMPLED, MANY)
    finish(start("tables", path, cwd=folder))
    return path, folder / "outputs/mine"


def test_killed_twice_and_then_during_a_write(cli, unbroken):
    path, expected = unbroken
    for _ in range(2):
        done, process = stored(), start("tables", path)
        signal_after_progress(process, signal.SIGKILL)
        assert computed(finish(process, -signal.SIGKILL))["generate"] == 240 - done
    finish(start("tables", path, program=[sys.executable, "-c", DIES_WRITING]), -signal.SIGKILL)
    assert list(Path("outputs").glob("cache/probes/*/.*.tmp"))
    done = stored()
    assert computed(cli("tables", path).stderr).get("generate", 0) == 240 - done
    assert_same_results(expected, "outputs/mine")


def test_a_kill_keeps_the_unfinished_traces(cli, unbroken):
    path, expected = unbroken
    finish(start("tables", path, program=[sys.executable, "-c", DIES_DRAFTING]), -signal.SIGKILL)
    (scope,) = Path("outputs").glob("cache/drafts/*")
    assert max(draft.length for draft in Store(Path("outputs/cache")).records(Scope(Draft, scope.name))) >= 50
    cli("tables", path)
    assert_same_results(expected, "outputs/mine")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_stores_what_is_finished(cli, unbroken, number):
    path, expected = unbroken
    signal_after_progress(process := start("tables", path), number)
    assert f"Stopped by {number.name}. All finished work is stored; run the same command" in finish(
        process, 128 + number
    )
    assert 0 < (done := stored()) < 240
    assert computed(cli("tables", path).stderr)["generate"] == 240 - done
    assert_same_results(expected, "outputs/mine")


@pytest.mark.parametrize("commands", [("tables", "tables"), ("run --shard 0/2", "run --shard 1/2", "run --shard 0/3")])
def test_processes_side_by_side(cli, unbroken, commands):
    path, expected = unbroken
    for process in [start(*command.split(), path) for command in commands]:
        finish(process)
    assert set(computed(cli("tables", path).stderr)) <= {"judge"}
    assert_same_results(expected, "outputs/mine")


@pytest.fixture
def small_disk(cli):
    """`outputs`, as a file system of its own."""
    Path("outputs").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", "outputs"], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield Path("outputs").resolve()
    subprocess.run(["umount", "--lazy", "outputs"], check=True)


def test_a_full_disk_and_a_read_only_one(cli, experiment, small_disk):
    cli("tables", experiment, "--limit", 2)
    built, records = contents("outputs"), record_files("*")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(3 << 20))
    assert "Free some space" in cli("tables", experiment, status=1).stderr
    assert "No space left on device" in cli("tables", experiment, "--limit", 1, status=1).stderr
    (small_disk / "filler").unlink()

    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert "read-only. Make it writable" in cli("tables", experiment, status=1).stderr
    assert "up to date" in cli("tables", experiment, "--limit", 2).stderr
    assert (contents("outputs"), record_files("*")) == (built, records)


def test_a_disk_that_fills_during_a_run(cli, unbroken):
    path, expected = unbroken
    cli("tables", path, "--limit", 2)
    built = contents("outputs")
    process = start("tables", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    log = finish(process, 1)
    assert "Cannot write outputs/cache/traces" in log and "earlier records and tables are whole" in log
    assert contents("outputs") == built and not list(Path("outputs").rglob(".*.tmp"))
    cli("tables", path)
    assert_same_results(expected, "outputs/mine")
