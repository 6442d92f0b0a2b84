"""What this machine has: GPUs, cores, memory and packages. Nothing heavy is imported to find out."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from cotdyn.plumbing.files import PACKAGE

GPU_USABLE = 0.95  # the share of a GPU's memory that an engine may take
# A profile's name rounds its memory up: 1g.5gb has 4.75 GiB.
MIG_SHARE = 0.95
MIG_LINE = re.compile(r"\s+MIG (?P<profile>\S*?(?P<gb>\d+)gb\S*) .*\(UUID: (?P<uuid>.+)\)")
GIB = 1 << 30
# Per version of cgroups: its folder, the file with the limit, and the entry of memory.stat that cannot be reclaimed.
CGROUP_V1, CGROUP_V2 = ("memory", "memory.limit_in_bytes", "total_rss"), ("", "memory.max", "anon")


@dataclass(frozen=True)
class Gpu:
    name: str
    gib: float | None  # None where the driver does not say
    driver: str
    capability: float
    used_gib: float = 0.0  # by other processes, and by the driver

    @property
    def release(self) -> int:
        return int(self.driver.split(".")[0])

    @property
    def free_gib(self) -> float | None:
        return None if self.gib is None else self.gib - self.used_gib


class _Slice(NamedTuple):
    parent: str  # its card's UUID
    gpu: Gpu


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else ""


@cache
def gpus() -> tuple[Gpu, ...]:
    """The GPUs that CUDA would see, found without starting CUDA: vLLM needs a process that has not."""
    query = "--query-gpu=index,uuid,name,memory.total,memory.free,driver_version,compute_cap"
    found = {}
    for line in _output("nvidia-smi", query, "--format=csv,noheader,nounits").splitlines():
        index, uuid, name, total, free, driver, capability = (
            field.strip() for field in line.split(",")
        )
        gib = int(total) / 1024 if total.isdigit() else None
        used = gib - int(free) / 1024 if gib and free.isdigit() else 0.0
        found[index, uuid] = Gpu(name, gib, driver, float(capability), used)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [
        name
        for name in (visible or "").replace(" ", "").split(",")
        if name and not name.startswith("-")
    ]
    slices = _mig_slices({uuid: gpu for (_, uuid), gpu in found.items()}) if found else {}
    if chosen := [slices[name].gpu for name in names if name in slices]:
        return (chosen[0],)  # CUDA gives a process one slice
    if visible is not None:
        # Under Slurm, the variable and nvidia-smi can number the same GPUs differently, so fall back on the count.
        named = {card: gpu for card, gpu in found.items() if set(card) & set(names)}
        found = named if len(named) == len(names) else dict(list(found.items())[: len(names)])
    cut_up = [
        piece.gpu for piece in slices.values() if any(piece.parent == uuid for _, uuid in found)
    ]
    return tuple(cut_up[:1] or found.values())


def _mig_slices(cards: dict[str, Gpu]) -> dict[str, _Slice]:
    """By UUID. Only a slice's profile, such as 3g.40gb, tells a user its size."""
    slices, parent = {}, ""
    for line in _output("nvidia-smi", "-L").splitlines():
        if card := re.match(r"GPU .*\(UUID: (.+)\)", line):
            parent = card[1]
        elif (mig := MIG_LINE.match(line)) and parent in cards:
            name, gib = f"{cards[parent].name} MIG {mig['profile']}", MIG_SHARE * int(mig["gb"])
            slices[mig["uuid"]] = _Slice(
                parent, replace(cards[parent], name=name, gib=gib, used_gib=0.0)
            )
    return slices


def cores() -> int:
    """Those that torch will use."""
    allowed = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return min(allowed, int(threads)) if threads.isdigit() and int(threads) else allowed


def share_cores() -> None:
    """Has torch's idle threads sleep soon. It counts only before torch is imported.

    By default they spin for milliseconds, and so keep a core from the thread that they wait for when another is busy.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "300")


def release_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB for later. Those of a cache that has outgrown them come to gigabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL("libc.so.6").malloc_trim(0)


@cache
def _build(package: str) -> str | None:
    from importlib import metadata  # it would add a fifth to --help

    found = (
        one for name in (package, f"{package}-cpu") for one in metadata.distributions(name=name)
    )
    return next((one.version for one in found), None)


def version(package: str) -> str | None:
    """Without the build tag: "2.13.0+cpu" is 2.13.0."""
    return (build := _build(package)) and build.split("+")[0]


def has_cuda() -> bool:
    """A GPU is no use to a CPU build of torch."""
    return bool(gpus()) and version("torch") is not None and "+cpu" not in str(_build("torch"))


def environment() -> dict[str, Any]:
    checkout = PACKAGE.parents[1]
    in_git = (checkout / ".git").exists()
    commit = (
        _output("git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40")
        if in_git
        else None
    )
    return {
        "commit": os.environ.get("COTDYN_COMMIT") or commit,
        "cotdyn": version("cotdyn"),
        "python": platform.python_version(),
        "machine": platform.machine(),
        "cpus": os.cpu_count(),
        "gpus": [
            {name: value for name, value in asdict(gpu).items() if name != "used_gib"}
            for gpu in gpus()
        ],
    }


def free_gib(root: Path = Path("/")) -> float:
    """The main memory that this process can still take, within any container's or Slurm job's limit."""
    meminfo = root / "proc/meminfo"
    if not meminfo.exists():  # not Linux
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / GIB
    return min([1024 * _entry(meminfo, "MemAvailable:"), *_left_in_cgroups(root)]) / GIB


def spare_bytes(root: Path = Path("/")) -> float:
    """Free memory, less the files that this process has mapped: they count as free, but weights may be among them."""
    return free_gib(root) * GIB - 1024 * _entry(root / "proc/self/status", "RssFile:")


def _left_in_cgroups(root: Path) -> Iterator[int]:
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit_file, used = CGROUP_V1 if controllers else CGROUP_V2
        # Slurm limits the job, which is a parent of the process's own group.
        for group in [Path(path.lstrip("/")), *Path(path.lstrip("/")).parents]:
            folder = root / "sys/fs/cgroup" / mount / group
            if (folder / limit_file).exists() and (
                limit := (folder / limit_file).read_text().strip()
            ).isdigit():
                yield int(limit) - _entry(folder / "memory.stat", used)


def _entry(path: Path, name: str) -> int:
    lines = path.read_text().splitlines() if path.exists() else []
    return next((int(line.split()[1]) for line in lines if line.split()[:1] == [name]), 0)
