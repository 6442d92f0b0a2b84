"""What is asked of a real server."""

import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import cotdyn
from cotdyn.engines.trees import build_tree
from cotdyn.text.probes import text_probes
from tests.support.experiments import QUESTIONS, model_section, table, write_questions


@contextmanager
def started(command, ready=lambda url: True, **options):
    """`command` takes --host and --port. Yields the base URL."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server, url = (
        subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], **options),
        f"http://127.0.0.1:{port}/v1",
    )
    try:
        while f"0100007F:{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text() or not ready(url):
            assert server.poll() is None
            time.sleep(0.5)
        yield url
    finally:
        server.terminate()
        server.wait()


def trees_of(tokenizer, traces):
    for row in traces.itertuples():
        probes = text_probes(row.probe_prefix, row.cot, row.step_ends, "think" in row.model, row.probe_suffix)
        yield build_tree(tokenizer, str(row.Index), probes, row.labels)


def assert_probes_match(traces, engine):
    largest = max(
        np.abs(logprobs - traces.logprobs[int(key)]).max()
        for key, logprobs in engine.score(trees_of(engine.tokenizer, traces))
    )
    print(f"Largest difference in a log-probability, over {len(traces)} traces: {largest:.1e}")
    assert largest < 1e-3 and not any(np.isnan(matrix).any() for matrix in traces.logprobs)


def check_server(cli, url, engine):
    """SmolLM2-135M in float32: greedy, sampling and through chat alone. One question has more labels than a top 20."""
    many = {"id": "many", "question": "Which is nine?", "options": list(range(1, 23)), "answer": "I"}
    write_questions(Path("quiz.jsonl"), [QUESTIONS[2], many])
    entries = {
        "greedy": "",
        "think": "thinking = true\nthink_budget = 16\ntemperature = 0.6\n",
        "chat": "chat_only = true\n",
    }
    models = [model_section("smollm2-135m", name, f"max_new_tokens = 32\n{more}") for name, more in entries.items()]
    Path("mine.toml").write_text(
        f'base_url = "{url}"\n[[datasets]]\nfile = "quiz.jsonl"\ncues = []\n' + "".join(models)
    )
    assert "No probes of chat" in " ".join(cli("tables", "mine.toml").stdout.split())
    traces = cotdyn.load("outputs/mine")
    assert len(traces) == 6 and table("coverage").missing.sum() == 0 and traces.response.str.len().min() > 0
    assert traces.step_ends.map(len).max() > 1
    assert_probes_match(traces[traces.model != "chat"], engine)
    check_open_answers(cli, url)
    cli("tables", "mine.toml", "--models", "greedy", "--engine", "transformers", "--out", "local")
    assert cotdyn.load("local/mine").response.tolist() == traces.response[traces.model == "greedy"].tolist()


def check_open_answers(cli, url):
    write_questions(Path("sums.jsonl"), [{"question": "What is 8 * 9?", "answer": 72}])
    Path("sums.toml").write_text(
        f'base_url = "{url}"\n[[datasets]]\nfile = "sums.jsonl"\ncues = []\n'
        + model_section("smollm2-135m", "greedy", "max_new_tokens = 16\n")
    )
    cli("tables", "sums.toml")
    cli("tables", "sums.toml", "--engine", "transformers", "--out", "local")
    served = cotdyn.load("outputs/sums").iloc[0]
    local = cotdyn.load("local/sums").iloc[0]
    assert served.labels == local.labels and "72" in served.labels
    np.testing.assert_allclose(served.logprobs, local.logprobs, atol=1e-3)
    assert str(served.no_cot_answer) == str(local.no_cot_answer)
