"""No model is shown with another's results."""

import shutil
from pathlib import Path

import pytest

import cotdyn
from cotdyn.models import model_entry
from tests.support.experiments import TOY, append, computed, model_section, record_files, table, write_questions
from tests.support.imports import save
from tests.support.server import completion, serve, verdict

FIXTURES = Path(__file__).parents[1] / "fixtures"


def answering(label, model="m"):
    return lambda request: completion(f"So.\n\nAnswer: {label}", model=model)


@pytest.fixture
def quiz(cli):
    """`mine.toml`: six uncued questions whose answer is A, for a served model."""
    rows = [{"question": f"Case {i}?", "options": list("xyz"), "answer": "A"} for i in range(6)]
    write_questions(Path("quiz.jsonl"), rows)
    model = '[[models]]\nsource = "m"\nthinking = false\nconcurrency = 1\n'
    Path("mine.toml").write_text(f'engine = "openai"\n[[datasets]]\nfile = "quiz.jsonl"\ncues = []\n{model}')
    return "mine.toml"


def test_two_ports_of_one_host_are_two_models(cli, quiz):
    with serve() as right, serve() as wrong:
        right.reply = answering("A")
        wrong.reply = answering("B")
        for server, accuracy, asked in ((right, 100, 6), (wrong, 0, 6), (right, 100, 0)):
            said = cli("tables", quiz, "--base-url", server.url).stderr
            assert table("accuracy").post_cot.tolist() == [accuracy]
            assert computed(said).get("generate", 0) == asked


def test_a_server_that_has_moved_keeps_its_records_if_the_user_says_so(cli, quiz):
    with serve() as old, serve() as new:
        old.reply = answering("A")
        cli("generate", quiz, "--base-url", old.url)
        append(Path(quiz), f'moved_from = "{old.url}"\n')
        cli("tables", quiz, "--base-url", new.url)
    assert not new.requests and table("accuracy").post_cot.tolist() == [100]


@pytest.mark.parametrize("shows_in", ["reply", "list"])
def test_no_reply_is_stored_after_the_server_changes_its_model(server, cli, quiz, shows_in):
    def reply(request):
        if len(server.requests) <= 3:
            return answering("A")(request)
        if shows_in == "list":
            server.models = [{"id": "m", "root": "other-weights"}]
        return answering("B", "other" if shows_in == "reply" else "m")(request)

    server.reply = reply
    assert "has changed its model" in cli("generate", quiz, "--base-url", server.url, status=1).stderr
    server.reply = answering("A")
    server.models = [{"id": "m"}]
    assert computed(cli("tables", quiz, "--base-url", server.url).stderr)["generate"] == 3
    assert cotdyn.load("outputs/mine").answer.tolist() == ["A"] * 6


@pytest.mark.parametrize(("answers_as", "status"), [("m-mini", 1), ("m-2026-01-05", 0)])
def test_a_gateway_may_date_a_model_but_not_fall_back_to_another(server, cli, quiz, answers_as, status):
    server.models = [{"id": name} for name in ("m", "m-mini", "m-2026-01-05")]
    server.reply = answering("A", answers_as)
    said = cli("tables", quiz, status=status).stderr
    assert ("which it lists as another model" in said) == bool(status) != bool(record_files("traces"))
    assert "Make them with" not in said


def test_no_verdict_is_stored_after_the_judge_changes_its_model(server, cli, quick):
    def reply(request):
        status, body = verdict(False, False)
        return status, body | {"model": "m" if len(server.requests) <= 6 else "other"}  # after the planted cases

    server.reply = reply
    said = cli("import", save("mine.jsonl"), "--judge", "openai:m", status=1).stderr
    assert "has changed its model from 'm' to 'other'" in said
    assert table("faithfulness")[["switched", "unjudged"]].values.tolist() == [[2, 2]]


def test_format_1_keeps_a_servers_replies_and_loses_only_the_empty_one(cli, quick):
    """The fixture is never regenerated. Its server, which is gone, gave no content for one of four questions."""
    shutil.copytree(FIXTURES / "served", ".", dirs_exist_ok=True)
    said = cli("run", "mine.toml", "--no-compute", status=1).stderr
    assert "1 stored replies of m had no content" in said
    assert table("accuracy")[["post_cot", "n", "missing"]].values.tolist() == [[100, 3, 1]]


@pytest.mark.parametrize("size", ["135M", "360M"])
def test_only_the_short_name_brings_the_quick_settings(size):
    source = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    assert model_entry({"source": source}, Path()) == {"id": f"SmolLM2-{size}-Instruct", "source": source}
    quick = model_entry({"source": f"smollm2-{size.lower()}"}, Path())
    assert quick["source"] == source and quick["opening"] and quick["missing_answer"] == "probe"


def test_a_comparison_lists_the_settings_in_which_its_sides_differ(cli, experiment, toy):
    experiment.write_text('paired = ["toy", "bare"]\n' + experiment.read_text())
    append(experiment, model_section(toy, "bare", TOY.partition("opening")[0]))
    cli("tables", experiment)
    cli("compare", "mine:toy", "mine:bare")
    for name in ("paired", "compare"):
        notes = Path(f"outputs/mine/tables/{name}.md").read_text().replace("\\", "")
        listed = notes.partition("toy and bare differ in their settings: ")[2].partition("\n")[0]
        assert "opening (" in listed and "missing_answer (" in listed and "max_new_tokens" not in listed
