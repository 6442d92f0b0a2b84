"""What stops a run is all said at once, before anything is downloaded."""

import json
import math
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from cotdyn import CotdynError, open_model
from cotdyn.engines import cuda
from cotdyn.plumbing import hub, machine
from cotdyn.plumbing.machine import Gpu
from tests.support.experiments import write_experiment, write_questions

H100 = Gpu("H100", 79.6, "580.65", 9.0)


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    monkeypatch.setattr(hub, "offline", lambda: True)
    monkeypatch.setattr(machine, "gpus", lambda: ())


@pytest.fixture
def node(monkeypatch, tmp_path):
    """A made-up GPU node that reaches the hub."""

    def make(*gpus, free=1e12, gated=()):
        def check_access(repository, *_, **__):
            if repository in gated:
                raise CotdynError(f"The hub refused {repository}.")

        version = machine.version
        (tmp_path / "Python.h").touch()
        monkeypatch.setenv("CC", "sh")
        monkeypatch.setattr(cuda, "sysconfig", SimpleNamespace(get_path=lambda *_: tmp_path))
        monkeypatch.setattr(cuda, "COMPAT_FOLDER", str(tmp_path / "absent"))
        monkeypatch.setattr(machine, "gpus", lambda: gpus)
        monkeypatch.setattr(machine, "has_cuda", lambda: True)
        monkeypatch.setattr(machine, "version", lambda name: "0.32.0" if name == "vllm" else version(name))
        monkeypatch.setattr(hub, "offline", lambda: False)
        monkeypatch.setattr(hub, "check_access", check_access)
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))

    return make


def test_the_paper_without_a_gpu(cli):
    log = cli("run", "paper", status=1).stderr
    assert "No NVIDIA GPU is visible; paper needs one with 76 GiB" in log and "make smoke" in log
    assert "Idavidrein/gpqa has not been fetched" in log and "Qwen/QwQ-32B has not been fetched" in log


@pytest.mark.parametrize(("name", "cells", "traces"), [("paper", 104, "72,496"), ("quick", 6, "600")])
def test_status_lists_every_cell(cli, name, cells, traces):
    shown = cli("status", name).stdout
    assert shown.count(" missing ") == cells
    assert f"0 of {cells} cells done; 0 of {traces} traces" in shown


def test_an_80_gb_gpu_will_do(cli, node):
    node(H100)
    shown = cli("doctor", "paper").stdout
    assert "No problem found" in shown and "GPU hours (estimate)" in shown and "Not measured" in " ".join(shown.split())
    assert "324.7" in shown  # GB: two bytes for each of 162.3 billion parameters


def test_all_problems_come_at_once(cli, node):
    node(Gpu("A10", 24, "550.1", 8.6), free=1e11, gated=["meta-llama/Llama-3.1-8B-Instruct", "Idavidrein/gpqa"])
    log = cli("doctor", "paper", "--judge", "openai", status=1).stderr
    for problem in (
        "driver R580",
        "qwq-32b needs 70 GiB",
        "refused meta-llama",
        "refused Idavidrein",
        "HF_HOME",
        "OPENAI_API_KEY",
    ):
        assert problem in log
    assert "qwen2.5-7b needs" not in log


def test_submitting_names_what_was_not_fetched(cli):
    assert "Qwen/Qwen2.5-7B-Instruct has not been fetched" in cli("jobs", "quick", status=1).stderr


def test_memory_that_others_use_is_not_counted(cli, node):
    node(replace(H100, used_gib=30))
    log = cli("doctor", "paper", status=1).stderr
    assert "qwq-32b needs 70 GiB of GPU memory, and 50 of 80 are free. End the other programs" in log


@pytest.mark.parametrize(
    ("name", "driver", "libraries", "message"),
    [
        ("H100", "550.1", True, "No problem found"),
        ("H100", "570.1", False, "VLLM_CUDA_COMPATIBILITY_PATH"),
        *(("H100", f"{branch}.1", True, "Upgrade it.") for branch in (545, 555, 560)),
        ("H100", "525.1", True, "Upgrade it."),
        ("GeForce RTX 4090", "570.1", True, "Upgrade it."),
    ],
)
def test_an_older_driver_needs_the_compat_libraries(cli, node, monkeypatch, tmp_path, name, driver, libraries, message):
    node(replace(H100, name=name, driver=driver))
    monkeypatch.setenv("VLLM_ENABLE_CUDA_COMPATIBILITY", "1")
    monkeypatch.setenv("VLLM_CUDA_COMPATIBILITY_PATH", str(tmp_path))
    if libraries:
        (tmp_path / "libcuda.so.1").touch()
    assert message in cli("doctor", "quick", status=int(message != "No problem found")).output


def test_vllm_needs_a_compiler_and_pythons_headers(cli, node, monkeypatch, tmp_path):
    node(H100)
    monkeypatch.setenv("CC", "absent-cc")
    (tmp_path / "Python.h").unlink()
    log = cli("doctor", "quick", status=1).stderr
    assert "there is no absent-cc" in log and "Python.h. Install python3-dev" in log


