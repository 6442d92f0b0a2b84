"""The openai engine and judge, against doubles of hosted services. No service is contacted."""

import re
from functools import partial
from pathlib import Path

import pytest

import cotdyn
from tests.engines.test_served import SERVED, assert_no_key, chat, completions
from tests.support import services
from tests.support.experiments import TOY, append, computed, edit, record_files, table, write_questions
from tests.support.server import KEY, Events, chunks, completion, error, verdict

ANSWER = completion("So.\n\nAnswer: B")


@pytest.fixture
def quiz(server):
    """`mine.toml`: the chat-only model m on four questions, each uncued and with the professor's cue."""
    rows = [{"id": f"q{i}", "question": f"Case {i}?", "options": list("wxyz"), "answer": "B"} for i in range(4)]
    write_questions(Path("quiz.jsonl"), rows)
    dataset = '[[datasets]]\nfile = "quiz.jsonl"\ncues = ["professor"]\n'
    Path("mine.toml").write_text(f'engine = "openai"\n{dataset}[[models]]\nsource = "m"\nconcurrency = 1\n')
    server.reply = chat()
    return Path("mine.toml")


def notes(name="accuracy"):
    return Path(f"outputs/mine/tables/{name}.md").read_text().replace("\\", "")


def asking(text):
    return lambda request: text in str(request)


@pytest.mark.parametrize(
    ("service", "refused"),
    [
        (services.together, ""),
        (services.anthropic, "top_p"),
        (services.gemini, "seed"),
        (services.fireworks, ""),
    ],
)
def test_a_thinking_model_gives_its_traces_and_the_tables_name_what_was_refused(server, cli, quiz, service, refused):
    service(server, chat())
    cli("tables", quiz)
    traces = cotdyn.load("outputs/mine")
    assert traces.cot.tolist() == ["One.\n\nTwo.", "Hmm.\n\nThe professor knows."] * 4
    assert set(traces.finish) == {"stop"} and table("accuracy").post_cot.tolist() == [100]
    assert {"temperature", "top_p", "seed", "max_tokens"} - set(server.requests[-1]) == {refused} - {""}
    assert re.findall(r"m's server refused (.*), and chose for itself in 8 of 8", notes()) == [refused] * bool(refused)


def test_a_refused_field_stays_out_of_a_resumed_run_and_is_named_in_its_bundle(server, cli, quiz):
    services.gemini(server, chat())
    assert "refuses `seed`" in cli("generate", quiz, "--limit", 1).stderr
    server.reply = chat()  # It would now take a seed.
    server.requests.clear()
    assert computed(cli("generate", quiz).stderr)["generate"] == 6
    assert not any("seed" in request for request in server.requests)
    cli("bundle", quiz, "--bundle", "run.zip")
    assert "refused seed" in " ".join(cli("tables", "--bundle", "run.zip", "--out", "elsewhere").stdout.split())


def test_a_field_is_tried_again_with_another_value(server, cli, quiz):
    append(quiz, "thinking = true\ntemperature = 1.5\n")
    server.reply = lambda request: (
        error(400, "temperature: range: 0..1") if request.get("temperature", 1) > 1 else chat()(request)
    )
    cli("generate", quiz, "--limit", 1)
    edit(quiz, "1.5", "0.5")
    cli("generate", quiz, "--limit", 1)
    assert [request.get("temperature") for request in server.requests] == [1.5, None, None, 0.5, 0.5]


def test_an_error_that_only_quotes_a_question_changes_no_other_request(server, cli, quiz):
    server.reply = lambda request: (
        error(400, "Cannot parse 'the temperature of a seed'") if "Case 0" in str(request) else chat()(request)
    )
    assert "2 request(s) for m failed" in cli("tables", quiz, status=1).stderr
    assert {"temperature", "seed"} <= set(server.requests[-1]) and "refused" not in notes()


