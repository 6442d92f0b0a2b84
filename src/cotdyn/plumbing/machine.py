"""Find this machine's GPUs, cores, memory and packages, without importing anything heavy."""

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

GIB = 1 << 30
GPU_USABLE = 0.95  # the share of a GPU's memory that an engine may take
# A MIG profile's name rounds its memory up: 1g.5gb has 4.75 GiB.
MIG_GIB_PER_NAMED_GB = 0.95

# `nvidia-smi -L` prints a line for each card, followed by one for each of its MIG slices:
#   GPU 0: A100 (UUID: GPU-a)
#     MIG 3g.40gb     Device  0: (UUID: MIG-x)
_CARD_LINE = re.compile(r"GPU .*\(UUID: (?P<uuid>.+)\)")
_MIG_LINE = re.compile(r"\s+MIG (?P<profile>\S*?(?P<gb>\d+)gb\S*) .*\(UUID: (?P<uuid>.+)\)")


@dataclass(frozen=True)
class Gpu:
    name: str
    gib: float | None  # None where the driver does not say
    driver: str
    capability: float
    used_gib: float = 0.0  # by other processes, and by the driver

    @property
    def release(self) -> int:
        """The driver's major version."""
        return int(self.driver.split(".")[0])

    @property
    def free_gib(self) -> float | None:
        return None if self.gib is None else self.gib - self.used_gib


class _Card(NamedTuple):
    number: str  # its index, as nvidia-smi counts
    uuid: str
    gpu: Gpu


class _MigSlice(NamedTuple):
    card_uuid: str
    gpu: Gpu


class _CgroupFiles(NamedTuple):
    """Where one version of cgroups keeps a group's memory figures."""

    mount: str
    limit_file: str
    unreclaimable: str  # the entry of memory.stat that counts what cannot be given back


_CGROUP_V1 = _CgroupFiles("memory", "memory.limit_in_bytes", "total_rss")
_CGROUP_V2 = _CgroupFiles("", "memory.max", "anon")


def _output(*command: str) -> str:
    """Return what a command prints, or nothing if it is missing or fails."""
    if not shutil.which(command[0]):
        return ""
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    return process.stdout.strip() if process.returncode == 0 else ""


@cache
def gpus() -> tuple[Gpu, ...]:
    """Return the GPUs that CUDA would see, without starting CUDA: vLLM must be the first to.

    CUDA gives a process only one MIG slice, so at most one is returned.
    """
    cards = _cards()
    if not cards:
        return ()
    slices = _mig_slices(cards)

    visible = _visible_devices()
    if visible is not None:
        for name in visible:
            if name in slices:
                return (slices[name].gpu,)
        cards = _visible_cards(cards, visible)

    card_uuids = {card.uuid for card in cards}
    for mig_slice in slices.values():
        if mig_slice.card_uuid in card_uuids:
            return (mig_slice.gpu,)
    return tuple(card.gpu for card in cards)


def _cards() -> list[_Card]:
    query = "--query-gpu=index,uuid,name,memory.total,memory.free,driver_version,compute_cap"
    cards = []
    for line in _output("nvidia-smi", query, "--format=csv,noheader,nounits").splitlines():
        fields = [field.strip() for field in line.split(",")]
        index, uuid, name, total_mib, free_mib, driver, capability = fields
        gib = int(total_mib) / 1024 if total_mib.isdigit() else None
        used_gib = gib - int(free_mib) / 1024 if gib and free_mib.isdigit() else 0.0
        cards.append(_Card(index, uuid, Gpu(name, gib, driver, float(capability), used_gib)))
    return cards


def _mig_slices(cards: list[_Card]) -> dict[str, _MigSlice]:
    """Return the slices by UUID. Only its profile, such as 3g.40gb, tells a user a slice's size."""
    gpu_by_uuid = {card.uuid: card.gpu for card in cards}
    slices = {}
    card_uuid = ""
    for line in _output("nvidia-smi", "-L").splitlines():
        card_line = _CARD_LINE.match(line)
        mig_line = _MIG_LINE.match(line)
        if card_line:
            card_uuid = card_line["uuid"]
        elif mig_line and card_uuid in gpu_by_uuid:
            whole = gpu_by_uuid[card_uuid]
            gpu = replace(
                whole,
                name=f"{whole.name} MIG {mig_line['profile']}",
                gib=MIG_GIB_PER_NAMED_GB * int(mig_line["gb"]),
                used_gib=0.0,
            )
            slices[mig_line["uuid"]] = _MigSlice(card_uuid, gpu)
    return slices


