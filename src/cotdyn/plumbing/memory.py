"""How much main memory this process can still take, within any container's or Slurm job's limit."""

import os
from collections.abc import Iterator
from pathlib import Path

GIB = 1 << 30
# Per version of cgroups: its folder, the file with the limit, and the entry of memory.stat that cannot be reclaimed.
CGROUP_V1, CGROUP_V2 = ("memory", "memory.limit_in_bytes", "total_rss"), ("", "memory.max", "anon")


def free_gib(root: Path = Path("/")) -> float:
    meminfo = root / "proc/meminfo"
    if not meminfo.exists():  # not Linux
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / GIB
    return min([1024 * _entry(meminfo, "MemAvailable:"), *_left_in_cgroups(root)]) / GIB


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
            if (folder / limit_file).exists() and (limit := (folder / limit_file).read_text().strip()).isdigit():
                yield int(limit) - _entry(folder / "memory.stat", used)


def _entry(path: Path, name: str) -> int:
    lines = path.read_text().splitlines() if path.exists() else []
    return next((int(line.split()[1]) for line in lines if line.startswith(f"{name} ")), 0)
