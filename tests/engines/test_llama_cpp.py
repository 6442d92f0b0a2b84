"""A real llama-server."""

import os
import subprocess
from pathlib import Path

import httpx2
import pytest

from cotdyn.models import catalogue
from cotdyn.plumbing import hub
from tests.support.served import check_server, started

pytestmark = pytest.mark.llama
FOLDER = Path(os.environ.get("COTDYN_TEST_CACHE", "/var/cache/cotdyn-test")).resolve() / "llama.cpp"


def test_a_server_as_the_engine(cli, smollm):
    model = catalogue()["smollm2-135m"]
    weights = hub.model_folder(model["source"], model["revision"])
    subprocess.run([Path(__file__).parents[1] / "system/llama-cpp.sh", FOLDER, weights], check=True)
    command = [FOLDER / "env/bin/llama-server", "-m", FOLDER / "model.gguf", "-ctk", "f32", "-ctv", "f32", "-fa", "off"]
    with started(command, lambda url: httpx2.get(f"{url}/health", trust_env=False).is_success) as url:
        check_server(cli, url, smollm)
