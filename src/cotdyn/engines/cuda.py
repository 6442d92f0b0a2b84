"""What CUDA 13 and vLLM's kernels need of the host: a driver, or a stand-in for one, and a C compiler."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from cotdyn.plumbing import machine
from cotdyn.plumbing.machine import Gpu

DRIVER = 580
# The older branches that the CUDA 13.0 image lists in NVIDIA_REQUIRE_CUDA. It refuses those between them.
COMPATIBLE = (535, 550, 565, 570, 575)
# NVIDIA's cuda-compat package, which the GPU image has.
COMPAT_FOLDER = "/usr/local/cuda-13.0/compat"


def _takes_compat(gpu: Gpu) -> bool:
    return gpu.release in COMPATIBLE and "GeForce" not in gpu.name


def compat_folder(gpu: Gpu) -> Path | None:
    """The libraries that let this GPU's older driver run CUDA 13, if it needs them and they are here."""
    folder = Path(os.environ.get("VLLM_CUDA_COMPATIBILITY_PATH") or COMPAT_FOLDER)
    return folder if _takes_compat(gpu) and (folder / "libcuda.so.1").exists() else None


def prepare_children() -> None:
    """The loader reads LD_LIBRARY_PATH when a process starts, so vLLM's own change to it comes too late."""
    if machine.gpus() and (folder := compat_folder(machine.gpus()[0])):
        others = [
            path
            for path in os.environ.get("LD_LIBRARY_PATH", "").split(":")
            if path not in ("", str(folder))
        ]
        os.environ["LD_LIBRARY_PATH"] = ":".join([str(folder), *others])


def driver_problems(gpu: Gpu) -> Iterator[str]:
    if gpu.release < DRIVER and not compat_folder(gpu):
        other_ways = (
            ", use the GPU image, or name a cuda-compat-13 folder in VLLM_CUDA_COMPATIBILITY_PATH"
        )
        cure = f"Upgrade it{other_ways}." if _takes_compat(gpu) else "Upgrade it."
        yield f"CUDA 13 needs driver R{DRIVER}; this is {gpu.driver}. {cure}"


def compiler_problems() -> Iterator[str]:
    """Triton builds a Python extension when vLLM starts."""
    compilers = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        yield f"vLLM compiles kernels, and there is no {compilers[0]}. Install or load it, or use the GPU image."
    if not (header := Path(sysconfig.get_path("include", "posix_prefix")) / "Python.h").exists():
        yield f"vLLM compiles kernels, and there is no {header}. Install python3-dev, or use the GPU image."