def _visible_devices() -> list[str] | None:
    """Return the indices and UUIDs in CUDA_VISIBLE_DEVICES, or None if it is not set."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return None
    names = setting.replace(" ", "").split(",")
    return [name for name in names if name and not name.startswith("-")]


def _visible_cards(cards: list[_Card], visible: list[str]) -> list[_Card]:
    named = [card for card in cards if card.number in visible or card.uuid in visible]
    if len(named) == len(visible):
        return named
    # Under Slurm, the variable and nvidia-smi can number the same GPUs differently.
    return cards[: len(visible)]


def has_cuda() -> bool:
    """Tell whether torch can use a GPU. A CPU build of torch cannot, even where there is one."""
    if not gpus() or version("torch") is None:
        return False
    return "+cpu" not in str(_full_version("torch"))


def cores() -> int:
    """Return the number of cores that torch will use."""
    if hasattr(os, "sched_getaffinity"):
        allowed = len(os.sched_getaffinity(0))
    else:
        allowed = os.cpu_count() or 1
    threads = os.environ.get("OMP_NUM_THREADS", "")
    if threads.isdigit() and int(threads) > 0:
        return min(allowed, int(threads))
    return allowed


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def share_cores() -> None:
    """Make torch's idle threads sleep soon. This has an effect only before torch is imported.

    By default they spin for milliseconds. When another program is busy, they thus keep a core from
    the very thread that they wait for.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "300")


@cache
def _full_version(package: str) -> str | None:
    from importlib import metadata  # At the top, it would make --help take a fifth longer.

    for name in (package, f"{package}-cpu"):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    return None


def version(package: str) -> str | None:
    """Return an installed package's version without its build tag: "2.13.0+cpu" is 2.13.0."""
    full_version = _full_version(package)
    if full_version is None:
        return None
    return full_version.partition("+")[0]


def environment() -> dict[str, Any]:
    """Describe the code and the hardware, for a run's manifest."""
    gpu_facts = [asdict(gpu) for gpu in gpus()]
    for facts in gpu_facts:
        del facts["used_gib"]
    return {
        "commit": os.environ.get("COTDYN_COMMIT") or _checkout_commit(),
        "cotdyn": version("cotdyn"),
        "python": platform.python_version(),
        "machine": platform.machine(),
        "cpus": os.cpu_count(),
        "gpus": gpu_facts,
    }


def _checkout_commit() -> str | None:
    checkout = PACKAGE.parents[1]
    if not (checkout / ".git").exists():
        return None
    return _output("git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40")


def release_memory() -> None:
    """Give freed memory back to the system.

    glibc keeps freed blocks of up to 32 MB for later. Those that a growing cache has left behind
    come to gigabytes.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def free_gib(root: Path = Path("/")) -> float:
    """Return the main memory that this process can still take, within a container or Slurm job."""
    meminfo = root / "proc/meminfo"
    if not meminfo.exists():  # This is not Linux.
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / GIB
    available_bytes = 1024 * _kernel_figure(meminfo, "MemAvailable:")
    return min([available_bytes, *_bytes_left_in_cgroups(root)]) / GIB


def spare_bytes(root: Path = Path("/")) -> float:
    """Return the free memory, less the files that this process has mapped.

    The kernel counts those as free, but the model's weights may be among them.
    """
    mapped_bytes = 1024 * _kernel_figure(root / "proc/self/status", "RssFile:")
    return free_gib(root) * GIB - mapped_bytes


def _bytes_left_in_cgroups(root: Path) -> Iterator[int]:
    for membership in _lines(root / "proc/self/cgroup"):
        _, controllers, path = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        files = _CGROUP_V1 if controllers else _CGROUP_V2
        process_group = Path(path.lstrip("/"))
        # Slurm limits the job, which is a parent of the process's own group.
        for group in [process_group, *process_group.parents]:
            folder = root / "sys/fs/cgroup" / files.mount / group
            limit_file = folder / files.limit_file
            if not limit_file.exists():
                continue
            limit = limit_file.read_text().strip()
            if limit.isdigit():  # It reads "max" where there is no limit.
                yield int(limit) - _kernel_figure(folder / "memory.stat", files.unreclaimable)


def _kernel_figure(path: Path, name: str) -> int:
    """Return the number on the line that starts with `name`, or 0 if there is none."""
    for line in _lines(path):
        words = line.split()
        if words and words[0] == name:
            return int(words[1])
    return 0


def _lines(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []
