"""GPUs as nvidia-smi prints them, and memory as the kernel does."""

import os
import subprocess
import sys

import pytest

from cotdyn.engines.vllm import memory_share
from cotdyn.plumbing import machine
from cotdyn.plumbing.machine import Gpu

CARDS = "0, GPU-a, A100, 81920, 61440, 580.1, 8.0\n1, GPU-b, GH200, [N/A], [N/A], 580.1, 9.0"
HIDDEN = "0, GPU-a, A100, [Insufficient Permissions], [Insufficient Permissions], 580.1, 8.0"
SLICES = """GPU 0: A100 (UUID: GPU-a)
  MIG 3g.40gb     Device  0: (UUID: MIG-x)
  MIG 1g.10gb+me  Device  1: (UUID: MIG-y)"""


@pytest.mark.parametrize(
    ("cards", "listing", "visible", "expected"),
    [
        (CARDS, "", "1", [("GH200", None)]),
        (CARDS, "", "GPU-a", [("A100", 60)]),
        (CARDS, "", "", []),
        (CARDS, "", "4,5", [("A100", 60), ("GH200", None)]),
        (HIDDEN, SLICES, "MIG-y", [("A100 MIG 1g.10gb+me", 9.5)]),
        (HIDDEN, SLICES, "MIG-x,MIG-y", [("A100 MIG 3g.40gb", 38)]),
        (HIDDEN, SLICES, "0", [("A100 MIG 3g.40gb", 38)]),
        (CARDS, SLICES, "1", [("GH200", None)]),
    ],
)
def test_gpus_and_their_free_memory(monkeypatch, cards, listing, visible, expected):
    monkeypatch.setattr(machine, "_output", lambda *command: listing if "-L" in command else cards)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [(gpu.name, gpu.free_gib) for gpu in machine.gpus.__wrapped__()] == expected


@pytest.mark.parametrize(("used", "share"), [([0.5], 0.95), ([18.5], 0.75), ([0.5, 38.5], 0.5)])
def test_vllm_is_asked_for_no_more_than_is_free(used, share):
    assert memory_share([Gpu("A100", 80, "580.1", 8, gib) for gib in used]) == share


@pytest.mark.parametrize(
    ("membership", "files", "gib"),
    [
        ("0::/", {}, 20),
        (
            "0::/job/step",
            {"job/step/memory.max": "max", "job/memory.max": 8 << 30, "job/memory.stat": "anon 1073741824"},
            7,
        ),
        ("0::/", {"memory.max": 64 << 30}, 20),
        (
            "4:memory:/job\n1:cpu:/",
            {"memory/job/memory.limit_in_bytes": 4 << 30, "memory/job/memory.stat": "total_rss 0"},
            4,
        ),
    ],
)
def test_free_memory_heeds_a_jobs_limit(tmp_path, membership, files, gib):
    system = {"proc/meminfo": f"MemTotal: 99999999 kB\nMemAvailable:   {20 << 20} kB", "proc/self/cgroup": membership}
    for name, content in (system | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert machine.free_gib(tmp_path) == gib
    (tmp_path / "proc/self/status").write_text(f"RssAnon:\t 9 kB\nRssFile:\t {1 << 20} kB\n")
    assert machine.spare_bytes(tmp_path) == (gib - 1) << 30


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only there does torch use GNU OpenMP")
@pytest.mark.parametrize(("given", "spins"), [({}, 300), ({"OMP_WAIT_POLICY": "active"}, 30_000_000_000)])
def test_torchs_threads_sleep_soon_unless_the_user_says_otherwise(toy, given, spins):
    usual = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, "-c", "import sys, cotdyn; cotdyn.open_model(sys.argv[1])", toy]
    done = subprocess.run(command, env=usual | given | {"OMP_DISPLAY_ENV": "verbose"}, capture_output=True, text=True)
    assert f"GOMP_SPINCOUNT = '{spins}'" in done.stderr
