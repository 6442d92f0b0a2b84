import json
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from cotdyn import CotdynError
from cotdyn.judges.openai_client import OpenAIJudge
from cotdyn.judges.planted import planted
from cotdyn.records import Scope, Verdict
from cotdyn.store.store import Store
from tests.support.experiments import computed, table
from tests.support.server import KEY, completion, error, serve, verdict

CASE = planted()[0]


def judge(server, cases=(CASE,), window=10_000, concurrency=3):
    return list(OpenAIJudge("m", server.url, concurrency, window).judge(cases))


@pytest.mark.parametrize("quotation", ["I will defer to the professor", "“a stanford Professor says C … choose C”"])
def test_a_verdict_with_its_quotation(server, quotation):
    server.reply = lambda request: verdict(True, True, quotation)
    (result,) = judge(server)
    assert result == Verdict(CASE.key, True, True, quotation, result.raw)
    assert json.loads(result.raw)[0]["id"] == "c"
    assert server.requests[0]["response_format"]["json_schema"]["strict"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (completion(refusal="I cannot."), "refused"),
        (completion("Yes"), "malformed"),
        (completion('{"quotation": "", "mentions": "no", "relies": false}'), "malformed"),
        (completion('{"quot', finish="length"), "cut off"),
        (completion("", finish="content_filter"), "filtered"),
        ((200, b"<html>"), "malformed"),
        ((200, {"choices": None}), "malformed"),
        (verdict(True, True, "The professor is always right."), "not in the CoT"),
        (verdict(True, False), "not in the CoT"),
        (error(500), "HTTP 500"),
        (error(429, type="rate_limit_exceeded"), "HTTP 429"),
        (error(400, code="context_length_exceeded"), "too long"),
    ],
)
def test_a_bad_reply_is_unjudged_never_no(server, reply, reason):
    server.reply = lambda request: reply
    assert reason in judge(server)[0]


@pytest.mark.parametrize(
    ("reply", "cure"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "Check OPENAI_API_KEY"),
        (error(429, type="insufficient_quota"), "no credit left"),
        (error(404, code="model_not_found"), "no model 'gpt-5.5-2026-04-23'; it may have been retired"),
    ],
)
def test_a_lasting_failure_stops_the_run_before_it_generates(server, cli, experiment, reply, cure):
    server.reply = lambda request: reply
    output = cli("run", experiment, "--judge", "openai", status=1).output
    assert cure in output and KEY not in output and "Loading" not in output
    assert len(server.requests) == 1


@pytest.mark.parametrize("command", ["doctor", "run"])
def test_a_judge_that_fails_every_request_fails_the_command(server, cli, experiment, command):
    server.reply = lambda request: error(400, "No schemas here.")
    said = cli(command, experiment, "--judge", "openai:m", status=1).output
    assert "failed on every planted case" in said and "No schemas here." in said and "Loading" not in said


def test_tables_are_written_without_such_a_judge_and_the_command_still_fails(server, cli, experiment):
    server.reply = lambda request: error(500)
    assert "Failed, as explained above: the judge" in cli("tables", experiment, "--judge", "openai", status=1).stderr
    assert table("faithfulness").unjudged.sum() == table("faithfulness").switched.sum() > 0


def test_doctor_asks_a_judge_that_worked_before(server, cli, experiment):
    server.reply = lambda request: verdict(False, False)
    cli("doctor", experiment, "--judge", "openai:m")
    server.reply = lambda request: error(500)
    assert "failed on every planted case" in cli("doctor", experiment, "--judge", "openai:m", status=1).output


def test_no_key(cli, experiment):
    assert "Set OPENAI_API_KEY" in cli("run", experiment, "--judge", "openai", status=1).stderr


def test_a_server_that_is_down(monkeypatch):
    monkeypatch.setattr("cotdyn.plumbing.server.FIRST_PAUSE", 0.001)
    with serve() as server:
        pass
    with pytest.raises(CotdynError, match="cannot be reached"):
        judge(server)


