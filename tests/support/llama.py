"""A real llama-server."""

import os
import subprocess
import sys
from pathlib import Path

import httpx2

from cotdyn.models import catalogue
from cotdyn.plumbing import hub
from tests.support.cache import CACHE
from tests.support.served import started

FOLDER = CACHE / "llama.cpp"


def prepare(name, kind):
    model = catalogue()[name]
    weights = hub.model_folder(model["source"], model["revision"])
    script = Path(__file__).parents[1] / "system/llama-cpp.sh"
    subprocess.run([script, FOLDER, weights, name, kind], check=True, stdout=sys.stderr)


def llama_server(name, *flags, kind="f32", quiet=False):
    """A context that gives its address. On a CPU, flash attention is the slower choice in float32."""
    prepare(name, kind)
    command = [FOLDER / "build/bin/llama-server", "-m", FOLDER / f"{name}.{kind}.gguf"]
    if kind == "f32":
        command += ["-ctk", "f32", "-ctv", "f32", "-fa", "off"]
    return started(
        [*command, *flags],
        lambda url: httpx2.get(f"{url}/health", trust_env=False).is_success,
        stderr=subprocess.DEVNULL if quiet else None,
        env={name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"},  # cotdyn's own setting
    )
