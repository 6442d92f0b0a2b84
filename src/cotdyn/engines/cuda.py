"""Check what CUDA 13 and vLLM's kernels need of the host.

They need a C compiler, and either a recent driver or NVIDIA's forward-compatibility libraries.
"""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from cotdyn.plumbing import machine
from cotdyn.plumbing.machine import Gpu

MIN_DRIVER = 580
# The CUDA 13.0 image lists these older driver branches in NVIDIA_REQUIRE_CUDA. It refuses the
# branches between them.
COMPAT_DRIVERS = (535, 550, 565, 570, 575)
# The GPU image has NVIDIA's cuda-compat package here.
COMPAT_FOLDER = "/usr/local/cuda-13.0/compat"


def _supports_compat(gpu: Gpu) -> bool:
    return gpu.release in COMPAT_DRIVERS and "GeForce" not in gpu.name


def compat_folder(gpu: Gpu) -> Path | None:
    """Return the folder of libraries that let this GPU's older driver run CUDA 13.

    Return None if the GPU does not need them, cannot use them, or they are not installed.
    """
    folder = Path(os.environ.get("VLLM_CUDA_COMPATIBILITY_PATH") or COMPAT_FOLDER)
    if _supports_compat(gpu) and (folder / "libcuda.so.1").exists():
        return folder
    return None


def prepare_children() -> None:
    """Put the compatibility libraries first on the library path of child processes.

    The loader reads LD_LIBRARY_PATH when a process starts, so vLLM's own change comes too late.
    """
    gpus = machine.gpus()
    folder = compat_folder(gpus[0]) if gpus else None
    if folder is None:
        return
    paths = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    others = [path for path in paths if path not in ("", str(folder))]
    os.environ["LD_LIBRARY_PATH"] = ":".join([str(folder), *others])


def driver_problems(gpu: Gpu) -> Iterator[str]:
    """Yield a message if this GPU's driver cannot run CUDA 13."""
    if gpu.release >= MIN_DRIVER or compat_folder(gpu):
        return
    advice = "Upgrade it."
    if _supports_compat(gpu):
        advice = (
            "Upgrade it, use the GPU image, or name a cuda-compat-13 folder in "
            "VLLM_CUDA_COMPATIBILITY_PATH."
        )
    yield f"CUDA 13 needs driver R{MIN_DRIVER}; this is {gpu.driver}. {advice}"


def compiler_problems() -> Iterator[str]:
    """Yield a message for each thing that Triton lacks to build a Python extension.

    It builds one when vLLM starts.
    """
    chosen = os.environ.get("CC")
    compilers = [chosen] if chosen else ["gcc", "clang"]
    if not any(shutil.which(compiler) for compiler in compilers):
        yield (
            f"vLLM compiles kernels, and there is no {compilers[0]}. "
            "Install or load it, or use the GPU image."
        )
    header = Path(sysconfig.get_path("include", "posix_prefix")) / "Python.h"
    if not header.exists():
        yield (
            f"vLLM compiles kernels, and there is no {header}. "
            "Install python3-dev, or use the GPU image."
        )
