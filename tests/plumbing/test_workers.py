"""Workers give what the caller would get by itself, and never outlive it."""

import logging
import os
import signal
import subprocess
import sys
import time
import warnings
from functools import partial

import pytest

from cotdyn.plumbing import machine
from cotdyn.plumbing.workers import Workers, useful_count

CALL = "operator:call"  # A job is then a function and its arguments.


def result(workers, *job):
    return workers.start(job, otherwise=lambda: "here")()


def test_a_job_that_warns_logs_or_fails_is_left_to_the_caller():
    with Workers(1, CALL) as workers:
        worker = result(workers, os.getpid)
        assert worker not in ("here", os.getpid())
        assert result(workers, warnings.warn, "Take care.") == "here"
        assert result(workers, logging.warning, "Take care.") == "here"
        assert result(workers, int, "no number") == "here"
        assert result(workers, lambda: "This cannot be pickled.") == "here"
        assert result(workers, print, "This is no reply.") is None
        assert result(workers, os.getpid) == worker

        assert result(workers, os._exit, 1) == "here"
        assert result(workers, bytes, bytes(1 << 20)) == "here"


def test_the_caller_does_the_work_if_no_worker_starts(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with Workers(2, CALL) as workers:
        assert result(workers, os.getpid) == "here"


def test_the_caller_does_the_work_if_python_prints_as_it_starts(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text('print("Loaded site settings")')
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Workers(1, CALL) as workers:
        assert result(workers, os.getpid) == "here"


def test_an_interruption_ends_busy_workers():
    with pytest.raises(KeyboardInterrupt), Workers(1, CALL) as workers:
        worker = result(workers, os.getpid)
        for _ in range(3):
            workers.start((time.sleep, 600), otherwise=partial(pytest.fail, "It was repeated."))
        raise KeyboardInterrupt
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_worker_ends_when_its_parent_is_killed():
    # The worker holds the pipe open for as long as it lives.
    reader, writer = os.pipe()
    script = f"""
import functools, os, subprocess
from cotdyn.plumbing.workers import Workers
subprocess.Popen = functools.partial(subprocess.Popen, pass_fds=[{writer}])
with Workers(1, "os:getpid") as workers:
    assert workers.start((), otherwise=int)()
    os.kill(os.getpid(), 9)
"""
    parent = subprocess.run([sys.executable, "-c", script], pass_fds=[writer], check=False)
    os.close(writer)
    assert parent.returncode == -signal.SIGKILL
    with open(reader, "rb") as pipe:
        assert pipe.read() == b""


@pytest.mark.parametrize(
    ("cores", "free_gib", "count"), [(1, 64, 0), (2, 64, 2), (64, 64, 4), (8, 1.6, 3), (8, 0.6, 0)]
)
def test_workers_are_as_many_as_the_machine_allows(monkeypatch, cores, free_gib, count):
    monkeypatch.setattr(machine, "cores", lambda: cores)
    monkeypatch.setattr(machine, "free_gib", lambda: free_gib)
    assert useful_count(most=4) == count