@pytest.mark.parametrize(
    ("config", "refused"),
    [
        ({"layer_types": ["linear_attention", "full_attention"]}, True),
        ({"layer_types": None, "mamba_d_state": 16}, True),
        ({"layer_types": ["attention", "attention"], "mamba_d_state": 16}, False),
        ({"layer_types": ["sliding_attention", "full_attention"]}, False),
    ],
)
def test_a_hybrid_model_is_told_to_drop_batch_invariance(cli, node, toy, tmp_path, config, refused):
    node(H100)
    path = shutil.copytree(toy, tmp_path / "hybrid") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    experiment = write_experiment(tmp_path, path.parent, "thinking = false")
    assert ("FAST=1" in cli("doctor", experiment, status=int(refused)).stderr) == refused
    cli("doctor", experiment, "--fast")


def test_the_estimate_shows_what_a_second_gpu_saves(cli, node):
    hours = []
    for count in (1, 2):
        node(*[H100] * count)
        shown = cli("doctor", "paper").stdout
        assert ("Little KV cache is left to qwen3-32b, qwq-32b, r1-qwen-32b." in shown) == (count == 1)
        hours.append(float(re.search(r"total .* ([\d.]+)\s*\n", shown)[1]))
    assert hours[0] > 2 * hours[1]


@pytest.fixture
def three_billion(cli):
    write_questions(Path("quiz.jsonl"))
    Path("mine.toml").write_text('samples = 2\nmodels = ["smollm3-3b"]\ndatasets = [{ file = "quiz.jsonl" }]')


def test_a_cpu_run_gets_its_time_and_memory(cli, three_billion, monkeypatch):
    monkeypatch.setattr(hub, "cached", lambda *_: Path())
    monkeypatch.setattr(machine, "free_gib", lambda: 20)
    shown = cli("doctor", "mine.toml").stdout
    assert "Memory (GiB)" in shown and "core(s) (estimate)" in shown and "No problem found" in shown
    gib, hours = map(float, re.search(r"smollm3-3b +24 +0.0 +([\d.]+) +([\d.]+)", shown).groups())
    assert 4 * 3.075e9 / 2**30 < gib < 20 and hours > 0
    assert f"0\t0\t{math.ceil(gib) + 2}G\n" in cli("jobs", "mine.toml").stdout


@pytest.mark.parametrize("line", ["run mine.toml", "trace Why? --model smollm3-3b"])
def test_a_model_that_cannot_fit_is_refused_before_it_loads(cli, three_billion, monkeypatch, line):
    monkeypatch.setattr(hub, "cached", lambda *_: Path())
    monkeypatch.setattr(machine, "free_gib", lambda: 8)
    log = cli(*line.split(), status=1).stderr
    assert re.search(r"smollm3-3b needs 1\d.\d GiB of memory, and 8.0 are free", log) and "Loading" not in log
    assert re.search(r"With --dtype int8 \(Make: DTYPE=int8\) it needs only [5-7]\.\d", log)
    with pytest.raises(CotdynError, match=r"8\.0 are free"):
        open_model("smollm3-3b")
    monkeypatch.setattr(machine, "free_gib", lambda: 4)
    assert "int8" not in cli(*line.split(), status=1).stderr


def test_int8_is_offered_for_a_long_run_only(cli, three_billion, monkeypatch, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.setattr(hub, "cached", lambda *_, **__: tmp_path)
    monkeypatch.setattr(machine, "free_gib", lambda: 20)
    monkeypatch.setattr(machine, "cores", lambda: 1)
    shown = " ".join(cli("doctor", "mine.toml", "--samples", "4").stdout.split())
    now, promised = re.search(r"DTYPE=int8\), these ([\d.]+) hours become about (\d+\.\d)", shown).groups()
    in_int8 = cli("doctor", "mine.toml", "--samples", "4", "--dtype", "int8").stdout
    hours = re.search(r"smollm3-3b +\d+ +0.0 +[\d.]+ +([\d.]+)", in_int8)[1]
    assert float(hours) == pytest.approx(float(promised), abs=0.06) and float(hours) < 0.6 * float(now)
    assert "DTYPE=int8" not in in_int8 + cli("doctor", "mine.toml", "--limit", "1").stdout


def test_int8_is_refused_where_it_cannot_run(cli, experiment, toy, node, monkeypatch):
    arguments = ["run", experiment, "--dtype", "int8"]
    with pytest.raises(CotdynError, match="vllm has no int8"):
        open_model(toy, "vllm", "int8")
    with monkeypatch.context() as patch:
        patch.setattr(machine, "is_x86", lambda: False)
        assert "needs an x86 processor" in cli(*arguments, status=1).stderr
    node(H100)
    log = cli(*arguments, status=1).stderr
    assert "int8 is for a CPU" in log and "Loading" not in log