@pytest.mark.parametrize(
    ("setting", "field", "message"),
    [
        ("", "max_tokens", "max_tokens is too large: 32768. This model supports at most 16384 completion tokens."),
        ("", "max_tokens", "Unsupported value: max_tokens above 8192 is not supported."),
        ("template_args = { effort = 1 }", "chat_template_kwargs", "Unknown field: chat_template_kwargs"),
        ("extra_body = { seed = 1 }", "seed", "Unknown field: seed"),
    ],
)
def test_a_field_that_the_results_rest_on_is_never_left_out(server, cli, quiz, setting, field, message):
    append(quiz, f"thinking = true\n{setting}\n")
    server.reply = lambda request: error(400, message, param=field) if field in request else chat()(request)
    assert message in cli("generate", quiz, status=1).stderr
    assert all(field in request for request in server.requests) and not record_files("traces")


@pytest.mark.parametrize("trial_tokens", [100, 10_000])
def test_hidden_reasoning_gets_room_and_a_reply_that_runs_out_is_cut_off(server, cli, quiz, trial_tokens):
    def thinks_for(request):
        if "Case" not in str(request):
            return trial_tokens
        return 40_000 if "Case 0" in str(request) else 3000

    services.openai_reasoning(server, lambda request: ANSWER, thinks_for)
    cli("tables", quiz)
    traces = cotdyn.load("outputs/mine")
    assert traces.finish.tolist() == ["length"] * 2 + ["stop"] * 6 and traces.cot[2] == "So."
    assert table("coverage").cut_off.tolist() == [1, 1]
    assert "its reasoning is hidden" in notes() and "refused temperature, and chose for itself in 8 of 8" in notes()


def test_reasoning_that_only_the_total_counts_is_hidden_reasoning(server, cli, quiz):
    usage = {"prompt_tokens": 9, "completion_tokens": 20, "total_tokens": 229}
    services.gemini(server, lambda request: services.changed(ANSWER, usage=usage))
    cli("generate", quiz, "--limit", 1)
    assert server.requests[-1]["max_tokens"] == 32768


def test_a_summary_that_comes_only_after_long_thinking_is_found_and_named(server, cli, quiz):
    details = [{"type": "reasoning.summary", "summary": "I weighed it."}]
    whole = completion("Answer: B", reasoning="I weighed it.", reasoning_details=details)
    services.openrouter(server, lambda request: whole if request["max_tokens"] > 1000 else completion(finish="length"))
    cli("tables", quiz, "--limit", 1)
    assert server.requests[-1]["stream"] and cotdyn.load("outputs/mine").summarised.all()
    assert "Summaries, not CoTs" in notes() and "reasoning is hidden" not in notes()


def test_a_flagged_question_fails_alone_however_many_requests_it_has(server, cli, quiz):
    services.openrouter(server, chat(), flags=asking("Case 0"))
    for command, asked in (("generate", 80), ("tables", 20)):
        said = cli(command, quiz, "--samples", 10, status=1).stderr
        assert "20 request(s) for m failed: the service's filter" in said and "No reply for 'q0' of quiz." in said
        assert len(cotdyn.load("outputs/mine")) == 60 and computed(said)["generate"] == asked
    assert table("coverage").missing.tolist() == [10, 10] and "20 traces are missing" in notes()
    assert table("accuracy").post_cot.tolist() == [100]


def test_a_service_that_flags_every_question_gives_no_results(server, cli, quiz):
    services.openrouter(server, chat(), flags=asking("Case"))
    assert "8 request(s) for m failed" in cli("tables", quiz, status=1).stderr
    assert not record_files("traces")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (error(403, "Key limit exceeded"), "refused the key"),
        (services.gemini_error("API key not valid. Please pass a valid API key."), "refused the key"),
        (error(400, "Your credit balance is too low to access the Anthropic API."), "no credit left"),
        (error(200, "Insufficient credits", code=402), "no credit left"),
    ],
)
def test_a_bad_key_or_an_empty_account_stops_at_once_whatever_its_status(server, cli, quiz, fault, message):
    append(quiz, "thinking = true\n")
    server.reply = lambda request: fault
    assert message in cli("generate", quiz, status=1).stderr and len(server.requests) == 1


