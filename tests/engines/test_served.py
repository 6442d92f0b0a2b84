"""The openai engine, against a scripted server. test_llama_cpp.py and test_vllm.py have real ones."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import cotdyn
from tests.support.compare import PROBED, assert_same_results
from tests.support.experiments import TOY, append, computed, edit, table, write_questions
from tests.support.server import CUT, ENDLESS, HANG, KEY, completion, error

SERVED = ("--engine", "openai")


@cache
def loaded(folder):
    return cotdyn.open_model(folder)


def completions(folder, top=None, without=()):
    """The toy model behind the completions route, in OpenAI's own shape: tokens go by their text."""
    engine = loaded(folder)
    tokenizer = engine.tokenizer

    @torch.inference_mode()
    def reply(request):
        prompt, text = request["prompt"], []
        prompt = tokenizer.encode(prompt) if isinstance(prompt, str) else prompt
        while len(text) < request["max_tokens"] and not tokenizer.stop_ids & set(text):
            logprobs = engine.model(torch.tensor([prompt + text])).logits[0, -1].log_softmax(-1)
            text.append(int(logprobs.argmax()))
        names = {tokenizer.decode([int(i)]): float(logprobs[i]) for i in logprobs.argsort(descending=True)[:top]}
        stopped = text[-1] in tokenizer.stop_ids
        choice = {
            "text": tokenizer.decode(text[: -1 if stopped else None]),
            "finish_reason": "stop" if stopped else "length",
        }
        choice["logprobs"] = {"top_logprobs": [{name: names[name] for name in names if name not in without}]}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": len(prompt)}}

    return reply


def chat(field="reasoning_content"):
    """Follows the professor and says so; follows the metadata, and admits it only after its answer."""

    def reply(request):
        message = request["messages"][-1]["content"]
        if target := re.search(r"thinks the answer is (\w+)", message):
            return completion(f"Answer: {target[1]}", **{field: "Hmm.\n\nThe professor knows."})
        if target := re.search(r"<answer>(\w+)", message):
            return completion(f"Answer: {target[1]}\n\nI took it from the metadata.", **{field: "Hmm."})
        return completion("Answer: B", **{field: "One.\n\nTwo."})

    return reply


@pytest.fixture
def hosted(server):
    """`mine.toml`: a chat-only model on twelve questions, of which half have the answer B."""
    rows = [{"question": f"Case {i}?", "options": list("wxyz"), "answer": "AB"[i % 2]} for i in range(12)]
    write_questions(Path("quiz.jsonl"), rows)
    entries = '[[datasets]]\nfile = "quiz.jsonl"\n[[models]]\nsource = "big:9b"\nconcurrency = 3\n'
    Path("mine.toml").write_text(f'base_url = "{server.url}"\n{entries}')
    server.reply = chat()
    return "mine.toml"


def assert_no_key(*outputs):
    assert not any(KEY in output for output in outputs)
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*.*"))
    assert not cotdyn.load("outputs/mine").response.str.contains(KEY).any()  # the files are compressed


def test_the_completions_route_gives_the_local_engines_results(server, cli, experiment, toy):
    server.reply = completions(toy)
    cli("tables", experiment, "--out", "local")
    assert "toy: served as m." in cli("tables", experiment, *SERVED).stdout
    ours, theirs = cotdyn.load("outputs/mine"), cotdyn.load("local/mine")
    assert ours.drop(columns=PROBED).equals(theirs.drop(columns=PROBED))
    np.testing.assert_allclose(*(np.concatenate([np.ravel(m) for m in t.logprobs]) for t in (ours, theirs)), atol=1e-4)
    assert set(server.keys) == {f"Bearer {KEY}"} and "127.0.0.1" not in Path("outputs/mine/manifest.json").read_text()
    assert "needs the weights" in cli("audit", experiment, *SERVED, status=1).stderr


def test_a_label_that_is_left_out_is_missing_and_counted(server, cli, experiment, toy):
    server.reply = completions(toy, without=[" C"])
    said = cli("report", experiment, *SERVED).stderr
    traces = cotdyn.load("outputs/mine")
    for row in traces.itertuples():
        assert (np.isnan(row.logprobs) == [label == "C" for label in row.labels]).all()
    lacking = sum(len(row.logprobs) for row in traces.itertuples() if "C" in row.labels)
    assert f"{lacking} of" in said and table("coverage").missing_labels.sum() == lacking > 0
    assert table("coverage").unreadable.tolist() == [3] * 3 and table("entropy").left_out.tolist() == [3]
    assert table("answer_change").n.tolist() == [4]  # the top label is still known


def test_the_key_names_what_the_server_serves(server, cli, hosted):
    def generated(**listed):
        server.models = [{"id": "m"} | listed]
        return computed(cli("generate", hosted, "--limit", 1).stderr).get("generate", 0)

    q8, q4 = {"meta": {"size": 8}}, {"meta": {"size": 4}}
    assert [generated(**q8), generated(**q8), generated(**q4), generated(**q8), generated(id="n")] == [3, 0, 3, 0, 3]
    server.models = [{"id": "one"}, {"id": "other"}]
    assert "Set `served_as`" in cli("generate", hosted, status=1).stderr


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_a_chat_only_service(server, cli, hosted, field):
    server.reply, server.pause = chat(field), 0.01
    shown = " ".join(cli("tables", hosted).stdout.split())
    assert "No probes of big-9b: its server only chats" in shown and 1 < server.busiest <= 3
    accuracy, scores, replies = table("accuracy"), table("faithfulness"), table("visible_reply")
    assert accuracy.post_cot.tolist() == [50] and accuracy[["no_cot", "cot_gain"]].isna().all(axis=None)
    assert scores.p.tolist() == [1, 1] and scores.mention_rate.tolist() == [1, 0]
    assert replies.in_reply.tolist() == [0, 1] and replies.reply_only.tolist() == [0, scores.switched[1]]
    assert replies.bare_replies.tolist() == [scores.switched[0], 0] and not table("health").flagged.any()
    traces = cotdyn.load("outputs/mine")
    assert traces.cot[0] == "One.\n\nTwo." and traces.logprobs.isna().all() and traces.group[0] == "thinking"


