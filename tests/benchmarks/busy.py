"""The smoke experiment on a machine that is shared with a busy neighbour."""

import subprocess
import sys
import tempfile

from tests.benchmarks.measure import medians, row


def smoke():
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([sys.executable, "-m", "cotdyn", "run", "smoke"], cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stderr


def smoke_beside_a_loop():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as loop:
        try:
            smoke()
        finally:
            loop.kill()


def rows(repeats):
    alone, shared = medians(repeats, smoke, smoke_beside_a_loop)
    yield row("Smoke with one core busy / smoke alone", shared / alone, "×", f"{shared:.0f} s / {alone:.0f} s", 2.2)
