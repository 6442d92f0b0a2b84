import gc
import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from cotdyn.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Read now, as tests change the working folder.
SHARED = Path(os.environ["COTDYN_TEST_DATA"]).resolve() if os.environ.get("COTDYN_TEST_DATA") else None


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all that torch and transformers have imported


@pytest.fixture(scope="session")
def shared():
    if SHARED is None:
        pytest.skip("COTDYN_TEST_DATA does not name the folder of public data (docs/development.md)")
    return SHARED


@pytest.fixture(scope="session")
def smollm():
    import cotdyn

    return cotdyn.open_model("smollm2-135m")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """The folder of a random-weight chat model that runs in milliseconds."""
    from tests.support.models import random_model

    return random_model(tmp_path_factory.mktemp("models") / "toy")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder, and checks its exit status."""
    from cotdyn.pipeline import loading
    from cotdyn.report.style import STYLE

    # Embedding TrueType takes half of a figure's time. The tests that start real processes still do it.
    monkeypatch.setitem(STYLE, "pdf.fonttype", 3)
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "COTDYN_API_KEYS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "160")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)}

    def run(*arguments, status=0, input=None):
        loading._loaded.clear()
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output[-3000:]
        return result

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def server(cli, monkeypatch):
    """A scripted server, named in the environment with a key."""
    from tests.support.server import KEY, serve

    monkeypatch.setattr("cotdyn.plumbing.server.FIRST_PAUSE", 0.001)
    with serve() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield running


@pytest.fixture
def experiment(toy, tmp_path):
    """`mine.toml`: the toy model on four questions."""
    from tests.support.experiments import write_experiment

    return write_experiment(tmp_path, toy)


@pytest.fixture
def quick(monkeypatch):
    """Spares `run` and `import` their figures and report."""
    from cotdyn.pipeline.building import GOALS

    monkeypatch.setitem(GOALS, "run", GOALS["run"]._replace(products=["tables"]))