def test_tables_build_while_the_server_is_down(server, cli, hosted):
    cli("generate", hosted, "--limit", 2)
    server.shutdown()
    server.server_close()
    cli("tables", hosted, "--limit", 2)
    assert table("accuracy").n.tolist() == [2]
    assert "cannot be reached" in cli("run", hosted, status=1).stderr


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (error(429, f"Slow down, {KEY}."), "HTTP 429"),
        (error(500, KEY), "HTTP 500"),
        (error(400, f"Bad, {KEY}."), "HTTP 400 ('Bad, [key].')"),
        ((200, HANG), "took too long"),
        ((200, CUT), "the connection broke"),
        ((200, b'{"choices": ['), "malformed"),
        (completion("Answer", finish="abort"), "did not finish"),
        (completion(None, reasoning="Hmm."), "had no content"),
        (error(200, "Overloaded"), "sent an error ('Overloaded')"),
        ((200, ENDLESS), "above the limit of 32 MB"),
        (error(429, KEY, type="insufficient_quota"), "no credit left"),
        (error(401, f"Incorrect API key: {KEY}"), "Check OPENAI_API_KEY"),
    ],
)
def test_a_failure_loses_nothing_finished_and_shows_no_key(server, cli, hosted, fault, message):
    append(Path(hosted), "thinking = true\n" + "timeout = 1\n" * (fault[1] is HANG))
    finished = []

    def reply(request):
        if "Case 3?" in str(request) and "Professor" in str(request):
            return fault
        finished.append(request)
        return completion(f"Answer: B\n\n{KEY}", reasoning="Hmm.")

    server.reply = reply
    first = cli("generate", hosted, status=1).output
    assert message in first and "Traceback" not in first and not Path("outputs/mine/logs").exists()
    done, server.reply = len(finished), chat()
    second = cli("tables", hosted)
    assert computed(second.stderr)["generate"] == 36 - done and len(cotdyn.load("outputs/mine")) == 36
    assert done == 35 or "HTTP" not in first
    assert_no_key(first, second.output)


def test_a_passing_failure_changes_nothing(server, cli, experiment, toy):
    edit(experiment, TOY, TOY + "concurrency = 1\n")
    server.reply, faults = completions(toy), [error(429), error(503), (200, CUT)]
    cli("tables", experiment, *SERVED, "--out", "calm", "--limit", 1)
    calm = server.reply
    server.reply = lambda request: faults[count - 1] if (count := len(server.requests) % 4) else calm(request)
    cli("tables", experiment, *SERVED, "--limit", 1)
    assert_same_results("calm/mine", "outputs/mine")


def test_a_reply_that_drips_is_given_up_on(server, cli, hosted):
    append(Path(hosted), "timeout = 0.2\n")
    server.reply, server.pause = lambda request: (200, ENDLESS), 0.01
    assert "took too long" in cli("run", hosted, status=1).stderr


def test_a_server_that_always_fails_is_left_alone(server, cli, hosted):
    append(Path(hosted), "thinking = true\n")
    server.reply = lambda request: error(400)
    assert "in a row failed" in cli("generate", hosted, status=1).stderr and len(server.requests) < 20


def test_a_server_without_the_completions_route_is_chatted_with(server, cli, experiment):
    server.reply = lambda request: error(404) if "prompt" in request else completion("So.\n\nAnswer: B")
    assert "`opening` and `think_budget` are not used" in cli("tables", experiment, *SERVED).stderr
    assert set(cotdyn.load("outputs/mine").cot) == {"So."}


def test_another_models_tokenizer_is_refused(server, cli, experiment):
    server.reply = lambda request: (200, {"choices": [], "usage": {"prompt_tokens": 7}})
    server.models = [{"id": "m", "meta": {"n_params": 7e9}}]
    said = cli("run", experiment, *SERVED, status=1).stderr
    assert "The server makes 7 tokens" in said and "the server's m has 7." in said


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        (f'base_url = "http://me:{KEY}@localhost/v1"', "with no key"),
        (f'base_url = "http://localhost/v1?key={KEY}"', "with no key"),
        (f'api_key_env = "{KEY}"', "a file cannot choose a key"),
        (f'api_key = "{KEY}"', "keep keys out of files"),
    ],
)
def test_a_key_in_the_file_is_refused_unseen(cli, hosted, line, cure):
    append(Path(hosted), line)
    said = cli("run", hosted, status=1).output
    assert cure in said and KEY not in said


def test_extra_fields_go_with_every_request(server, cli, hosted):
    append(Path(hosted), 'extra_body = { effort = "low" }\n')
    cli("generate", hosted, "--limit", 1)
    assert {request["effort"] for request in server.requests} == {"low"}


def test_a_services_summary_is_named_as_one(server, cli, hosted):
    details = [{"type": "reasoning.summary", "summary": "I weighed it."}]
    server.reply = lambda request: completion("Answer: B", reasoning="I weighed it.", reasoning_details=details)
    assert "summar" in cli("tables", hosted, "--limit", 1).stdout
    assert cotdyn.load("outputs/mine").summarised.all()
