"""What a GPU run asks of its libraries and processes, as far as a CPU can show it."""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from cotdyn import CotdynError
from cotdyn.config.options import Options
from cotdyn.config.reading import read
from cotdyn.engines import vllm
from cotdyn.models import Model
from cotdyn.pipeline import loading
from cotdyn.pipeline.isolation import attempt
from cotdyn.pipeline.opening import make_run
from cotdyn.plumbing import machine
from cotdyn.plumbing.machine import Gpu
from tests.support.children import Noting, load, note_library_path

A100 = Gpu("A100", 80, "580.65", 8.0, 18.5)


@pytest.fixture
def start(monkeypatch, toy):
    """Starts VllmEngine on a made-up GPU, with `llm` in place of vLLM's class."""
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(vllm, "has_cuda", lambda: True)
    monkeypatch.setattr(vllm, "gpus", lambda: (A100,))

    def run(llm):
        monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(LLM=llm, SamplingParams=None))
        monkeypatch.setitem(sys.modules, "vllm.sampling_params", SimpleNamespace(RequestOutputKind=None))
        try:
            vllm.load(Model(id="toy", source=str(toy)), fast=False)
        finally:
            del sys.modules["cotdyn.engines.vllm.engine"]  # it holds the double

    return run


def test_vllm_starts_without_nvcc_and_within_the_free_memory(start):
    def llm(folder, **options):
        raise LookupError(os.environ.get("VLLM_USE_FLASHINFER_SAMPLER"), options["gpu_memory_utilization"])

    with pytest.raises(LookupError) as asked:
        start(llm)
    assert asked.value.args == ("0", 0.75)


def test_a_refusal_of_batch_invariance_names_the_option(start):
    def llm(folder, **options):
        raise RuntimeError("VLLM batch_invariant mode is not supported for MAMBA2_ATTN.")

    with pytest.raises(CotdynError, match=r"MAMBA2_ATTN.*FAST=1"):
        start(llm)


def test_an_engine_is_closed_before_the_next_one_loads(experiment, tmp_path, monkeypatch):
    run, events = make_run(*read(str(experiment)), Options(out=tmp_path)), tmp_path / "events"
    monkeypatch.setattr(loading, "_loaded", {})
    monkeypatch.setattr(loading, "open_engine", lambda *_: Noting(events))
    for context in (10, 10, 20):
        loading.engine_for(run.engine, run.models[0].model_copy(update={"context": context}))
    assert events.read_text() == "open close open "


def test_a_models_process_starts_with_the_compat_libraries_and_closes_its_engine(tmp_path, monkeypatch):
    compat = tmp_path / "compat"
    compat.mkdir()
    (compat / "libcuda.so.1").touch()
    monkeypatch.setenv("VLLM_CUDA_COMPATIBILITY_PATH", str(compat))
    monkeypatch.setenv("LD_LIBRARY_PATH", "/other")
    for driver, expected in (("580.65", "/other"), ("550.1", f"{compat}:/other")):
        monkeypatch.setattr(machine, "gpus", lambda driver=driver: (replace(A100, driver=driver),))
        assert attempt("toy", partial(note_library_path, tmp_path / "path"), tmp_path, apart=True)
        assert (tmp_path / "path").read_text() == expected
    assert attempt("toy", partial(load, tmp_path / "events"), tmp_path, apart=True)
    assert (tmp_path / "events").read_text() == "open close "


def test_a_mix_of_gpus_is_warned_of_and_named_on_the_tables(cli, experiment, monkeypatch):
    monkeypatch.setattr(machine, "has_cuda", lambda: True)
    monkeypatch.setattr("cotdyn.pipeline.update.attempt", lambda name, work, folder, apart: apart and (work() or True))
    with monkeypatch.context() as failing:
        failing.setattr(machine, "gpus", lambda: (replace(A100, name="V100"),))
        failing.setattr("cotdyn.pipeline.update.attempt", lambda *_: False)
        cli("generate", experiment, "--engine", "transformers", status=1)
    logs = []
    for limit, name in enumerate(["A100", "A100", "H100"], 1):
        monkeypatch.setattr(machine, "gpus", lambda name=name: (replace(A100, name=name),))
        logs.append(cli("generate", experiment, "--limit", limit, "--engine", "transformers").stderr)
    assert ["will not repeat" in log for log in logs] == [False, False, True]
    cli("tables", experiment, "--limit", 3)
    assert "toy ran on mixed GPUs (1 × A100; 1 × H100)" in Path("outputs/mine/tables/accuracy.md").read_text()
