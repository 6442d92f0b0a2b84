"""Quick commands stay quick, by what they leave unloaded."""

import subprocess
import sys

LOADED = "import sys; from cotdyn.cli import main; main(standalone_mode=False); print(*sys.modules)"
HEAVY = {"datasets", "matplotlib", "openai", "pandas", "torch", "transformers"}


def loaded(*arguments):
    done = subprocess.run([sys.executable, "-c", LOADED, *arguments], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_library_but_click():
    assert loaded("--help") & (HEAVY | {"click", "numpy", "pyarrow", "pydantic", "rich"}) == {"click"}


def test_a_finished_run_loads_nothing_heavy_and_tables_load_only_pandas(cli, experiment):
    cli("tables", experiment)
    assert loaded("tables", experiment) & HEAVY == set()
    cli("clean")
    assert loaded("tables", experiment) & HEAVY == {"pandas"}