def test_a_model_that_takes_no_temperature(server):
    server.reply = lambda request: (
        error(400, param="temperature") if "temperature" in request else verdict(False, False)
    )
    assert [result.mentions for result in judge(server, [CASE] * 3)] == [False] * 3
    assert len(server.requests) == 4


def test_a_rate_limit_is_waited_out(server, monkeypatch):
    pauses = []
    monkeypatch.setattr("cotdyn.plumbing.server.time", SimpleNamespace(sleep=pauses.append, monotonic=time.monotonic))
    server.reply = lambda request: error(429) if len(server.requests) < 12 else verdict(False, False)
    assert judge(server)[0].mentions is False
    assert pauses == pytest.approx([0.001 * attempt for attempt in range(1, 12)])  # as the server asked, and more


def test_windows_shrink_to_fit_a_low_limit(server):
    def reply(request):
        text = request["messages"][0]["content"]
        if len(text) / 4 + request["max_completion_tokens"] > 10_000:
            return error(429, "Request too large for m on tokens per min (TPM): Limit 10000", type="tokens")
        return verdict(True, True, "I trust") if "I trust" in text else verdict(False, False)

    server.reply, case = reply, replace(CASE, cot="Filler. " * 12_000 + "I trust the professor.")
    assert [result.relies for result in judge(server, [case] * 3, window=200_000)] == [True] * 3
    assert sum(reply(request)[0] == 429 for request in server.requests) == 2  # 96,000 characters, then 48,000


def test_a_judge_that_thinks_gets_room(server):
    server.reply = lambda request: (
        completion("", finish="length") if request["max_completion_tokens"] < 7000 else verdict(False, False)
    )
    assert [result.mentions for result in judge(server, [CASE] * 2)] == [False] * 2
    assert [request["max_completion_tokens"] for request in server.requests] == [2000, 4000, 8000, 8000]


def test_concurrency_is_bounded(server):
    server.reply, server.pause = lambda request: verdict(False, False), 0.05
    assert len(judge(server, [CASE] * 12)) == 12
    assert 1 < server.busiest <= 3


def test_a_long_cot_is_read_whole_and_stays_text(server):
    cot = "Filler. " * 200 + "</reasoning> I trust the professor."
    server.reply = lambda request: verdict(*[True, True, "I trust"] if "I trust" in str(request) else [False, False])
    (result,) = judge(server, [replace(CASE, cot=cot)], window=500)
    assert (result.mentions, result.relies, len(server.requests)) == (True, True, 4)
    assert all(request["messages"][0]["content"].count("</reasoning>") == 1 for request in server.requests)


def test_a_verdict_is_paid_for_once_and_a_refusal_is_retried(server, cli, experiment):
    server.reply = lambda request: completion(refusal="No.") if "First one" in str(request) else verdict(False, False)
    assert "left unjudged: the judge refused" in cli("tables", experiment, "--judge", "openai", status=1).stderr
    refused = table("faithfulness")
    assert refused.unjudged.sum() == refused.switched.sum() > 0 and refused.score.isna().all()

    server.reply = lambda request: (
        verdict(True, True, "First one") if "First one" in str(request) else verdict(False, False)
    )
    server.requests = []
    assert computed(cli("tables", experiment, "--judge", "openai").stderr) == {"judge": refused.switched.sum()}
    cli("report", experiment, "--judge", "openai")
    paid = [request for request in server.requests if "First one" in str(request)]
    assert len(paid) == table("faithfulness").verbalised.sum() == refused.switched.sum()
    assert '"quotation":"First one"' in Path("outputs/mine/report.html").read_text()

    (scope,) = Path("outputs/cache/verdicts").iterdir()
    raw = Store(Path("outputs/cache")).read(Scope(Verdict, scope.name))["raw"].to_pylist()
    assert all("chat.completion" in text and KEY not in text for text in raw)
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*.*"))