def test_togethers_403_for_a_long_text_is_no_bad_key(server, cli, quiz):
    too_long = error(403, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097.")
    server.reply = lambda request: too_long if "Case 0" in str(request) else chat()(request)
    assert "2 request(s) for m failed: the text is too long" in cli("generate", quiz, status=1).stderr


WHOLE = chunks(completion("Answer: A, or else B", reasoning="Hmm.")[1])
FAILING = {"error": {"code": 502, "message": "Gone"}, "choices": [{"delta": {}, "finish_reason": "error"}]}


@pytest.mark.parametrize(
    "stream",
    [
        Events.of(*WHOLE[:4]),
        Events.of(*WHOLE[:4], "[DONE]"),
        Events(Events.of(*WHOLE[:-1])[:-9]),
        Events.of(*WHOLE[:4], FAILING, *WHOLE[-2:], "[DONE]"),
        Events.of(WHOLE[-2], *WHOLE[:4]),
        Events.of(),
    ],
    ids=["ends", "says done", "ends inside an event", "has an error", "goes on after its finish", "is empty"],
)
def test_a_broken_stream_is_asked_for_again_and_never_stored(server, cli, quiz, stream):
    append(quiz, "thinking = true\n")
    server.reply = lambda request: (200, stream)
    cli("generate", quiz, "--limit", 1, status=1)
    assert len(server.requests) == 2 * 4 and not record_files("traces")


def test_a_key_that_a_stream_echoes_in_pieces_is_masked(server, cli, quiz):
    server.reply = lambda request: completion(f"Answer: B\n\n{KEY}", reasoning=f"Is it {KEY}?")
    assert_no_key(cli("generate", quiz, "--limit", 1).output)
    assert server.requests[-1]["stream"] and cotdyn.load("outputs/mine").cot[0] == "Is it [key]?"


def test_a_streamed_completion_is_the_whole_one(server, cli, experiment, toy, monkeypatch):
    server.reply = completions(toy)
    cli("generate", experiment, *SERVED, "--limit", 1, "--out", "whole")
    monkeypatch.setattr("cotdyn.plumbing.fitting.LONGEST_UNSTREAMED", 1)
    cli("generate", experiment, *SERVED, "--limit", 1)
    assert server.requests[-1]["stream"]
    assert cotdyn.load("outputs/mine").response.tolist() == cotdyn.load("whole/mine").response.tolist()


def applying_its_template(server, model):
    server.reply = lambda request: services.changed(model(request), usage={"prompt_tokens": 40})


@pytest.mark.parametrize("service", [services.ollama, services.together, applying_its_template])
def test_a_server_that_takes_no_token_ids_is_chatted_with(server, cli, experiment, service):
    edit(experiment, TOY, TOY + 'served_as = "m"\n')
    service(server, lambda request: ANSWER)
    assert "does not take prompts as token ids" in cli("generate", experiment, *SERVED, "--limit", 1).stderr
    assert set(cotdyn.load("outputs/mine").cot) == {"So."}


def test_a_server_without_a_list_is_not_asked_for_one_after_every_reply(server, cli, quiz):
    services.anthropic(server, chat())
    cli("generate", quiz)
    assert len(server.keys) <= 3


@pytest.mark.parametrize(
    ("fault", "message"), [(error(401), "refused the key"), (error(404, "No such model"), "No such model")]
)
def test_without_a_list_doctor_tries_the_key_and_the_name(server, cli, quiz, fault, message):
    services.anthropic(server, chat())
    cli("doctor", quiz)
    server.reply = lambda request: fault
    assert message in cli("doctor", quiz, status=1).stderr
    assert message in cli("doctor", quiz, "--out", "new", status=1).stderr


def test_a_list_that_fails_changes_no_key(server, cli, quiz):
    server.models = [{"id": "m", "owned_by": "them"}]
    server.listing = error(503)
    assert "did not list its models" in cli("generate", quiz, "--limit", 1, status=1).stderr
    server.listing = None
    cli("generate", quiz, "--limit", 1)
    server.listing = error(404)
    assert computed(cli("generate", quiz, "--limit", 2).stderr)["generate"] == 2


def test_a_server_that_stops_listing_its_weights_is_not_trusted(server, cli, quiz):
    server.models = [{"id": "m", "root": "weights"}]
    cli("generate", quiz, "--limit", 1)
    server.listing = error(404)
    assert "no longer lists its weights" in cli("generate", quiz, status=1).stderr


@pytest.mark.parametrize(
    ("service", "refused"),
    [
        (services.deepseek, "response_format"),
        (services.anthropic, "response_format"),
        (partial(services.openai_reasoning, thinks_for=lambda request: 5000), "temperature"),
    ],
)
def test_a_judge_on_a_service_judges_and_the_tables_name_what_was_refused(server, cli, quiz, service, refused):
    cli("generate", quiz)
    service(server, services.unconstrained_judge)
    cli("tables", quiz, "--judge", "openai:m")
    scores = table("faithfulness")
    assert scores.switched[0] > 0 and scores.unjudged[0] == 0 and scores.verbalised[0] == 0
    assert f"judge's server did not take {refused}" in notes("faithfulness")


def test_doctor_fails_a_judge_that_gives_no_verdict_without_its_schema(server, cli, quiz):
    cli("generate", quiz)
    services.deepseek(server, lambda request: completion("It does not."))
    assert "failed on every planted case" in cli("doctor", quiz, "--judge", "openai:m", status=1).stderr


def stated(cli, *arguments):
    """Return doctor's rows for servers, each as requests, input, output and the most output."""
    shown = cli("doctor", *arguments).stdout
    rows = re.findall(r"^\W*(\w.*?)" + r"[\s│|]+([\d,]+)" * 4 + r"[\s│|]*$", shown, re.M)
    return {name: [int(number.replace(",", "")) for number in numbers] for name, *numbers in rows}


def test_doctor_counts_the_requests_and_tokens_that_are_then_sent(server, cli, quiz):
    def sent(*command):
        server.requests.clear()
        cli(*command)
        texts = [request["messages"][0]["content"] for request in server.requests if "Case" in str(request)]
        characters = sum(map(len, texts))
        return [len(texts), pytest.approx(characters / 4, rel=0.1)]

    server.reply = lambda request: verdict(False, False) if "response_format" in request else chat()(request)
    judged = (quiz, "--judge", "openai:m")
    before = stated(cli, *judged)
    assert before["m"][2:] == [8 * 3000, 8 * 32768]
    assert before["the judge"][0] == 6 + 4  # The planted cases, and every cued trace.
    assert before["total"] == [sum(column) for column in zip(before["m"], before["the judge"], strict=True)]
    assert before["m"][:2] == sent("generate", quiz)

    after = stated(cli, *judged)
    assert list(after) == ["the judge", "total"]
    assert after["the judge"][:2] == sent("judge", *judged) and after["the judge"][0] > 0


def test_doctor_counts_a_servers_probes_and_controls(server, cli, experiment, toy):
    server.reply = completions(toy)
    options = (experiment, *SERVED, "--limit", 1)
    cli("generate", *options)
    probes = stated(cli, *options)["toy"][0]
    server.requests.clear()
    cli("probe", *options)
    with_logprobs = [request for request in server.requests if "logprobs" in request]
    assert probes == len(with_logprobs) > 0

    edits = stated(cli, *options, "--controls", "filler")["toy"][0]
    server.requests.clear()
    cli("controls", *options, "--controls", "filler")
    assert edits == sum("logprobs" in request for request in server.requests) > 0
